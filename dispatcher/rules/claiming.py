"""Taking a ticket: the best one, or one by its id."""

from itertools import islice

from msgspec.structs import replace

from dispatcher.rules import Emit
from dispatcher.rules.identity import check_identity, supervised_ticket, unchecked_work
from events import facts, requests
from events.attempts import NOTHING_SPENT
from events.errors import Refused
from events.replies import Claim, Nothing, Parent
from events.times import roughly
from events.values import NO_FILTERS, Caller, Filters, Millis, Term, TicketId
from projections.model import Ticket
from projections.queries import attempts, tickets
from projections.queries.tickets import known_ticket
from projections.ranking.rank import deciding_term, rank
from projections.readiness import blocked_by_blockers, lineage, obstacle, waits_for
from projections.state import State

_ANCESTORS_TOLD = 4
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
    _check_not_a_command(state, ask, ask.filters.parent)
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
    _check_not_a_command(state, ask, ticket.parent)
    if state.paused:
        raise _paused()
    rested = replace(ticket, rest_until=None) if ask.despite_rest else ticket
    found = obstacle(state.tickets, rested, state.families.get(ticket.id), now)
    if found is None and state.rechecks and (waits := list(waits_for(state.tickets, ticket))):
        found = blocked_by_blockers(state.tickets, waits)
    if found:
        code = {"claimed": "already_claimed", "parent_closed": "parent_closed"}.get(found.reason)
        raise Refused(code or "not_ready", f"{ticket.id} {found.message}.", f"{_TAKE_ANOTHER}.")
    if ticket.hold and ticket.held_by(now, state.settings) not in (None, ask.caller.holder):
        left = roughly(ticket.hold.until - now)
        raise Refused(
            "held",
            f"{ticket.id} is held for {ticket.hold.holder} for another {left}.",
            f"{_TAKE_ANOTHER}, or wait.",
        )
    if ticket.rest_until is not None:
        emit(facts.RestEnded(ticket.id))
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
            ask.supervised,
        )
    )
    parent, tried = ticket.parent, ticket.last_attempt > 0
    above = state.tickets[parent] if parent else None
    return Claim(
        id=ticket.id,
        title=ticket.title,
        body=state.bodies.get(ticket.id, ""),
        parent_id=parent,
        priority=ticket.priority,
        labels=ticket.labels,
        warm=warmth is not None,
        previous=tickets.as_finished(state.tickets[warmth.ticket]) if warmth else None,
        claim=token,
        lease_expires_at=now + lease,
        parent=_as_parent(state, above) if above else None,
        attempts=attempts.latest_attempts(state, ticket) if tried else (),
        notes=ticket.notes,
        children=tickets.finished_children(state, ticket.id) if ticket.id in state.families else (),
        blockers=tickets.finished_blockers(state, ticket) if state.waiters else (),
        ancestors=_ancestors(state, above.parent) if above and above.parent else (),
        spent=state.spent_since_reopened.get(ticket.id, NOTHING_SPENT),
        rejected=attempts.rejected_work(state, ticket) if tried else None,
        check=ticket.check,
        approved=ticket.approved,
    )


def _as_parent(state: State, ticket: Ticket) -> Parent:
    return Parent(ticket.id, ticket.title, state.bodies.get(ticket.id, ""))


def _ancestors(state: State, nearest: TicketId) -> tuple[Parent, ...]:
    line = islice(lineage(state.tickets, nearest), _ANCESTORS_TOLD)
    return tuple(_as_parent(state, each) for each in line)[::-1]


def _check_not_a_command(
    state: State, ask: requests.Next | requests.Take, parent: TicketId | None
) -> None:
    """A run's command may take its own subtasks. Any other ticket would skip the run's checks."""
    if not ask.supervised and ask.caller.agent in state.claims_by_agent:
        own = supervised_ticket(state, ask.caller)
        if own is not None and not any(each is own for each in lineage(state.tickets, parent)):
            raise unchecked_work(ask.caller, own, "another")


def _paused() -> Refused:
    return Refused("paused", "The queue is paused.", "An operator can run `warp resume`.")
