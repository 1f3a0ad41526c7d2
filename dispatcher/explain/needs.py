"""What is stuck until a person acts, each with the command that deals with it."""

from itertools import islice
from typing import Literal

from msgspec import Struct

from dispatcher.presenting import command_line
from events.attempts import CONSEQUENCES, Attempt, Outcome
from events.values import Millis, TicketId
from projections.model import Ticket
from projections.queries.attempts import IN_A_CLAIM, newest_first
from projections.queries.blockers import waiting_behind
from projections.queries.source import Source
from projections.queries.tickets import stopped
from projections.readiness import lineage, terminal_at_or_above

Kind = Literal["question", "parked", "close", "blocked", "follow_up"]

MOST_COUNTED = 1000
"""Counting what waits behind a ticket stops here."""
_ORDER: tuple[Kind, ...] = ("question", "parked", "close", "blocked", "follow_up")


class Need(Struct, frozen=True, kw_only=True):
    """`text` is the question or the cause, and `output` the end of the last failure's."""

    kind: Kind
    id: TicketId
    title: str
    at: Millis
    text: str
    output: str
    log_file: str
    kept: str
    waiting: int
    command: str


def needs_you(source: Source, limit: int | None = None) -> tuple[list[Need], int]:
    """The most pressing first, and how many there are in all.

    What its own tracker blocks is that tracker's business, unless it holds up work here.
    """
    tickets = stopped(source)
    source.preload(ticket.parent for ticket in tickets if ticket.parent)
    tickets = [each for each in tickets if _is_ours(source, each)]
    last = source.fetch_attempts(each.last_attempt for each in tickets if each.last_attempt)
    attempts = {attempt.ticket: attempt for attempt in last}
    kinds = {each.id: _kind(each, attempts.get(each.id)) for each in tickets}
    tickets.sort(key=lambda each: _ORDER.index(kinds[each.id]))
    needs = [_need(source, each, kinds[each.id]) for each in tickets[:limit]]
    return sorted(needs, key=lambda need: (_ORDER.index(need.kind), -need.waiting)), len(tickets)


def last_failure(source: Source, ticket: Ticket) -> Attempt | None:
    """The latest that says why, since a lapsed lease does not."""
    latest = islice(newest_first(source, ticket), IN_A_CLAIM)
    counted = [each for each in latest if CONSEQUENCES[each.outcome].counts]
    counted = counted[: ticket.failures + ticket.lapses]
    return min(counted, key=lambda each: each.outcome is Outcome.LOST, default=None)


def _is_ours(source: Source, ticket: Ticket) -> bool:
    if terminal_at_or_above(source.tickets, ticket.parent):
        return False
    if not ticket.blocked_at_source:
        return True
    return ticket.awaited or any(each.awaited for each in lineage(source.tickets, ticket.parent))


def _kind(ticket: Ticket, last: Attempt | None) -> Kind:
    if ticket.status == "parked":
        return "parked"
    if ticket.needs_closing:
        return "close"
    if last is not None and last.outcome is Outcome.ASKED and last.question == ticket.reason:
        return "question"
    return "follow_up" if ticket.filed_from and last is None else "blocked"


def _need(source: Source, ticket: Ticket, kind: Kind) -> Need:
    last = (
        last_failure(source, ticket)
        if kind == "parked"
        else next(newest_first(source, ticket), None)
    )
    text, command = ticket.reason, command_line("reopen", ticket.id)
    if kind == "question":
        command = command_line("reopen", ticket.id, "--note", "ANSWER")
    elif kind == "parked":
        text = f"{text}: {last.reason}" if last and last.reason else text
        command = command_line("reopen", ticket.id, "--note", "HINT")
    elif kind == "close":
        text = "all its tickets are finished, and it only needs closing"
        command = command_line("close", ticket.id)
    return Need(
        kind=kind,
        id=ticket.id,
        title=ticket.title,
        at=ticket.stopped_at or ticket.created_at,
        text=text,
        output=last.output if last else "",
        log_file=last.log_file if last else "",
        kept=last.kept if last else "",
        waiting=sum(1 for _ in islice(waiting_behind(source, ticket), MOST_COUNTED)),
        command=command,
    )
