"""`--land` over a whole run: the checks before anything is claimed, and what the stages share."""

import asyncio
import contextlib
import os
from pathlib import Path

from msgspec import Struct

from dispatcher.git.branches import Obstructed, Rejected, branch_named
from dispatcher.git.program import REPOSITORY_VARIABLES
from dispatcher.git.repository import Repository
from dispatcher.git.work import Work
from dispatcher.presenting import counted
from dispatcher.run.attempt import Attempt
from dispatcher.run.landing.history import History
from dispatcher.run.landing.red_tip import TipCheck
from dispatcher.run.landing.rescue import rescue
from dispatcher.run.landing.target import Target
from dispatcher.run.landing.threads import in_thread
from dispatcher.run.landing.worktrees import Worktrees
from dispatcher.run.stage import EndAttempt, Hooks
from events.attempts import Outcome
from events.errors import BadInput, WarpError


class Job(Struct, kw_only=True):
    """What landing knows of one attempt. `message` is that of its commit, once that is chosen."""

    history: History
    work: Work
    taken_up: list[str]  # the refs of earlier attempts whose work is part of this one's
    message: str | None = None
    landed: str | None = None  # the ticket's commit on the branch, whichever attempt made it


class Landing(Hooks):
    """Its attributes are set by `start`."""

    _opened: contextlib.ExitStack | None = None

    async def start(self) -> None:
        run, options = self.run, self.run.options
        self.jobs: dict[Attempt, Job] = {}
        self.verifying = asyncio.Semaphore(options.verify_jobs or options.workers)
        for name in REPOSITORY_VARIABLES:
            run.environment.pop(name, None)
        try:
            self.target = await in_thread(self._open)
            self.tip_check = TipCheck(run, self.target, self.verifying)
            self.worktrees = Worktrees(run, self.repository)
            self._opened = contextlib.ExitStack()
            self._opened.callback(self.worktrees.close)
            await self.target.look()
            await rescue(run, self.worktrees.pool, self.target)
            await self._check_tip()
            await self.target.make()
        except (Obstructed, Rejected) as cause:
            message = f"Nothing can land on {options.land}: {cause}"
            raise WarpError("cannot_land", message, "Mend that, or name another branch.") from None
        await self._advise()

    async def close(self) -> None:
        if self._opened is not None:
            await in_thread(self._opened.close)

    def end_if_landed(self, attempt: Attempt) -> None:
        """The ticket is done if its key is on the branch, whichever attempt put it there."""
        job = self.jobs[attempt]
        if (commit := self.target.commit_of(job.history.key)) is not None:
            attempt.log.say(f"it is on {self.target.name} already, as {commit}")
            self.note_landed(attempt, commit)
            raise EndAttempt(Outcome.DONE)

    def note_landed(self, attempt: Attempt, commit: str) -> None:
        self.jobs[attempt].landed = commit
        attempt.record(ref=commit, branch=self.target.name, no_change="")

    def _open(self) -> Target:
        assert self.run.options.land is not None
        self.repository = repository = Repository(Path.cwd())
        branch = branch_named(repository, self.run.options.land)
        found = branch.tip()
        tip = found or repository.head()
        repository.check_can_commit(tip)
        branch.check_movable(tip)
        paths = map(repository.path_of, self.run.backlog.paths)
        self.backlog = [path for path in paths if path is not None]
        return Target(self.run, repository.git, branch, tip, exists=found is not None)

    async def _check_tip(self) -> None:
        tip = self.target.tip
        slot = await self.worktrees.prepare(0, tip)
        self._check_scripts(slot.worktree.directory())
        fault = await self.tip_check.fault_of(tip, lambda _: slot.worktree.directory())
        if fault is None:
            return
        if not self.run.options.allow_red:
            raise WarpError(
                "red_tip",
                f"{fault}. Nothing was claimed.",
                f"Is `{self.run.options.verify}` how this project is tested? It ran in a new "
                "checkout, with only what is committed: --setup CMD can add the rest. "
                "Otherwise mend the branch, or let a ticket mend it with --allow-red.",
            )
        self.run.at_once = 1
        self.run.notice(f"{fault}. One ticket is worked at a time until it passes.")

    def _check_scripts(self, directory: Path) -> None:
        """A script that is not committed would fail every ticket, and a review's at some cost."""
        commands = [list(agent.command) for agent in self.run.agents]
        for words in (*commands, (self.run.options.review or "").split()):
            for word in words[:2]:
                if os.path.isfile(word) and not (directory / word).exists():
                    raise BadInput(
                        "bad_usage",
                        f"{word} is not on {self.target.name}, so warp's worktrees do not have it.",
                        f"Commit it there, or give its full path: {os.path.abspath(word)}",
                    )

    async def _advise(self) -> None:
        name, lacking = self.target.name, f"{self.target.tip}..HEAD"
        answer = await in_thread(self.repository.git.ask, "rev-list", "--count", lacking)
        if behind := int(answer.out or 0):
            self.run.notice(
                f"Agents start from {name}, which lacks {counted(behind, 'commit')} of yours."
            )
        reading = self.run.options.reading
        if self.run.backlog.format == "Spec Kit" and not (reading and reading.by_section):
            self.run.notice(
                "A Spec Kit plan has tasks that write failing tests, and those cannot land alone. "
                "--by-section makes one ticket of each section."
            )
