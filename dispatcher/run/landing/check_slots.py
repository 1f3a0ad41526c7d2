"""How many checks run at once."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

_RUNS_FOR_A_TICKET = 4  # its check, and the usual experiments
_LOOK_EVERY = 0.2


def fitting(jobs: int, share_of_cpu: float, share_of_memory: float) -> int:
    """For a check that takes these shares of the machine. Half of the memory is for agents."""
    share, most = max(share_of_cpu, 2 * share_of_memory), _RUNS_FOR_A_TICKET * jobs
    return most if share * most <= 1 else max(jobs, int(1 / share))


class CheckSlots:
    def __init__(self, jobs: int, given: int | None) -> None:
        self._count = given or jobs
        self._may_grow = not given and jobs > 1  # one job may mean that checks cannot overlap
        self._free = asyncio.Semaphore(self._count)
        self._door = asyncio.Lock()  # so that whoever wants all of them is not overtaken

    def one(self) -> contextlib.AbstractAsyncContextManager[None]:
        return self._taking(1)

    def all(self) -> contextlib.AbstractAsyncContextManager[None]:
        """No other check runs during the block."""
        return self._taking(self._count)

    @contextlib.asynccontextmanager
    async def measuring(self) -> AsyncIterator[None]:
        """The block runs the first check. There are more slots if the machine has room for them.

        The whole machine is measured, since tests may do their work in a database or a container.
        """
        if not self._may_grow:
            yield
            return
        import psutil  # slow to load

        async def watch_memory() -> None:
            while True:
                await asyncio.sleep(_LOOK_EVERY)
                free.append(psutil.virtual_memory().available)

        free = [psutil.virtual_memory().available]
        psutil.cpu_percent()
        watching = asyncio.ensure_future(watch_memory())
        try:
            yield
        finally:
            watching.cancel()
        count = fitting(self._count, psutil.cpu_percent() / 100, 1 - min(free) / free[0])
        for _ in range(count - self._count):
            self._free.release()
        self._count, self._may_grow = count, False

    @contextlib.asynccontextmanager
    async def _taking(self, count: int) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as taken:
            async with self._door:
                for _ in range(count):
                    await taken.enter_async_context(self._free)
            yield
