"""Closing an epic takes many small steps, however its tickets are labelled and nested."""

import uuid

import pytest

from dispatcher.redis import Server
from dispatcher.rules.ledger import Ledger, folded
from events import requests
from events.keys import Keys
from events.values import NO_FILTERS, Caller, Filters, SourceTicket
from projections.fold.tree import CASCADE_SLICE
from projections.ranking import rank
from projections.redis import layout
from projections.redis.stored import Stored
from tests.counting import CountingState

SIZE = 8 * CASCADE_SLICE
SHAPES = {"flat": SIZE, "sub-epics": 20}


@pytest.fixture(params=SHAPES)
def ledger(request):
    """An epic in which no two tickets have the same labels, with lesser work outside it."""
    rows = [SourceTicket(id, id, epic=True) for id in ("huge", "other", "warm")]
    for n in range(SIZE):
        parent = f"sub-{n // SHAPES[request.param]}"
        if n % SHAPES[request.param] == 0:
            rows.append(SourceTicket(parent, parent, parent="huge", epic=True))
        rows.append(SourceTicket(f"t{n}", "Doomed", parent=parent, labels=("api", f"topic-{n}")))
    rows += [SourceTicket(f"w{n}", "Warm", parent="warm", priority=4) for n in range(2)]
    rows += [SourceTicket("o", "Other", parent="other", priority=3, labels=("api",))]
    rows += [SourceTicket("loose", "Loose", priority=4)]
    ledger = Ledger(CountingState())
    layout.start_tracking(ledger.state)
    ledger.submit(requests.Import(tuple(rows)), 1)
    ledger.submit(requests.Take(Caller("ada"), "w0"), 1)
    ledger.submit(requests.Complete(Caller("ada"), "w0"), 1)
    return ledger


def ranking(view, filters=NO_FILTERS):
    return [ranked.ticket.id for ranked in rank.rank(view, "ada", filters, 2)]


def test_no_step_of_closing_or_reopening_changes_much_of_the_index(ledger):
    state, orders = ledger.state, ledger.state.index.orders
    for status, ready in [("closed", 3), ("open", SIZE + 3)]:
        orders.journal = {}
        ledger.submit(requests.Edit("huge", status=status), 2)
        changes = [len(orders.journal)]
        while state.cascading:
            orders.journal = {}
            ledger.catch_up(2)
            changes.append(len(orders.journal))
        assert max(changes) <= 2 * CASCADE_SLICE * 4  # a kind and three lanes for each bucket
        assert len(ranking(state)) == state.counts["ready"] == ready


def test_a_ranking_meanwhile_does_not_visit_every_withheld_ticket(ledger):
    ledger.submit(requests.Edit("huge", status="closed"), 2)
    ledger.state.entries_read = 0
    assert ranking(ledger.state) == ["w1", "o", "loose"]
    assert ledger.state.entries_read < SIZE / 4
    assert ranking(ledger.state, Filters(labels=("api",))) == ["o"]
    assert ranking(ledger.state, Filters(parent="sub-0")) == []


def test_a_crowded_epic_is_passed_over_without_a_look_at_each_label_set(ledger):
    for n in range(0, SIZE, 20):
        ledger.submit(requests.Take(Caller("bob"), f"t{n}"), 2)
    ledger.submit(requests.Edit("o", priority=2), 2)
    ledger.state.entries_read = 0
    assert ledger.submit(requests.Next(Caller("cy")), 2).id == "o"
    assert ledger.state.entries_read < SIZE / 4


def test_a_reader_of_the_projections_ranks_alike_meanwhile(ledger, redis_url):
    ledger.submit(requests.Edit("huge", status="closed"), 2)
    keys = Keys(uuid.uuid4().hex)
    with Server(redis_url).connect() as redis:
        for command, key, words in layout.take_writes(ledger.state, ledger.records, keys, 2):
            redis.execute_command(command, key, *words)
        before = redis.info("stats")["total_commands_processed"]
        assert ranking(Stored(redis, keys)) == ["w1", "o", "loose"]
        assert redis.info("stats")["total_commands_processed"] - before < SIZE / 5
        redis.delete(*redis.keys(Keys.pattern(keys.prefix)))


def test_a_standby_that_joins_half_way_builds_the_same_index(ledger):
    ledger.submit(requests.Edit("huge", status="closed"), 2)
    for n in range(0, SIZE, SIZE // 4):
        ledger.submit(requests.Edit(f"t{n}", labels=(f"new-{n}",)), 2)
        ledger.submit(requests.Add("Late", parent="sub-0", labels=("api", f"topic-{n}")), 2)
        ledger.catch_up(2)
        assert ledger.state.cascading
        rebuilt = folded(ledger.records).build_index()
        assert rebuilt.orders.named == ledger.state.index.orders.named
