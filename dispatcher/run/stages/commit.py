"""The commit stage: all that the agent changed becomes one commit, and the user's hooks run."""

import re

from dispatcher.git.work import Staged
from dispatcher.run.attempt import Attempt
from dispatcher.run.failing_line import failure_reason
from dispatcher.run.landing.landing import Job
from dispatcher.run.landing.stage import LandingStage, conflict
from dispatcher.run.landing.threads import in_thread
from dispatcher.run.stage import NeedsRepair

_UNCHANGED = (
    "No file has changed, so there is nothing to land. Edits to the plan and to files that git "
    "ignores do not count. Do the work or, if nothing has to change, say why as no_change."
)
_IN_SUBMODULE = (
    "Work inside a submodule cannot land, since nobody else could fetch it, and has been undone. "
    "Do without it, or ask a person."
)
_OWN_SUBJECT = (
    "If it was the commit's message that was refused, give another on a line of your note: "
    "`Commit: SUBJECT`."
)


class CommitStage(LandingStage):
    name = "commit"

    async def work(self, attempt: Attempt) -> None:
        job = self.landing.jobs[attempt]
        attempt.repair = None  # the agent has made it, so it is not in mid-repair if it stops now
        while True:
            with attempt.untimed():
                await self.landing.target.until_readable()
            try:
                return await self._commit(attempt, job)
            except NeedsRepair as refusal:
                if refusal.cause != "hook" or not await self._is_excused(attempt, job):
                    raise
            if conflicts := await in_thread(job.work.put_on, self.landing.target.tip):
                raise conflict(conflicts)

    async def _commit(self, attempt: Attempt, job: Job) -> None:
        work, no_change = job.work, bool(attempt.report.no_change)
        staged = await in_thread(work.stage, take_aside=not no_change)
        if staged.conflicts:
            raise conflict(staged.conflicts)
        if staged.edited_submodules:
            reason = f"it changed the submodule {', '.join(staged.edited_submodules)}"
            raise NeedsRepair("hook", reason, f"{reason}. {_IN_SUBMODULE}")
        if staged.is_empty:
            if not no_change:
                raise NeedsRepair("unchanged", "nothing was changed", _UNCHANGED)
            return await in_thread(work.save)
        attempt.record(no_change="")
        message = self._message(attempt, job, staged)
        if not self.landing.repository.has_hooks():
            return await in_thread(work.commit_without_hooks, message)
        command, folder = work.commit_command(), work.worktree.folder
        ended = await attempt.execute(
            command, directory=folder, stdin=message.encode(errors="replace")
        )
        if ended.status:
            reason = failure_reason("the commit was refused", ended.output)
            raise NeedsRepair("hook", reason, f"{ended.output}\n{_OWN_SUBJECT}")
        return await in_thread(work.committed)

    def _message(self, attempt: Attempt, job: Job, staged: Staged) -> str:
        """The ticket's title and the agent's note, unless the agent has had to word it itself."""
        note, work = attempt.report.note, job.work
        if given := re.search(r"^Commit: *(\S.*)\n?", note, re.MULTILINE):
            job.message = work.message(given[1], note.replace(given[0], ""))
        elif staged.messages and (self.landing.repository.hooks / "commit-msg").exists():
            subject, _, body = staged.messages[-1].partition("\n")
            job.message = work.message(subject, body)
        body = "\n\n".join(text.strip() for text in (note, *staged.messages))
        return job.message or work.message(attempt.claim.title, body)

    async def _is_excused(self, attempt: Attempt, job: Job) -> bool:
        """A hook that runs the tests fails on a red tip too."""
        with attempt.untimed():
            return await self.landing.tip_check.excuses(job.work.base, job.work.check_out)
