"""Finding the node of a cluster that holds a queue. Its hash tag keeps all its keys there."""

from typing import Any

from redis import Redis
from redis.cluster import ClusterNode, RedisCluster
from redis.connection import parse_url
from redis.crc import key_slot
from redis.exceptions import RedisClusterException, RedisError

from dispatcher.redis.address import Address, Node
from dispatcher.redis.causes import MOVING, Cause, Unfit
from dispatcher.redis.connections import BRISK, settle
from dispatcher.redis.supervisor import Census
from events.keys import Keys


class Cluster:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._known = list(address.nodes)

    def find(self, keys: Keys) -> Node:
        options: Any = parse_url(self._address.url())  # type: ignore[no-untyped-call]
        for name in ("host", "port", "db"):
            options.pop(name, None)
        if options.pop("connection_class", None):
            options |= {"ssl": True, "redis_connect_func": settle}
        seeds = [ClusterNode(*node) for node in self._known]  # type: ignore[no-untyped-call]
        try:
            with RedisCluster(
                startup_nodes=seeds, require_full_coverage=False, **BRISK, **options
            ) as cluster:
                nodes = [(each.host, each.port) for each in cluster.get_nodes()]
                owner = cluster.get_node_from_key(keys.events)
        except RedisClusterException as error:
            raise _explained(error) from None
        self._known = list(dict.fromkeys([*self._address.nodes, *nodes]))
        return owner.host, owner.port

    def census(self, redis: Redis, master: Node | None, keys: Keys) -> Census:
        """The flag `fail` is set only when most masters agree."""
        nodes: Any = redis.cluster("NODES")
        flags = {address: set(node["flags"].split(",")) for address, node in nodes.items()}
        me = next(node for address, node in nodes.items() if "myself" in flags[address])
        slot = str(key_slot(keys.events.encode()))
        if any(migration["slot"] == slot for migration in me["migrations"]):
            raise Unfit(MOVING)
        mine = [address for address, node in nodes.items() if node["master_id"] == me["node_id"]]
        promotable = sum(not flags[address] & {"fail", "nofailover"} for address in mine)
        down = (address.rpartition(":") for address in mine if "fail" in flags[address])
        return Census(promotable, frozenset((host, int(port)) for host, _, port in down))


def _explained(error: BaseException) -> RedisError:
    """redis-py wraps the real cause in errors of its own."""
    inner: BaseException | None = error
    while inner is not None and not isinstance(inner, RedisError):
        inner = inner.__cause__ or inner.__context__
    return inner or Unfit(Cause("cluster_down", "has no node for this queue", "See CLUSTER INFO."))
