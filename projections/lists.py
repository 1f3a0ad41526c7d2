"""The lists in which tickets are found without a scan. Each is in the order they were added."""

from events.values import Origin, Status, TicketId
from projections.model import Ticket

EVERY_TICKET = "t"
CHILDREN = "c"
WAITERS = "b"
FROM_PLAN = "o"
"""Each of these three names a list with a parent, a blocker or a plan's name appended."""
STOPPED = "p"
"""What only a person or the source can move on: parked, blocked other than by blockers, or an epic
that needs closing."""
RESTING = "r"
FILED_BY_AGENTS = "f"

LISTED_STATUSES = frozenset({"claimed", "blocked", "parked"})
"""The statuses that a scan would be slow to find have lists of their own."""
_STOPPED = ("blocked", "parked")

Shelf = tuple[Status, TicketId | None, tuple[TicketId, ...], bool, bool, Origin | None]
"""What can change of a ticket's lists: status, parent, blockers, being stopped, resting, plan."""


def shelf(ticket: Ticket) -> Shelf:
    rests = ticket.rest_until is not None
    stopped = ticket.status in _STOPPED and not ticket.by_blockers
    if ticket.settled_below:
        stopped = stopped or ticket.needs_closing
    return ticket.status, ticket.parent, ticket.after, stopped, rests, ticket.origin


def with_status(status: Status) -> str:
    return "s" + status


def of(ticket: Ticket, at: Shelf) -> list[str]:
    """The lists that hold a ticket when it stands so."""
    status, parent, after, stopped, rests, origin = at
    names = [EVERY_TICKET]
    if parent is not None:
        names.append(CHILDREN + parent)
    if status in LISTED_STATUSES:
        names.append("s" + status)
    if stopped:
        names.append(STOPPED)
    if after:
        names += [WAITERS + blocker for blocker in after]
    if rests:
        names.append(RESTING)
    if origin is not None:
        names.append(FROM_PLAN + origin.plan)
    if ticket.filed_from is not None:
        names.append(FILED_BY_AGENTS)
    return names
