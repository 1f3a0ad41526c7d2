"""A replay from an excerpt of the log shows what a replay of all of it shows."""

import os
from random import Random

import pytest

from dispatcher import Client, WarpError
from dispatcher.presenting import rfc3339
from dispatcher.web.board import board
from dispatcher.web.panel import panel
from dispatcher.web.query import Query
from dispatcher.web.replay import Replayer
from dispatcher.web.snapshot import read_snapshot
from events import requests
from tests.web.history import CALLERS, History, RandomHistory

SEEDS = int(os.environ.get("EXCERPT_SEEDS", "4"))


class ExcerptsOnly(Replayer):
    def at(self, log, event):
        raise AssertionError("it fell back to a whole replay")


def both(client, view, query, whole):
    def shown(snapshot, replayer):
        try:
            return view(snapshot, Query(query), replayer)
        except WarpError as error:
            return error.message

    return read_snapshot(
        client, lambda snapshot: (shown(snapshot, ExcerptsOnly()), shown(snapshot, whole))
    )


@pytest.mark.parametrize("seed", range(SEEDS))
def test_on_random_histories(seed, redis_url, queue_name):
    history, chance, whole = RandomHistory(seed, 900), Random(seed), Replayer(reach=0)
    records = list(history.ledger.records)
    history.store(redis_url, queue_name)
    with Client(redis_url, queue_name) as client:
        for record in records[-100::7]:
            at = chance.choice([str(record.seq), rfc3339(record.at + 1500)])
            query = {"at": at, "agent": chance.choice(CALLERS).agent}
            query |= dict.fromkeys(["ready", "parked", "blocked"], chance.choice(["2", "10"]))
            excerpt, expected = both(client, board, query, whole)
            assert excerpt == expected
            query["ticket"] = history.some(chance.choice([20, None]))
            excerpt, expected = both(client, panel, query, whole)
            assert excerpt == expected


def test_where_a_recent_change_reaches_tickets_that_nothing_has_touched(redis_url, queue_name):
    history, whole = History(), Replayer(reach=0)

    def add(id, **fields):
        history.send(requests.Add("T", id=id, **fields), after=1)

    for id in ("busy-1", "busy-2", "busy-3", "loose-1", "loose-2", "loose-3"):
        add(id)
    for number in range(4):
        add(f"epic-{number}", epic=True)
        add(f"child-{number}", parent=f"epic-{number}")
        add(f"waiter-{number}", after=("busy-1",), priority=4)
    add("dropped", after=("loose-3",))
    history.send(requests.Edit("dropped", status="cancelled"))
    history.now += 3_600_000
    start = history.state.seq

    # Three holders on loose tickets put the epics ahead even of the one that is waited for.
    work = [(caller, f"busy-{number}") for number, caller in enumerate(CALLERS[:3], 1)]
    asks = [requests.Take(*each) for each in work] + [requests.Pause()]
    for ask in [*asks, *(requests.Complete(*each) for each in work)]:
        history.send(ask, after=1000)
    history.store(redis_url, queue_name)

    tops = set()
    with Client(redis_url, queue_name) as client:
        for event in range(start + 1, history.state.seq + 1):
            query = {"at": str(event), "ready": "1", "blocked": "1"}
            excerpt, expected = both(client, board, query, whole)
            assert excerpt == expected
            tops.add(expected.ready.rows[0].id)
    assert tops == {"loose-3", "child-0"}


def test_a_change_of_settings_is_replayed_from_the_start(redis_url, queue_name):
    history = History().ship(3)
    history.send(requests.Configure("policy", "cold"))
    history.store(redis_url, queue_name)
    with Client(redis_url, queue_name) as client:
        found = read_snapshot(
            client, lambda snapshot: board(snapshot, Query({"at": "5"}), Replayer())
        )
    assert found.settings.policy == "spread"
