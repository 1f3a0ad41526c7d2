"""A ticket waits while it or an ancestor has an unfinished blocker."""

import random
from graphlib import CycleError, TopologicalSorter

import pytest

from dispatcher import Refused
from dispatcher.rules.blockers import nearest_id
from dispatcher.rules.ledger import Ledger, folded
from events import requests
from events.values import Caller, SourceTicket
from projections.fold.blockers import RECHECK_SLICE
from projections.queries.tickets import list_tickets

ADA = Caller("ada")


def test_a_ticket_opens_with_its_last_blockers_end_and_is_held_for_the_finisher(queue):
    queue.epic("e", children=["a", "b"])
    queue.add("c", parent="e", after=["a", "b"])
    queue.ship("a", by="ada")
    waiting = queue.show("c")
    assert (waiting.status, waiting.reason) == ("blocked", "c is blocked (waits for b)")
    assert queue.refusal(claim="c", by="bob") == "not_ready"
    assert queue.ship("b", by="ada").up_next == "c"


def test_children_inherit_blockers_and_reopening_makes_them_wait_again(queue):
    queue.add("first")
    queue.add("e", epic=True, after="first")
    queue.epic("inner", children=["t"], parent="e")
    assert (queue.ready(), queue.show("t").waits_for) == (["first"], ("first",))
    queue.ship("first", by="ada")
    assert queue.ready() == ["t"]
    queue.operator.edit("first", status="open")
    assert queue.ready() == ["first"]
    queue.operator.edit("inner", parent=None)
    assert queue.ready() == ["first", "t"]


def test_an_epic_counts_once_all_under_it_is_finished_and_warp_finished_some(queue):
    rows = [SourceTicket("e", "E", epic=True), SourceTicket("inner", "I", parent="e", epic=True)]
    rows += [
        SourceTicket("a", "A", parent="inner", status="done"),
        SourceTicket("n", "N", after=("e",)),
    ]
    queue.operator.send(requests.Import(tuple(rows)))
    assert queue.show("n").reason == "n is blocked (waits for e, which only needs closing)"
    queue.add("b", parent="e")
    queue.ship("b", by="ada")
    assert queue.ready() == ["n"]
    queue.add("c", parent="inner")
    assert queue.ready() == ["c"]


def test_a_block_by_hand_outlasts_the_blockers_and_reopening_does_not_skip_them(queue):
    queue.add("a")
    queue.add("b", after="a")
    assert queue.operator.edit("b", status="open").status == "blocked"
    queue.operator.edit("b", status="blocked", reason="needs a key")
    queue.ship("a", by="ada")
    assert queue.show("b").reason == "b is blocked (needs a key)"


def test_a_cycle_is_refused_with_its_path_also_through_parents(queue):
    queue.epic("e", children=["a"])
    queue.add("f", epic=True, after="e")
    queue.add("b", parent="f")
    with pytest.raises(Refused, match="a -> b -> f -> e -> a"):
        queue.operator.edit("a", after="b")
    for ticket, change in [("a", {"after": "a"}), ("a", {"after": "e"}), ("e", {"after": "a"})]:
        assert queue.refusal(edit=ticket, **change) == "cycle"
    assert queue.refusal(edit="f", parent="e") == "cycle"
    assert queue.refusal(add="New", parent="e", after="b") == "cycle"


@pytest.mark.parametrize("link", ["after", "parent"])
def test_a_mistyped_id_is_refused_with_the_nearest(queue, link):
    queue.add("Parser")
    with pytest.raises(Refused, match=r"Did you mean Parser\?"):
        queue.add("t", **{link: "parsr"})


def test_the_command_line_takes_and_shows_blockers(real_queue):
    shell = real_queue.shell
    for ticket in "ab":
        real_queue.add(ticket)
    shell.run(
        "add", "C", "--id", "c", "--after", "a", "--after", "b", "--body", "-", input="Do it\n"
    )
    shown = shell.json("show", "c")
    assert (shown["after"], shown["status"], shown["body"]) == (["a", "b"], "blocked", "Do it")
    assert "c is blocked (waits for a, b)" in shell.run("why", "c").stdout
    assert shell.json("edit", "c", "--after", "")["ready"]


def ledger_with(rows):
    ledger = Ledger()
    ledger.submit(requests.Import(tuple(rows)), 0)
    return ledger


def test_an_epic_that_waits_for_many_costs_a_few_events_for_each_ticket():
    blockers = [SourceTicket(f"b{n}", "B") for n in range(200)]
    epic = SourceTicket("e", "E", epic=True, after=tuple(each.id for each in blockers))
    ledger = ledger_with(
        [*blockers, epic, *(SourceTicket(f"t{n}", "T", parent="e") for n in range(800))]
    )
    for _ in range(1000):
        ledger.submit(requests.Complete(ADA, ledger.submit(requests.Next(ADA), 1).id), 1)
    assert ledger.state.counts["done"] == 1000
    assert ledger.state.seq < 5 * 1000


def test_a_huge_fan_out_opens_in_slices_and_nobody_slips_through_while_it_closes():
    count = 3 * RECHECK_SLICE
    waiters = (SourceTicket(f"t{n}", "T", after=("gate",)) for n in range(count))
    ledger = ledger_with([SourceTicket("gate", "Gate", priority=4), *waiters])
    ledger.submit(requests.Edit("gate", status="done"), 1)
    assert ledger.state.counts["ready"] == RECHECK_SLICE
    while ledger.state.cascading:
        ledger.catch_up(1)
    assert ledger.state.counts["ready"] == count

    ledger.submit(requests.Edit("gate", status="open"), 2)
    assert ledger.state.cascading
    with pytest.raises(Refused, match="waits for gate"):
        ledger.submit(requests.Take(ADA, f"t{count - 1}"), 2)
    assert ledger.submit(requests.Next(ADA), 2).id == "gate"


def is_cyclic(links):
    order = TopologicalSorter()
    for ticket, (parent, after) in links.items():
        order.add(("end", ticket), ("start", ticket))
        order.add(("start", ticket), *(("end", blocker) for blocker in after))
        if parent is not None:
            order.add(("start", ticket), ("start", parent))
            order.add(("end", parent), ("end", ticket))
    try:
        order.prepare()
    except CycleError:
        return True
    return False


@pytest.mark.parametrize("seed", range(10))
def test_an_edit_is_refused_exactly_when_it_would_make_a_cycle(seed):
    chance, ids = random.Random(seed), [f"t{n}" for n in range(9)]
    ledger, links = ledger_with(SourceTicket(id, id) for id in ids), dict.fromkeys(ids, (None, ()))
    verdicts = set()
    for _ in range(200):
        ticket, parent = chance.choice(ids), chance.choice([None] * 6 + ids)
        after = tuple(chance.sample(ids, chance.randrange(3)))
        wanted = links | {ticket: (parent, after)}
        try:
            ledger.submit(requests.Edit(ticket, parent=parent, after=after), 1)
            links = wanted
        except Refused:
            pass
        assert (links is not wanted) == is_cyclic(wanted)
        verdicts.add(links is wanted)
    assert verdicts == {True, False}


def test_a_list_looks_at_an_epics_blockers_once_for_all_its_children(queue):
    class Counting(dict):
        looks = 0

        def get(self, name):
            self.looks += 1
            return super().get(name)

    blockers = tuple(f"b{n}" for n in range(100))
    rows = [SourceTicket(id, id) for id in (*blockers, "own")]
    rows.append(SourceTicket("e", "Epic", epic=True, after=blockers))
    rows += [SourceTicket(f"c{n}", "Child", parent="e", after=("own", "b0")) for n in range(100)]
    queue.operator.send(requests.Import(tuple(rows)))
    state = folded(queue.records())
    state.tickets = Counting(state.tickets)
    last = list_tickets(state, None, "e", None, 0)[-1]
    assert last.reason == "c99 is blocked (waits for own, b0, b1, b2, b3 and 96 more)"
    assert last.waits_for == ("own", *blockers[:19])
    assert state.tickets.looks < 1000


def test_an_imports_cycles_can_be_broken_one_blocker_at_a_time(queue):
    links = {"t": ("a", "b"), "a": ("t",), "b": ("t",)}
    rows = tuple(SourceTicket(id, id, after=after) for id, after in links.items())
    queue.operator.send(requests.Import(rows))
    assert queue.operator.edit("t", after="b").waits_for == ("b",)
    assert queue.refusal(edit="t", after=["a", "b"]) == "cycle"


def test_the_nearest_id_is_found_among_thousands_that_are_alike():
    ids = [f"{random.Random(n).getrandbits(128):032x}" for n in range(5000)]
    assert nearest_id(ids[77][1:].upper(), ids) == f"Did you mean {ids[77]}?"
