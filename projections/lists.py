"""The lists in which tickets are found without a scan. Each is in the order they were added."""

from events.values import Status, TicketId
from projections.model import Ticket

EVERY_TICKET = "t"
CHILDREN = "c"
WAITERS = "b"
"""Each of these two names a list with a parent's or a blocker's id appended."""
STOPPED = "p"
"""Parked, or blocked by something other than blockers: only a person or the source opens these."""
RESTING = "r"
FILED_BY_AGENTS = "f"

LISTED_STATUSES = frozenset({"claimed", "blocked", "parked"})
"""The statuses that a scan would be slow to find have lists of their own."""

Shelf = tuple[Status, TicketId | None, tuple[TicketId, ...], bool, bool]
"""What can change of a ticket's lists: status, parent, blockers, and whether it waits or rests."""


def shelf(ticket: Ticket) -> Shelf:
    rests = ticket.rest_until is not None
    return ticket.status, ticket.parent, ticket.after, ticket.by_blockers, rests


def with_status(status: Status) -> str:
    return "s" + status


def of(ticket: Ticket, at: Shelf) -> list[str]:
    """The lists that hold a ticket when it stands so."""
    status, parent, after, by_blockers, rests = at
    names = [EVERY_TICKET]
    if parent is not None:
        names.append(CHILDREN + parent)
    if status in LISTED_STATUSES:
        names.append("s" + status)
        if status != "claimed" and not by_blockers:
            names.append(STOPPED)
    if after:
        names += [WAITERS + blocker for blocker in after]
    if rests:
        names.append(RESTING)
    if ticket.filed_from is not None:
        names.append(FILED_BY_AGENTS)
    return names
