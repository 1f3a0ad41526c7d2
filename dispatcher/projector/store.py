"""The projector's side of Redis: its lease, the requests stream and the commit."""

import secrets
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, Protocol

from redis.exceptions import NoScriptError, ResponseError

from dispatcher.projector.batch import START, Arrivals, Commit, Handover
from dispatcher.projector.engine import LEADER_LEASE
from dispatcher.projector.replicas import BEHIND, Replicas
from dispatcher.redis import Server, millis
from dispatcher.redis.causes import Unfit
from dispatcher.redis.fitness import caution, check_info, read_info
from dispatcher.redis.line import Line
from events.commands import pack
from events.encoding import encode
from events.facts import Record
from events.keys import Keys
from events.log import Log
from events.values import Millis
from projections.redis.layout import Word, Write
from projections.redis.stored import projected

_COMMIT = files(__package__).joinpath("commit.lua").read_text()
_IF_LEADER = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call(ARGV[2], KEYS[1], unpack(ARGV, 3))
return 1
"""
# A new term tells clients to ask again: whoever takes over does not know who waits.
_ACQUIRE = """
if redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then
  redis.call('HDEL', KEYS[2], 'leader')
elseif redis.call('GET', KEYS[1]) == ARGV[1] then
  redis.call('PEXPIRE', KEYS[1], ARGV[2])
else
  -- Setting the server's clock back lengthens a dead leader's lease by as much.
  if redis.call('PTTL', KEYS[1]) > tonumber(ARGV[2]) then
    redis.call('PEXPIRE', KEYS[1], ARGV[2])
  end
  return 0
end
redis.call('HSET', KEYS[2], 'term', ARGV[3])
return 1
"""
_ENTRIES_PER_READ = 256
_WORTH_OVERLAPPING = 12  # events, against the round trip that looks for the next batch
_REPLICA_PATIENCE: Millis = 250
_REPLICA_TRIES = 4
_TIME = pack(("TIME",))


class Fenced(Exception):
    """Another writer has the lease, or has moved the log or the cursor. Nothing was written."""


class Store(Protocol):
    """All that a projector asks of the world."""

    def pages(self, after: int) -> Iterator[list[Record]]: ...
    def acquire(self, token: str) -> bool: ...
    def resign(self, token: str) -> None: ...
    def handover(self) -> Handover: ...
    def read(self, cursor: str, patience: Millis) -> Arrivals: ...
    def commit(self, token: str, commit: Commit) -> None: ...


class RedisStore:
    """One connection to the node that holds a queue. After any error, make another.

    Under load `commit` may return before its verdict, and the next call then raises in its place.
    Replies are part of the commit, so nothing is acknowledged early.
    """

    def __init__(self, server: Server, keys: Keys) -> None:
        master = server.find(keys)
        self.redis = redis = server.connect(master)
        self.keys = keys
        self._server = server
        self._replicas = Replicas(server, redis, master, keys)
        self._script = redis.script_load(_COMMIT)
        self._line = Line(redis)
        self._reading = False
        self._read_ahead: Arrivals | None = None
        self._unsettled: bytes | None = None

    def check_fitness(self) -> str:
        """Raises if the server cannot be trusted with a commit. Returns any lesser warning."""
        info = read_info(self.redis)
        if info.get("cluster_enabled"):
            self._server.join_cluster()
        check_info(info)
        # No such key exists, so this writes nothing; but a server that refuses writes says so.
        self.redis.set(self.keys.progress + ":trial", "", xx=True)
        self._replicas.count(info)
        return caution(info)

    def close(self) -> None:
        self._line.close()
        self.redis.connection_pool.disconnect()

    def pages(self, after: int) -> Iterator[list[Record]]:
        self._settle()
        return Log(self.redis, self.keys).pages(after)

    def acquire(self, token: str) -> bool:
        """Take the lease if it is free, or renew it if it is ours already."""
        self._read_ahead = None  # it followed the cursor of an earlier term
        names, term = (self.keys.leader, self.keys.progress), secrets.token_hex(4)
        if not self._ask("EVAL", _ACQUIRE, 2, *names, token, LEADER_LEASE, term):
            return False
        self._await_replicas()  # no request is decided while its answer could not be given
        return True

    def renew(self, token: str) -> None:
        """Safe to call from another thread."""
        self._if_leader(token, "PEXPIRE", LEADER_LEASE)

    def resign(self, token: str) -> None:
        self._if_leader(token, "DEL")

    def handover(self) -> Handover:
        keys = self.keys
        progress: Any = self.redis.hgetall(keys.progress)
        return Handover(
            progress.get(b"cursor", START.encode()).decode(),
            int(progress.get(b"clock", 0)),
            int(progress.get(b"offset", 0)),
            int(progress.get(b"forgotten", 0)),
            self._hash(keys.leases),
            self._hash(keys.answers),
            projected(self.redis, keys),
        )

    def read(self, cursor: str, patience: Millis) -> Arrivals:
        if (arrivals := self._read_ahead) is not None:
            self._read_ahead = None
            return arrivals
        self._settle()
        if not self._reading:
            self._line.send(self._read(cursor, patience))
        return self._arrivals()

    def commit(self, token: str, commit: Commit) -> None:
        keys = self.keys
        names = [keys.leader, keys.progress, keys.events]
        words: list[Word] = [token, commit.head, commit.cursor, len(commit.records)]
        words += map(encode, commit.records)
        replicated = self._replicas.required and commit.replies
        for command, key, arguments in commit.writes + ([] if replicated else commit.replies):
            names.append(key)
            words += (command, len(arguments), *arguments)
        packed = pack(("EVALSHA", self._script, len(names), *names, *words))
        self._settle()
        if replicated or commit.next_read is None:
            self._begin(packed)
        elif len(commit.records) >= _WORTH_OVERLAPPING and self._look_ahead(commit.next_read[0]):
            self._begin(packed)
            return  # the next batch is decided while Redis applies this one
        else:
            self._begin(packed, self._read(*commit.next_read))
        self._settle()
        if replicated:
            self._await_replicas()
            self._publish(commit.replies)

    def _look_ahead(self, cursor: str) -> bool:
        self._line.send(self._read(cursor, 0))
        arrivals = self._arrivals()
        self._read_ahead = arrivals if arrivals.entries else None
        return bool(arrivals.entries)

    def _begin(self, commit: bytes, read: bytes = b"") -> None:
        """The next read goes along, which saves it a round trip."""
        self._line.send(commit + read)
        self._unsettled, self._reading = commit, bool(read)

    def _settle(self) -> None:
        """Wait for the verdict on the commit under way, if there is one."""
        commit, self._unsettled = self._unsettled, None
        if commit is None:
            return
        try:
            verdict = self._line.receive()
        except NoScriptError:
            self.redis.script_load(_COMMIT)
            verdict = self._call(commit)
        if verdict != b"ok":
            raise Fenced(verdict.decode())

    def _arrivals(self) -> Arrivals:
        self._reading = False
        streams = self._line.receive()
        entries = streams[0][1] if streams else []
        return Arrivals(entries, millis(self._line.receive()), len(entries) < _ENTRIES_PER_READ)

    def _await_replicas(self) -> None:
        """WAIT covers this connection's last write and all before it, so also a repeat's answer."""
        replicas = self._replicas
        for _ in range(_REPLICA_TRIES):
            required = replicas.required
            if not required or self._ask("WAIT", required, _REPLICA_PATIENCE) >= required:
                return
            replicas.count(read_info(self.redis), doubtful=True)
        raise Unfit(BEHIND)

    def _publish(self, replies: list[Write]) -> None:
        commands = b"".join(pack((command, key, *words)) for command, key, words in replies)
        self._line.send(commands)
        for _ in replies:
            try:
                self._line.receive()
            except ResponseError as error:
                if error.status_code != "WRONGTYPE":  # one bad inbox must not stop the others
                    raise

    def _ask(self, *command: Word) -> Any:
        return self._call(pack(command))

    def _read(self, cursor: str, patience: Millis) -> bytes:
        block = ("BLOCK", patience) if patience else ()
        read = ("XREAD", "COUNT", _ENTRIES_PER_READ, *block, "STREAMS", self.keys.requests, cursor)
        return pack(read) + _TIME

    def _call(self, packed: bytes) -> Any:
        if self._reading:  # sent with a commit that did not go through
            self._arrivals()
        self._line.send(packed)
        return self._line.receive()

    def _if_leader(self, token: str, *command: str | int) -> bool:
        return bool(self.redis.eval(_IF_LEADER, 1, self.keys.leader, token, *command))

    def _hash(self, key: str) -> dict[str, bytes]:
        return {field.decode(): value for field, value in self.redis.hscan_iter(key, count=2000)}
