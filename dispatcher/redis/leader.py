"""Who serves a queue, and what time it is there."""

from typing import Any

import msgspec
from redis import Redis

from events.commands import run
from events.errors import Unreachable
from events.facts import FORMAT
from events.keys import Keys
from events.values import Millis, Value


class Leader(Value, frozen=True, forbid_unknown_fields=False):
    """What a projector writes in the lease. The nonce makes each process's token its own.

    `term` is not part of the token. It changes with each takeover, also by the same process.
    `format` is that of the events which it writes. The first release did not say.
    """

    nonce: str
    host: str
    pid: int
    version: str
    embedded: bool
    term: str = ""
    format: int = 1

    def token(self) -> str:
        """The lease of a projector of this version of warp."""
        return msgspec.json.encode(msgspec.structs.replace(self, format=FORMAT)).decode()

    def check_format(self, keys: Keys) -> None:
        if self.format < FORMAT:
            raise Unreachable(
                "older_projector",
                f"Queue {keys.queue} is served by warp {self.version} (pid {self.pid} on "
                f"{self.host}), which is too old for this warp.",
                "Start `warp serve` with this version, wait for it to say `standing by`, "
                "and then stop the old one. Claims carry over.",
            )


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
