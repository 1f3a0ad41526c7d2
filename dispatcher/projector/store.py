"""The projector's side of Redis: its lease, the requests stream and the commit."""

import secrets
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, Protocol

from redis.exceptions import ResponseError

from dispatcher.projector.batch import START, Arrivals, Commit, Handover
from dispatcher.projector.engine import LEADER_LEASE
from dispatcher.projector.pipeline import Pipeline
from dispatcher.projector.replicas import BEHIND, Replicas
from dispatcher.redis import Server
from dispatcher.redis.causes import Unfit
from dispatcher.redis.fitness import caution, check_info, read_info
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
-- A restart loses unsynced requests, and with them the last id. If the clock was also set back, new
-- ones would be numbered behind the cursor. This fails, harmlessly, unless the stream is behind.
local cursor = redis.call('HGET', KEYS[2], 'cursor')
if cursor then redis.pcall('XADD', KEYS[3], 'MAXLEN', 0, cursor, 'requests', '') end
return 1
"""
_WORTH_OVERLAPPING = 12  # events, against the round trip that looks for the next batch
_REPLICA_PATIENCE: Millis = 250
_REPLICA_TRIES = 4


class Store(Protocol):
    """All that a projector asks of the world."""

    def pages(self, after: int) -> Iterator[list[Record]]: ...
    def acquire(self, token: str) -> bool: ...
    def resign(self, token: str) -> None: ...
    def handover(self) -> Handover: ...
    def read(self, cursor: str, patience: Millis) -> Arrivals: ...
    def commit(self, token: str, commit: Commit) -> None: ...


class RedisStore:
    """One connection to the node that holds a queue. After any error, make another."""

    def __init__(self, server: Server, keys: Keys) -> None:
        master = server.find(keys)
        self.redis = redis = server.connect(master)
        self.keys = keys
        self._server = server
        self._replicas = Replicas(server, redis, master, keys)
        self._pipeline = Pipeline(redis, keys.requests, _COMMIT)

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
        self._pipeline.close()
        self.redis.connection_pool.disconnect()

    def pages(self, after: int) -> Iterator[list[Record]]:
        self._pipeline.settle()
        return Log(self.redis, self.keys).pages(after)

    def acquire(self, token: str) -> bool:
        """Take the lease if it is free, or renew it if it is ours already."""
        self._pipeline.drop_read_ahead()  # it followed the cursor of an earlier term
        keys, term = self.keys, secrets.token_hex(4)
        names = (keys.leader, keys.progress, keys.requests)
        if not self._ask("EVAL", _ACQUIRE, len(names), *names, token, LEADER_LEASE, term):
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
        return self._pipeline.read(cursor, patience)

    def commit(self, token: str, commit: Commit) -> None:
        keys, pipeline = self.keys, self._pipeline
        names = [keys.leader, keys.progress, keys.events]
        words: list[Word] = [token, commit.head, commit.cursor, len(commit.records)]
        words += map(encode, commit.records)
        replicated = self._replicas.required and commit.replies
        for command, key, arguments in commit.writes + ([] if replicated else commit.replies):
            names.append(key)
            words += (command, len(arguments), *arguments)
        packed = pack(("EVALSHA", pipeline.script_id, len(names), *names, *words))
        if replicated or commit.next_read is None:
            pipeline.commit(packed)
        elif len(commit.records) >= _WORTH_OVERLAPPING:
            pipeline.commit_overlapped(packed, *commit.next_read)
        else:
            pipeline.commit_and_read(packed, *commit.next_read)
        if replicated:
            self._await_replicas()
            self._publish(commit.replies)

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
        self._pipeline.send(commands)
        for _ in replies:
            try:
                self._pipeline.receive()
            except ResponseError as error:
                if error.status_code != "WRONGTYPE":  # one bad inbox must not stop the others
                    raise

    def _ask(self, *command: Word) -> Any:
        return self._pipeline.call(pack(command))

    def _if_leader(self, token: str, *command: str | int) -> bool:
        return bool(self.redis.eval(_IF_LEADER, 1, self.keys.leader, token, *command))

    def _hash(self, key: str) -> dict[str, bytes]:
        return {field.decode(): value for field, value in self.redis.hscan_iter(key, count=2000)}
