"""Keeping a claim alive, and every way that an attempt ends. All of them lead to `_end`."""

from typing import Any

from dispatcher.rules import Emit, affinity, landings, subtasks
from dispatcher.rules.claiming import take_next
from dispatcher.rules.identity import check_may_finish, live_claim, no_agent, supervised_ticket
from dispatcher.rules.tickets import change_status
from events import facts, requests
from events.attempts import (
    CONSEQUENCES,
    NOTHING_SPENT,
    Affinities,
    Attempt,
    Outcome,
    Report,
    reported,
)
from events.errors import Refused
from events.limits import DURATION
from events.replies import Claim, Completion, Done, Pending, Renewal, Settled, Standing, Warmth
from events.values import TERMINAL, Millis, TicketId
from projections.model import LiveClaim, Ticket
from projections.queries.attempts import attempt_with_token
from projections.queries.tickets import known_ticket
from projections.readiness import has_unfinished_children, is_split
from projections.state import State

_UNLESS_SPLIT = (Outcome.DONE, Outcome.RELEASED)


def heartbeat(state: State, ask: requests.Heartbeat, now: Millis, emit: Emit) -> Renewal:
    claim = live_claim(known_ticket(state.tickets, ask.ticket), ask.caller, ask.token)
    return Renewal(ask.ticket, now + (ask.lease or claim.lease))


def complete(state: State, ask: requests.Complete, now: Millis, emit: Emit) -> Completion:
    ticket = known_ticket(state.tickets, ask.ticket)
    claim = live_claim(ticket, ask.caller, ask.token)
    if has_unfinished_children(ticket, state.families.get(ticket.id)):
        raise Refused(
            "unfinished_children",
            f"{ticket.id} has unfinished children.",
            "Release it: it is offered again once they are finished.",
        )
    if claim.supervised:
        emit(facts.Reported(ticket.id, said=Outcome.DONE, **reported(ask)))
        return Pending(ticket.id, None, None, None)
    warmth = _end(state, ticket, claim, Outcome.DONE, ask, now, emit)
    return Completion(ticket.id, warmth, *_go_on(state, ask, claim, warmth, now, emit))


def release(state: State, ask: requests.Release, now: Millis, emit: Emit) -> Standing:
    ticket = known_ticket(state.tickets, ask.ticket)
    if _cancels(state, ticket, ask):
        check_may_finish(state, ask.caller, ticket)
        change_status(state, ticket, "cancelled", ask.reason, now, emit)
        return Standing(ticket.id, ticket.status)
    outcome = Outcome.FAILED if ask.failed else Outcome.RELEASED
    if ask.force:
        claim = ticket.claim
        if claim is None or ask.token not in (None, claim.token):
            raise Refused("not_claimant", f"{ticket.id} has no such claim: it is {ticket.status}.")
        _end(state, ticket, claim, outcome, ask, now, emit, forced=True)
        return Standing(ticket.id, ticket.status)
    if ask.caller is None:
        raise no_agent()
    claim = live_claim(ticket, ask.caller, ask.token)
    if not ask.failed and ask.retry_at is not None:
        outcome = Outcome.DEFERRED
    elif not ask.failed and is_split(ticket, state.families.get(ticket.id)):
        outcome = Outcome.SPLIT
    return _give_up(state, ticket, claim, outcome, ask, now, emit)


def hand_back(state: State, ask: requests.Return, now: Millis, emit: Emit) -> Standing:
    """Also ends a supervised claim: a client hands back one that it can no longer deliver."""
    ticket = known_ticket(state.tickets, ask.ticket)
    claim = live_claim(ticket, ask.caller, ask.token)
    _end(state, ticket, claim, Outcome.RETURNED, ask, now, emit)
    return Standing(ticket.id, ticket.status)


def question(state: State, ask: requests.Question, now: Millis, emit: Emit) -> Standing:
    ticket = known_ticket(state.tickets, ask.ticket)
    claim = live_claim(ticket, ask.caller, ask.token)
    return _give_up(state, ticket, claim, Outcome.ASKED, ask, now, emit)


def settle(state: State, ask: requests.Settle, now: Millis, emit: Emit) -> Settled:
    """A repeat changes nothing and learns the outcome, so no lost reply leaves a doubt."""
    ticket = known_ticket(state.tickets, ask.ticket)
    if (ended := _add_if_ended(state, ticket, ask, emit)) is not None:
        return Settled(ticket.id, None, None, None, ticket.status, ended)
    claim, outcome = live_claim(ticket, ask.caller, ask.token), ask.outcome
    new: list[facts.Added] = []
    if outcome in (Outcome.DONE, Outcome.SPLIT) and ask.subtasks:
        outcome, new = Outcome.SPLIT, subtasks.subtasks(state, ticket, ask.subtasks)
    elif outcome in _UNLESS_SPLIT and is_split(ticket, state.families.get(ticket.id)):
        outcome = Outcome.SPLIT
    elif ask.follow_ups and (outcome is Outcome.DONE or ask.approval):  # no agent runs after that
        new = subtasks.follow_ups(state, ticket, ask.follow_ups)
    for added in new:
        emit(added)
    warmth = _end(state, ticket, claim, outcome, ask, now, emit)
    status, attempt = ticket.status, state.attempts[-1]
    return Settled(
        ticket.id, warmth, *_go_on(state, ask, claim, warmth, now, emit), status, attempt
    )


def add_to_report(state: State, ask: requests.AddToReport, now: Millis, emit: Emit) -> Done:
    ticket = known_ticket(state.tickets, ask.ticket)
    if _add_if_ended(state, ticket, ask, emit) is None:
        claim = live_claim(ticket, ask.caller, ask.token)
        if news := _news(claim.report, ask):
            emit(facts.Reported(ticket.id, **news))
    return Done()


def lose_heartbeat(state: State, ticket_id: TicketId, now: Millis, emit: Emit) -> None:
    ticket, claim = state.tickets[ticket_id], state.claims[ticket_id]
    _end(state, ticket, claim, Outcome.LOST, Report(reason="heartbeat lost"), now, emit)


def _give_up(
    state: State,
    ticket: Ticket,
    claim: LiveClaim,
    outcome: Outcome,
    report: Report,
    now: Millis,
    emit: Emit,
) -> Standing:
    if claim.supervised:
        emit(facts.Reported(ticket.id, said=outcome, **reported(report)))
    else:
        _end(state, ticket, claim, outcome, report, now, emit)
    return Standing(ticket.id, ticket.status)


def _end(
    state: State,
    ticket: Ticket,
    claim: LiveClaim,
    outcome: Outcome,
    report: Report,
    now: Millis,
    emit: Emit,
    forced: bool = False,
) -> Warmth | None:
    """End an attempt, with its consequences. Returns the affinity that it earned."""
    consequence, ending, caller = CONSEQUENCES[outcome], facts.ENDINGS[outcome], claim.caller
    fields = reported(claim.so_far, report)
    if ending is facts.Released:
        fields |= {"failed": outcome is Outcome.FAILED, "forced": forced}
    only_undoes = bool(ticket.landings) and landings.is_only_to_undo(ticket)
    emit(ending(ticket.id, caller.holder, **fields))

    if consequence.affinity is Affinities.GRANT:
        if only_undoes and not landings.is_only_to_undo(ticket):
            emit(facts.StatusChanged(ticket.id, "closed", landings.REJECTED))
        if ticket.id in state.families:
            affinity.cascade(state, ticket.id, now, emit)
        return affinity.grant(state, ticket, caller, now, emit)
    if consequence.affinity is Affinities.CLEAR:
        cause: facts.Cause = "heartbeat_lost" if outcome is Outcome.LOST else "released"
        affinity.clear_holder(state, caller.holder, cause, ticket.id, now, emit)
    attempt, counted = state.attempts[-1], ticket.failures + ticket.lapses
    if outcome is Outcome.FAILED and attempt.others_to_try:
        return None
    if outcome is Outcome.RETURNED and attempt.stopped_by == "max_ticket_cost":
        cost = state.spent_since_reopened.get(ticket.id, NOTHING_SPENT).cost_usd
        reason = f"spending ${cost:,.2f}, which reached --max-ticket-cost"
        emit(facts.StatusChanged(ticket.id, "parked", reason))
    elif consequence.counts and counted >= state.settings.max_attempts:
        reason = f"{counted} failed {'attempt' if counted == 1 else 'attempts'}"
        emit(facts.StatusChanged(ticket.id, "parked", reason))
    elif consequence.rests and (rest := _rest(state, ticket, attempt, now)) > 0:
        emit(facts.RestBegan(ticket.id, now + min(rest, DURATION)))
    return None


def _rest(state: State, ticket: Ticket, attempt: Attempt, now: Millis) -> Millis:
    if attempt.outcome is Outcome.FAILED:
        return state.settings.retry_after << (ticket.failures - 1)
    return state.settings.retry_after if attempt.retry_at is None else attempt.retry_at - now


def _go_on(
    state: State,
    ask: requests.Complete | requests.Settle,
    claim: LiveClaim,
    warmth: Warmth | None,
    now: Millis,
    emit: Emit,
) -> tuple[TicketId | None, Claim | None]:
    """The warm ticket that is up next, and any new claim. One made at once needs no hold."""
    if (taken := _next(state, ask, claim, now, emit)) is not None:
        return (taken.id if warmth and taken.warm else None), taken
    if warmth is None:
        return None, None
    return affinity.hold_for(state, claim.caller, claim.filters, now, emit), None


def _next(
    state: State,
    ask: requests.Complete | requests.Settle,
    claim: LiveClaim,
    now: Millis,
    emit: Emit,
) -> Claim | None:
    if not ask.next or state.paused:
        return None
    if not claim.supervised and supervised_ticket(state, claim.caller):
        return None
    again = requests.Next(claim.caller, claim.filters, claim.lease, supervised=claim.supervised)
    taken = take_next(state, again, now, emit)
    return taken if type(taken) is Claim else None


def _add_if_ended(
    state: State, ticket: Ticket, ask: requests.Settle | requests.AddToReport, emit: Emit
) -> Attempt | None:
    """What an attempt cost still counts when its claim was taken away. Why it ended stands."""
    if ticket.claim is not None and ticket.claim.token == ask.token:
        return None
    attempt = attempt_with_token(state, ticket, ask.token)
    if attempt is None or attempt.agent != ask.caller.agent:
        return None
    news = _news(attempt, ask)
    if attempt.reason or attempt.forced or attempt.outcome is Outcome.DONE:
        news.pop("reason", None)
    if news:
        emit(facts.Reported(ticket.id, attempt.number, **news))
    return state.attempts[attempt.number - 1]


def _news(known: Report, report: Report) -> dict[str, Any]:
    return {
        name: value for name, value in reported(report).items() if getattr(known, name) != value
    }


def _cancels(state: State, ticket: Ticket, ask: requests.Release) -> bool:
    """A plain release of an unclaimed parent cancels it, unless it may be a late one by an agent
    that once held it."""
    family = state.families.get(ticket.id)
    return (
        (ticket.epic or (family is not None and family.children > 0))
        and ticket.claim is None
        and ticket.status not in TERMINAL
        and not (ask.token or ask.failed or ask.force)
        and (ask.caller is None or ask.caller.agent not in ticket.claimants)
    )
