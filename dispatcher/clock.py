"""The time by which a run waits. Tests give it a clock that they move."""

import asyncio
import time


class Clock:
    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


def delay(tries: int, first: float = 2.0, longest: float = 600.0) -> float:
    """The seconds to wait after so many tries in vain."""
    return float(min(first * 2 ** min(tries - 1, 30), longest))
