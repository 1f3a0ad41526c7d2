"""Recording what an import noticed about a plan, and dismissing it."""

from dispatcher.rules import Emit
from dispatcher.rules.identity import check_is_a_person
from events import facts, requests
from events.errors import Refused
from events.replies import Done
from events.values import Millis, Remark, path_of
from projections.queries.tickets import known_ticket
from projections.state import State


def remark_on_plan(state: State, ask: requests.RemarkOnPlan, now: Millis, emit: Emit) -> Done:
    for remark in ask.remarks:
        if remark.ticket is not None:
            known_ticket(state.tickets, remark.ticket)
    if ask.clear_refused and ask.plan in state.refusals:
        emit(facts.RemarkCleared(ask.plan))
    for remark in ask.remarks:
        if not _stands(state, ask.plan, remark):
            emit(facts.PlanRemarked(ask.plan, remark.kind, remark.ticket, remark.text))
    return Done()


def dismiss(state: State, ask: requests.Dismiss, now: Millis, emit: Emit) -> Done:
    check_is_a_person(state, ask.caller, "dismiss a remark")
    if ask.name in state.tickets and state.tickets[ask.name].remark:
        emit(facts.RemarkCleared(ticket=ask.name))
    elif refused := [plan for plan in state.refusals if path_of(plan) == ask.name]:
        for plan in refused:
            emit(facts.RemarkCleared(plan))
    else:
        message = f"No ticket or plan called {ask.name} has a remark to dismiss."
        raise Refused("no_remark", message, "See `warp report`.")
    return Done()


def _stands(state: State, plan: str, remark: Remark) -> bool:
    """Whether the same remark needs a person already."""
    if remark.kind == "refused":
        number = state.refusals.get(plan, 0)
    else:
        number = 0 if remark.ticket is None else state.tickets[remark.ticket].remark
    known = state.remarks[number - 1] if number else None
    return known is not None and (known.kind, known.text) == (remark.kind, remark.text)
