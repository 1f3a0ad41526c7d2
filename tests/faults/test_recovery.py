"""Faults that the simulation found, each on its own and against Redis."""

from dispatcher.projector.engine import LEADER_LEASE
from dispatcher.projector.store import RedisStore
from dispatcher.redis import Server
from events.requests import Ping
from tests.harness import eventually


def test_a_dead_leaders_lease_is_not_lengthened_by_setting_the_clock_back(queue):
    queue.stop_projector()
    queue.redis.set(queue.keys.leader, "dead", px=3_600_000)  # as it reads an hour earlier
    standby = RedisStore(Server(queue.url), queue.keys)
    assert not standby.acquire("standby")
    standby.close()
    assert 0 < queue.redis.pttl(queue.keys.leader) <= LEADER_LEASE


def test_a_new_leader_restores_affinity_keys_that_a_jump_of_the_clock_expired(queue):
    queue.epic("e", children=["r0", "r1"])
    queue.ship("r0", by="ada")
    queue.stop_projector()
    queue.redis.delete(queue.keys.affinity("ada", "e"))
    queue.start_projector()
    assert queue.warm() == {("ada", "e")}


def test_a_commit_that_broke_off_leaves_no_key_of_an_affinity_that_it_cleared(real_queue):
    queue, key = real_queue, real_queue.keys.affinity("ada", "e")
    queue.epic("e", children=["r0", "r1"])
    queue.ship("r0", by="ada")
    before = {name: queue.redis.get(name) for name in (key, queue.keys.summary)}
    queue.operator.edit("e", status="closed")
    queue.stop_projector()
    queue.redis.mset(before)
    queue.start_projector()
    queue.operator.send(Ping())
    eventually(lambda: not queue.redis.exists(key))
