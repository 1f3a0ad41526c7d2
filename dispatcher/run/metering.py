"""Following what a plain command spends, by its result file."""

import asyncio
from collections.abc import Awaitable
from pathlib import Path
from typing import TypeVar

from dispatcher.cancelling import unless
from dispatcher.run.budget import Spending
from dispatcher.run.journal import Journal
from dispatcher.run.result_file import read_result
from dispatcher.run.verdict import Stopped

T = TypeVar("T")

_LOOK_EVERY = 0.1
_GRACE = 0.5  # most commands give their cost just before they exit


async def metered(step: Awaitable[T], result_file: Path, journal: Journal) -> T | Stopped:
    """The step's own result, unless it goes on spending once a limit is reached.

    One that has shown no spending is left to finish: stopped, it would never say what it cost.
    """

    halt = None

    def look() -> None:
        journal.spend(Spending.of(read_result(result_file).report))

    async def pass_the_limit() -> None:
        nonlocal halt
        while not (journal.tab.step.is_something and (halt := journal.halt())):
            await asyncio.sleep(_LOOK_EVERY)
            look()
        await asyncio.sleep(_GRACE)

    try:
        result = await unless(pass_the_limit(), step) or halt
    finally:
        look()
    assert result is not None
    return result
