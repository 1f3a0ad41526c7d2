"""Listening on a port, for as long as a `with` block lasts."""

import os
import socket
import webbrowser
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import NamedTuple

import uvicorn

from dispatcher.client.sync_client import Client
from dispatcher.web.app import dashboard
from dispatcher.web.guard import choose_key
from events.errors import BadInput

READ_TIMEOUT = 1.0
"""The timeout for a dashboard's clients: the page should say that Redis is away, not wait."""


class Site(NamedTuple):
    """`url` holds the key. `exposed` means that other machines may be able to reach it."""

    url: str
    exposed: bool


@contextmanager
def serving(
    clients: Sequence[Client],
    host: str = "127.0.0.1",
    port: int = 0,
    allowed: Sequence[str] = (),
    note: str = "",
    browse: bool = False,
) -> Iterator[Site]:
    """Serves from a thread, which leaves signals to the caller. Port 0 is any free one."""
    key = choose_key()
    with _listen(host.strip("[]"), port) as listener, ExitStack() as stack:
        bound, port = listener.getsockname()[:2]
        address = ip_address(bound)
        name = "localhost" if address.is_unspecified else host.strip("[]")
        name = f"[{name}]" if ":" in name else name
        app = dashboard(clients, [name, *allowed], key, note)
        config = uvicorn.Config(
            app, log_level="error", lifespan="off", ws="none", server_header=False
        )
        server = uvicorn.Server(config)
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            url = f"http://{name}:{port}/{key}/"
            if browse:
                _open_browser(url, Path(stack.enter_context(TemporaryDirectory(prefix="warp-"))))
            yield Site(url, not address.is_loopback)
        finally:
            server.should_exit = True
            thread.join(2 * READ_TIMEOUT)  # a long replay is not worth waiting for


def _open_browser(url: str, private: Path) -> None:
    """By way of a file that only this user can read: a browser's arguments are public."""
    page = private / "dashboard.html"
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={url}">')
    # `open` does not return until some browsers are closed.
    Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (socket.gaierror, UnicodeError):
        raise BadInput("bad_input", f"{host!r} is not an address of this machine.") from None
    except OSError as error:
        message = f"Cannot listen on port {port} of {host}: {os.strerror(error.errno or 0)}."
        raise BadInput("cannot_listen", message, "Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
