"""What the page shows of one ticket: `warp show` and `warp why` together."""

from msgspec import Struct

from dispatcher.explain.history import History, among, is_by
from dispatcher.explain.why import why
from dispatcher.explain.why_not import Chance, Miss, why_not
from events import facts
from events.limits import check_name
from events.times import as_datetime
from events.values import Holder, Millis, Term, TicketId
from projections.queries.tickets import TicketView, ticket_view
from projections.redis.stored import Stored


class Told(Struct, frozen=True):
    """One claim, by the number of its event."""

    claim: int
    holder: Holder
    reason: Term
    warm: bool
    lines: list[str]


class Reasons(Struct, frozen=True):
    """`miss` is about the `chosen` claim. Times within sentences are the server's, in `zone`."""

    ticket: TicketView
    claims: list[Told]
    chosen: int | None
    waiting: str | None
    miss: Miss | None
    zone: str


def reasons(
    stored: Stored, ticket: TicketId, claim: str | None, rival: str | None, now: Millis
) -> Reasons:
    """`claim` picks one of the ticket's claims by its event; otherwise it is the latest."""
    found = why(stored, ticket, None, None, now)
    told = [Told(d.because[-1].seq, d.holder, d.reason, d.warm, d.lines) for d in found.claims]
    numbers = {str(each.claim): each.claim for each in told}
    chosen = numbers.get(claim or "", max(numbers.values(), default=None))
    return Reasons(
        ticket_view(stored, ticket, now),
        told,
        chosen,
        found.waiting.text if found.waiting else None,
        None if rival is None else _miss(stored, ticket, chosen, rival, now),
        f"{as_datetime(now).astimezone():%z}",
    )


def _miss(
    stored: Stored, ticket: TicketId, claim: int | None, rival: str, now: Millis
) -> Miss | None:
    """`why` speaks of a ticket's latest claim, but the bar that was clicked may be an older one."""
    check_name("agent id", rival)
    for chosen in among(stored.log.pick([claim] if claim else []), facts.Claimed):
        if not is_by(chosen, rival):
            return why_not(History(stored), Chance.of(chosen), rival)
    return why(stored, ticket, None, rival, now).not_
