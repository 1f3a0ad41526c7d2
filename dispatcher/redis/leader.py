"""Who serves a queue, and what time it is there."""

from typing import Any

import msgspec
from redis import Redis

from events.commands import run
from events.keys import Keys
from events.values import Millis, Value


class Leader(Value, frozen=True, forbid_unknown_fields=False):
    """What a projector writes in the lease. The nonce makes each process's token its own.

    `term` is not part of the token. It changes with each takeover, also by the same process.
    """

    nonce: str
    host: str
    pid: int
    version: str
    embedded: bool
    term: str = ""

    def token(self) -> str:
        return msgspec.json.encode(self).decode()


class Probe(Value, frozen=True):
    """The queue's clock, and the projector that serves it, if one does."""

    now: Millis
    leader: Leader | None


def millis(time: Any) -> Millis:
    """The reply to TIME."""
    return int(time[0]) * 1000 + int(time[1]) // 1000


def probe(redis: Redis, keys: Keys) -> Probe:
    progress = ("HMGET", keys.progress, "clock", "offset", "leader", "term")
    time, lease, found = run(redis, ("TIME",), ("GET", keys.leader), progress)
    clock, offset, committer, term = found
    now = max(millis(time) + int(offset or 0), int(clock or 0))
    # A leader serves from its first commit, which also brings the projections up to date.
    if lease is None or lease != committer:
        return Probe(now, None)
    leader = msgspec.json.decode(lease, type=Leader)
    return Probe(now, msgspec.structs.replace(leader, term=(term or b"").decode()))
