"""The entries by which tickets, affinities and events are looked up without a scan.

Each is a member of a sorted set: an order's name, a NUL, and text that sorts within the order.
"""

from events import facts
from events.facts import Record
from events.values import Holder, TicketId
from projections import lists
from projections.model import Ticket
from projections.ranking.orders import member

AFFINITIES = "a"
WITHHELD = "w"
"""The parents whose children would be ready but for a terminal ancestor."""


def refile(
    filed: dict[str, bool], ticket: Ticket, before: lists.Shelf | None, after: lists.Shelf
) -> None:
    """Mark the entries that a ticket has gained (True) and lost (False)."""
    entry = f"\0{ticket.seq:010x}\0{ticket.id}"
    if before is None:
        for name in lists.of(ticket, after):
            filed[name + entry] = True
        return
    now = set(lists.of(ticket, after))
    for name in now.symmetric_difference(lists.of(ticket, before)):
        filed[name + entry] = name in now


def affinity_entry(holder: Holder, parent: TicketId) -> str:
    return member(AFFINITIES, f"{holder}\0{parent}")


def ticket_history(ticket: TicketId) -> str:
    """A ticket's events after the one that added it, its holds among them."""
    return "t" + ticket


def claim_history(name: str) -> str:
    """The claims made by this agent, or for this holder."""
    return "c" + name


def affinity_history(holder: Holder, parent: TicketId) -> str:
    """The grants, shortenings and clearings of one affinity."""
    return f"a{holder}\x1f{parent}"


def history_entry(seq: int) -> str:
    return f"{seq:010x}"


def history_entries(record: Record) -> list[str]:
    event = record.event
    if isinstance(event, facts.Added):
        return []
    entry = f"\0{record.seq:010x}"
    if isinstance(event, facts.Claimed):
        caller = event.caller
        entries = [ticket_history(event.ticket) + entry, claim_history(caller.agent) + entry]
        if caller.holder != caller.agent:
            entries.append(claim_history(caller.holder) + entry)
        return entries
    if isinstance(event, _OF_AFFINITY):
        return [affinity_history(event.holder, event.parent) + entry]
    ticket = getattr(event, "ticket", None)
    return [] if ticket is None else [ticket_history(ticket) + entry]


_OF_AFFINITY = (facts.AffinityGranted, facts.AffinityCleared, facts.AffinityShortened)
