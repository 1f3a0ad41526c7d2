"""When a ticket is ready, and what keeps it waiting when it is not."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from events.limits import PARENT_LEVELS
from events.times import roughly
from events.values import TERMINAL, Millis, TicketId, Value
from projections.model import Family, LandedWork, Ticket

Tickets = Mapping[TicketId, Ticket]

BLOCKERS_NAMED = 5


class Obstacle(Value, frozen=True):
    """Why a ticket is not ready: a name, and the end of a sentence that starts with its id."""

    reason: str
    message: str


def own_obstacle(ticket: Ticket, family: Family | None) -> str | None:
    """What stands in a ticket's way, its ancestors aside. `family` is its own children's."""
    if ticket.status != "open":
        return ticket.status
    if ticket.epic:
        return "epic"
    if family is not None and family.unfinished:
        return "unfinished_children"
    if ticket.awaiting:
        return "importing"
    if ticket.rest_until is not None:
        return "resting"
    if ticket.doubts:
        return "work_in_doubt"
    return None


def lineage(tickets: Tickets, ticket_id: TicketId | None) -> Iterator[Ticket]:
    """A ticket, then its ancestors, nearest first."""
    # Bounded, because a reader that meets two moves half-way can see a cycle that never was.
    for _ in range(PARENT_LEVELS + 1):
        if ticket_id is None:
            return
        yield (ticket := tickets[ticket_id])
        ticket_id = ticket.parent


def terminal_at_or_above(tickets: Tickets, ticket_id: TicketId | None) -> Ticket | None:
    for ticket in lineage(tickets, ticket_id):
        if ticket.status in TERMINAL:
            return ticket
    return None


def blockers(tickets: Tickets, ticket: Ticket) -> Iterator[TicketId]:
    """A ticket's own blockers, then those that it inherits."""
    yield from ticket.after
    for ancestor in lineage(tickets, ticket.parent):
        yield from ancestor.after


def waits_for(tickets: Tickets, ticket: Ticket) -> Iterator[TicketId]:
    """Its unfinished blockers. During a large cascade this is ahead of `Ticket.waits`."""
    return unfinished_among(tickets, dict.fromkeys(blockers(tickets, ticket)))


def unfinished_among(tickets: Tickets, blockers: Iterable[TicketId]) -> Iterator[TicketId]:
    for blocker in blockers:
        if (found := tickets.get(blocker)) is None or not found.unblocks:
            yield blocker


def is_split(ticket: Ticket, family: Family | None) -> bool:
    """Whether a claimed ticket has become the parent of work that is not its claimant's."""
    delegated = ticket.claim is not None and ticket.claim.delegated
    return delegated or has_unfinished_children(ticket, family)


def has_unfinished_children(ticket: Ticket, family: Family | None) -> bool:
    return ticket.awaiting or (family is not None and family.unfinished > 0)


def obstacle(
    tickets: Tickets,
    ticket: Ticket,
    family: Family | None,
    now: Millis,
    unfinished: Sequence[TicketId] = (),
) -> Obstacle | None:
    """Why a ticket is not ready, or None if it is. `unfinished` is what it `waits_for`, if that is
    known already."""
    if ticket.given_status == "open" and (ancestor := terminal_at_or_above(tickets, ticket.parent)):
        return Obstacle("parent_closed", f"is withheld because {ancestor.id} is {ancestor.status}")
    if ticket.by_blockers:
        return blocked_by_blockers(tickets, unfinished or list(waits_for(tickets, ticket)))
    reason = own_obstacle(ticket, family)
    return None if reason is None else Obstacle(reason, _explain(reason, ticket, family, now))


def blocked_by_blockers(tickets: Tickets, unfinished: Sequence[TicketId]) -> Obstacle:
    names = [_blocker_name(tickets, each) for each in unfinished[:BLOCKERS_NAMED]]
    if not names:
        return Obstacle("blocked", "is about to open, as its blockers have just finished")
    more = len(unfinished) - len(names)
    return Obstacle(
        "blocked", f"is blocked (waits for {', '.join(names)}{f' and {more} more' * (more > 0)})"
    )


def _blocker_name(tickets: Tickets, blocker: TicketId) -> str:
    if (found := tickets.get(blocker)) is None:
        return f"{blocker}, which is not in the queue"
    if found.doubts and found.finished:
        return f"{blocker}, {_doubt(found)}"
    return f"{blocker}, which only needs closing" if found.settled_below else blocker


def work_trouble(work: LandedWork) -> str:
    """Why landed work cannot be built on, as the end of a sentence that starts "its work"."""
    if work.is_to_undo:
        return f"was rejected, and is not yet undone on {work.branch}"
    if work.state == "reverted":
        return f"was reverted on {work.branch}"
    how = "cannot be found for sure on" if work.state == "unsure" else "is missing from"
    return f"{how} {work.branch}"


def _doubt(ticket: Ticket) -> str:
    if ticket.in_doubt:
        return f"whose work {work_trouble(ticket.landings[-1])}"
    return "under which work is missing from the branch, or was rejected"


def _explain(reason: str, ticket: Ticket, family: Family | None, now: Millis) -> str:
    if ticket.claim is not None:
        return f"is claimed by {ticket.claim.caller}"
    if reason == "epic":
        return "is an epic, and only its children are handed out"
    if reason == "unfinished_children" and family is not None:
        count = family.unfinished
        return f"has {count} unfinished {'child' if count == 1 else 'children'}"
    if reason == "importing":
        return "awaits its children from an import (if that was interrupted, run it again)"
    if reason == "resting" and ticket.rest_until is not None:
        return f"is resting for another {roughly(ticket.rest_until - now)}"
    if reason == "work_in_doubt":
        return f"is a ticket {_doubt(ticket)}"
    return f"is {reason} ({ticket.reason})" if ticket.reason else f"is {reason}"
