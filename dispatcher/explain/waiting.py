"""What keeps a ticket waiting now."""

from itertools import islice

from msgspec import Struct

from dispatcher.explain.history import History
from dispatcher.presenting import clock, counted, inline
from events import facts
from events.facts import Record
from events.values import NO_FILTERS, Holder, Millis
from projections.model import Ticket
from projections.queries.landings import in_doubt_under
from projections.ranking.rank import deciding_term, rank
from projections.readiness import obstacle, terminal_at_or_above, waits_for

_ASIDES = (facts.Edited, facts.Noted, facts.Reported, facts.PlanRemarked, facts.RemarkCleared)
_BLOCKERS_TRACED = 5
_PLACES = 50  # how far down a ready list a ticket is looked for


class Wait(Struct, frozen=True):
    """`reason` is an obstacle as `show` names it, `paused`, `held`, `outranked` or `on_top`."""

    reason: str
    text: str
    because: list[Record]


def waiting(history: History, ticket: Ticket, holder: Holder | None, now: Millis) -> Wait:
    """For one holder, or for an agent that is warm nowhere."""
    reason, predicate, because = _standing(history, ticket, holder, now)
    return Wait(reason, inline(f"{ticket.id} {predicate}."), because)


def _standing(
    history: History, ticket: Ticket, holder: Holder | None, now: Millis
) -> tuple[str, str, list[Record]]:
    stored = history.stored
    if found := obstacle(stored.tickets, ticket, stored.families.get(ticket.id), now):
        return found.reason, found.message, _behind(history, ticket, found.reason)
    if stored.summary.paused:
        return "paused", "is ready, but the queue is paused", []
    if ticket.hold and ticket.held_by(now, stored.settings) not in (None, holder):
        hold = history.latest(ticket.id, facts.Held, stored.summary.seq + 1)
        text = f"is ready, but held for {ticket.hold.holder} until {clock(ticket.hold.until)}"
        return "held", text, [hold.record] if hold else []

    whose = f"the list of {holder}" if holder else "a cold agent's list"
    ahead = []
    for ranked in islice(rank(stored, holder, NO_FILTERS, now), _PLACES):
        if ranked.ticket.id != ticket.id:
            ahead.append(ranked)
        elif not ahead:
            return "on_top", f"is ready and tops {whose}: it waits only for someone to ask", []
        else:
            term = deciding_term(stored.settings, ahead[0], ranked)
            text = f"is ready, behind {counted(len(ahead), 'ticket')} on {whose}"
            return "outranked", f"{text}; {ahead[0].ticket.id} is on top (reason: {term})", []
    return "outranked", f"is ready, but not among the first {_PLACES} on {whose}", []


def _behind(history: History, ticket: Ticket, reason: str) -> list[Record]:
    """The event that put the obstacle there, where one event did."""
    if reason in ("epic", "unfinished_children"):
        return []
    if reason == "blocked" and ticket.by_blockers:
        blockers = islice(waits_for(history.stored.tickets, ticket), _BLOCKERS_TRACED)
        queued = history.stored.fetch_tickets(blockers).values()
        return [record for each in queued for record in _behind(history, each, "unfinished")]
    if ticket.doubts and (ticket.finished or reason == "work_in_doubt"):
        doubted = in_doubt_under(history.stored, ticket)[:_BLOCKERS_TRACED]
        return [record for each in doubted for record in _last_change(history, each)]
    if reason == "parent_closed":
        ticket = terminal_at_or_above(history.stored.tickets, ticket.parent) or ticket
    return _last_change(history, ticket)


def _last_change(history: History, ticket: Ticket) -> list[Record]:
    records = history.of_ticket(ticket.id)
    return [record for record in records if not isinstance(record.event, _ASIDES)][-1:]
