"""What needs a person: nothing waits for ever unmentioned, and finding out stays cheap."""

import pytest

from dispatcher.explain.needs import MOST_COUNTED, needs_you
from dispatcher.explain.report import report
from events.values import SourceTicket
from projections.queries.tickets import list_tickets
from tests.behaviour.runs import imported


def ticket(id, **fields):
    return SourceTicket(id, id, **fields)


def needs(queue, limit=None):
    stored, now = queue.operator.read(lambda at, seen: (needs_you(at, seen.now, limit), seen.now))
    assert stored == needs_you(queue.state, now, limit)
    return stored[0]


def commands_sent(queue, query):
    def sent():
        return queue.redis.info("stats")["total_commands_processed"]

    before = sent()
    queue.operator.read(query)
    return sent() - before


DEAD_ENDS = {
    "ghost, which is not in the queue": [ticket("ok"), ticket("t", after=("ok", "ghost"))],
    "e, which is an epic with no tickets": [ticket("e", epic=True), ticket("t", after=("e",))],
    "e, which holds n, an epic with no tickets": [
        ticket("e", epic=True),
        ticket("n", epic=True, parent="e"),
        ticket("t", after=("e",)),
    ],
    "a, which holds n, an epic that only needs closing": [
        ticket("a"),
        ticket("n", epic=True, parent="a"),
        ticket("under", parent="n", status="done"),
        ticket("t", after=("a",)),
    ],
    "a, which is withheld because e is cancelled": [
        ticket("e", epic=True, status="cancelled"),
        ticket("a", parent="e"),
        ticket("t", after=("a",)),
    ],
    "itself: t -> t": [ticket("t", after=("t",))],
    "itself: t -> a -> t": [ticket("t", after=("a",)), ticket("a", after=("t",))],
    "itself: e -> t -> a -> e": [
        ticket("e", epic=True),
        ticket("t", parent="e", after=("a",)),
        ticket("a", after=("e",)),
    ],
    "itself: e -> a -> t -> e": [
        ticket("e", epic=True, after=("a",)),
        ticket("t", parent="e"),
        ticket("a", after=("t",)),
    ],
}


@pytest.mark.parametrize("cause", DEAD_ENDS)
def test_a_ticket_that_can_never_open_is_named_with_the_command_that_frees_it(real_queue, cause):
    imported(real_queue, *DEAD_ENDS[cause], ticket("last", after=("t",)))
    [need] = needs(real_queue)
    assert (need.kind, need.text) == ("stuck", f"it waits for {cause}")
    assert need.waiting >= 1

    real_queue.shell.run("-c", need.command, program="/bin/sh")
    assert needs(real_queue) == []
    while claim := real_queue.next("ada"):
        real_queue.client("ada").complete(claim)
    assert real_queue.show("last").status == "done"


def test_so_is_a_blocked_epic_whose_children_inherit_a_missing_blocker(real_queue):
    epic = ticket("e", epic=True, status="blocked", after=("ghost",))
    imported(real_queue, epic, ticket("t", parent="e"))
    assert [(each.kind, each.id, each.waiting) for each in needs(real_queue)] == [("stuck", "e", 1)]


def test_what_its_tracker_blocks_needs_nobody_until_work_here_waits_for_it(real_queue):
    imported(real_queue, ticket("e", epic=True), ticket("t", parent="e", status="blocked"))
    assert needs(real_queue) == []
    real_queue.add("next", after="e")
    assert [(each.id, each.waiting) for each in needs(real_queue)] == [("t", 1)]
    assert real_queue.shell.json("drift")["findings"] == []


def test_a_short_list_keeps_what_holds_up_most(real_queue):
    for id in ("first", "second", "third"):
        real_queue.add(id)
        real_queue.add(f"after-{id}", after=id)
        real_queue.operator.edit(id, status="blocked")
        real_queue.advance(seconds=1)
    real_queue.add("next", after="after-first")
    real_queue.client("ada").ask(real_queue.claim(real_queue.add("asks"), "ada"), "Well?")
    assert [each.id for each in needs(real_queue, limit=1)] == ["first"]


def test_many_stopped_tickets_ahead_of_many_waiters_are_read_in_bulk(real_queue):
    stopped = [ticket(f"s{n}", parent="e", status="blocked") for n in range(500)]
    waiters = [ticket(f"w{n}", after=("e", "ghost")) for n in range(1100)]
    imported(real_queue, ticket("e", epic=True), *stopped)
    imported(real_queue, *waiters)
    assert {each.waiting for each in needs(real_queue) if each.kind == "blocked"} == {MOST_COUNTED}
    assert commands_sent(real_queue, lambda source, seen: report(source, None, seen.now)) < 400
    assert commands_sent(real_queue, lambda at, _: list_tickets(at, None, None, None, 0)) < 400
