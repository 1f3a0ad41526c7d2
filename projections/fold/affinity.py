"""How grants, clearings and holds change the state."""

from heapq import heappop, heappush

from events import facts
from events.values import Holder, Millis, TicketId
from projections.model import Affinity, Hold, HoldEnd, HolderState, HoldMark, Ticket
from projections.state import State

_MARK_EVERY: Millis = 1000


def granted(state: State, event: facts.AffinityGranted) -> None:
    if event.holder not in state.holders:
        state.holders[event.holder] = HolderState(event.is_loop, hold_earned_by=event.earned_by)
    _set(state, event.holder, event.parent, Affinity(event.expires_at, event.ticket, state.seq))


def shortened(state: State, event: facts.AffinityShortened) -> None:
    old = state.holders[event.holder].affinities[event.parent]
    _set(state, event.holder, event.parent, Affinity(event.expires_at, old.ticket, old.seq))


def cleared(state: State, event: facts.AffinityCleared) -> None:
    _remove(state, event.holder, event.parent)


def held(state: State, event: facts.Held) -> None:
    ticket = state.touch(event.ticket)
    known = state.holders[event.holder]
    if known.held is not None:
        earlier = state.touch(known.held)
        if earlier.hold and (earlier is not ticket or earlier.hold.until <= state.at):
            _count_end(state, earlier.hold, HoldEnd.PASSED_OVER)  # else it is only renewed
        earlier.hold = None
    if ticket.hold is not None:
        drop_hold(state, ticket)
    ticket.hold = Hold(event.holder, event.earned_by, event.until)
    known.held = known.last_held = ticket.id
    if event.shown:
        known.hold_earned_by = None
    state.touched.holders.add(event.holder)


def hold_dropped(state: State, event: facts.HoldDropped) -> None:
    drop_hold(state, state.touch(event.ticket))


def drop_hold(state: State, ticket: Ticket, end: HoldEnd = HoldEnd.DROPPED) -> None:
    if ticket.hold is not None:
        _count_end(state, ticket.hold, end)
        holder = ticket.hold.holder
        known = state.holders[holder]
        ticket.hold = known.held = None
        if not known.affinities:
            state.touched.holders.add(holder)
        retire_if_idle(state, holder, known)


def forget_expired(state: State) -> None:
    """Expiry is no event, but it is a function of event time, so every replay agrees on it."""
    expiries = state.expiries
    while expiries and expiries[0][0] <= state.at:
        due, holder, parent = heappop(expiries)
        if state.next_look.get((holder, parent)) != due:
            continue
        until = state.families[parent].warm_until[holder]
        if until > state.at:
            _look_again(state, holder, parent, until)
        else:
            _remove(state, holder, parent)


def retire_if_idle(state: State, holder: Holder, known: HolderState) -> None:
    if not (known.claims or known.affinities or known.held):
        del state.holders[holder]


def _count_end(state: State, hold: Hold, end: HoldEnd) -> None:
    """A mark at most once a second lets any stretch of time be counted by a subtraction."""
    marks = state.hold_marks
    if not marks or state.at - marks[-1].at >= _MARK_EVERY:
        marks.append(HoldMark(state.at, tuple(state.holds_ended)))
        state.touched.hold_marks.append(len(marks))
    state.holds_ended[end if hold.until > state.at else HoldEnd.LAPSED] += 1


def _set(state: State, holder: Holder, parent: TicketId, affinity: Affinity) -> None:
    known = state.holders[holder]
    family = state.families[parent]
    before = family.warm_until.get(holder)
    if before is None or affinity.expires_at < before:
        _look_again(state, holder, parent, affinity.expires_at)
    known.affinities[parent] = affinity
    family.warm_until[holder] = affinity.expires_at
    if before is None and family.offered and state.index is not None:
        state.index.stock(holder, parent, True)
    _touch(state, holder, parent)


def _look_again(state: State, holder: Holder, parent: TicketId, due: Millis) -> None:
    state.next_look[holder, parent] = due
    heappush(state.expiries, (due, holder, parent))


def _remove(state: State, holder: Holder, parent: TicketId) -> None:
    known = state.holders[holder]
    del known.affinities[parent], state.next_look[holder, parent]
    family = state.families[parent]
    del family.warm_until[holder]
    if family.offered and state.index is not None:
        state.index.stock(holder, parent, False)
    _touch(state, holder, parent)
    retire_if_idle(state, holder, known)


def _touch(state: State, holder: Holder, parent: TicketId) -> None:
    touched = state.touched
    touched.affinities.add((holder, parent))
    touched.holders.add(holder)
    touched.families.add(parent)
