"""Why a ticket went to one agent and not to another, or why it still waits."""

from msgspec import Struct, field

from dispatcher.explain.describing import describe
from dispatcher.explain.history import ClaimRecord, History, among, is_by
from dispatcher.explain.terms import grounds
from dispatcher.explain.waiting import Wait, waiting
from dispatcher.explain.why_not import Chance, Miss, why_not
from dispatcher.presenting import clock, inline
from events import facts
from events.attempts import NO_REPORT, Outcome
from events.errors import BadInput
from events.facts import Record
from events.limits import check_name
from events.measures import Context
from events.values import TERMINAL, Holder, Millis, Term, TicketId
from projections.model import Ticket
from projections.queries.tickets import known_ticket
from projections.redis.stored import Stored

NOT_CLAIMED = "not_claimed"


class Dispatch(Struct, frozen=True):
    """One claim and its reason. `because` ends with the claim; `ended` is unset while it lives."""

    agent: str
    holder: Holder
    at: Millis
    reason: Term
    warm: bool
    runner_up: TicketId | None
    because: list[Record]
    ended: Record | None
    outcome: Outcome | None
    context: Context | None
    context_reason: str
    profile: str
    profile_reason: str
    lines: list[str]


class Explanation(Struct, frozen=True):
    """`agent`, `reason` and `because` are the latest claim's, or with none say why it waits."""

    ticket: TicketId
    agent: str | None
    reason: str
    because: list[Record]
    not_: Miss | None = field(name="not")
    claims: list[Dispatch]
    waiting: Wait | None
    lines: list[str]

    def __str__(self) -> str:
        return "\n".join(self.lines)


def why(
    stored: Stored, ticket_id: TicketId, agent: str | None, not_: str | None, now: Millis
) -> Explanation:
    """Explain each claim on a ticket, or only those of `agent`, and why `not_` missed it."""
    check_name("ticket id", ticket_id)
    for name in (agent, not_):
        if name is not None:
            check_name("agent id", name)
    history = History(stored)
    ticket = known_ticket(stored.tickets, ticket_id)
    every = among(history.of_ticket(ticket_id), facts.Claimed)
    own = [claim for claim in every if agent is None or is_by(claim, agent)]
    if every and not own:
        not_ = not_ or agent
    claims = own or every

    dispatches = [_dispatch(history, claim, len(every) > 1) for claim in claims]
    wait = None
    if not every or (ticket.claim is None and ticket.status not in TERMINAL):
        holder = None if agent is None else history.holder(agent, stored.summary.seq + 1)
        wait = waiting(history, ticket, holder, now)
    miss = why_not(history, _chance(history, ticket, claims, not_, now), not_) if not_ else None

    lines = [line for dispatch in dispatches for line in dispatch.lines]
    if not own:
        lines.insert(
            0, inline(f"{agent} has never claimed it." if every else "Nobody has claimed it.")
        )
    if miss and every:
        lines.append(miss.text)
    if wait:
        lines += [wait.text, *(_dated(each, describe(each)) for each in wait.because if not every)]
    if miss and not every:
        lines.append(miss.text)

    reason: str
    if own:
        agent, reason, because = dispatches[-1].agent, dispatches[-1].reason, dispatches[-1].because
    elif wait and not every:
        reason, because = wait.reason, wait.because
    else:
        reason, because = NOT_CLAIMED, []
    return Explanation(ticket_id, agent, reason, because, miss, dispatches, wait, lines)


def _dispatch(history: History, claim: ClaimRecord, one_of_several: bool) -> Dispatch:
    record, event = claim
    found, attempt = grounds(history, claim), history.attempt(claim)
    ended = history.record(attempt.last_event) if attempt else None
    live = history.stored.tickets[event.ticket].claim
    report = attempt or (live.report if live else NO_REPORT)
    lines = [
        inline(f"{event.caller} got {event.ticket} at {clock(record.at)} because {found.clause}.")
    ]
    lines += [_dated(cause.records[0], cause.text) for cause in found.causes]
    if report.profile_reason:
        lines.append(inline(f"  {report.profile_reason}"))
    if report.context:
        lines.append(
            inline(f"  Its context was {report.context}. {report.context_reason}".rstrip())
        )
    if attempt and ended and (one_of_several or attempt.outcome is not Outcome.DONE):
        lines.append(_dated(ended, f"then {describe(ended)}"))
    because = [each for cause in found.causes for each in cause.records]
    return Dispatch(
        agent=event.caller.agent,
        holder=event.caller.holder,
        at=record.at,
        reason=event.term,
        warm=event.warm,
        runner_up=event.runner_up,
        because=[*because, record],
        ended=ended,
        outcome=attempt.outcome if attempt else None,
        context=report.context,
        context_reason=report.context_reason,
        profile=report.profile,
        profile_reason=report.profile_reason,
        lines=lines,
    )


def _chance(
    history: History, ticket: Ticket, claims: list[ClaimRecord], name: str, now: Millis
) -> Chance:
    """The latest claim that went to someone else or, if there is none, the present."""
    for claim in reversed(claims):
        if not is_by(claim, name):
            return Chance.of(claim)
    if claims:
        message = f"{name} did get {ticket.id}."
        raise BadInput("bad_input", message, "Name another agent after --not.")
    stored = history.stored
    held_by = ticket.held_by(now, stored.settings)
    return Chance(ticket.id, stored.summary.seq + 1, now, held_by, taken=False)


def _dated(record: Record, text: str) -> str:
    return inline(f"  {clock(record.at)}  {text}")
