"""The lists in which tickets are found without a scan. Each is in the order they were added."""

from events.values import Origin, Status, TicketId
from projections.model import LandedWork, Ticket

EVERY_TICKET = "t"
CHILDREN = "c"
WAITERS = "b"
FROM_PLAN = "o"
"""Each of these three names a list with a parent, a blocker or a plan's name appended."""
PLAN_HEADS = "h"
"""The first task of each plan and of each section, by which the plans can be listed."""
STOPPED = "p"
"""What only a person or the source can move on: parked, blocked other than by blockers, or an epic
that needs closing."""
NEEDS_A_PERSON = "n"
"""The same, less what its own tracker blocks, unless that holds up work here."""
WAITING = "u"
"""Blocked or parked, waiting, and with blockers of its own."""
RESTING = "r"
FILED_BY_AGENTS = "f"
LANDED = "l"
"""With a commit that runs look for."""
MISSING = "m"
"""Finished, but its work was not found."""
REJECTED = "x"
TO_UNDO = "y"
"""Those of `REJECTED` whose work a run or an agent has yet to undo."""
REMARKED = "e"
"""With a remark from an import that needs a person."""

LISTED_STATUSES: frozenset[Status] = frozenset({"claimed", "blocked", "parked"})
"""The statuses that a scan would be slow to find have lists of their own."""
_STOPPED = ("blocked", "parked")

Shelf = tuple[Status, TicketId | None, tuple[TicketId, ...], str, bool, Origin | None]
"""What can change of a ticket's lists: status, parent, blockers, the one-letter lists for what
keeps it blocked or parked and for its landed work, resting, plan."""


def shelf(ticket: Ticket) -> Shelf:
    rests, held_up = ticket.rest_until is not None, ""
    if ticket.status in _STOPPED or ticket.settled_below:
        held_up = _held_up(ticket)
    if ticket.landings:
        held_up += _of_landings(ticket.landings)
    if ticket.remark:
        held_up += REMARKED
    return ticket.status, ticket.parent, ticket.after, held_up, rests, ticket.origin


def _held_up(ticket: Ticket) -> str:
    stopped = ticket.status in _STOPPED and not ticket.by_blockers
    names = WAITING if ticket.waits and ticket.after and ticket.status in _STOPPED else ""
    if ticket.needs_closing or (stopped and (ticket.needed or not ticket.blocked_at_source)):
        return names + STOPPED + NEEDS_A_PERSON
    return names + STOPPED if stopped else names


def _of_landings(landings: tuple[LandedWork, ...]) -> str:
    last = landings[-1]
    return (
        LANDED * last.is_sought
        + MISSING * last.is_missed
        + REJECTED * any(each.rejection for each in landings)
        + TO_UNDO * last.is_to_undo
    )


def with_status(status: Status) -> str:
    return "s" + status


def of(ticket: Ticket, at: Shelf) -> list[str]:
    """The lists that hold a ticket when it stands so."""
    status, parent, after, held_up, rests, origin = at
    names = [EVERY_TICKET]
    if parent is not None:
        names.append(CHILDREN + parent)
    if status in LISTED_STATUSES:
        names.append(with_status(status))
    names += held_up
    if after:
        names += [WAITERS + blocker for blocker in after]
    if rests:
        names.append(RESTING)
    if origin is not None and not origin.exported:
        names.append(FROM_PLAN + origin.plan)
        if not origin.follows:
            names.append(PLAN_HEADS)
    if ticket.filed_from is not None:
        names.append(FILED_BY_AGENTS)
    return names
