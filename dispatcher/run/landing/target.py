"""The branch as a run sees it: its tip, the commits in line for it, and what has landed."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

from dispatcher.git import trailers
from dispatcher.git.branches import Branch, Obstructed
from dispatcher.git.program import Git
from dispatcher.run.landing.merge_queue import Candidate, MergeQueue, Turn
from dispatcher.run.landing.threads import in_thread
from dispatcher.run.landing.waiting import Wait
from dispatcher.run.run import Run

T = TypeVar("T")

_PATIENCE = 600.0


class Target:
    def __init__(self, run: Run, git: Git, branch: Branch, tip: str, exists: bool) -> None:
        self.name = branch.name
        self._run, self._git, self._branch, self._exists = run, git, branch, exists
        self._queue = MergeQueue(tip)
        self._landed: dict[str, str] = {}
        self._looking = asyncio.Lock()  # or an old look could undo what a later one saw
        self._stacking = asyncio.Lock()
        self._changed = asyncio.Event()

    @property
    def tip(self) -> str:
        """As last seen."""
        return self._queue.tip

    def describe(self, tip: str) -> str:
        what = f"The tip of {self.name}" if self._exists else f"HEAD, where {self.name} would start"
        return f"{what} ({tip[:7]})"

    async def look(self) -> str:
        """Read the tip. Raises Obstructed."""
        async with self._looking:
            tip = await in_thread(self._branch.tip)
            self._exists = tip is not None  # a deleted branch is made again where it was
            if tip is not None and tip != self.tip:
                self._landed |= await in_thread(trailers.find_keys, self._git, tip, f"^{self.tip}")
                self._moved(tip)
        return self.tip

    def commit_of(self, key: str) -> str | None:
        """A ticket's commit, if it has reached the branch during this run."""
        return self._landed.get(key)

    async def search_for(self, key: str) -> str | None:
        """A ticket's commit, whenever it reached the branch. This reads the whole history."""
        self._landed |= await in_thread(trailers.find_keys, self._git, self.tip, key=key)
        return self.commit_of(key)

    async def stack(self, make: Callable[[str], str | None]) -> tuple[str, Candidate | None]:
        """Put a commit in line. `make` is given what it must go on, and may find a conflict."""
        async with self._stacking:
            onto = self._queue.top
            commit = await in_thread(make, onto)
            if commit is None:
                return onto, None
            candidate = Candidate(commit=commit, onto=onto)
            self._queue.join(candidate)
            return onto, candidate

    def leave(self, candidate: Candidate) -> None:
        self._queue.leave(candidate)
        self._announce()

    def is_stale(self, candidate: Candidate) -> bool:
        return self._queue.turn_to_land(candidate) is Turn.STALE

    async def until_stale(self, candidate: Candidate) -> None:
        while not self.is_stale(candidate):
            await self._changed.wait()

    async def may_land(self, candidate: Candidate) -> bool:
        """Wait for those ahead. False if it has to be stacked again."""
        return await self._is_turn(lambda: self._queue.turn_to_land(candidate))

    async def may_fail(self, onto: str) -> bool:
        """Wait for those ahead. False if a failure on top of them does not count."""
        return await self._is_turn(lambda: self._queue.turn_to_fail(onto))

    async def move(self, candidate: Candidate, key: str) -> bool:
        """Compare and swap. False if somebody else moved first. Raises Obstructed or Rejected."""
        try:
            async with self._looking:
                if self.is_stale(candidate):
                    return False
                old = candidate.onto if self._exists else None
                await in_thread(self._branch.move, old, candidate.commit)
                self._exists, self._landed[key] = True, candidate.commit
                self._moved(candidate.commit)
                return True
        except Obstructed:
            existed = self._exists
            # A push may have arrived although its answer did not. Then this finds its key.
            if await self.look() == candidate.onto and self._exists == existed:
                raise
            return False

    async def make(self) -> None:
        """Make the branch, if it is missing."""
        if not self._exists:
            try:
                await in_thread(self._branch.move, None, self.tip)
            except Obstructed:
                await self.look()  # another run may have made it
                if not self._exists:
                    raise
            self._exists = True

    async def patiently(self, step: Callable[[], Awaitable[T]]) -> T:
        """Repeat a step while it is obstructed, with the run paused. Raises `EndAttempt`."""
        with contextlib.closing(Wait(self._run, f"a way to move {self.name}", _PATIENCE)) as wait:
            while True:
                try:
                    return await step()
                except Obstructed as cause:
                    await wait.pause(f"{self.name} cannot be moved: {cause}")

    async def until_readable(self) -> None:
        """A repository that is moved, or whose disk is away, is no ticket's fault."""
        if not self._git.folder.is_dir():
            await self.patiently(self.look)

    async def _is_turn(self, turn: Callable[[], Turn]) -> bool:
        while turn() is Turn.LATER:
            await self._changed.wait()
        return turn() is Turn.NOW

    def _moved(self, tip: str) -> None:
        self._queue.moved(tip)
        self._announce()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
