"""The holds that are in force."""

from msgspec import Struct

from events.values import Holder, Millis, TicketId
from projections.queries.source import Source


class LiveHold(Struct, frozen=True):
    id: TicketId
    held_by: Holder
    until: Millis


def live_holds(source: Source, now: Millis) -> list[LiveHold]:
    """In the order in which their tickets were added."""
    tickets = source.fetch_tickets(source.last_held()).values()
    return [
        LiveHold(ticket.id, ticket.hold.holder, ticket.hold.until)
        for ticket in sorted(tickets, key=lambda ticket: ticket.seq)
        if ticket.hold and ticket.held_by(now, source.settings)
    ]
