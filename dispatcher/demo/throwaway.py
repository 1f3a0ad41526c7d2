"""A private store, and settings, that last as long as a `with` block."""

import os
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dispatcher.embedded.folder import Folder
from dispatcher.embedded.program import redis_program
from dispatcher.embedded.server import EmbeddedServer
from dispatcher.interrupts import ENDINGS, holding_signals
from events.keys import Keys


@contextmanager
def throwaway_store(queues: Iterable[str]) -> Iterator[Path]:
    """Yields a scratch folder. Clients find the store in it as they would a user's, so that they
    start it again if it has exited for being idle. Signals are handled: use the main thread."""
    redis_program()
    with on_ending(_interrupt), ExitStack() as stack:
        with holding_signals():  # a half-started store cannot be stopped
            path = stack.enter_context(tempfile.TemporaryDirectory(prefix="warp-demo-"))
            stack.enter_context(own_settings("WARP_", {"WARP_DIR": f"{path}/store"}))
            folder = Folder(Path(path, "store"))
            folder.create()
            server = EmbeddedServer(folder)
            stack.callback(server.stop)
            stack.callback(_handle_endings, _ignore)
            with ThreadPoolExecutor() as pool:
                list(pool.map(server.revive, map(Keys, queues)))
        yield Path(path)


@contextmanager
def own_settings(prefix: str, settings: Mapping[str, str]) -> Iterator[None]:
    """These environment variables, in place of all the user's that begin with `prefix`."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(prefix):
            del os.environ[name]
    os.environ.update(settings)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def on_ending(action: Callable[[], object]) -> Iterator[None]:
    """The first signal to end calls `action`, and no later one cuts the clean-up short."""

    def end(*_: object) -> None:
        before.clear()
        _handle_endings(_ignore)
        action()

    before = {number: signal.getsignal(number) for number in ENDINGS}
    _handle_endings(end)
    try:
        yield
    finally:
        for number, handler in list(before.items()):
            signal.signal(number, handler)


def _interrupt() -> None:
    raise KeyboardInterrupt


def _handle_endings(handler: Callable[..., None]) -> None:
    for number in ENDINGS:
        signal.signal(number, handler)


def _ignore(*_: object) -> None:
    """With SIG_IGN, Python would print an error for a signal that was already on its way."""
