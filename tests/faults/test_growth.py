"""What a queue keeps only for a while, and what it does with a pile of stale requests."""

import pytest

from dispatcher.projector.store import RedisStore
from events import requests
from events.encoding import encode
from events.values import Caller
from tests.faults.simulation import Simulation
from tests.harness import eventually

LASTING = {"events", "summary", "tickets", "bodies", "families", "holders", "progress"}
LASTING |= {"ready", "catalog", "history", "attempts", "requests"}


def names(keys, found):
    return {key.removeprefix(keys.prefix) for key in found}


def post(queue, id, ask, deadline, to=None):
    request = requests.Request(id, f"gone-{id}", ask, deadline)
    (to or queue.redis).xadd(queue.keys.requests, {"request": encode(request)})


def test_served_requests_answers_and_leases_go_and_unread_replies_expire(queue):
    redis, keys = queue.redis, queue.keys
    queue.epic("e", children=[f"r{n}" for n in range(10)])
    post(queue, "unread", requests.Ping(), None)
    while claim := queue.next(by="ada"):
        queue.client("ada").heartbeat(claim)
        queue.client("ada").complete(claim)
    assert redis.exists(keys.answers, keys.inbox("gone-unread")) == 2
    remembered = set(redis.hkeys(keys.answers))
    queue.advance(minutes=11)
    eventually(lambda: not (redis.xlen(keys.requests) or redis.exists(keys.leases)))
    assert not remembered & set(redis.hkeys(keys.answers))
    assert len(queue.service.projector.engine.answers.given) < 10
    found = redis.keys(keys.pattern(keys.prefix))
    lasting = [key.decode() for key in found if redis.pttl(key) == -1]
    assert names(keys, lasting) <= LASTING | {"answers"}  # to the pings that moved the clock


@pytest.mark.parametrize("seed", range(10))
def test_nothing_that_a_storm_left_behind_stays(seed):
    simulation = Simulation(seed)
    simulation.run()
    server = simulation.server
    with simulation.in_charge():
        simulation.timeline.run(120_000)
    assert names(server.keys, [key for key in server.names() if not server.life(key)]) <= LASTING
    assert server.requests == []


def test_a_pile_of_requests_from_an_outage_takes_nothing_from_live_agents(real_queue):
    queue = real_queue
    queue.add("busy")
    queue.add("free")
    claim = queue.claim("busy", by="ada", lease=60)
    now = queue.operator.read(lambda _, seen: seen.now)
    queue.stop_projector()
    with queue.redis.pipeline(transaction=False) as pile:
        for n in range(5000):
            post(queue, str(n), requests.Next(Caller(f"gone-{n}")), now - 1, pile)
        pile.execute()
    commits = []

    class CountingStore(RedisStore):
        def commit(self, token, commit):
            commits.append(commit)
            return super().commit(token, commit)

    queue.start_projector(open_store=CountingStore)
    assert queue.next(by="bob").id == "free"
    assert queue.client("ada").complete(claim).id == "busy"
    assert len(commits) < 50
    assert len(queue.service.projector.engine.answers.given) < 20
    eventually(lambda: queue.redis.xlen(queue.keys.requests) == 0)
