"""Running a projector against Redis until it is told to stop."""

import contextlib
import gc
import os
import secrets
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable

import structlog
from redis.exceptions import AuthenticationError, MovedError, RedisError

from dispatcher.projector.clock import MakeClock, QueueClock
from dispatcher.projector.keeper import LeaseKeeper
from dispatcher.projector.projector import Projector
from dispatcher.projector.store import RedisStore
from dispatcher.redis import Leader, Server
from dispatcher.redis.causes import cause_of
from dispatcher.redis.fitness import complain
from dispatcher.version import __version__
from events.keys import Keys

_STANDBY_PAUSE = 0.2
_FIRST_CONTACT = 5.0
_CHECK_EVERY = 1.0
_LONGEST_PAUSE = 30.0
_STEADY = 10.0  # seconds of leading after which a failure is a new one
_REFUSED_AT_START = {"redis_unreachable", "evicting_server"}

log = structlog.get_logger()


def configure_logging(as_json: bool = False) -> None:
    renderer = (
        structlog.processors.JSONRenderer()
        if as_json
        else structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), repr_native_str=True)
    )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            renderer,
        ],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )


class Service:
    """A projector that rides out the loss of its server."""

    def __init__(
        self,
        server: Server,
        keys: Keys,
        embedded: bool = False,
        make_clock: MakeClock = QueueClock,
        open_store: Callable[[Server, Keys], RedisStore] = RedisStore,
    ) -> None:
        self._server = server
        self._keys = keys
        self._open_store = open_store
        leader = Leader(
            secrets.token_hex(8), socket.gethostname(), os.getpid(), __version__, embedded
        )
        self.projector = Projector(keys, leader.token(), make_clock)
        self.stopping = threading.Event()
        self.store: RedisStore | None = None
        self._keeper = LeaseKeeper(self._renew)
        self._trouble = self._caution = ""
        self._check_at = 0.0
        self._pause = self._backoff = _STANDBY_PAUSE
        self._led_since = 0.0

    def run(self, finished: Callable[[], bool] = lambda: False) -> None:
        """Serve until `stopping` is set or `finished` says so."""
        self._reach_server(finished)
        try:
            with self._keeper.running():
                while not (self.stopping.is_set() or finished()):
                    if not self.step():
                        self.stopping.wait(self._pause)
        finally:
            with contextlib.suppress(RedisError):
                if self.store is not None:
                    self.store.resign(self.projector.token)

    def own_the_process(self) -> None:
        """For a process that does nothing else: stop on a signal, and spare the collector."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stopping.set())
        # The state is large, long-lived and free of cycles: a full collection only stalls agents.
        gc.freeze()
        gc.set_threshold(50_000, 20, 1000)

    def step(self) -> bool:
        """Returns whether it leads."""
        self._keeper.step_began = began = time.monotonic()
        projector, store = self.projector, self.store
        engine, head = projector.engine, projector.state.seq
        self._pause = _STANDBY_PAUSE
        try:
            if store is None or began >= self._check_at:
                store = self._fit_store()
            leads = projector.step(store)
        except AuthenticationError as error:
            raise self._server.unreachable(error) from None
        except RedisError as error:
            if engine is not None and projector.state.seq != head:
                self._back_off()
            self._step_down(error)
            return False
        if engine is None and leads:
            self._led_since = time.monotonic()
        if not leads or self._trouble:
            self._note("" if leads else "standing by")
        return leads

    def disconnect(self) -> None:
        if self.store is not None:
            self.store.close()
            self.store = None

    def _reach_server(self, finished: Callable[[], bool]) -> None:
        """A server that is restarting gets a few seconds; a wrong address is then an error."""
        give_up = time.monotonic() + _FIRST_CONTACT
        while not (self.stopping.is_set() or finished()):
            try:
                self._fit_store()
            except RedisError as error:
                self.disconnect()
                cause = cause_of(error)
                if cause.code == "redis_unreachable" and time.monotonic() < give_up:
                    self.stopping.wait(_STANDBY_PAUSE)
                    continue
                if not cause.passing or cause.code in _REFUSED_AT_START:
                    raise self._server.unreachable(error) from None
            return

    def _fit_store(self) -> RedisStore:
        """Checked before a commit can fail, which would cost a fold of the whole log."""
        self.store = store = self.store or self._open_store(self._server, self._keys)
        caution = store.check_fitness()
        if caution and caution != self._caution:
            log.warning(caution)
        self._caution, self._check_at = caution, time.monotonic() + _CHECK_EVERY
        return store

    def _step_down(self, error: RedisError) -> None:
        """While nobody leads, no time counts against the agents' leases."""
        self.projector.engine = None
        if isinstance(error, MovedError):
            self._server.join_cluster()
        cause = cause_of(error)
        if self.store is not None and cause.code != "redis_unreachable":
            with contextlib.suppress(RedisError):
                self.store.resign(self.projector.token)
                complain(self.store.redis, self._keys, cause)
        self.disconnect()
        self._note(str(self._server.unreachable(error)))

    def _back_off(self) -> None:
        """A commit that fails each time, on a server that looks fit, must not refold in a loop."""
        steady = time.monotonic() - self._led_since > _STEADY
        self._backoff = _STANDBY_PAUSE if steady else min(2 * self._backoff, _LONGEST_PAUSE)
        self._pause = self._backoff

    def _renew(self) -> None:
        if (store := self.store) is not None:
            store.renew(self.projector.token)

    def _note(self, trouble: str) -> None:
        if trouble and trouble != self._trouble:
            log.warning(trouble)
        self._trouble = trouble
