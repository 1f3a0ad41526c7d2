"""Letting work land that the guard has stopped."""

from dispatcher.rules import Emit
from dispatcher.rules.identity import check_is_a_person
from dispatcher.rules.tickets import change_status
from events import facts, requests
from events.errors import Refused
from events.replies import Standing
from events.values import Millis
from projections.model import Ticket
from projections.queries.tickets import known_ticket
from projections.state import State


def approve(state: State, ask: requests.Approve, now: Millis, emit: Emit) -> Standing:
    check_is_a_person(state, ask.caller, "approve work")
    ticket = known_ticket(state.tickets, ask.ticket)
    digest = digest_to_approve(ticket, ask.digest)
    if ticket.given_status in ("blocked", "parked"):
        change_status(state, ticket, "open", "", now, emit)
    if not ticket.approved:
        emit(facts.Approved(ticket.id, digest))
    return Standing(ticket.id, ticket.status)


def digest_to_approve(ticket: Ticket, shown: str | None = None) -> str:
    """Work that is approved already may be approved again, until it lands."""
    if not (digest := ticket.approval or ticket.approved):
        message = f"{ticket.id} has no work that awaits approval: it is {ticket.status}."
        raise Refused("not_awaiting", message, "`warp report` lists what needs you.")
    if shown not in (None, digest):
        message = f"The work of {ticket.id} has changed since it was shown."
        raise Refused("changed", message, "Nothing was approved. Read its diff again.")
    return digest
