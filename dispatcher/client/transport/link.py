"""A client's tie to one queue: its server, its clock, and who leads it."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from redis import Redis
from redis.exceptions import ConnectionError, MovedError, RedisError

from dispatcher.client.transport.rebuilding import read_once_whole
from dispatcher.embedded.folder import Folder
from dispatcher.embedded.server import EmbeddedServer
from dispatcher.redis import Leader, Probe, Server, probe, queues
from dispatcher.redis.address import Node
from dispatcher.redis.causes import is_passing
from dispatcher.redis.fitness import check_version, diagnose, read_info
from events.errors import Unreachable
from events.keys import Keys
from events.limits import check_name
from events.values import Millis
from projections.redis.stored import Stored

T = TypeVar("T")

_FRESH = 0.25  # for how long one look serves everyone who shares the link
_RESTART_EVERY = 2.0  # for an embedded store that would not start


def locate(url: str | None = None) -> Server:
    """The shared server if one is named, with no falling back; else the embedded store."""
    url = url or os.environ.get("WARP_REDIS_URL")
    return Server(url) if url else EmbeddedServer(Folder.find())


def queue_keys(queue: str | None = None) -> Keys:
    name = queue or os.environ.get("WARP_QUEUE") or queues.DEFAULT_QUEUE
    check_name("queue name", name)
    return Keys(name)


class Link:
    """`node` and `redis` follow the queue from one master to the next, at each look.

    With `must_exist`, a queue that was never used is refused, and not started.
    """

    def __init__(self, server: Server, keys: Keys) -> None:
        self.server = server
        self.keys = keys
        self.node: Node | None = None
        self.redis: Redis = server.connect()
        self.leader: Leader | None = None
        self.trouble: RedisError | Unreachable | None = None
        self.revivals = 0
        self.reached = False
        self.must_exist = False
        self._clock_lead = 0.0
        self._found_at = -_FRESH
        self._finding = threading.Lock()
        self._looked_at = -_FRESH
        self._looking = threading.Lock()

    def now(self) -> Millis:
        """The queue's time: this machine only measures how much has passed since the last look."""
        return int(time.monotonic() * 1000 + self._clock_lead)

    def look(self) -> Probe:
        """Ask the server, starting the embedded store if it is down."""
        if self.node is None:
            self._find()
        elif self.leader is None:  # a master turned replica shows the leader, but takes no request
            self._has_moved()
        try:
            seen = probe(self.redis, self.keys)
        except RedisError as error:
            self.redis.connection_pool.disconnect(inuse_connections=False)
            if not self._recover(error):
                raise
            seen = probe(self.redis, self.keys)
        else:
            alive = seen.leader is not None and self.server.vouches_for(seen.leader, self.keys)
            if not alive and (self._revive() or self._has_moved()):
                seen = probe(self.redis, self.keys)
        self._check_service(seen.leader)
        self._clock_lead = seen.now - time.monotonic() * 1000
        self.leader, self.reached = seen.leader, True
        return seen

    def look_again(self) -> None:
        """Look, at a pace that any number of waiting callers can share."""
        with self._looking:
            since = time.monotonic() - self._looked_at
            if since < _FRESH and self.leader is not None:
                return
            if since < _RESTART_EVERY and isinstance(self.trouble, Unreachable):
                return
            try:
                self.look()
                self.trouble = None
            except (RedisError, Unreachable) as error:
                self.leader, self.trouble = None, error
            self._looked_at = time.monotonic()

    def distrust(self) -> None:
        """The next request looks first."""
        self.leader = None

    def read(self, reader: Callable[[Stored, Probe], T]) -> T:
        """Run a reader on the projections, which needs no projector."""
        first = self._look_at_stored()
        try:
            return read_once_whole(reader, first, self._look_at_stored)
        except RedisError as error:
            if not self._recover(error):
                raise
        return read_once_whole(reader, self._look_at_stored(), self._look_at_stored)

    def diagnose(self) -> None:
        """Find out whether the server is why nobody answers."""
        if self.trouble is None:
            try:
                diagnose(self.redis, self.keys)
            except RedisError as error:
                self.trouble = error

    def is_hopeless(self) -> bool:
        """Whether the last look met something that waiting will not mend."""
        if isinstance(trouble := self.trouble, Unreachable):
            return trouble.code != "disk_full"
        return trouble is not None and not is_passing(trouble)

    def unreachable(self, outcome: str = "", met: RedisError | None = None) -> Unreachable:
        """`met` is the caller's own last error, for when a look finds nothing wrong."""
        trouble = self.trouble or met
        if isinstance(trouble, Unreachable):
            return Unreachable(trouble.code, f"{trouble.message} {outcome}".strip(), trouble.hint)
        if trouble is not None:
            return self.server.unreachable(trouble, outcome)
        message = f"No projector answers for queue {self.keys.queue} at {self.server}. {outcome}"
        return Unreachable("no_projector", message, "Start one with `warp serve`.")

    def close(self) -> None:
        self.redis.close()

    def _look_at_stored(self) -> tuple[Stored, Probe]:
        seen = self.look()
        return Stored(self.redis, self.keys), seen

    def _check_service(self, leader: Leader | None) -> None:
        """Raises at once what no waiting would mend."""
        if leader is not None:
            leader.check_format(self.keys)
        elif not self.reached:
            check_version(read_info(self.redis))
            if self.must_exist and not queues.exists(self.redis, self.keys):
                raise queues.no_such_queue(self.redis, self.keys, str(self.server))

    def _recover(self, error: RedisError) -> bool:
        """Returns whether there is now reason to try again."""
        if not is_passing(error):
            return False
        if isinstance(error, MovedError):
            self.server.join_cluster()
        return (isinstance(error, ConnectionError) and self._revive()) or self._find()

    def _has_moved(self) -> bool:
        """A master that has been replaced may still answer, but it has no projector."""
        with contextlib.suppress(RedisError):
            return self._find()
        return False

    def _find(self) -> bool:
        """Returns whether the queue is on another node than it was."""
        with self._finding:
            if self.node is not None and time.monotonic() - self._found_at < _FRESH:
                return False
            self._found_at = time.monotonic()
            node = self.server.find(self.keys)
            if node == self.node:
                return False
            self.redis.connection_pool.disconnect(inuse_connections=False)
            self.redis, self.node = self.server.connect(node), node
            return True

    def _revive(self) -> bool:
        revived = self.server.revive(self.keys, self.must_exist)
        self.revivals += revived
        return revived
