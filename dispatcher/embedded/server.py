"""The embedded store as a server that comes up whenever it is needed."""

import contextlib
import errno
import os
import re
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import quote

from redis import Redis
from redis.exceptions import ConnectionError, RedisError, ResponseError, TimeoutError

from dispatcher import locks
from dispatcher.embedded import launch, startup
from dispatcher.embedded.folder import Folder
from dispatcher.redis import Leader, Server, probe, queues
from dispatcher.redis.causes import Unfit
from dispatcher.redis.fitness import diagnose
from dispatcher.version import __version__
from events.errors import Unreachable
from events.facts import FORMAT
from events.keys import Keys

_POLL = 0.01
_TRIES = 3
_DIAGNOSE_EVERY = 100  # polls
_STOP_PATIENCE = 10.0
_SOCKET_PATIENCE = 10.0  # Redis makes its socket before it loads anything


class EmbeddedServer(Server):
    def __init__(self, folder: Folder, version: str = __version__) -> None:
        super().__init__("unix://" + quote(os.fsencode(folder.socket())))
        self.folder = folder
        self._version = version
        self._upgraded = False

    def __str__(self) -> str:
        return str(self.folder.path)

    def vouches_for(self, leader: Leader, keys: Keys) -> bool:
        if not leader.embedded:
            return True
        if self._outdates(leader):
            return False
        with contextlib.suppress(FileNotFoundError):
            return leader.pid == locks.holder(self.folder.projector_lock(keys.queue))
        return False

    def revive(self, keys: Keys, must_exist: bool = False) -> bool:
        """Returns once the queue is served, however long loading takes, or is found missing."""
        folder, progress = self.folder, startup.Progress()
        starts: Counter[Path] = Counter()
        socket_seen_at = time.monotonic()
        with self.connect() as redis:
            for polls in count(1):
                self._start("Redis", folder.redis_lock, starts, lambda: launch.start_redis(folder))
                if starts[folder.redis_lock] or folder.socket().exists():
                    socket_seen_at = time.monotonic()
                elif time.monotonic() - socket_seen_at > _SOCKET_PATIENCE:
                    raise startup.socket_is_gone(folder)
                try:
                    if must_exist and not queues.exists(redis, keys):
                        break
                    if self._is_served(redis, keys, starts):
                        break
                    if polls % _DIAGNOSE_EVERY == 0:
                        diagnose(redis, keys)
                    progress.show("the projector is reading the log")
                except ConnectionError:  # it is starting, loading or on its way out
                    progress.show("Redis is loading the store")
                except TimeoutError:
                    if not starts[folder.redis_lock]:
                        return False
                    progress.show("Redis is loading the store")
                except (ResponseError, Unfit):
                    return False  # starting something is no cure
                time.sleep(_POLL)
        if starts[folder.redis_lock]:
            startup.tell_of_torn_tail(folder)
        return True

    def unreachable(self, error: RedisError, outcome: str = "") -> Unreachable:
        if isinstance(error, ConnectionError) and startup.is_disk_full(self.folder):
            return startup.disk_full(self.folder, outcome)  # Redis exits when it cannot write
        return super().unreachable(error, outcome)

    def pids(self, queue: str) -> dict[str, int | None]:
        return {
            "redis": locks.holder(self.folder.redis_lock),
            "projector": locks.holder(self.folder.projector_lock(queue)),
        }

    def is_running(self) -> bool:
        return locks.is_held(self.folder.redis_lock)

    def stop(self) -> bool:
        """End every process of the store. Returns whether any was running."""
        with self._starting():
            ended = [_end(lock) for lock in self.folder.projector_locks()]
            return _end(self.folder.redis_lock) or any(ended)

    def _is_served(self, redis: Redis, keys: Keys, starts: Counter[Path]) -> bool:
        """If not, a projector is on its way."""
        leader = probe(redis, keys).leader
        if leader is not None and self.vouches_for(leader, keys):
            return True
        lock = self.folder.projector_lock(keys.queue)
        start = partial(launch.start_projector, self.folder, keys.queue)
        if leader is not None and self._outdates(leader):
            self._replace(leader, lock, start)
        self._start("The projector", lock, starts, start)
        return False

    def _outdates(self, leader: Leader) -> bool:
        """Only a newer warp replaces an older one, so two installations cannot take turns.

        And only once: what is installed now may be older than this running process.
        """
        older = leader.version != self._version and _order(leader.version) < _order(self._version)
        return leader.embedded and (older or leader.format < FORMAT) and not self._upgraded

    def _replace(self, leader: Leader, lock: Path, start: Callable[[], None]) -> None:
        # Holding the users' lock keeps the old projector from taking Redis with it.
        with self._starting(), locks.shared(self.folder.users_lock):
            if locks.holder(lock) == leader.pid:
                _end(lock)
                start()
                self._upgraded = True

    def _start(
        self, name: str, lock: Path, starts: Counter[Path], start: Callable[[], None]
    ) -> None:
        with self._starting():
            if locks.is_held(lock):
                return
            for started in starts.keys() - {self.folder.redis_lock}:
                if not locks.is_held(started):
                    startup.raise_refusal(started.with_suffix(".log"))
            if starts[lock] == _TRIES:
                raise startup.will_not_start(name, self.folder, lock.with_suffix(".log"))
            starts[lock] += 1
            start()

    @contextlib.contextmanager
    def _starting(self) -> Iterator[None]:
        if not self.folder.exists():
            raise Unreachable("no_store", f"The store in {self} is gone.", "Run `warp init`.")
        try:
            with locks.exclusively(self.folder.start_lock):
                self.folder.users_lock.touch(0o600)  # which tells the watchman that it is wanted
                yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise startup.disk_full(self.folder) from None
            message = f"The store in {self} cannot be started: {error.strerror}."
            raise Unreachable("start_failed", message) from None


def _order(version: str) -> tuple[list[int], bool, list[int]]:
    """0.9.0 comes before 0.10.0rc1, and that before 0.10.0."""
    release = re.split("[^0-9.]", version)[0]
    rest = version.removeprefix(release)
    early = rest.startswith(("a", "b", "rc", "dev"))
    return _numbers(release), not early, _numbers(rest)


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", text)]


def _end(lock: Path) -> bool:
    pid = locks.holder(lock)
    if pid is None:
        return False
    give_up = time.monotonic() + _STOP_PATIENCE
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
        os.kill(pid, signal.SIGCONT)
        while locks.is_held(lock):
            if time.monotonic() > give_up:
                os.killpg(pid, signal.SIGKILL)  # safe: all that was acknowledged is on disk
            time.sleep(_POLL)
    return True
