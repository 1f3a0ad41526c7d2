"""Without `--land`: agents work in the current folder, or in those of `--worker-dir`."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from dispatcher.cancelling import in_thread
from dispatcher.git.program import Git
from dispatcher.git.worktree import pattern_for
from dispatcher.run.agents.scratch_copy import PREFIX, TooLarge, copy_for_reading
from dispatcher.run.attempt import Files
from dispatcher.run.checks import Checks
from dispatcher.run.config import Config
from dispatcher.run.control import Control
from dispatcher.run.journal import Journal
from dispatcher.run.policy import goes_on
from dispatcher.run.process.command import Command
from dispatcher.run.verdict import Passed, Rejected, Verdict
from dispatcher.run.waiting import wait_out
from events.attempts import Attempt, Repair
from events.errors import BadInput, WarpError
from events.replies import Claim


class Folders:
    def __init__(self, config: Config, checks: Checks, control: Control) -> None:
        self.folders = list({config.directory(worker) for worker in range(config.workers)})
        self._config, self._checks, self._control = config, checks, control

    async def start(self) -> None:
        """Make each a checkout of its own, or refuse: in a plain folder, git acts on the user's.

        A folder outside any repository is left alone, and so is one that the workers share.
        """
        directory = self._config.directory
        if directory(0) != directory(1):
            shared = Path(os.path.commonpath([directory(0), directory(1)])).resolve()
            for worker in range(self._config.workers):
                await asyncio.to_thread(_check_out, directory(worker).resolve(), shared)

    async def check_fails(self, claim: Claim, command: Command) -> bool:
        command.directory.mkdir(parents=True, exist_ok=True)
        checking = partial(self._checks.verify, command, None, claim.check)
        return isinstance(await wait_out(checking, self._control), Rejected)

    def checkout(self, journal: Journal) -> "Folder":
        directory = self._config.directory(journal.worker)
        earlier = _unfinished(journal.claim) if len(self.folders) == 1 else None
        return Folder(directory, earlier, self._config.verify, self._checks, self._control, journal)

    async def catch_up(self) -> None:
        """There is no branch to keep up with."""

    async def finish(self) -> list[str]:
        return []

    async def close(self) -> None:
        """The folders are the user's to keep."""


class Folder:
    """The work stays where it was made, so nothing has to be laid out, kept or cleared away.

    `earlier` is the attempt that left unfinished work on the ticket here.
    """

    def __init__(
        self,
        directory: Path,
        earlier: Attempt | None,
        verify: str | None,
        checks: Checks,
        control: Control,
        journal: Journal,
    ) -> None:
        self._directory, self._earlier, self._verify = directory, earlier, verify
        self._checks, self._control, self._journal = checks, control, journal

    async def open(self) -> Files:
        self._directory.mkdir(parents=True, exist_ok=True)
        return Files(
            directory=self._directory,
            repair=self._earlier.repair if self._earlier else None,
            earlier_work=self._earlier is not None,
            scratch=self._in_a_copy,
        )

    async def _in_a_copy(self, step: Callable[[Path], Awaitable[None]]) -> None:
        """Nothing here may be reset: the user, or another job, can be editing these files."""
        place = tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True)
        try:
            copy = await in_thread(copy_for_reading, self._directory, Path(place.name))
        except (OSError, WarpError, TooLarge) as error:
            self._journal.log.say(f"no copy of {self._directory} can be made: {error}")
        else:
            await step(copy)
        finally:
            await in_thread(place.cleanup)

    async def land(self, command: Command) -> Verdict:
        own_check = self._journal.claim.check
        if not (self._verify or own_check):
            return Passed()
        self._journal.enter("verify")
        verifying = partial(self._checks.verify, command, self._verify, own_check)
        return await wait_out(verifying, self._control)

    async def lay_out(self, repair: Repair) -> Files:
        self._directory.mkdir(parents=True, exist_ok=True)
        return Files(directory=self._directory, repair=repair, earlier_work=True)

    async def close(self) -> None:
        pass

    def vacate(self) -> None:
        pass


def _unfinished(claim: Claim) -> Attempt | None:
    """Only an attempt in which a run started an agent has a profile, and `kept` work is in git."""
    last = next((each for each in reversed(claim.attempts) if each.profile), None)
    return last if last and goes_on(last) and not last.kept else None


def _check_out(folder: Path, shared: Path) -> None:
    around = _checkout_around(folder)
    if around is None or not shared.is_relative_to(around):
        return
    if folder.exists() and any(folder.iterdir()):
        raise _refusal(folder, around, "it has files already")
    made = Git(around).ask("worktree", "add", "--force", "--detach", str(folder))
    if made.status:
        raise _refusal(folder, around, made.complaint)
    _hide(folder, around)


def _checkout_around(folder: Path) -> Path | None:
    """The top of the checkout that git would act on there."""
    if shutil.which("git") is None:
        return None
    nearest = next(each for each in (folder, *folder.parents) if each.is_dir())
    top = Git(nearest).ask("rev-parse", "--show-toplevel").out
    return Path(top) if top else None


def _hide(folder: Path, around: Path) -> None:
    """Or the user's `git add -A` would take it for a submodule."""
    exclude = around / Git(around)("rev-parse", "--git-path", "info/exclude")
    exclude.parent.mkdir(exist_ok=True)
    with exclude.open("a") as file:
        file.write(f"\n{pattern_for(folder.relative_to(around).as_posix())}\n")


def _refusal(folder: Path, around: Path, cause: str) -> BadInput:
    return BadInput(
        "bad_usage",
        f"In {folder}, git would act on {around}, and it cannot be made a checkout: {cause}.",
        "Use --land BRANCH, which makes its own, or a --worker-dir outside the repository.",
    )
