"""The branch as a run sees it: its tip, the commits in line for it, and what has landed."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from dispatcher.cancelling import in_thread
from dispatcher.git import trailers
from dispatcher.git.branches import Branch
from dispatcher.git.pre_push import Hook
from dispatcher.git.program import Git, Obstructed
from dispatcher.run.control import Control
from dispatcher.run.landing.merge_queue import Candidate, MergeQueue, Turn
from dispatcher.run.verdict import Away, Broken, Unavailable
from dispatcher.run.waiting import wait_out

T = TypeVar("T")


class Target:
    def __init__(self, git: Git, branch: Branch, tip: str, exists: bool, control: Control) -> None:
        self.name = branch.name
        self.outside_moves = 0  # how often somebody else has been seen to move it
        self._git, self._branch, self._exists, self._control = git, branch, exists, control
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
                self.outside_moves += 1
                self._moved(tip)
        return self.tip

    async def read(self) -> str | Broken:
        """The tip, once the branch can be read."""
        return await self.patiently(self.look, Away.BRANCH)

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

    @property
    def exists(self) -> bool:
        return self._exists

    async def pre_push(self, commit: str) -> Hook | None:
        """The hook that must pass before `move` or `make`, which do not run it."""
        return await in_thread(self._branch.pre_push, self.tip if self._exists else None, commit)

    async def move(self, candidate: Candidate, key: str) -> None:
        """Compare and swap, unless somebody else has moved first. Raises Obstructed or Rejected."""
        try:
            async with self._looking:
                if self.is_stale(candidate):
                    return
                old = candidate.onto if self._exists else None
                await in_thread(self._branch.move, old, candidate.commit, hook_has_run=True)
                self._exists, self._landed[key] = True, candidate.commit
                self._moved(candidate.commit)
        except Obstructed:
            existed = self._exists
            # A push may have arrived although its answer did not. Then this finds its key.
            if await self.look() == candidate.onto and self._exists == existed:
                raise

    async def make(self) -> None:
        """Make the branch, if it is missing."""
        if not self._exists:
            try:
                await in_thread(self._branch.move, None, self.tip, hook_has_run=True)
            except Obstructed:
                await self.look()  # another run may have made it
                if not self._exists:
                    raise
            self._exists = True

    async def patiently(
        self, step: Callable[[], Awaitable[T | Unavailable]], away: Away = Away.SERVICE
    ) -> T | Broken:
        """Wait out what a step finds unavailable. `away` is what it lacks if git is obstructed."""

        async def unobstructed() -> T | Unavailable:
            try:
                return await step()
            except Obstructed as cause:
                what = f"{self.name} cannot be moved: " * (away is Away.BRANCH)
                return Unavailable(away, f"{what}{cause}")

        return await wait_out(unobstructed, self._control, self.name)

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
