"""All that an agent changed becomes one commit, and the user's hooks run."""

import os
import re

from msgspec.structs import replace

from dispatcher.cancelling import in_thread
from dispatcher.git import hook_trace
from dispatcher.git.work import Staged, Work
from dispatcher.run.checks import Checked
from dispatcher.run.journal import Journal
from dispatcher.run.landing.lander import conflict
from dispatcher.run.landing.shared import Shared
from dispatcher.run.process.command import Command
from dispatcher.run.verdict import Away, Broken, Passed, Rejected, Unavailable, Verdict
from dispatcher.secrets import masked

_MOST_NAMED = 10
_KEEP = re.compile(r"^Keep: *(\S.*?)\s*$", re.MULTILINE)
_LINKS = (
    "These symbolic links are left out of the commit, since they point outside the repository or "
    "stand where an ignored folder would: {}."
)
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


class Committer:
    """One attempt's. While it `waits_for_the_tip`, the work is committed anew once that passes."""

    def __init__(self, shared: Shared, journal: Journal) -> None:
        self.waits_for_the_tip = False
        self._shared, self._target, self._journal = shared, shared.target, journal
        self._message: str | None = None  # once that is chosen
        self._refused_links = ""

    def keep_message(self, message: str) -> None:
        """That of work which an earlier attempt finished."""
        self._message = message

    def take_advice(self) -> str:
        """What to tell the agent about links that were left out."""
        advice, self._refused_links = self._refused_links, ""
        return advice

    async def excuse(self, work: Work, failure: Rejected) -> Rejected | Unavailable:
        """A hook that runs the tests, or a set-up, fails on a failing tip too."""
        excuse = await self._shared.blame.excuse(work, work.base)
        self.waits_for_the_tip = excuse is not None
        return excuse or failure

    async def commit(self, work: Work, command: Command) -> Verdict:
        journal, blame = self._journal, self._shared.blame
        journal.enter("commit")
        if self.waits_for_the_tip or not self._shared.repository.top.is_dir():
            if isinstance(tip := await self._target.read(), Broken):
                return tip
            if failing := await blame.failing_tip(work):
                return failing
            self.waits_for_the_tip = False
            if conflicts := await in_thread(work.put_on, tip, keep_both=True):
                return conflict(conflicts)

        no_change = bool(journal.report.no_change)
        as_they_stand = [path.strip("`") for path in _KEEP.findall(journal.report.note)]
        staged = await in_thread(work.stage, not no_change, as_they_stand)
        if staged.refused_links:
            self._refused_links = _LINKS.format(", ".join(staged.refused_links[:_MOST_NAMED]))
            journal.warn(self._refused_links)
        journal.follow_up(self._shared.backlog.added_in(staged.plan_edits, work.occupant.backlog))
        if refusal := _refusal(staged, no_change):
            return refusal
        if staged.is_empty:
            await in_thread(work.save)
            return Passed()
        journal.record(no_change="")
        message = self._choose_message(work, staged)
        if not self._shared.repository.has_hooks():
            await in_thread(work.commit_without_hooks, message)
            return Passed()
        verdict = await self._run_hooks(work, command, message)
        is_refused = isinstance(verdict, Rejected) and verdict.cause == "hook"
        if is_refused and await in_thread(work.restage):
            journal.log.say("a hook changed files, so it runs again on its own result")
            verdict = await self._run_hooks(work, command, message)
        return await self.excuse(work, verdict) if isinstance(verdict, Rejected) else verdict

    async def _run_hooks(self, work: Work, command: Command, message: str) -> Checked:
        ready = await self._shared.worktrees.prepared(work.worktree, command)
        if not isinstance(ready, Command):
            return ready
        trace = self._journal.receipt.result_file.with_name("git-trace")
        committing = replace(
            ready.running(*work.commit_command(), **{hook_trace.VARIABLE: str(trace)}),
            directory=work.worktree.folder,
            stdin=message.encode(errors="replace"),
        )
        async with self._shared.blame.slots.one():  # a hook may run the tests
            verdict = await self._shared.checks.check("git commit", committing, "hook")
        statuses = hook_trace.statuses(trace)
        if isinstance(verdict, Passed):
            await in_thread(work.committed, self._masked)
        if not isinstance(verdict, Rejected):
            return verdict
        if os.EX_TEMPFAIL in statuses:
            return Unavailable(Away.SERVICE, verdict.reason, verdict.output)
        return replace(verdict, output=f"{verdict.output}\n{_OWN_SUBJECT}")

    def _choose_message(self, work: Work, staged: Staged) -> str:
        """The ticket's title and the agent's note, unless the agent has had to word it itself."""
        note, title = self._journal.report.note, self._masked(self._journal.claim.title)
        messages = list(map(self._masked, staged.messages))
        if given := re.search(r"^Commit: *(\S.*)\n?", note, re.MULTILINE):
            self._message = work.message(given[1], note.replace(given[0], ""))
        elif messages and self._shared.repository.has_hook("commit-msg"):
            subject, _, body = messages[-1].partition("\n")
            self._message = work.message(subject, body)
        body = "\n\n".join(text.strip() for text in (note, *messages))
        return self._message or work.message(title, body)

    def _masked(self, text: str) -> str:
        return masked(text, self._journal.log.secrets)


def _refusal(staged: Staged, no_change: bool) -> Rejected | None:
    if staged.conflicts:
        return conflict(staged.conflicts)
    if staged.edited_submodules:
        reason = f"it changed the submodule {', '.join(staged.edited_submodules)}"
        return Rejected(reason, f"{reason}. {_IN_SUBMODULE}", "hook")
    if staged.is_empty and not no_change:
        return Rejected("nothing was changed", _UNCHANGED, "unchanged")
    return None
