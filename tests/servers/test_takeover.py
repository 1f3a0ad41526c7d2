import time

import pytest
from structlog.testing import capture_logs

from dispatcher.projector.engine import LEADER_LEASE
from dispatcher.projector.projector import Projector
from dispatcher.projector.store import RedisStore
from dispatcher.redis import Server
from tests.harness import Shell, eventually
from tests.servers.rigs import KEYS


@pytest.mark.parametrize("since", [[], ["x"], ["x", "y"]], ids=["shorter", "as long", "longer"])
def test_a_standby_folds_again_when_the_log_is_not_the_one_that_it_followed(rig, since):
    old, new = rig.node(), rig.node()
    _, client = rig.served(old.url)
    client.add("On both", id="a")
    new.redis.restore(KEYS.events, 0, old.redis.dump(KEYS.events))
    client.add("Never replicated", id="lost")
    standby = Projector(KEYS, "standby")
    assert not standby.step(RedisStore(Server(old.url), KEYS))
    assert list(standby.state.tickets) == ["a", "lost"]

    _, client = rig.served(new.url)
    for ticket in since:
        client.add("After the failover", id=ticket)
    assert not standby.step(RedisStore(Server(new.url), KEYS))
    assert list(standby.state.tickets) == ["a", *since]


def test_a_leader_folds_again_when_a_torn_tail_has_cut_the_log_short(rig):
    node = rig.node("appendfsync always")
    with capture_logs() as logs:
        service, client = rig.served(node.url)
        client.add("Kept", id="a")
        client.add("Torn", id="torn")
        node.kill()
        (file,) = node.folder.glob("appendonlydir/*.incr.aof")
        written = file.read_bytes()
        file.write_bytes(written[: written.index(b"Torn")])
        node.start()
        client.add("After", id="b")
    assert (
        [each.id for each in client.tickets()] == ["a", "b"] == [*service.projector.state.tickets]
    )
    assert any("folding it again" in entry["event"] for entry in logs)


def test_a_handover_that_outlasts_the_lease_does_not_lose_it(rig):
    handovers = []

    class SlowStore(RedisStore):
        def handover(self):
            handovers.append(self)
            time.sleep(LEADER_LEASE / 1000 + 0.5)  # the lease runs on Redis's own clock
            return super().handover()

    node = rig.node()
    rig.projector(node.url, open_store=SlowStore)
    rig.projector(node.url, open_store=SlowStore)
    rig.client(node.url).add("Served")
    assert len(handovers) == 1


def test_a_standby_takes_over_from_a_killed_leader_without_reading_the_log_again(rig):
    node = rig.node()
    leader = rig.enter_context(Shell({"WARP_REDIS_URL": node.url}).start("serve"))
    rig.callback(leader.kill)
    client = rig.client(node.url)
    client.add("Before", id="a")
    standby = rig.projector(node.url).projector
    eventually(lambda: standby.state.seq and standby.state.index)
    state = standby.state
    leader.kill()
    assert node.redis.pttl(KEYS.leader) <= LEADER_LEASE
    client.complete(client.claim("a"))
    assert standby.engine.state is state
