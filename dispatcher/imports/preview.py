"""A dry run: the projector's own rules, applied to a copy of the queue in memory."""

from collections.abc import Iterator
from typing import cast

from msgspec import Struct

from dispatcher.rules.ledger import Ledger, folded
from events.replies import Imported
from events.requests import Import
from events.values import Millis, TicketId
from projections.model import Ticket
from projections.readiness import obstacle
from projections.redis.stored import Stored


class NewlyReady(Struct, frozen=True, gc=False):
    """A ticket that the import would make ready."""

    id: TicketId
    title: str
    parent_id: TicketId | None
    priority: int


class Rehearsal:
    def __init__(self, stored: Stored, now: Millis) -> None:
        self._ledger = Ledger(folded(stored.log.records()))
        self._now = max(now, self._ledger.state.at)
        self._ready_before = {ticket.id for ticket in self._ready()}

    def send(self, request: Import) -> Imported:
        answer = self._ledger.submit(request, self._now)
        self._ledger.take_records()
        return cast(Imported, answer)

    def newly_ready(self) -> list[NewlyReady]:
        """Most urgent first, then oldest."""
        tickets = [ticket for ticket in self._ready() if ticket.id not in self._ready_before]
        tickets.sort(key=lambda ticket: (ticket.priority, ticket.created_at))
        return [NewlyReady(t.id, t.title, t.parent, t.priority) for t in tickets]

    def _ready(self) -> Iterator[Ticket]:
        state = self._ledger.state
        for id, ticket in state.tickets.items():
            offered = ticket.ready_since is not None
            if offered and not obstacle(state.tickets, ticket, state.families.get(id), self._now):
                yield ticket
