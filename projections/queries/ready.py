"""Ready lists."""

from msgspec import Struct

from events.values import Holder, Millis, TicketId
from projections.ranking.rank import Ranked, View


class ReadyTicket(Struct, frozen=True, kw_only=True):
    """One line of a ready list."""

    id: TicketId
    title: str
    parent_id: TicketId | None
    priority: int
    labels: tuple[str, ...]
    warm: bool
    urgent: bool
    held_by: Holder | None
    held_until: Millis | None


def ready_tickets(view: View, ranking: list[Ranked], now: Millis) -> list[ReadyTicket]:
    # A ticket can be met twice while a projector moves it under a reader's eyes.
    return [_line(view, ranked, now) for ranked in {r.ticket.id: r for r in ranking}.values()]


def _line(view: View, ranked: Ranked, now: Millis) -> ReadyTicket:
    ticket = ranked.ticket
    holder = ticket.held_by(now, view.settings)
    return ReadyTicket(
        id=ticket.id,
        title=ticket.title,
        parent_id=ticket.parent,
        priority=ticket.priority,
        labels=ticket.labels,
        warm=ranked.warm,
        urgent=ranked.urgent,
        held_by=holder,
        held_until=ticket.hold.until if holder and ticket.hold else None,
    )
