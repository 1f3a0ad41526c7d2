"""Messages that must be delivered at least once.

Each is a file, written before what it tells of is settled and removed once it has been delivered.
So what a killed run or a failing command leaves is found, by this run or the next.
"""

import asyncio
import contextlib
import math
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from dispatcher import locks
from dispatcher.cancelling import unless
from dispatcher.clock import Clock, delay
from dispatcher.files import write_whole

_FIRST_DELAY, _LONGEST_DELAY = 1.0, 900.0
_LAST_TRIES = 3

Deliver = Callable[[Path], Awaitable[bool]]
"""Returns False if the message is to be tried again. It removes the file of one that is done."""


class Outbox:
    def __init__(self, folder: Path, deliver: Deliver, clock: Clock) -> None:
        self._folder, self._deliver, self._clock = folder, deliver, clock
        self._woken = asyncio.Event()
        self._retries: dict[Path, tuple[float, int]] = {}  # when, and after how many tries
        self._closing = False

    @property
    def undelivered(self) -> int:
        return len(_oldest_first(self._folder))

    def put(self, name: str, message: bytes) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_whole(self._folder / f"{name}.json", message)

    def wake(self) -> None:
        self._woken.set()

    @contextlib.asynccontextmanager
    async def delivering(self, patience: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
        """Deliver during the block. At its end, try what is left until `patience` returns."""
        task = asyncio.create_task(self._keep_delivering())
        try:
            yield
        finally:
            self._closing = True
            self.wake()
            await unless(patience(), task)

    async def _keep_delivering(self) -> None:
        clock = self._clock
        while not self._closing:
            self._woken.clear()
            await self._deliver_all(due_by=clock.now())
            soonest = min((when for when, _ in self._retries.values()), default=math.inf)
            pause = min(soonest - clock.now(), _LONGEST_DELAY)
            await unless(self._woken.wait(), clock.sleep(pause))
        for tries in range(_LAST_TRIES):
            if tries and self._retries:
                await clock.sleep(_FIRST_DELAY)
            await self._deliver_all(due_by=math.inf)

    async def _deliver_all(self, due_by: float) -> None:
        """One at a time, since trackers do not like more, and oldest first."""
        files = _oldest_first(self._folder)
        self._retries = {file: self._retries[file] for file in files if file in self._retries}
        for file in files:
            when, tries = self._retries.get(file, (0.0, 0))
            if when <= due_by:
                self._retries.pop(file, None)
                if not await self._deliver_alone(file):
                    pause = delay(tries + 1, _FIRST_DELAY, _LONGEST_DELAY)
                    self._retries[file] = self._clock.now() + pause, tries + 1

    async def _deliver_alone(self, file: Path) -> bool:
        """Not while another run is delivering."""
        if (lock := locks.take(self._folder.with_suffix(".lock"))) is None:
            return False
        try:
            return await self._deliver(file)
        finally:
            os.close(lock)


def _oldest_first(folder: Path) -> list[Path]:
    made = {}
    for file in folder.glob("*.json"):
        with contextlib.suppress(FileNotFoundError):  # another run has just dealt with it
            made[file] = file.stat().st_mtime_ns
    return sorted(made, key=made.__getitem__)
