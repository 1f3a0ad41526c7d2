"""Whom the dashboard answers, and what a browser may do with the answer.

The key is the first part of every path, and there is no cookie: a browser would give that to every
server on this host, whatever its port.
"""

import os
import re
import secrets
from collections.abc import Collection, Iterable

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from events.errors import BadInput

KEY_VARIABLE = "WARP_WEB_KEY"
LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_NO_KEY = "This dashboard needs its key. Open the whole address that `warp web` last printed.\n"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def choose_key() -> str:
    """A fixed one comes from the environment, which a process list does not show."""
    key = os.environ.get(KEY_VARIABLE) or secrets.token_urlsafe(24)
    if not re.fullmatch(r"[\w-]{16,200}", key, re.ASCII):
        message = f"{KEY_VARIABLE} must be 16 to 200 letters, digits, hyphens or underscores."
        raise BadInput("bad_input", message, "`openssl rand -hex 24` makes one.")
    return key


def guards(names: Iterable[str], key: str, public: Collection[str]) -> list[Middleware]:
    """A site can point a name of its own at this machine, so only known names are answered."""
    hosts = [*LOOPBACK, *map(_checked, names)]
    return [
        Middleware(_OwnPageOnly),
        Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False),
        Middleware(_KeyHoldersOnly, key, public),
    ]


def _checked(name: str) -> str:
    if not re.fullmatch(r"[\w.-]+|\[[0-9a-f:.]+\]", name, re.ASCII | re.IGNORECASE):
        hint = "Give one name, such as warp.internal, with no scheme, port or wildcard."
        raise BadInput("bad_input", f"{name!r} is not a host name.", hint)
    return name


class _OwnPageOnly:
    """Another site may link to the page, but not make the server read or act for it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        asked = Headers(scope=scope)
        foreign = asked.get("sec-fetch-site") in ("cross-site", "same-site")
        app = self._app
        is_link = scope["method"] == "GET" and asked.get("sec-fetch-dest") == "document"
        if foreign and not is_link:
            app = PlainTextResponse("Only the dashboard's own page may ask.", 403)
        await app(scope, receive, send_with_headers)


class _KeyHoldersOnly:
    def __init__(self, app: ASGIApp, key: str, public: Collection[str]) -> None:
        self._app, self._key, self._public = app, key.encode(), public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = scope["path"].removeprefix("/").partition("/")[0].encode(errors="replace")
        app = self._app
        if not (secrets.compare_digest(given, self._key) or scope["path"] in self._public):
            app = PlainTextResponse(_NO_KEY, 403)
        await app(scope, receive, send)
