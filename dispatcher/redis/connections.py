"""How warp talks to one Redis node."""

import contextlib
from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.exceptions import ResponseError
from redis.retry import Retry

SOCKET_TIMEOUT = 5.0

# RESP2, because the hot paths read raw replies. No retries: warp resends by request id itself.
OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "driver_info": None,
    "socket_timeout": SOCKET_TIMEOUT,
    "socket_connect_timeout": SOCKET_TIMEOUT,
    "max_connections": 2**31,  # a pool counts every connection that it ever made for a channel
}
BRISK: dict[str, Any] = OPTIONS | {"socket_timeout": 1.0, "socket_connect_timeout": 1.0}
"""For asking one of several nodes, any of which could answer."""


def open_redis(url: str, options: dict[str, Any] = OPTIONS) -> Redis:
    greet = _log_in_and_settle if url.startswith("rediss") else None
    return Redis.from_url(url, retry=Retry(NoBackoff(), 0), redis_connect_func=greet, **options)


def settle(connection: Any) -> None:
    """TLS 1.3 sends session tickets after the handshake, and one round trip reads them.

    Otherwise redis-py's pool may take them for a stray reply, and fail the connection.
    """
    connection.send_command("PING", check_health=False)
    with contextlib.suppress(ResponseError):  # a refusal serves as well
        connection.read_response()


def _log_in_and_settle(connection: Any) -> None:
    connection.on_connect()
    settle(connection)
