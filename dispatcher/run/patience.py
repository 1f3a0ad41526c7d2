"""Riding out an outage of any length."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from events.errors import Unreachable

T = TypeVar("T")

CALL_TIMEOUT = 24 * 3600.0
"""A request is resent under its first id for this long, so that it gets its first answer."""
_PAUSE = 0.5
_HOPELESS = frozenset({"no_store", "redis_missing", "unauthorized", "unsafe_socket"})


async def patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Repeat a call until it is answered. Repeating it must do no harm."""
    while True:
        try:
            return await call()
        except Unreachable as error:
            if error.code in _HOPELESS:
                raise
        await asyncio.sleep(_PAUSE)
