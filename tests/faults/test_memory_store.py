"""The simulation's store stands in for Redis and the commit script, so they must agree."""

import uuid

import pytest

from dispatcher.projector.pipeline import Fenced
from dispatcher.projector.store import RedisStore
from dispatcher.redis import Server
from events.keys import Keys
from tests.faults import weather
from tests.faults.memory import MemoryServer
from tests.faults.simulation import Simulation


@pytest.fixture
def store(redis_url):
    store = RedisStore(Server(redis_url), Keys(uuid.uuid4().hex))
    yield store
    store.redis.delete(*store.redis.keys(Keys.pattern(store.keys.prefix)))
    store.close()


def test_redis_fences_and_applies_the_same_commits(store, monkeypatch):
    redis, keys, verdicts = store.redis, store.keys, []
    fence = MemoryServer.fence

    def fence_in_both(server, token, commit):
        redis.set(keys.leader, server.get(keys.leader, b"nobody"))
        commit.next_read = None  # it would wait in real time
        try:
            real = store.commit(token, commit)
        except Fenced as refusal:
            real = str(refusal)
        verdicts.append(real)
        assert fence(server, token, commit) == real
        return real

    monkeypatch.setattr(MemoryServer, "fence", fence_in_both)
    monkeypatch.setitem(weather.CHANCES, "commit broken off", 0)
    monkeypatch.setitem(weather.CHANCES, "commit lost in a failover", 0)
    monkeypatch.setitem(weather.CHANCES, "commit delayed", 0.1)
    for seed in range(50):
        redis.delete(keys.events, *redis.keys(Keys.pattern(keys.prefix)))
        simulation = Simulation(seed, keys)
        history, memory = simulation.run(), simulation.server
        assert redis.xlen(keys.events) == len(history.log)
        for key in (keys.tickets, keys.families, keys.holders, keys.leases, keys.answers):
            assert redis.hgetall(key) == memory.get(key, {})
        for key in (keys.ready, keys.catalog, keys.history):
            assert redis.zrange(key, 0, -1) == sorted(memory.get(key, {}))
        if set(verdicts) == {None, "lease", "head", "cursor"}:
            return
    pytest.fail(f"only these verdicts were compared: {set(verdicts)}")
