"""Drift, rebuild, export and restore, on a queue with every outcome and with blockers."""

import io
import json
import uuid

import pytest

from dispatcher import WarpError
from dispatcher.audit import backup
from dispatcher.audit.drift import find_drift, repair
from dispatcher.audit.rebuild import rebuild
from events import requests
from events.attempts import NewTicket, Outcome
from events.values import Caller, RunStatus
from tests.audit.scenes import delete_projections, dump, exported, kinds, outlook
from tests.harness import LiveQueue


@pytest.fixture
def night(real_queue):
    """Each outcome has a ticket of its name. `later` and its child wait; `freed` did."""
    queue = real_queue
    for outcome in Outcome:
        queue.add(outcome.value)
    queue.add("freed", after=["done"])
    queue.add("later", epic=True, after=["failed", "asked"])
    queue.add("child", parent="later")
    queue.claim("lost", by="bob", lease=60)
    queue.advance(seconds=61)
    for outcome in (each for each in Outcome if each is not Outcome.LOST):
        claim = queue.claim(outcome.value, by="ada")
        settle = requests.Settle(
            Caller("ada"),
            claim.id,
            claim.claim,
            outcome,
            subtasks=(NewTicket("Part"),) * (outcome is Outcome.SPLIT),
            question="Which?" * (outcome is Outcome.ASKED),
            cost_usd=0.1,
        )
        queue.client("ada").send(settle)
    queue.operator.send(requests.Announce(RunStatus("run", 1, max_cost=40.0)))
    assert [queue.show(each.value).attempts[0].outcome for each in Outcome] == list(Outcome)
    return queue


def with_field(ticket, **fields):
    def plant(redis, keys):
        record = json.loads(redis.hget(keys.tickets, ticket))
        assert {name: record.get(name) for name in fields} != fields
        redis.hset(keys.tickets, ticket, json.dumps(record | fields, separators=(",", ":")))

    return plant


FAULTS = {
    "an attempt is lost": ("missing_entries", lambda r, k: r.hdel(k.attempts, "2")),
    "an attempt is changed": (
        "wrong_entries",
        lambda r, k: r.hset(k.attempts, "2", r.hget(k.attempts, "3")),
    ),
    "an attempt is stray": ("stray_entries", lambda r, k: r.hset(k.attempts, "99", "{}")),
    "a blocker is dropped": ("wrong_entries", with_field("later", after=["failed"])),
    "a ticket stops waiting": ("wrong_entries", with_field("child", waits=False)),
    "a ticket waits for nothing": ("wrong_entries", with_field("freed", waits=True)),
    "a blocker is not awaited": ("wrong_entries", with_field("failed", awaited=False)),
}


def test_each_fault_is_found_and_mended(night):
    sound = dump(night) | {"summary": ""}
    assert kinds(night) == []
    for fault, (kind, plant) in FAULTS.items():
        plant(night.redis, night.keys)
        assert kinds(night) == [kind], fault
        repair(night.operator, find_drift(night.operator))
        assert (kinds(night), dump(night) | {"summary": ""}) == ([], sound), fault


def test_a_rebuild_brings_them_back(night):
    before = dump(night), outlook(night)
    delete_projections(night)
    rebuild(night.operator)
    assert (dump(night), outlook(night)) == before


def test_a_restored_queue_has_them_and_its_blockers_still_open(night):
    with LiveQueue(night.url, uuid.uuid4().hex) as copy:
        backup.restore(copy.operator, io.BytesIO(exported(night)))
        assert dump(copy) == dump(night)
        copy.operator.edit("failed", status="closed")
        assert "child" not in copy.ready()
        copy.operator.edit("asked", status="closed")
        assert "child" in copy.ready()
        assert kinds(copy) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"cost_usd":0.1', b'"cost_usd":-1'), (b'"after":["done"]', b'"after":["\\u0000"]')],
)
def test_an_impossible_report_or_blocker_is_not_restored(night, old, new):
    with LiveQueue(night.url, uuid.uuid4().hex) as copy, pytest.raises(WarpError) as refused:
        backup.restore(copy.operator, io.BytesIO(exported(night).replace(old, new, 1)))
    assert refused.value.code == "log_corrupt"
