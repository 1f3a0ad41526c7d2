"""What is stuck until a person acts, each with the command that deals with it."""

from collections.abc import Sequence
from typing import Literal, get_args

from msgspec import Struct

from dispatcher.presenting import command_line
from events.attempts import CONSEQUENCES, Attempt, Outcome
from events.values import Millis, TicketId
from projections import lists
from projections.model import Ticket
from projections.queries.attempts import IN_A_CLAIM, attempts_of
from projections.queries.blockers import WaitingBehind
from projections.queries.dead_ends import DeadEnd, dead_ends
from projections.queries.source import Source
from projections.queries.tickets import listed
from projections.readiness import terminal_at_or_above

Kind = Literal["question", "parked", "close", "stuck", "blocked", "follow_up"]
"""The most pressing first. A stuck ticket waits for a blocker that will never be finished."""

MOST_COUNTED = 1000
"""Counting what waits behind a ticket stops here."""
_WAITERS_SEARCHED = 2000  # for stuck ones, unless every need is asked for
_ORDER = get_args(Kind)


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
    """The most pressing first, and how many there are in all."""
    tickets = list(listed(source, lists.NEEDS_A_PERSON, newest_first=True))
    source.preload(ticket.parent for ticket in tickets if ticket.parent)
    tickets = [each for each in tickets if not terminal_at_or_above(source.tickets, each.parent)]
    last = attempts_of(source, (each for each in tickets if each.status == "blocked"), most=1)
    kinds = {each.id: _kind(each, last.get(each.id, ())) for each in tickets}
    dead = dead_ends(source, None if limit is None else _WAITERS_SEARCHED)
    stuck = {each.ticket.id: each for each in dead if each.ticket.id not in kinds}
    kinds |= dict.fromkeys(stuck, "stuck")
    tickets += (each.ticket for each in stuck.values())

    tickets.sort(key=lambda each: (_ORDER.index(kinds[each.id]), not each.needed, -each.stopped_at))
    shown, behind = tickets[:limit], WaitingBehind(source, MOST_COUNTED)
    attempts = attempts_of(source, shown, most=IN_A_CLAIM)
    needs = [
        _need(
            each, kinds[each.id], attempts.get(each.id, ()), stuck.get(each.id), behind.count(each)
        )
        for each in shown
    ]
    return sorted(needs, key=lambda need: (_ORDER.index(need.kind), -need.waiting)), len(tickets)


def last_failure(ticket: Ticket, attempts: Sequence[Attempt]) -> Attempt | None:
    """The latest that says why, since a lapsed lease does not. `attempts` is oldest first."""
    counted = [each for each in reversed(attempts) if CONSEQUENCES[each.outcome].counts]
    counted = counted[: ticket.failures + ticket.lapses]
    return min(counted, key=lambda each: each.outcome is Outcome.LOST, default=None)


def _kind(ticket: Ticket, last: Sequence[Attempt]) -> Kind:
    if ticket.status == "parked":
        return "parked"
    if ticket.needs_closing:
        return "close"
    if any(each.outcome is Outcome.ASKED and each.question == ticket.reason for each in last):
        return "question"
    return "follow_up" if ticket.filed_from and not last else "blocked"


def _need(
    ticket: Ticket, kind: Kind, attempts: Sequence[Attempt], dead_end: DeadEnd | None, waiting: int
) -> Need:
    last = last_failure(ticket, attempts) if kind == "parked" else next(reversed(attempts), None)
    text, command = ticket.reason, command_line("reopen", ticket.id)
    if kind == "question":
        command = command_line("reopen", ticket.id, "--note", "ANSWER")
    elif kind == "parked":
        text = f"{text}: {last.reason}" if last and last.reason else text
        command = command_line("reopen", ticket.id, "--note", "HINT")
    elif kind == "close":
        text = "all its tickets are finished, and it only needs closing"
        command = command_line("close", ticket.id)
    elif dead_end is not None:
        text, command = f"it waits for {dead_end.cause}", _way_out(dead_end)
    return Need(
        kind=kind,
        id=ticket.id,
        title=ticket.title,
        at=ticket.stopped_at or ticket.created_at,
        text=text,
        output=last.output if last else "",
        log_file=last.log_file if last else "",
        kept=last.kept if last else "",
        waiting=waiting,
        command=command,
    )


def _way_out(dead_end: DeadEnd) -> str:
    if dead_end.to_close is not None:
        return command_line("close", dead_end.to_close)
    kept = [each for each in dead_end.ticket.after if each != dead_end.blocker] or [""]
    options = (word for each in kept for word in ("--after", each))
    return command_line("edit", dead_end.ticket.id, *options)
