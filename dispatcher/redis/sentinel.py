"""Asking Sentinels where the master is, and which of its replicas they could promote."""

from collections.abc import Iterator
from typing import Any

from redis import Redis
from redis.exceptions import AuthenticationError, RedisError

from dispatcher.redis.address import Address, Node
from dispatcher.redis.causes import MOVING, Cause, Unfit
from dispatcher.redis.connections import BRISK, open_redis
from dispatcher.redis.supervisor import Census
from events.keys import Keys

_LONGEST_SILENCE = 5000  # ms; Sentinel promotes no replica that has not answered for longer
_LOCKED = Cause(
    "unauthorized",
    "has Sentinels that refused the user name or password",
    "Give theirs in the URL with ?sentinel_password=, and sentinel_username= if they have users.",
    passing=False,
)


class Sentinels:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._name = address.name
        self._known = list(address.nodes)

    def find(self, keys: Keys) -> Node:
        failure: RedisError | None = None
        for node in list(self._known):
            # Each is asked in its turn, so that one with an old view misleads nobody for long.
            self._put_last(node)
            try:
                with self._open(node) as sentinel:
                    return self._master(sentinel)
            except AuthenticationError:
                failure = Unfit(_LOCKED)
            except RedisError as error:
                failure = failure or error
        assert failure is not None
        raise failure

    def census(self, redis: Redis, master: Node | None, keys: Keys) -> Census | None:
        """A replica is excused only by a majority, since a majority is what could promote it."""
        views: dict[bytes, list[Any]] = {}
        superseded = False
        for name, its_master, peers, replicas in self._views():
            if its_master != master:
                superseded = True
                continue
            views[name] = replicas
            if len(views) * 2 > peers + 1:
                return _agreed(list(views.values()))
        if superseded:
            raise Unfit(MOVING)
        if not views:
            return None
        return Census(max(sum(map(_eligible, replicas)) for replicas in views.values()))

    def _views(self) -> Iterator[tuple[bytes, Node, int, list[Any]]]:
        """Each Sentinel's id, master, number of peers and replicas. The URL may name only some."""
        asked: set[Node] = set()
        while node := next((each for each in self._known if each not in asked), None):
            asked.add(node)
            try:
                with self._open(node) as sentinel:
                    replicas: Any = sentinel.sentinel_slaves(self._name)
                    peers: Any = sentinel.sentinel_sentinels(self._name, return_responses=True)
                    # Last: the replicas are this master's only if it has not changed since.
                    master = self._master(sentinel)
                    name = sentinel.execute_command("SENTINEL MYID")
            except RedisError:
                self._put_last(node)
                continue
            self._known = list(dict.fromkeys([*self._known, *map(_node, peers)]))
            yield name, master, len(peers), replicas

    def _master(self, sentinel: Redis) -> Node:
        found: Any = sentinel.sentinel_get_master_addr_by_name(self._name, return_responses=True)
        if not found:
            what = "has Sentinels that watch no master of that name"
            raise Unfit(Cause("unknown_master", what, "See SENTINEL MASTERS.", passing=False))
        return found[0].decode(), int(found[1])

    def _open(self, node: Node) -> Redis:
        return open_redis(self._address.sentinel_url(node), BRISK)

    def _put_last(self, node: Node) -> None:
        self._known = [*(each for each in self._known if each != node), node]


def _agreed(views: list[list[Any]]) -> Census:
    replicas = [replica for view in views for replica in view]
    up = [replica for replica in replicas if not _is_down(replica)]
    promotable = max(sum(_eligible(each) and not _is_down(each) for each in view) for view in views)
    return Census(promotable, frozenset(map(_node, replicas)) - set(map(_node, up)))


def _is_down(replica: Any) -> bool:
    # Not the flag `disconnected`: a replica has that for a moment while it is being promoted.
    return bool(replica["is_sdown"] or replica["last-ok-ping-reply"] > _LONGEST_SILENCE)


def _eligible(replica: Any) -> bool:
    return bool(replica["slave-priority"])


def _node(instance: Any) -> Node:
    return instance["ip"], instance["port"]
