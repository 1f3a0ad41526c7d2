"""Staying until Ctrl-C, for a command that serves from other threads."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_POLL = 0.1  # a signal that another thread takes does not wake this one


@contextmanager
def then_wait_for_signal() -> Iterator[None]:
    """After the block, wait for a signal that has a handler, and then run that handler.

    Run at once, it might raise inside a finalizer, where Python drops the exception.
    """
    heard: list[int] = []
    handlers = {it: handler for it in _ENDINGS if callable(handler := signal.getsignal(it))}
    try:
        for number in handlers:
            signal.signal(number, lambda received, _: heard.append(received))
        yield
        while not heard:
            time.sleep(_POLL)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    signal.raise_signal(heard[0])
