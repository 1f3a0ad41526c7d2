from concurrent.futures import ThreadPoolExecutor

import pytest

from dispatcher import WarpError
from dispatcher.audit.rebuild import rebuild
from dispatcher.projector import maintenance
from events import requests
from events.facts import FORMAT
from events.keys import Keys
from events.replies import Rebuilding
from tests.audit.scenes import (
    agents_at_work,
    bulk,
    delete_projections,
    dump,
    evening,
    kinds,
    outlook,
    projection_keys,
)
from tests.harness import eventually


def drafts(queue):
    return list(queue.redis.scan_iter(Keys.pattern(queue.keys.draft(""))))


def mended(queue):
    return eventually(lambda: queue.redis.exists(queue.keys.summary))


def test_deleted_projections_come_back_the_same(queue):
    evening(queue)
    before = dump(queue), outlook(queue), queue.records()
    delete_projections(queue)
    assert rebuild(queue.operator) == len(before[2])
    assert (dump(queue), outlook(queue), queue.records()) == before
    assert drafts(queue) == []


def test_an_affinity_keeps_the_time_that_it_had_left(queue):
    evening(queue)
    queue.advance(minutes=4)
    delete_projections(queue)
    rebuild(queue.operator)
    assert 330 < queue.redis.ttl(queue.keys.affinity("ada", "e")) <= 360

    queue.advance(minutes=7)
    rebuild(queue.operator)
    assert not queue.redis.exists(queue.keys.affinity("ada", "e"))


def test_strays_and_wrong_types_go_and_operational_state_stays(real_queue):
    queue, redis, keys = real_queue, real_queue.redis, real_queue.keys
    evening(queue)
    queue.client("bob").heartbeat("r2", lease=7200)
    kinds(queue)
    before = dump(queue), redis.hgetall(keys.leases), redis.xinfo_groups(keys.events)
    answers = redis.hgetall(keys.answers)
    redis.hset(keys.tickets, "ghost", "{}")
    redis.zadd(keys.ready, {"l\0ghost": 0})
    redis.set(keys.catalog, "text")
    redis.sadd(keys.affinity("eve", "e"), "x")

    assert "Rebuilt the projections" in queue.shell.run("rebuild").stdout
    assert (dump(queue), redis.hgetall(keys.leases), redis.xinfo_groups(keys.events)) == before
    assert answers.items() <= redis.hgetall(keys.answers).items()
    assert queue.client("bob").complete("r2").id == "r2"


def test_lost_projections_are_refused_even_after_more_work(queue):
    evening(queue)
    delete_projections(queue)
    assert queue.next(by="dee").id == "loose"
    reads = [queue.ready, queue.warm, queue.operator.tickets, lambda: queue.show("r1")]
    for read in reads:
        with pytest.raises(WarpError, match="warp rebuild"):
            read()
    rebuild(queue.operator)
    assert queue.show("loose").claimed_by == "dee"


@pytest.mark.parametrize("damage", ["garbled", "retyped"])
def test_a_reader_that_meets_damage_says_what_to_do(real_queue, damage):
    queue, keys = real_queue, real_queue.keys
    evening(queue)
    if damage == "garbled":
        queue.redis.hset(keys.tickets, "loose", "?")
    else:
        queue.redis.set(keys.ready, "?")
    assert queue.shell.json("ready", expect=5)["error"] == "projections_damaged"


def test_work_done_between_slices_is_in_the_result(real_queue):
    queue = real_queue
    bulk(queue, epics=30, children=100)
    for number in range(600):  # enough for one order to become a tree
        queue.add(f"flat-{number}", priority=number % 3)
    with agents_at_work(queue, seed=2):
        for _ in range(3):
            began = rebuild(queue.operator)
            assert queue.redis.xlen(queue.keys.events) > began
            assert kinds(queue) == []


def test_readers_see_whole_lists_throughout(real_queue):
    queue = real_queue
    bulk(queue, epics=30, children=100)
    before, looks = queue.ready(), 0
    while isinstance(queue.operator.send(requests.Rebuild("job", FORMAT)), Rebuilding):
        assert queue.ready() == before
        looks += 1
    assert looks


def test_the_next_leader_clears_away_an_unfinished_rebuild(real_queue, monkeypatch):
    queue = real_queue
    evening(queue)
    before = dump(queue)
    with monkeypatch.context() as endless:
        endless.setattr(maintenance.Maintenance, "_finish", lambda _: [])
        queue.operator.send(requests.Rebuild("job", FORMAT))
        queue.stop_projector()
    assert drafts(queue)
    queue.start_projector()
    assert (drafts(queue), dump(queue)) == ([], before)


@pytest.mark.parametrize("summary", ["missing", "behind", "garbled"])
def test_a_new_leader_mends_projections_that_are_out_of_step(queue, summary):
    redis, keys = queue.redis, queue.keys
    queue.add("first")
    old = redis.get(keys.summary)
    evening(queue)
    before = dump(queue)
    queue.stop_projector()
    delete_projections(queue)
    if summary != "missing":
        redis.set(keys.summary, old if summary == "behind" else "?")
    queue.start_projector()
    assert dump(queue) == before


def test_claims_are_given_and_lists_wait_during_a_long_mend(real_queue, monkeypatch):
    queue = real_queue
    evening(queue)
    queue.stop_projector()
    queue.redis.delete(queue.keys.ready)
    queue.redis.set(queue.keys.summary, '{"seq":1}')
    with ThreadPoolExecutor() as pool, monkeypatch.context() as endless:
        endless.setattr(maintenance.Maintenance, "_finish", lambda _: [])
        queue.start_projector()
        listing = pool.submit(queue.ready)
        assert queue.next(by="dee").id == "loose"
        assert not listing.done()
    assert listing.result() == queue.ready() != []
    assert kinds(queue) == []


@pytest.mark.parametrize("which", range(8))
def test_a_commit_that_meets_a_key_of_the_wrong_type_is_answered_once(real_queue, which):
    queue = real_queue
    evening(queue)
    key = projection_keys(queue.keys)[which]
    queue.redis.pipeline().delete(key).rpush(key, "x").execute()

    added = queue.operator.add("New", body="text", parent="e")
    queue.ship(added, by="dee")
    assert kinds(queue) == []
    assert [ticket.title for ticket in queue.operator.tickets()].count("New") == 1
