"""The embedded projector's process. The last one of a store to leave takes Redis with it."""

import contextlib
import fcntl
import os
import signal
import sys
import time
from pathlib import Path

from redis.exceptions import RedisError

from dispatcher import locks
from dispatcher.embedded.folder import Folder
from dispatcher.embedded.launch import idle_exit
from dispatcher.embedded.server import EmbeddedServer
from dispatcher.projector.service import Service, configure_logging, log
from dispatcher.redis import probe
from events.encoding import encode
from events.errors import BadInput, WarpError
from events.keys import Keys
from events.replies import Failure

_LOOK_EVERY = 0.5


class Daemon:
    def __init__(self, folder: Folder, queue: str, embedded: bool = True) -> None:
        self._folder = folder
        self._keys = Keys(queue)
        self._server = EmbeddedServer(folder)
        self._service = Service(self._server, self._keys, embedded)
        self._embedded = embedded
        self._quiet = idle_exit()
        # Kept open: they outlive the folder, and a new store in its place has other files.
        self._users = locks.take(folder.users_lock, fcntl.LOCK_SH) or 0
        self._redis_lock = os.open(folder.redis_lock, os.O_RDONLY)
        self._look_at = 0.0

    def run(self) -> None:
        self._service.own_the_process()
        try:
            if self._embedded:
                self._depose_dead_predecessor()
            self._service.run(self._finished)
        finally:
            self._stop_redis_if_last()
            self._folder.hide_from_git()  # a repository may have been made around it meanwhile

    def _depose_dead_predecessor(self) -> None:
        """This process has the queue's lock, so no other embedded projector is alive."""
        with contextlib.suppress(RedisError), self._server.connect() as redis:
            leader = probe(redis, self._keys).leader
            if leader is not None and leader.embedded:
                redis.delete(self._keys.leader)

    def _finished(self) -> bool:
        if time.monotonic() < self._look_at:
            return False
        self._look_at = time.monotonic() + _LOOK_EVERY
        reason = self._reason_to_exit()
        if reason:
            log.info("exiting", reason=reason)
        return bool(reason)

    def _reason_to_exit(self) -> str:
        try:
            if not os.path.samestat(os.fstat(self._users), self._folder.users_lock.stat()):
                return "the store was replaced"
        except OSError:
            return "the store was deleted"
        if self._service.store is None and self._redis_pid() is None:
            # A Redis that was killed leaves its socket, and the next command brings it back.
            awaited = not self._embedded and self._folder.socket().exists()
            return "" if awaited else "Redis has stopped"
        engine = self._service.projector.engine
        if self._embedded and engine is not None and engine.is_idle(self._quiet):
            return "idle"
        return ""

    def _redis_pid(self) -> int | None:
        try:
            fcntl.flock(self._redis_lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(os.pread(self._redis_lock, 32, 0) or 0) or None
        fcntl.flock(self._redis_lock, fcntl.LOCK_UN)
        return None

    def _stop_redis_if_last(self) -> None:
        fcntl.flock(self._users, fcntl.LOCK_UN)
        with contextlib.suppress(BlockingIOError, ProcessLookupError):
            fcntl.flock(self._users, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if pid := self._redis_pid():
                os.kill(pid, signal.SIGTERM)


if __name__ == "__main__":
    configure_logging()
    try:
        Daemon(Folder(Path(sys.argv[1])), sys.argv[2]).run()
    except BadInput as error:
        sys.exit(encode(Failure.of(error)).decode())  # for `startup.raise_refusal`
    except WarpError as error:
        sys.exit(str(error))
