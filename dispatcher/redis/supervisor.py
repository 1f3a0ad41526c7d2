"""What warp needs to know from whatever promotes replicas: Sentinel, or a cluster's own nodes."""

from typing import Protocol

from msgspec import Struct
from redis import Redis

from dispatcher.redis.address import Node
from events.keys import Keys


class Census(Struct, frozen=True):
    """How many replicas could be promoted now, and which ones are agreed to be down."""

    promotable: int = 0
    down: frozenset[Node] = frozenset()


class Supervisor(Protocol):
    def find(self, keys: Keys) -> Node:
        """The master that holds a queue."""

    def census(self, redis: Redis, master: Node | None, keys: Keys) -> Census | None:
        """None if nobody can say. Raises if the queue no longer belongs on `master`."""
