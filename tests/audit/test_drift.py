import random

import pytest

from dispatcher.audit import consumer
from dispatcher.audit.drift import find_drift, repair
from events import facts
from tests.audit.scenes import (
    agents_at_work,
    append,
    bulk,
    delete_projections,
    dump,
    evening,
    kinds,
    meddle,
    outlook,
    projection_keys,
)
from tests.harness import eventually


def ada(keys):
    return keys.affinity("ada", "e")


def retype(redis, key):
    redis.pipeline().delete(key).rpush(key, "x").execute()


FAULTS = {
    "a key outlives its parent": (
        "outlived_parent",
        lambda r, k: r.set(k.affinity("cy", "old"), r.get(ada(k)), ex=60),
    ),
    "a key has no grant": ("no_grant", lambda r, k: r.set(k.affinity("eve", "e"), "1", ex=60)),
    "a key names nothing": ("no_grant", lambda r, k: r.set(k.affinities.encode() + b"\xff", "1")),
    "a key is spelled otherwise": ("no_grant", lambda r, k: r.set(k.affinities + "%61da:e", "1")),
    "a grant has no key": ("no_key", lambda r, k: r.delete(ada(k))),
    "a key has no TTL": ("no_ttl", lambda r, k: r.persist(ada(k))),
    "a TTL is too long": ("ttl_too_long", lambda r, k: r.expire(ada(k), 610)),
    "a TTL is too short": ("ttl_too_short", lambda r, k: r.expire(ada(k), 100)),
    "a key has another value": ("wrong_grant", lambda r, k: r.set(ada(k), "{}", keepttl=True)),
    "a key is a list": ("wrong_type", lambda r, k: retype(r, ada(k))),
    "a ticket is lost": ("missing_entries", lambda r, k: r.hdel(k.tickets, "r1")),
    "a ticket is changed": ("wrong_entries", lambda r, k: r.hset(k.tickets, "r1", b"\xff")),
    "a body is stray": ("stray_entries", lambda r, k: r.hset(k.bodies, b"\xff", "boo")),
    "a family is lost": ("missing_entries", lambda r, k: r.hdel(k.families, "e")),
    "a holder is stray": ("stray_entries", lambda r, k: r.hset(k.holders, "eve", "{}")),
    "a ready entry is lost": ("missing_entries", lambda r, k: r.zpopmin(k.ready)),
    "a ready entry is stray": ("stray_entries", lambda r, k: r.zadd(k.ready, {"l\0ghost": 0})),
    "a score is changed": (
        "wrong_entries",
        lambda r, k: r.zincrby(k.catalog, 1, r.zrange(k.catalog, 0, 0)[0]),
    ),
    "the history is lost": ("missing_entries", lambda r, k: r.delete(k.history)),
    "the catalog is a list": ("wrong_type", lambda r, k: retype(r, k.catalog)),
    "the tickets will expire": ("unexpected_ttl", lambda r, k: r.expire(k.tickets, 900)),
    "the summary is lost": ("missing_entries", lambda r, k: r.delete(k.summary)),
    "the summary is changed": ("wrong_entries", lambda r, k: r.set(k.summary, "{}")),
    "the summary is a list": ("wrong_type", lambda r, k: retype(r, k.summary)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_found_until_it_is_repaired(real_queue, fault):
    queue, (kind, plant) = real_queue, FAULTS[fault]
    evening(queue)
    sound = dump(queue)
    assert kinds(queue) == []

    plant(queue.redis, queue.keys)
    assert kinds(queue) == kinds(queue) == [kind]
    repair(queue.operator, find_drift(queue.operator))

    assert kinds(queue) == []
    assert queue.records()[-1].event.found == {kind: 1}
    assert {**dump(queue), "summary": ""} == {**sound, "summary": ""}
    assert 570 < queue.redis.ttl(ada(queue.keys)) <= 600


def test_the_loss_of_everything_is_found_and_repaired(queue):
    evening(queue)
    before = outlook(queue)
    delete_projections(queue)
    drift = find_drift(queue.operator)
    assert [finding.key for finding in drift.in_projections] == projection_keys(queue.keys)
    assert [finding.agent_id for finding in drift.in_affinities.values()] == ["ada", "night"]
    repair(queue.operator, drift)
    assert outlook(queue) == before


def miss_a_cascade(queue, event=None):
    queue.stop_projector()
    append(queue, event or facts.StatusChanged("e", "closed"))
    queue.start_projector()


@pytest.mark.parametrize(
    ("event", "holder", "parent"),
    [
        (facts.StatusChanged("e", "closed"), "ada", "e"),
        (facts.StatusChanged("top", "archived"), "ada", "e"),
        (facts.Edited("e", parent="old"), "ada", "e"),
        (facts.AffinityGranted("cy", "old", "o0", 2**42, "cy"), "cy", "old"),
    ],
)
def test_a_cascade_that_the_log_missed_is_run_by_the_repair(real_queue, event, holder, parent):
    queue = real_queue
    evening(queue)
    queue.epic("top")
    queue.operator.edit("e", parent="top")
    assert kinds(queue) == []
    miss_a_cascade(queue, event)
    assert (holder, parent) in queue.warm()

    for _ in range(2):
        drift = find_drift(queue.operator)
        found = [(each.kind, each.agent_id, each.parent_id) for each in drift.findings]
        assert found == [("missed_cascade", holder, parent)]
    repair(queue.operator, drift)

    assert (holder, parent) not in queue.warm()
    assert ("night", "f: {ü}") in queue.warm()
    assert queue.records()[-2].event.cause == "parent_closed"
    assert kinds(queue) == []


def test_a_missed_cascade_is_reported_after_its_affinity_has_expired(queue):
    evening(queue)
    miss_a_cascade(queue)
    queue.advance(minutes=11)
    queue.add("morning")
    assert queue.warm() == set()
    assert kinds(queue) == ["missed_cascade"]

    queue.redis.delete(queue.keys.drift)
    assert kinds(queue) == ["missed_cascade"]
    repair(queue.operator, find_drift(queue.operator))
    queue.redis.delete(queue.keys.drift)
    assert kinds(queue) == []


def test_a_run_resumes_where_the_last_one_stopped(queue):
    evening(queue)
    assert find_drift(queue.operator).new_events == len(queue.records())
    queue.add("later")
    assert find_drift(queue.operator).new_events == 1
    (group,) = queue.redis.xinfo_groups(queue.keys.events)
    assert (group["name"], group["pending"]) == (b"drift", 0)
    assert group["last-delivered-id"] == b"%d-0" % len(queue.records())


@pytest.mark.parametrize("page", [1, 2, 7])
def test_a_run_that_dies_before_any_acknowledgement_loses_nothing(real_queue, monkeypatch, page):
    queue = real_queue
    evening(queue)
    miss_a_cascade(queue)
    queue.add("later")
    acknowledge, deaths = consumer.Consumer._acknowledge, []

    def dies_at_its_second_step(self):
        if getattr(self, "has_stepped", False) and self._in_hand:
            deaths.append(self)
            raise SystemExit
        self.has_stepped = True
        acknowledge(self)

    with monkeypatch.context() as mortal:
        mortal.setattr(consumer.Consumer, "_acknowledge", dies_at_its_second_step)
        while True:
            try:
                found = kinds(queue, page=page)
                break
            except SystemExit:
                assert queue.redis.xpending(queue.keys.events, "drift")["pending"]
    assert len(deaths) > 2
    assert found == kinds(queue) == ["missed_cascade"]


def test_events_that_another_run_has_in_hand_are_examined_too(real_queue):
    queue = real_queue
    evening(queue)
    kinds(queue)
    miss_a_cascade(queue)
    queue.add("later")
    queue.redis.xreadgroup("drift", "someone-else", {queue.keys.events: ">"}, 1)
    assert kinds(queue) == ["missed_cascade"]


@pytest.mark.parametrize("seed", range(3))
def test_random_histories_leave_no_drift(real_queue, seed):
    dice = random.Random(seed)
    real_queue.set(retry_after=1, ttl=dice.choice([40, 600_000]))
    for step in range(600):
        meddle(real_queue, dice, dice.choice(["ada", "bob", "night/sub-1", "night/sub-2"]))
        if step % 20 == 0:
            assert find_drift(real_queue.operator).findings == []


def test_nothing_is_found_while_agents_work(real_queue):
    bulk(real_queue, epics=30, children=10)
    real_queue.set(ttl=300)
    ends = set()
    with agents_at_work(real_queue, seed=1):
        while len(ends) < 8:
            drift = find_drift(real_queue.operator, page=20)
            assert drift.findings == []
            ends.add(drift.events)


def test_the_command_fails_while_findings_remain(real_queue):
    queue, shell = real_queue, real_queue.shell
    evening(queue)
    assert shell.json("drift")["findings"] == []
    queue.redis.persist(ada(queue.keys))
    assert "no_ttl: The affinity of ada in e has no TTL" in shell.run("drift", expect=1).stdout

    queue.stop_projector()
    eventually(lambda: not queue.redis.exists(queue.keys.leader))
    (finding,) = shell.json("drift", expect=1)["findings"]
    assert (finding["kind"], finding["key"]) == ("no_ttl", ada(queue.keys))

    queue.start_projector()
    queue.redis.persist(ada(queue.keys))  # again, as a new leader rewrites the live keys
    mended = shell.json("drift", "--repair", "--agent", "cron")
    assert (mended["findings"][0]["kind"], mended["remaining"]) == ("no_ttl", [])
    record = queue.records()[-1]
    assert record.by == "cron"
    assert "No drift" in shell.run("drift", "--repair").stdout
    assert queue.records()[-1] == record
