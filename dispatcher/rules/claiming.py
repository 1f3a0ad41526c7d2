"""Taking a ticket: the best one, or one by its id."""

from dispatcher.rules import Emit
from dispatcher.rules.identity import check_identity, known_ticket
from events import facts, requests
from events.errors import Refused
from events.replies import Claim, Nothing, Previous
from events.times import roughly
from events.values import NO_FILTERS, Caller, Filters, Millis, Term, TicketId
from projections.model import Ticket
from projections.ranking.rank import deciding_term, rank
from projections.readiness import obstacle
from projections.state import State

_TAKE_ANOTHER = "Take another with `warp next`"

Choice = tuple[Ticket, Term, TicketId | None]
"""A holder's best ticket, the term that decided, and the runner-up."""


def choose(state: State, caller: Caller, filters: Filters, now: Millis) -> Choice | None:
    ranking = rank(state, caller.holder, filters, now)
    top = next(ranking, None)
    if top is None or top.held:
        return None
    runner_up = next(ranking, None)
    if runner_up is None or runner_up.held:
        return top.ticket, deciding_term(state.settings, top, None), None
    return top.ticket, deciding_term(state.settings, top, runner_up), runner_up.ticket.id


def take_next(state: State, ask: requests.Next, now: Millis, emit: Emit) -> Claim | Nothing:
    check_identity(state, ask.caller, now)
    if ask.filters.parent is not None:
        known_ticket(state.tickets, ask.filters.parent)
    if state.paused:
        if ask.wait:
            return Nothing()
        raise _paused()
    choice = choose(state, ask.caller, ask.filters, now)
    if choice is None:
        return Nothing()
    return _claim(state, ask, ask.filters, choice, now, emit)


def take(state: State, ask: requests.Take, now: Millis, emit: Emit) -> Claim:
    check_identity(state, ask.caller, now)
    ticket = known_ticket(state.tickets, ask.ticket)
    if state.paused:
        raise _paused()
    if found := obstacle(state.tickets, ticket, state.families.get(ticket.id), now):
        code = {"claimed": "already_claimed", "parent_closed": "parent_closed"}.get(found.reason)
        raise Refused(code or "not_ready", f"{ticket.id} {found.message}.", f"{_TAKE_ANOTHER}.")
    if ticket.hold and ticket.held_by(now, state.settings) not in (None, ask.caller.holder):
        left = roughly(ticket.hold.until - now)
        raise Refused(
            "held",
            f"{ticket.id} is held for {ticket.hold.holder} for another {left}.",
            f"{_TAKE_ANOTHER}, or wait.",
        )
    choice = choose(state, ask.caller, NO_FILTERS, now)
    direct: Choice = (ticket, "direct", choice[0].id if choice else None)
    on_top = choice if choice is not None and choice[0] is ticket else direct
    return _claim(state, ask, NO_FILTERS, on_top, now, emit)


def _claim(
    state: State,
    ask: requests.Next | requests.Take,
    filters: Filters,
    choice: Choice,
    now: Millis,
    emit: Emit,
) -> Claim:
    ticket, term, runner_up = choice
    caller = ask.caller
    lease = ask.lease or state.settings.lease
    # The time tells apart two logs that reach the same number, as after a restore.
    token = f"{state.seq + 1:x}-{now:x}"
    known = state.holders.get(caller.holder)
    warmth = state.affinity(caller.holder, ticket.parent, now) if known else None
    emit(
        facts.Claimed(
            ticket.id,
            caller,
            token,
            lease,
            term,
            ticket.parent,
            warmth.seq if warmth else None,
            runner_up,
            filters,
            isinstance(ask, requests.Take),
            known.claims if known else 0,
            ticket.hold is not None and ticket.held_by(now, state.settings) is not None,
        )
    )
    sibling = state.tickets[warmth.ticket] if warmth else None
    return Claim(
        ticket.id,
        ticket.title,
        state.bodies.get(ticket.id, ""),
        ticket.parent,
        ticket.priority,
        ticket.labels,
        warmth is not None,
        Previous(sibling.id, sibling.title, sibling.note, sibling.ref) if sibling else None,
        token,
        now + lease,
    )


def _paused() -> Refused:
    return Refused("paused", "The queue is paused.", "An operator can run `warp resume`.")
