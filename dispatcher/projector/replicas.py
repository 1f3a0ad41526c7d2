"""How many replicas must have a commit before anyone is told of it."""

from redis import Redis

from dispatcher.redis import Server
from dispatcher.redis.address import Node
from dispatcher.redis.causes import Cause
from dispatcher.redis.fitness import Info
from dispatcher.redis.supervisor import Census
from events.keys import Keys

BEHIND = Cause(
    "replica_behind",
    "has a replica that could be promoted but does not confirm writes",
    "Work resumes when it catches up or is known to be down; see INFO replication.",
)
_LONGEST_LAG = 5  # seconds without a word from a replica that nothing supervises


class Replicas:
    """A replica that falls silent may have been promoted, so only its supervisor can excuse it.

    WAIT cannot say which replicas have answered, so those that cannot be promoted count too.
    """

    def __init__(self, server: Server, redis: Redis, master: Node | None, keys: Keys) -> None:
        self._server, self._redis, self._master, self._keys = server, redis, master, keys
        self.required = 0
        self._census = Census()
        self._online: dict[Node, int] | None = None

    def count(self, info: Info, doubtful: bool = False) -> None:
        """Sentinels are asked only on a change: while every replica confirms, none is master."""
        online = _lags_of_online(info)
        supervisor = self._server.supervisor
        changed = self._online is None or online.keys() != self._online.keys()
        if supervisor is None:
            lagging = frozenset(node for node, lag in online.items() if lag > _LONGEST_LAG)
            self._census = Census(0, lagging)
        elif doubtful or changed or self._census.down or info.get("cluster_enabled"):
            census = supervisor.census(self._redis, self._master, self._keys)
            self._census = census or Census(self.required)
        self._online = online
        self.required = max(self._census.promotable, len(online.keys() - self._census.down))


def _lags_of_online(info: Info) -> dict[Node, int]:
    listed = (info.get(f"slave{n}", {}) for n in range(info.get("connected_slaves", 0)))
    online = (each for each in listed if each.get("state") == "online")
    return {(each["ip"], each["port"]): each["lag"] for each in online}
