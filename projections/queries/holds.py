"""The holds that are in force, and what became of the others."""

from bisect import bisect_left

from msgspec import Struct

from events.values import Holder, Millis, TicketId
from projections.queries.source import Source


class LiveHold(Struct, frozen=True):
    id: TicketId
    held_by: Holder
    until: Millis


class Holds(Struct, frozen=True):
    """How many were given, and what became of them; see `HoldEnd`."""

    given: int = 0
    taken: int = 0
    lapsed: int = 0
    passed_over: int = 0
    dropped: int = 0
    open: int = 0


def live_holds(source: Source, now: Millis) -> list[LiveHold]:
    """In the order in which their tickets were added."""
    tickets = source.fetch_tickets(source.last_held()).values()
    return [
        LiveHold(ticket.id, ticket.hold.holder, ticket.hold.until)
        for ticket in sorted(tickets, key=lambda ticket: ticket.seq)
        if ticket.hold and ticket.held_by(now, source.settings)
    ]


def hold_outcomes(
    source: Source, now: Millis, since: Millis | None = None, until: Millis | None = None
) -> Holds:
    """Of the holds that ended in this time, to the second, and with no `until`, the open ones."""
    summary = source.summary
    marks = range(1, summary.hold_marks + 1)

    def ended_before(time: Millis) -> tuple[int, ...]:
        at = bisect_left(marks, time, key=lambda number: source.hold_mark(number).at)
        return source.hold_mark(marks[at]).counts if at < len(marks) else summary.holds

    last = summary.holds if until is None else ended_before(until + 1)
    first = (0,) * len(last) if since is None else ended_before(since)
    taken, lapsed, passed_over, dropped = (b - a for a, b in zip(first, last, strict=True))
    # A hold that lapses stays on its ticket, uncounted, until something replaces it.
    tickets = source.fetch_tickets(source.last_held()).values() if until is None else ()
    ends = [each.hold.until for each in tickets if each.hold and each.hold.until >= (since or 0)]
    live = sum(end > now for end in ends)
    lapsed += len(ends) - live
    given = taken + lapsed + passed_over + dropped + live
    return Holds(given, taken, lapsed, passed_over, dropped, live)
