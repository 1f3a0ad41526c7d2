"""The real projector, run over a store in memory that fails at every step."""

import contextlib
from itertools import count

from redis.exceptions import ConnectionError, RedisError, ResponseError

from dispatcher.projector.batch import START, Arrivals, Handover
from dispatcher.projector.engine import LEADER_LEASE
from dispatcher.projector.pipeline import Fenced
from dispatcher.projector.projector import Projector
from dispatcher.redis import Leader
from projections.redis.stored import decode_summary

STANDBY_PAUSE = 200


class Crash(BaseException):
    """The process dies here, with all that it had in memory."""


class MemoryStore:
    """A `Store`. Its `read` never blocks: the process sleeps on the timeline before each step."""

    def __init__(self, server, weather):
        self.server, self.weather, self.keys = server, weather, server.keys

    def pages(self, after):
        self.weather.need_server()
        while page := self.server.log[after : after + 50]:
            yield page
            after += len(page)

    def acquire(self, token):
        self.weather.need_server()
        self._need_replica()
        server, keys = self.server, self.keys
        if (leader := server.get(keys.leader)) is None:
            server.write("HDEL", keys.progress, ("leader",))
        elif leader != token.encode():
            server.write("PEXPIRE", keys.leader, (min(server.life(keys.leader), LEADER_LEASE),))
            return False
        server.write("SET", keys.leader, (token, "PX", LEADER_LEASE))
        server.write("HSET", keys.progress, ("term", server.timeline.now))
        self._mishap("crash in a takeover", "projector paused in a takeover")
        return True

    def handover(self):
        progress = self._hash(self.keys.progress)
        leases = self._hash(self.keys.leases)
        self._mishap("crash in a takeover", "projector paused in a takeover")
        summary = self.server.get(self.keys.summary)
        return Handover(
            progress.get("cursor", START.encode()).decode(),
            *(int(progress.get(name, 0)) for name in ("clock", "offset", "forgotten")),
            leases,
            self._hash(self.keys.answers),
            decode_summary(summary).seq if summary else 0,
        )

    def read(self, cursor, patience):
        self._mishap("crash before a read", "projector paused")
        entries = self.server.requests_after(cursor)
        most = 1 if self.weather.strikes("short read") else 256
        return Arrivals(entries[:most], self.server.time(), len(entries) <= most)

    def commit(self, token, commit):
        weather = self.weather
        self._mishap("crash before a commit", "projector paused")
        if weather.strikes("commit lost"):
            raise ConnectionError("the commit never arrived")
        if weather.strikes("commit delayed"):
            self.server.timeline.later(weather.delay(), self._arrive_late, token, commit)
            raise ConnectionError("the commit is still on its way")
        self._need_replica()
        if refusal := self.server.fence(token, commit):
            raise Fenced(refusal)
        self._apply(commit)
        if weather.strikes("commit unconfirmed"):
            raise ConnectionError("the commit's confirmation was lost")
        self._mishap("crash after a commit", "projector paused")

    def deliver(self, replies):
        for reply in replies:
            self.server.write(*reply)

    def _apply(self, commit):
        writes = commit.writes
        if commit.records and self.weather.strikes("commit broken off"):
            # A script stops at the first write that fails, as one to a damaged projection does.
            cuts = [at for at, (_, key, _) in enumerate(writes) if self._can_fail(key)]
            self.server.apply(commit.records, writes[: self.weather.draw.choice(cuts)])
            raise ResponseError("WRONGTYPE")
        if self.weather.strikes("commit lost in a failover"):
            with self.server.doomed():
                self.server.apply(commit.records, writes)
                self.server.timeline.run(2 * STANDBY_PAUSE)  # a standby folds what will be lost
            self.weather.take_server_away(1500)
            raise ConnectionError("the master is gone")
        self.server.apply(commit.records, writes)
        if self.weather.strikes("crash before the replies"):
            raise Crash
        self.deliver(commit.replies)

    def _need_replica(self):
        if not self.server.replicating:
            raise ConnectionError("the replica is behind")

    def _can_fail(self, key):
        keys = self.keys
        return key in (keys.tickets, keys.families, keys.catalog, keys.history, keys.summary)

    def _arrive_late(self, token, commit):
        if self.server.replicating and not self.server.fence(token, commit):
            with contextlib.suppress(ResponseError):
                self.server.apply(commit.records, commit.writes)
                self.deliver(commit.replies)

    def _mishap(self, crash, pause):
        if self.weather.strikes(crash):
            raise Crash
        if self.weather.strikes(pause):
            self.server.timeline.run(self.weather.delay())
        self.weather.need_server()

    def _hash(self, key):
        return {field.decode(): value for field, value in self.server.get(key, {}).items()}


def projector_process(server, weather, name):
    """A projector that is started again, a while after each crash."""
    store = MemoryStore(server, weather)
    for life in count():
        projector = Projector(server.keys, Leader(name, "simulated", life, "0", False).token())
        try:
            while True:
                yield _step(projector, store)
        except Crash:
            yield weather.delay()


def _step(projector, store):
    """Returns how long to sleep."""
    try:
        projector.step(store)
    except RedisError:
        return STANDBY_PAUSE
    engine = projector.engine
    if engine is None:
        return STANDBY_PAUSE
    if store.server.requests_after(engine.cursor):
        return 1
    return max(1, engine.patience()), store.keys.requests
