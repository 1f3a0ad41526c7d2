"""A private store that lasts as long as a `with` block."""

import os
import signal
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dispatcher.embedded.folder import Folder
from dispatcher.embedded.program import redis_program
from dispatcher.embedded.server import EmbeddedServer
from events.keys import Keys

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def throwaway_store(queues: Iterable[str]) -> Iterator[EmbeddedServer]:
    """Serves these queues at the server's `url`. Signals are handled: use the main thread."""
    redis_program()
    with _ended_once(), _own_settings(), tempfile.TemporaryDirectory(prefix="warp-demo-") as path:
        folder = Folder(Path(path))
        folder.create()
        server = EmbeddedServer(folder)
        try:
            # In threads, which no signal interrupts between starting a process and noting its id.
            with ThreadPoolExecutor() as pool:
                list(pool.map(server.revive, map(Keys, queues)))
            yield server
        finally:
            _handle_endings(_ignore)
            server.stop()


@contextmanager
def _own_settings() -> Iterator[None]:
    """Neither clients nor the store's processes see the user's WARP_* variables."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("WARP_")}
    try:
        yield
    finally:
        os.environ.update(hidden)


@contextmanager
def _ended_once() -> Iterator[None]:
    """The first signal to end acts as Ctrl-C does, and no later one cuts the clean-up short."""

    def interrupt(*_: object) -> None:
        _handle_endings(_ignore)
        raise KeyboardInterrupt

    before = _handle_endings(interrupt)
    try:
        yield
    finally:
        for number, handler in zip(_ENDINGS, before, strict=True):
            signal.signal(number, handler)


def _handle_endings(handler: Any) -> list[Any]:
    return [signal.signal(number, handler) for number in _ENDINGS]


def _ignore(*_: object) -> None:
    """With SIG_IGN, Python would print an error for a signal that was already on its way."""
