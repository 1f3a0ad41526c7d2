"""The time by which a run waits. Tests give it a clock that they move."""

import asyncio
import time


class Clock:
    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
