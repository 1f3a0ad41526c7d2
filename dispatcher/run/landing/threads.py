"""Calling git from the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


async def in_thread(call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Like `asyncio.to_thread`, but a cancellation waits for the call to end.

    So what follows never meets git half-way. Each call has a thread of its own, since a pool would
    queue quick calls behind a slow push or checkout.
    """
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(call(*args, **kwargs))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=work, name="git").start()
    ending = asyncio.wrap_future(result)
    try:
        return await asyncio.shield(ending)
    except asyncio.CancelledError:
        await asyncio.wait([ending])
        ending.exception()  # the cancellation matters more
        raise
