"""Why a claim went the way it did, from the term that the ranking recorded with it."""

from collections.abc import Callable

from msgspec import Struct

from dispatcher.explain.describing import describe, spell_filters
from dispatcher.explain.history import ClaimRecord, History, among
from dispatcher.presenting import clock
from events import facts
from events.facts import Record
from events.times import roughly
from events.values import Term, TicketId

_CROWD_WINDOW = 300  # events searched for whoever was at work in the runner-up's epic


class Cause(Struct, frozen=True):
    """Events that belong together, and what they mean."""

    records: list[Record]
    text: str


class Grounds(Struct, frozen=True):
    """The end of a sentence that starts "X got T because", and what led up to it."""

    clause: str
    causes: list[Cause] = []


def grounds(history: History, claim: ClaimRecord) -> Grounds:
    event = claim.event
    found = _TERMS[event.term](history, claim)
    clause = found.clause
    if filters := spell_filters(event.filters):
        clause += f" (it asked with {filters})"
    if event.warm and event.term != "warm":
        clause += f"; it was also warm in {event.parent}"
    causes = [*found.causes, *_warmth(history, claim)]
    return Grounds(clause, sorted(causes, key=lambda cause: cause.records[0].seq))


def _urgent(history: History, claim: ClaimRecord) -> Grounds:
    clause = "it was a P0 that had waited too long, which comes before anyone's warmth"
    return Grounds(clause, _prioritised(history, claim.event.ticket, claim))


def _warm(history: History, claim: ClaimRecord) -> Grounds:
    return Grounds(f"it was warm in {claim.event.parent}")


def _priority(history: History, claim: ClaimRecord) -> Grounds:
    ticket, rival = claim.event.ticket, _rival(claim)
    own, other = (history.fields(each, claim.record.seq).priority for each in (ticket, rival))
    causes = _prioritised(history, ticket, claim) + _prioritised(history, rival, claim)
    return Grounds(f"of its priority: P{own}, against P{other} for the runner-up, {rival}", causes)


def _spread(history: History, claim: ClaimRecord) -> Grounds:
    rival, own = _rival(claim), claim.event.parent
    crowded = history.fields(rival, claim.record.seq).parent
    if crowded is None:
        busy = f"others were already on tickets with no epic, like the runner-up, {rival}"
        return Grounds(f"nobody else was at work in {own}, and {busy}")
    room = f"{own} had more room" if own else "this one is in no epic"
    clause = (
        f"someone else was at work in {crowded}, the epic of the runner-up, {rival}, and {room}"
    )
    return Grounds(clause, _at_work(history, crowded, claim))


def _awaited(history: History, claim: ClaimRecord) -> Grounds:
    what = "it or its epic" if claim.event.parent else "it"
    return Grounds(f"another ticket waited for {what}, and none for the runner-up, {_rival(claim)}")


def _age(history: History, claim: ClaimRecord) -> Grounds:
    ticket, rival = claim.event.ticket, claim.event.runner_up
    added = [history.of_ticket(each)[0] for each in (ticket, rival) if each is not None]
    if rival is None:
        return Grounds("it was the only ticket on offer", _plain(added))
    ages = {found.event.created_at or found.record.at for found in among(added, facts.Added)}
    edge = "was older than" if len(ages) > 1 else "came by its id before"
    return Grounds(
        f"it {edge} the runner-up, {rival}, and nothing else set them apart", _plain(added)
    )


def _direct(history: History, claim: ClaimRecord) -> Grounds:
    top = claim.event.runner_up
    return Grounds("it asked for it by id" + (f", though {top} topped its list" if top else ""))


_TERMS: dict[Term, Callable[[History, ClaimRecord], Grounds]] = {
    "urgent": _urgent,
    "warm": _warm,
    "priority": _priority,
    "spread": _spread,
    "awaited": _awaited,
    "age": _age,
    "direct": _direct,
}


def _rival(claim: ClaimRecord) -> TicketId:
    return claim.event.runner_up or claim.event.ticket


def _plain(records: list[Record]) -> list[Cause]:
    return [Cause([record], describe(record)) for record in records]


def _prioritised(history: History, ticket: TicketId, claim: ClaimRecord) -> list[Cause]:
    """The event that gave a ticket the priority it had."""
    settings = [
        record
        for record in history.of_ticket(ticket)
        if record.seq < claim.record.seq
        and isinstance(getattr(record.event, "priority", None), int)
    ]
    return _plain(settings[-1:])


def _warmth(history: History, claim: ClaimRecord) -> list[Cause]:
    """The completion that made the claim warm, and the hold that it took up."""
    event = claim.event
    hold = history.latest(event.ticket, facts.Held, claim.record.seq) if event.held else None
    causes = []
    granted = [] if event.grant is None else [history.record(event.grant)]
    for record, grant in among(granted, facts.AffinityGranted):
        done = history.latest(grant.ticket, facts.Completed, record.seq)
        records = [done.record, record] if done else [record]
        who = history.claimant(grant.ticket, record.seq)
        text = f"{who} completed {grant.ticket}: warm until {clock(grant.expires_at)}"
        if hold is not None and hold.record.seq == record.seq + 1 and not hold.event.shown:
            records.append(hold.record)
            text += f", {event.ticket} held for {roughly(hold.event.until - record.at)}"
            hold = None
        causes.append(Cause(records, text))
    return causes + _plain([hold.record] if hold else [])


def _at_work(history: History, parent: TicketId | None, claim: ClaimRecord) -> list[Cause]:
    """Another holder's claim or affinity in a parent, if it began shortly before."""
    seq, holder = claim.record.seq, claim.event.caller.holder
    recent = history.stored.log.records(max(0, seq - 1 - _CROWD_WINDOW), seq - 1)
    there = [record for record in recent if getattr(record.event, "parent", None) == parent][::-1]
    for other in among(there, facts.Claimed):
        if other.event.caller.holder != holder and history.was_live(other, seq):
            return _plain([other.record])
    for record, grant in among(there, facts.AffinityGranted):
        lasts = grant.holder != holder and grant.expires_at > claim.record.at
        if lasts and history.of_affinity(grant.holder, grant.parent, seq) == record:
            return _plain([record])
    return []
