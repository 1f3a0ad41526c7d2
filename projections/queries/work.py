"""Attempts and live claims in one shape: who had which ticket, when, and with what result."""

from collections.abc import Iterator

from msgspec import Struct

from events.attempts import Attempt, Outcome, Report
from events.values import Holder, Millis, TicketId
from projections.model import LiveClaim, Ticket
from projections.queries.attempts import attempts_in, newest_first, numbers_between
from projections.queries.source import Source
from projections.queries.tickets import claimed


class Work(Struct, frozen=True, kw_only=True, gc=False):
    """`claim` is the number of the event that began it. While it goes on it has no outcome."""

    claim: int
    ticket: TicketId
    parent_id: TicketId | None
    holder: Holder
    agent: str
    warm: bool
    started_at: Millis
    ended_at: Millis | None
    outcome: Outcome | None
    report: Report


def ended_work(attempt: Attempt) -> Work:
    return Work(
        claim=attempt.first_event,
        ticket=attempt.ticket,
        parent_id=attempt.parent_id,
        holder=attempt.holder,
        agent=attempt.agent,
        warm=attempt.warm,
        started_at=attempt.started_at,
        ended_at=attempt.ended_at,
        outcome=attempt.outcome,
        report=attempt,
    )


def live_work(source: Source) -> list[Work]:
    return [_live(ticket, ticket.claim) for ticket in claimed(source) if ticket.claim]


def work_on(source: Source, ticket: Ticket) -> Iterator[Work]:
    """Newest first."""
    if ticket.claim is not None:
        yield _live(ticket, ticket.claim)
    yield from map(ended_work, newest_first(source, ticket))


def work_between(source: Source, since: Millis, until: Millis | None) -> list[Work]:
    """All that was under way at some time in this span, in the order in which it began."""
    ended = attempts_in(source, numbers_between(source, since))
    found = [*live_work(source), *map(ended_work, ended)]
    begun = {each.claim: each for each in found if until is None or each.started_at <= until}
    return [begun[claim] for claim in sorted(begun)]


def _live(ticket: Ticket, claim: LiveClaim) -> Work:
    return Work(
        claim=claim.seq,
        ticket=ticket.id,
        parent_id=claim.parent,
        holder=claim.caller.holder,
        agent=claim.caller.agent,
        warm=claim.warm,
        started_at=claim.at,
        ended_at=None,
        outcome=None,
        report=claim.so_far,
    )
