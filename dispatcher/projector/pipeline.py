"""The projector's connection, on which a commit travels together with the next read."""

from typing import Any

from redis import Redis
from redis.exceptions import NoScriptError

from dispatcher.projector.batch import Arrivals
from dispatcher.redis import millis
from events.commands import pack
from events.values import Millis

_ENTRIES_PER_READ = 256
_TIME = pack(("TIME",))


class Fenced(Exception):
    """Another writer has the lease, or has moved the log or the cursor. Nothing was written."""


class Pipeline:
    """A commit is sent in one of three ways:

    | method              | on the wire  | saves                                                 |
    |---------------------|--------------|-------------------------------------------------------|
    | `commit`            | commit       | nothing                                               |
    | `commit_and_read`   | commit, read | a round trip                                          |
    | `commit_overlapped` | read, commit | the wait: the next batch is decided while Redis works |

    An overlapped commit returns before its verdict, and the next call raises in its place. Replies
    are part of the commit, so nothing is acknowledged early.
    """

    def __init__(self, redis: Redis, requests_key: str, script: str) -> None:
        self._redis, self._requests_key, self._script = redis, requests_key, script
        self.script_id = redis.script_load(script)
        pool: Any = redis.connection_pool
        self._connection = pool.make_connection()
        self._connection.connect()
        self._unsettled: bytes | None = None  # a commit whose verdict has not been received
        self._reading = False  # whether a read has been sent and its reply not received
        self._read_ahead: Arrivals | None = None

    def read(self, cursor: str, patience: Millis) -> Arrivals:
        if (arrivals := self._read_ahead) is not None:
            self._read_ahead = None
            return arrivals
        self.settle()
        if not self._reading:
            self.send(self._read_command(cursor, patience))
        return self._receive_arrivals()

    def commit(self, commit: bytes) -> None:
        self.settle()
        self.send(commit)
        self._unsettled = commit
        self.settle()

    def commit_and_read(self, commit: bytes, cursor: str, patience: Millis) -> None:
        self.settle()
        self.send(commit + self._read_command(cursor, patience))
        self._unsettled, self._reading = commit, True
        self.settle()

    def commit_overlapped(self, commit: bytes, cursor: str, patience: Millis) -> None:
        arrivals = self.read(cursor, 0)
        if arrivals.entries:
            self.send(commit)
            self._unsettled, self._read_ahead = commit, arrivals
        else:
            self.commit_and_read(commit, cursor, patience)

    def settle(self) -> None:
        """Wait for the verdict on the commit under way, if there is one."""
        commit, self._unsettled = self._unsettled, None
        if commit is None:
            return
        try:
            verdict = self.receive()
        except NoScriptError:
            self._redis.script_load(self._script)
            verdict = self.call(commit)
        if verdict != b"ok":
            raise Fenced(verdict.decode())

    def drop_read_ahead(self) -> None:
        self._read_ahead = None

    def call(self, command: bytes) -> Any:
        if self._reading:  # sent with a commit that did not go through
            self._receive_arrivals()
        self.send(command)
        return self.receive()

    def send(self, commands: bytes) -> None:
        self._connection.send_packed_command([commands], check_health=False)

    def receive(self) -> Any:
        return self._connection.read_response()

    def close(self) -> None:
        self._connection.disconnect()

    def _read_command(self, cursor: str, patience: Millis) -> bytes:
        block = ("BLOCK", patience) if patience else ()
        read = ("XREAD", "COUNT", _ENTRIES_PER_READ, *block, "STREAMS", self._requests_key, cursor)
        return pack(read) + _TIME

    def _receive_arrivals(self) -> Arrivals:
        self._reading = False
        streams = self.receive()
        entries = streams[0][1] if streams else []
        return Arrivals(entries, millis(self.receive()), len(entries) < _ENTRIES_PER_READ)
