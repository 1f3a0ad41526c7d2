"""Cancelling work in the event loop without leaving any of it half-way."""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


async def unless(event: Awaitable[object], work: Awaitable[T]) -> T | None:
    """The result of the work, or None if the event comes first. Both have ended by then."""
    working, watching = asyncio.ensure_future(work), asyncio.ensure_future(event)
    try:
        await asyncio.wait((working, watching), return_when="FIRST_COMPLETED")
    finally:
        working.cancel()
        watching.cancel()
        await uninterrupted(asyncio.gather(working, watching, return_exceptions=True))
    if not watching.cancelled():
        watching.result()
    return None if working.cancelled() else working.result()


async def uninterrupted(work: Awaitable[T]) -> T:
    """A cancellation waits for the work to end."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        if not task.cancelled():
            task.exception()  # the cancellation matters more
        raise


async def in_thread(call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Like `asyncio.to_thread`, but uninterrupted, so that nothing meets git half-way."""
    return await uninterrupted(asyncio.wrap_future(begin(call, *args, **kwargs)))


def begin(call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    """In a thread of its own, since a pool would queue quick calls behind a slow push."""
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(call(*args, **kwargs))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=work, name="git").start()
    return result
