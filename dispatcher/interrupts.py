"""Putting off Ctrl-C, and the other signals that end a command, until a safe moment."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_POLL = 0.1  # a signal that another thread takes does not wake this one


@contextmanager
def holding_signals() -> Iterator[list[int]]:
    """Yields the signals heard so far. The first one's handler runs after the block."""
    heard: list[int] = []
    handlers = {it: handler for it in ENDINGS if callable(handler := signal.getsignal(it))}
    try:
        for number in handlers:
            signal.signal(number, lambda received, _: heard.append(received))
        yield heard
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if heard:
        signal.raise_signal(heard[0])


@contextmanager
def then_wait_for_signal() -> Iterator[None]:
    """After the block, wait for a signal that has a handler, and then run that handler.

    Run at once, it might raise inside a finalizer, where Python drops the exception.
    """
    with holding_signals() as heard:
        yield
        while not heard:
            time.sleep(_POLL)
