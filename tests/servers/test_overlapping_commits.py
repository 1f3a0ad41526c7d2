import json
import uuid

import pytest

from dispatcher.projector.projector import Projector
from dispatcher.projector.store import RedisStore
from dispatcher.redis import Server
from events.keys import Keys


@pytest.fixture
def leading(redis_url):
    """A leader that the test steps, its store, and a way to queue up whole batches."""
    keys = Keys(uuid.uuid4().hex)
    projector, store = Projector(keys, "token"), RedisStore(Server(redis_url), keys)

    def post(*batches):
        for name in batches:
            rows = [{"id": f"{name}{n}", "title": "Task"} for n in range(2000)]  # a whole batch
            ask = {"op": "import", "tickets": rows}
            request = json.dumps({"id": name, "inbox": name, "ask": ask})
            store.redis.xadd(keys.requests, {"request": request})

    projector.step(store)
    projector.step(store)
    yield projector, store, post
    store.close()


def drain(projector, store, inboxes):
    for _ in range(20):
        if all(store.redis.exists(store.keys.inbox(name)) for name in inboxes):
            return
        projector.step(store)
    pytest.fail("the requests were never answered")


@pytest.mark.parametrize("trouble", ["none", "scripts flushed", "lease lost"])
def test_a_late_verdict_loses_and_doubles_nothing(leading, trouble):
    projector, store, post = leading
    post("a", "b", "c", "d")
    while not projector.state.seq:  # the first batch is sent, and the second is read already
        assert projector.step(store)
    if trouble == "scripts flushed":
        store.redis.script_flush()
    elif trouble == "lease lost":
        store.redis.delete(store.keys.leader)
    drain(projector, store, "abcd")

    assert store.redis.xlen(store.keys.events) == projector.state.seq == 8000
    for name in "abcd":
        [reply] = store.redis.lrange(store.keys.inbox(name), 0, -1)
        assert json.loads(reply)["answer"]["added"] == 2000
