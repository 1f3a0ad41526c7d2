from dispatcher.rules.ledger import Ledger
from events import requests
from events.values import Caller, Filters, SourceTicket
from projections.model import Ticket
from projections.readiness import terminal_at_or_above
from tests.counting import CountingState

ADA = Caller("ada")


def with_tickets(rows):
    ledger = Ledger(CountingState())
    ledger.submit(requests.Import(tuple(rows)), 0)
    return ledger


def test_going_cold_and_warm_all_night_leaves_few_expiries_behind():
    children = [SourceTicket(f"t{n}", "Task", parent="e") for n in range(301)]
    ledger = with_tickets([SourceTicket("e", "Epic", epic=True), *children])
    for now in range(0, 300 * 60_000, 60_000):
        for ending in (requests.Release, requests.Complete):
            ledger.submit(ending(ADA, ledger.submit(requests.Next(ADA), now).id), now)
    assert len(ledger.state.expiries) <= 11


def test_a_holder_warm_in_many_parents_does_not_open_each():
    rows = []
    for n in range(200):
        rows.append(SourceTicket(f"e{n}", "Epic", epic=True))
        rows += [SourceTicket(f"{kind}{n}", "Task", "", f"e{n}", 2, (kind,)) for kind in "ab"]
    ledger = with_tickets(rows)
    for _ in range(199):
        claim = ledger.submit(requests.Next(ADA, Filters(("a",))), 1)
        ledger.submit(requests.Complete(ADA, claim.id), 1)

    ledger.state.orders_opened = 0
    assert ledger.submit(requests.Next(ADA, Filters(("a",))), 1).id == "a199"
    assert ledger.submit(requests.Next(ADA), 1).id == "b0"
    assert 0 < ledger.state.orders_opened < 15


def test_a_reader_that_sees_two_tickets_as_each_others_parent_gets_an_answer():
    torn = {a: Ticket(a, "Task", 1, 0, parent=b) for a, b in ("ab", "ba")}
    assert terminal_at_or_above(torn, "a") is None
