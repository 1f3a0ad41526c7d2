"""A server that someone else runs, named by a URL."""

from redis import Redis
from redis.exceptions import RedisError

from dispatcher.redis.address import Node, read_address
from dispatcher.redis.causes import cause_of
from dispatcher.redis.connections import open_redis
from dispatcher.redis.leader import Leader
from dispatcher.redis.supervisor import Supervisor
from events.errors import Unreachable
from events.keys import Keys


class Server:
    def __init__(self, url: str) -> None:
        self.url = url
        self.address = read_address(url)
        self.supervisor: Supervisor | None = None
        if self.address.kind == "sentinel":
            from dispatcher.redis.sentinel import Sentinels

            self.supervisor = Sentinels(self.address)
        elif self.address.kind == "cluster":
            self.join_cluster()

    def __str__(self) -> str:
        return str(self.address)

    def join_cluster(self) -> bool:
        """For a server that turns out to be a cluster's node. Returns whether that is news."""
        if self.supervisor is not None or not self.address.nodes:
            return False
        from dispatcher.redis.cluster import Cluster

        self.supervisor = Cluster(self.address)
        return True

    def find(self, keys: Keys) -> Node | None:
        """The node that holds a queue now, or None where the URL names the only one."""
        return self.supervisor.find(keys) if self.supervisor else None

    def connect(self, node: Node | None = None) -> Redis:
        return open_redis(self.address.url(node))

    def vouches_for(self, leader: Leader, keys: Keys) -> bool:
        """Whether the lease's holder may be left to serve: a lease outlives a killed projector."""
        return True

    def revive(self, keys: Keys, must_exist: bool = False) -> bool:
        """Start whatever is missing, where that is warp's to do. Returns whether it is."""
        return False

    def unreachable(self, error: RedisError, outcome: str = "") -> Unreachable:
        cause = cause_of(error)
        message = f"Redis at {self} {cause.what}. {outcome}"
        return Unreachable(cause.code, message.strip(), cause.hint)
