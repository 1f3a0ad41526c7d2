"""Halting an attempt's stages: at its timeout, or when its run or its claim ends."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, Generic, TypeVar

from dispatcher.run.clock import Clock

T = TypeVar("T")


class Watchdog(Generic[T]):
    """`timed_out` gives the result of work that has taken more than `limit` seconds."""

    def __init__(self, clock: Clock, limit: float, timed_out: Callable[[], T]) -> None:
        self._clock, self._time_left, self._timed_out = clock, limit, timed_out
        self._halted: T | None = None
        self._work: asyncio.Task[T] | None = None
        self._timer: asyncio.Task[None] | None = None
        self._timed_from = 0.0
        self._untimed = self._uninterrupted = 0

    async def watch(self, work: Coroutine[Any, Any, T]) -> T:
        """The result of the work, or else the one with which it was halted."""
        self._work = task = asyncio.create_task(work)
        self._set_timer()
        self._cancel_if_halted()
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            self._work = None
            self._set_timer()
        return self._halted if task.cancelled() and self._halted else task.result()

    def halt(self, result: T) -> None:
        """Cancel the work. The first halt is the one that counts."""
        if self._halted is None:
            self._halted = result
            self._cancel_if_halted()

    @contextlib.contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """A halt waits for the block, and comes too late if the work then returns at once."""
        self._uninterrupted += 1
        try:
            yield
        finally:
            self._uninterrupted -= 1
            asyncio.get_running_loop().call_soon(self._cancel_if_halted)

    @contextlib.contextmanager
    def untimed(self) -> Iterator[None]:
        """The block does not count against the limit."""
        self._untimed += 1
        self._set_timer()
        try:
            yield
        finally:
            self._untimed -= 1
            self._set_timer()

    def _cancel_if_halted(self) -> None:
        work = self._work
        if self._halted and work and not (self._uninterrupted or work.cancelling()):
            work.cancel()

    def _set_timer(self) -> None:
        now = self._clock.now()
        if self._timer is not None:
            self._timer.cancel()
            self._time_left -= now - self._timed_from
        is_timed = self._work is not None and not self._untimed
        self._timer = asyncio.create_task(self._time_out()) if is_timed else None
        self._timed_from = now

    async def _time_out(self) -> None:
        await self._clock.sleep(self._time_left)
        self.halt(self._timed_out())
