"""Waiting for what is unavailable, at nobody's cost."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable
from typing import TypeVar

from dispatcher.cancelling import unless
from dispatcher.run import policy
from dispatcher.run.control import Control
from dispatcher.run.verdict import Broken, Unavailable

T = TypeVar("T")

_NO_TIME_TO_WAIT = ("stopped", "time", "gave_up")


async def wait_out(
    step: Callable[[], Awaitable[T | Unavailable]], control: Control, branch: str = ""
) -> T | Broken:
    """Repeat a step while it is unavailable. Nothing is claimed meanwhile."""
    clock, away, began, tries = control.clock, None, 0.0, itertools.count(1)
    with contextlib.ExitStack() as paused:
        while isinstance(verdict := await step(), Unavailable):
            if verdict.away is not away:
                away, began, tries = verdict.away, clock.now(), itertools.count(1)
                paused.close()
                awaited = policy.WAITS[away].awaited.format(branch=branch)
                paused.enter_context(control.paused(awaited))
            is_ending = control.ending in _NO_TIME_TO_WAIT
            pause = policy.pause_after(verdict, next(tries), began, clock.now(), is_ending)
            if pause is None:
                return Broken("run", verdict.reason)
            control.notice(f"{'Landing' if branch else 'The run'} waits: {verdict.reason}", "wait")
            await (clock.sleep(pause) if is_ending else unless(_ends(control), clock.sleep(pause)))
    return verdict


async def _ends(control: Control) -> None:
    await control.stopping.wait()
    if control.ending not in _NO_TIME_TO_WAIT:
        await asyncio.Future()
