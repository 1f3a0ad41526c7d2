"""A run with nothing to do: it ends, or says what it is waiting for."""

import asyncio
import contextlib
from collections.abc import Collection

from dispatcher.run.claiming import Claiming, patiently
from dispatcher.run.run import Run
from events.values import Filters
from projections.queries import runs

_LOOK_EVERY = 0.5


async def watch_idleness(run: Run, claiming: Claiming) -> None:
    ends = run.options.until_empty or (run.backlog.is_plan and run.options.duration is None)
    while True:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_EVERY):
                await claiming.went_idle.wait()
        claiming.went_idle.clear()
        begun, wanted = claiming.scheduler.begun, claiming.wanted_while_idle()
        why = await _reason_to_stay(run, wanted) if wanted else ""
        if why == "" or not await claiming.is_truly_idle() or begun != claiming.scheduler.begun:
            continue
        if why is None and ends:
            run.stop("empty")
        elif why is None:
            await _say_waiting(run)
            await asyncio.sleep(3 * _LOOK_EVERY)
        elif run.gate.wait() is None:
            run.notice(why, "waiting")


async def _reason_to_stay(run: Run, wanted: Collection[Filters]) -> str | None:
    """Empty if it is not worth telling. None if there is none, even after a last import."""

    async def awaited() -> str | None:
        return await run.client.read(
            lambda at, seen: runs.awaited(at, wanted, run.is_own, seen.now)
        )

    if (why := await patiently(awaited)) is None and run.options.backlog:
        why = await patiently(awaited) if await run.backlog.sync() else ""
    return why


async def _say_waiting(run: Run) -> None:
    """A misspelt label would otherwise look like an empty queue all night."""
    counts = await patiently(lambda: run.client.read(lambda source, _: source.summary.counts))
    passed_over = " Some are ready, but none passes this run's filters."
    run.notice(f"Waiting for new tickets.{passed_over if counts.get('ready') else ''}", "waiting")
