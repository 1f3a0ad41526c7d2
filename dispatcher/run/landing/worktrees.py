"""A run's worktrees: one for each worker, made and set up when it is first needed."""

import contextlib

from dispatcher.git.pool import Pool, Setup, Slot
from dispatcher.git.program import GitError
from dispatcher.git.repository import Repository
from dispatcher.run.landing.threads import in_thread
from dispatcher.run.run import Run
from dispatcher.run.shell_command import failure_of
from events.errors import WarpError


class Worktrees:
    def __init__(self, run: Run, repository: Repository) -> None:
        self.pool = Pool(repository)
        self._run, self._repository = run, repository
        self._slots: dict[int, Slot] = {}

    async def prepare(self, worker: int, commit: str) -> Slot:
        """The worker's worktree, holding this commit. Raises WarpError if --setup fails."""
        slot = self._slots.get(worker)
        if slot is not None and slot.occupant.read() is not None:
            # Its last work could not be saved, so it is left for a later run to rescue.
            self._slots.pop(worker).close()
        if worker not in self._slots:
            self._slots[worker] = self.pool.take()
        slot = self._slots[worker]
        if not await in_thread(self._use_again, slot, commit):
            await self._make(slot, commit)
        return slot

    def close(self) -> None:
        while self._slots:
            self._slots.popitem()[1].close()
        self.pool.trim(self._run.options.workers)
        self.pool.remove_orphans()

    def _use_again(self, slot: Slot, commit: str) -> bool:
        """False if it is new or damaged."""
        refs = self._repository.refs()
        if slot.is_set_up(self._run.options.setup):
            with contextlib.suppress(GitError, OSError):
                slot.worktree.reset(commit, refs)
                return True
        return False

    async def _make(self, slot: Slot, commit: str) -> None:
        command, worktree = self._run.options.setup, slot.worktree
        await in_thread(slot.empty)
        await in_thread(lambda: worktree.reset(commit, self._repository.refs()))
        if command is not None:
            failure = await failure_of(
                self._run,
                "--setup",
                command,
                directory=worktree.directory(),
                log_name=f"setup.{worktree.folder.name}",
                env={"WARP_CHECKOUT": str(self._repository.top)},
            )
            if failure is not None:
                hint = "It runs in a new checkout; yours is in $WARP_CHECKOUT."
                raise WarpError("setup_failed", f"{failure}.", hint)
            await in_thread(worktree.exclude_untracked)
            await in_thread(worktree.reset, commit)
        made = list(map(str, await in_thread(worktree.ignored.untracked)))
        slot.setup.write(Setup(command=command, made=made, excluded=worktree.git_folder.excluded))
