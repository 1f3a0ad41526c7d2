"""Which plan a ticket belongs to, and what imports have remarked on plans. Part of the fold."""

from sys import intern

from events import facts
from projections.fold.tree import count_offered
from projections.model import PlanRemark, Ticket
from projections.state import State

ON_A_TICKET = ("body_changed", "edited_while_claimed")
"""The kinds of remark that stay on their ticket until a person has dealt with them."""


def plan_of(state: State, ticket: Ticket) -> str:
    if ticket.origin is not None:
        return intern(ticket.origin.plan)
    if ticket.parent is not None and (plan := state.tickets[ticket.parent].plan):
        return plan
    return "" if ticket.filed_from is None else state.tickets[ticket.filed_from].plan


def follow_plan(state: State, first: Ticket) -> None:
    """A ticket's origin or parent has changed. What was made of the ticket goes with it."""
    ahead, changed = [first.id], set()
    while ahead:
        ticket = state.tickets[ahead.pop()]
        # A ticket can be moved under one that was filed from it, so there may be a circle.
        if ticket.id in changed or (plan := plan_of(state, ticket)) == ticket.plan:
            continue
        changed.add(state.touch(ticket.id).id)
        offered = ticket.ready_since is not None
        if offered:
            count_offered(state, ticket, -1)
        ticket.plan = plan
        state.number_kind(ticket)
        if offered:
            count_offered(state, ticket, 1)
        ahead += (*state.filed.get(ticket.id, ()), *state.children.get(ticket.id, ()))


def remarked(state: State, event: facts.PlanRemarked) -> None:
    state.remarks.append(PlanRemark(state.at, event.plan, event.kind, event.ticket, event.text))
    state.touched.remarks.append(number := len(state.remarks))
    if event.kind == "refused":
        state.refusals[event.plan] = number
    elif event.kind in ON_A_TICKET:
        state.touch(event.ticket or "").remark = number


def remark_cleared(state: State, event: facts.RemarkCleared) -> None:
    if event.ticket is None:
        state.refusals.pop(event.plan, None)
    else:
        state.touch(event.ticket).remark = 0
