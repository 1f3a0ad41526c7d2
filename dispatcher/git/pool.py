"""A repository's worktrees on this machine. They are used again, so caches last and none piles up.

Number 0 has the folder `0`, its git folder `0.repo/.git`, a lock that the run using it holds, the
files that are hidden from checks, its own environment and build folders in `0.env`, and notes of
what --setup did and whose work is in it.
"""

import contextlib
import itertools
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from dispatcher import locks
from dispatcher.files import JsonFile, file_name
from dispatcher.git.conflicts import Conflict
from dispatcher.git.git_folder import Settings, git_folder_of, remove, shared_settings
from dispatcher.git.program import needs_space
from dispatcher.git.repository import Repository
from dispatcher.git.worktree import Worktree, own_folder_of
from events.values import Caller

T = TypeVar("T")

_REPOSITORY = "repository"  # a link in each pool


class Setup(msgspec.Struct, frozen=True, kw_only=True):
    """The --setup that a worktree has had, what that made, and patterns for what is not ignored."""

    command: str | None
    made: list[str] = []
    excluded: list[str] = []
    inputs: str | None = None
    """Stands for the manifests on which it passed. None if it has failed or been cut off since."""
    manifest_folders: list[str] = []
    before_agent: dict[str, str] | None = None
    """What each folder of packages held when an agent began, until that has been compared."""
    undid_installs: bool = False


class Occupant(msgspec.Struct, frozen=True, kw_only=True):
    """The attempt that is using a worktree: what the next run needs, if this one is killed."""

    workspace: str  # stands for the queue
    caller: Caller
    ticket: str
    claim: str
    key: str
    ref: str
    backlog: list[str]
    unsaved_on: str | None = None
    """The commit under the files, while they may hold work that the ref does not."""
    conflicts: list[Conflict] = []
    """Those that were left in the files for the agent to resolve."""


class Unsaved(msgspec.Struct, frozen=True, kw_only=True):
    """A worktree that a run left in mid-attempt, whose files may hold work that no ref does."""

    ticket: str
    worktree: str


class Note(JsonFile[T]):
    """One that a full disk obstructs."""

    @needs_space
    def write(self, value: T) -> None:
        super().write(value)


def setup_note(worktree: Worktree) -> Note[Setup]:
    return Note(worktree.folder.with_suffix(".setup"), Setup)


class Slot:
    """A worktree that this process has locked. It may not have been made yet."""

    def __init__(self, worktree: Worktree, lock: int) -> None:
        self.worktree, self._lock = worktree, lock
        self.setup = setup_note(worktree)
        self.occupant = Note(worktree.folder.with_suffix(".occupant"), Occupant)
        if (setup := self.setup.read()) is not None:
            worktree.git_folder.excluded = setup.excluded

    def was_made_for(self, command: str | None) -> bool:
        """Whether it exists, and has had no --setup but this one."""
        setup = self.setup.read()
        return setup is not None and setup.command == command and self.worktree.exists()

    def empty(self) -> None:
        self.setup.remove()
        self.worktree.remove()
        self.worktree.git_folder.excluded = []

    def close(self) -> None:
        self.worktree.end_looking_ahead()
        os.close(self._lock)


def worktree_around(directory: Path) -> Path | None:
    """The worktree of a pool that holds this directory. The outermost, as no agent made that."""
    folders = (each for each in (*reversed(directory.parents), directory) if each.name.isdecimal())
    return next((each for each in folders if each.with_name(_REPOSITORY).is_symlink()), None)


def writable_folders(worktree: Path) -> list[Path]:
    """Those of a worktree's slot that its commands may change."""
    return [worktree, git_folder_of(worktree), own_folder_of(worktree)]


class Pool:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser().resolve()
        home = state / "warp" / "worktrees"
        if home.is_relative_to(repository.top):  # as when a home folder is under git
            home = repository.top.parent / ".warp-worktrees"
        project = repository.common.parent.name
        self.folder = home / file_name(project, str(repository.common))

    @needs_space
    def take(self) -> Slot:
        """The first that no run is using, and that holds no work of a killed one."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            (self.folder / _REPOSITORY).symlink_to(self._repository.common)
        for number in itertools.count():
            if (slot := self._lock(self.folder, number)) is not None:
                if slot.occupant.read() is None:
                    return slot
                slot.close()
        raise AssertionError

    def abandoned(self) -> Iterator[tuple[Slot, Occupant]]:
        """Each that a run left in mid-attempt. It is locked until the next is asked for.

        A repository that was moved or cloned anew has left its pool behind, and knows its own work
        there by the commit under it.
        """
        for pool in (self.folder, *self._orphans()):
            for slot in self._idle(pool):
                if (occupant := slot.occupant.read()) is not None and (
                    pool == self.folder or self._repository.commit(occupant.unsaved_on or "")
                ):
                    yield slot, occupant

    def unsaved(self) -> list[Unsaved]:
        """This only looks."""
        return [
            Unsaved(ticket=occupant.ticket, worktree=str(slot.worktree.folder))
            for slot, occupant in self.abandoned()
            if occupant.unsaved_on is not None and slot.worktree.folder.is_dir()
        ]

    def trim(self, most: int) -> int:
        """Remove idle worktrees beyond this many, if their work is saved. Returns how many."""
        removed = 0
        for slot in self._idle(self.folder, start=most):
            occupant = slot.occupant.read()
            if occupant is None or occupant.unsaved_on is None:
                removed += slot.worktree.folder.exists()
                slot.empty()
        return removed

    def remove_orphans(self) -> None:
        """Remove the pools of repositories that are gone, unless a killed run left work there."""
        for pool in self._orphans():
            if not any(pool.glob("*.occupant")):
                with contextlib.suppress(OSError):  # another run is at it too
                    remove(pool)

    def _orphans(self) -> list[Path]:
        links = (pool / _REPOSITORY for pool in self.folder.parent.glob("*"))
        return [link.parent for link in links if link.is_symlink() and not link.exists()]

    def _idle(self, pool: Path, start: int = 0) -> Iterator[Slot]:
        locked = (lock.stem for lock in pool.glob("*.lock"))
        for number in sorted(int(stem) for stem in locked if stem.isdecimal()):
            if number >= start and (slot := self._lock(pool, number)) is not None:
                with contextlib.closing(slot):
                    yield slot

    @cached_property
    def _settings(self) -> Settings:
        return shared_settings(self._repository)

    def _lock(self, pool: Path, number: int) -> Slot | None:
        lock = locks.take(pool / f"{number}.lock")
        if lock is None:
            return None
        return Slot(Worktree(self._repository, pool / str(number), self._settings), lock)
