"""How many checks run at once."""

import asyncio
import contextlib
from collections.abc import AsyncIterator


class CheckSlots:
    def __init__(self, count: int) -> None:
        self._count, self._free = count, asyncio.Semaphore(count)
        self._door = asyncio.Lock()  # so that whoever wants all of them is not overtaken

    def one(self) -> contextlib.AbstractAsyncContextManager[None]:
        return self._taking(1)

    def all(self) -> contextlib.AbstractAsyncContextManager[None]:
        """No other check runs during the block."""
        return self._taking(self._count)

    @contextlib.asynccontextmanager
    async def _taking(self, count: int) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as taken:
            async with self._door:
                for _ in range(count):
                    await taken.enter_async_context(self._free)
            yield
