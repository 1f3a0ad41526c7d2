"""Granting and clearing affinities, and the holds that come with them."""

from collections.abc import Iterable

from dispatcher.rules import Emit
from dispatcher.rules.identity import check_identity
from events import facts, requests
from events.errors import Refused
from events.facts import Cause
from events.replies import Done, Warmth
from events.values import Caller, Filters, Holder, Millis, Settings, TicketId
from projections.model import Ticket
from projections.ranking.rank import Ranked, rank
from projections.readiness import lineage, terminal_at_or_above
from projections.state import State


def grant(state: State, done: Ticket, caller: Caller, now: Millis, emit: Emit) -> Warmth | None:
    """A completion makes its holder warm in the direct parent, unless that is withheld."""
    parent = done.parent
    if parent is None or terminal_at_or_above(state.tickets, parent):
        return None
    holder, until = caller.holder, now + state.settings.ttl
    emit(facts.AffinityGranted(holder, parent, done.id, until, caller.agent, caller.holds_as_loop))
    return Warmth(holder, parent, until)


def hold_for(
    state: State, caller: Caller, filters: Filters, now: Millis, emit: Emit
) -> TicketId | None:
    """Hold the first ticket of the caller's warm tier that nobody else holds."""
    top = next(rank(state, caller.holder, filters, now, warm_only=True), None)
    if top is None or not may_hold(state.settings, top):
        return None
    emit(facts.Held(top.ticket.id, caller.holder, caller.agent, now + state.settings.hold))
    return top.ticket.id


def may_hold(settings: Settings, top: Ranked) -> bool:
    return top.warm and not top.held and settings.policy != "cold" and settings.hold > 0


def offer(state: State, ask: requests.Offer, now: Millis, emit: Emit) -> Done:
    """Once per completion, the window starts again when the holder sees a warm ticket on top."""
    check_identity(state, ask.caller, now)
    holder = ask.caller.holder
    known = state.holders.get(holder)
    if known is not None and known.hold_earned_by is not None:
        top = next(rank(state, holder, ask.filters, now), None)
        if top is not None and may_hold(state.settings, top):
            until = now + state.settings.hold
            emit(facts.Held(top.ticket.id, holder, known.hold_earned_by, until, shown=True))
    return Done()


def clear_holder(
    state: State, holder: Holder, cause: Cause, ticket: TicketId, now: Millis, emit: Emit
) -> None:
    """A holder that gives up or falls silent goes cold everywhere."""
    if (known := state.holders.get(holder)) is not None:
        _drop_hold(state, holder, cause, now, emit)
        for parent in list(known.affinities):
            if state.affinity(holder, parent, now):
                emit(facts.AffinityCleared(holder, parent, cause, ticket))


def cascade(state: State, root: TicketId, now: Millis, emit: Emit) -> None:
    """Nobody stays warm in, or holds a ticket under, a parent that is withheld from now on."""

    def within(parent: TicketId | None) -> bool:
        return any(ticket.id == root for ticket in lineage(state.tickets, parent))

    for holder, known in list(state.holders.items()):
        if known.held is not None and within(known.held):
            _drop_hold(state, holder, "parent_closed", now, emit)
    pairs: Iterable[tuple[Holder, TicketId]]
    if state.subfamilies.get(root):
        pairs = [(holder, parent) for holder, parent, _ in state.affinities(now) if within(parent)]
    else:
        warm = state.families[root].warm_until
        pairs = [(holder, root) for holder, until in warm.items() if until > now]
    for holder, parent in pairs:
        emit(facts.AffinityCleared(holder, parent, "parent_closed", root))


def clear(state: State, ask: requests.ClearAffinity, now: Millis, emit: Emit) -> Done:
    _expiry(state, ask, now)
    _drop_hold_in(state, ask, now, now, emit)
    emit(facts.AffinityCleared(ask.holder, ask.parent, "operator"))
    return Done()


def expire(state: State, ask: requests.ExpireAffinity, now: Millis, emit: Emit) -> Done:
    until = now + ask.after
    if until < _expiry(state, ask, now):
        _drop_hold_in(state, ask, until, now, emit)
        emit(facts.AffinityShortened(ask.holder, ask.parent, until))
    return Done()


_Override = requests.ClearAffinity | requests.ExpireAffinity


def _expiry(state: State, ask: _Override, now: Millis) -> Millis:
    affinity = state.affinity(ask.holder, ask.parent, now)
    if affinity is None:
        raise Refused(
            "no_affinity", f"{ask.holder} is not warm in {ask.parent}.", "See `warp affinity`."
        )
    return affinity.expires_at


def _drop_hold_in(state: State, ask: _Override, after: Millis, now: Millis, emit: Emit) -> None:
    held = state.holders[ask.holder].held
    if held is not None:
        ticket = state.tickets[held]
        if ticket.parent == ask.parent and ticket.hold is not None and ticket.hold.until > after:
            _drop_hold(state, ask.holder, "operator", now, emit)


def _drop_hold(state: State, holder: Holder, cause: Cause, now: Millis, emit: Emit) -> None:
    known = state.holders.get(holder)
    if known is not None and known.held is not None:
        hold = state.tickets[known.held].hold
        if hold is not None and hold.until > now:
            emit(facts.HoldDropped(known.held, holder, cause))
