"""The few things that a call can need done. A client does them blocking or awaiting."""

from collections.abc import Callable, Generator
from typing import Any, TypeVar

from msgspec import Struct

from events.requests import Ask
from events.values import Millis

SILENCE = 1.0
"""The seconds after which an exchange reports that nothing has come yet."""


class Exchange(Struct, gc=False):
    """Send a request, if `send`, and give back its answer, or None after a silence."""

    id: str
    ask: Ask
    deadline: Millis
    by: str
    send: bool = True


class Work(Struct, gc=False):
    """Run a function that may block, and give back its result."""

    run: Callable[[], Any]


class Sleep(Struct, gc=False):
    seconds: float


T = TypeVar("T")
Call = Generator[Exchange | Work | Sleep, Any, T]
