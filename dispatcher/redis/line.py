"""One connection for the two loops that every claim passes through.

redis-py opens it, with TLS and the log-in. After that the socket is used directly: with many
agents on few cores, each layer of calls is run from a cold cache, and redis-py has six.
"""

from typing import Any

import hiredis
from redis import Redis
from redis._parsers import BaseParser
from redis.exceptions import ConnectionError, RedisError, TimeoutError

_NOT_YET: Any = object()
_READ_SIZE = 32 * 1024


class Line:
    """After an error other than the server's own refusal, close it."""

    def __init__(self, redis: Redis) -> None:
        pool: Any = redis.connection_pool
        self._connection = pool.make_connection()
        self._connection.connect()
        self._socket = self._connection._sock
        self._reader = hiredis.Reader(
            ConnectionError, BaseParser.parse_error, notEnoughData=_NOT_YET
        )

    def send(self, commands: bytes) -> None:
        try:
            self._socket.sendall(commands)
        except OSError as error:
            raise _translated(error) from error

    def receive(self) -> Any:
        """The next reply. One that is an error is raised."""
        reader = self._reader
        while (reply := reader.gets()) is _NOT_YET:
            try:
                received = self._socket.recv(_READ_SIZE)
            except OSError as error:
                raise _translated(error) from error
            if not received:
                raise ConnectionError("Connection closed by server.")
            reader.feed(received)
        if isinstance(reply, RedisError):
            raise reply
        return reply

    def close(self) -> None:
        self._connection.disconnect()


def _translated(error: OSError) -> RedisError:
    if error.errno is None:
        return TimeoutError("Timeout on the connection")
    return ConnectionError(f"The connection failed: {error.strerror}")
