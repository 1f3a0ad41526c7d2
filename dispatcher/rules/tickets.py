"""Adding, editing, moving, closing and reopening tickets."""

from itertools import count
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from dispatcher.rules import Emit, affinity
from dispatcher.rules.identity import known_ticket
from events import facts, limits, requests
from events.errors import BadInput, Refused
from events.replies import Standing
from events.values import TERMINAL, GivenStatus, Millis, TicketId
from projections.fold.tickets import EDITABLE, OWN_ID_PREFIX, field_of
from projections.model import Ticket
from projections.readiness import lineage, terminal_at_or_above
from projections.state import State


def add(state: State, ask: requests.Add, now: Millis, emit: Emit) -> Standing:
    own_ids = (f"{OWN_ID_PREFIX}{number}" for number in count(state.last_number + 1))
    ticket_id = ask.id or next(each for each in own_ids if each not in state.tickets)
    if ticket_id in state.tickets:
        raise Refused(
            "duplicate_id", f"There is already a ticket {ticket_id}.", "Change it with `warp edit`."
        )
    check_parent(state, ticket_id, ask.parent)
    labels = distinct(ask.labels)
    emit(facts.Added(ticket_id, ask.title, ask.body, ask.parent, ask.priority, labels, ask.epic))
    return Standing(ticket_id, "open")


def edit(state: State, ask: requests.Edit, now: Millis, emit: Emit) -> Standing:
    ticket = known_ticket(state.tickets, ask.ticket)
    if ask.reason and ask.status is UNSET:
        if ticket.status != "blocked":
            message = f"A reason goes with a status, and {ticket.id} is not blocked."
            raise BadInput("bad_input", message, "Add --status blocked.")
        ask = replace(ask, status="blocked")
    if ask.status == "open" and ticket.claim is not None:
        raise Refused(
            "already_claimed",
            f"{ticket.id} is claimed by {ticket.claim.caller}.",
            "End the claim with `warp release --force`.",
        )
    wanted = {name: getattr(ask, name, UNSET) for name in EDITABLE}
    if ask.labels is not UNSET:
        wanted["labels"] = distinct(ask.labels)
    changes = {
        name: value
        for name, value in wanted.items()
        if value is not UNSET and value != field_of(state, ticket, name)
    }
    if changes:
        change_fields(state, ticket, changes, now, emit)
    if ask.status is not UNSET and (
        (ask.status, ask.reason or ticket.reason) != (ticket.status, ticket.reason)
        or ticket.rest_until is not None
    ):
        change_status(state, ticket, ask.status, ask.reason, now, emit)
    return Standing(ticket.id, ticket.status)


def change_fields(
    state: State,
    ticket: Ticket,
    changes: dict[str, Any],
    now: Millis,
    emit: Emit,
    imported: bool = False,
) -> None:
    if "parent" in changes:
        check_parent(state, ticket.id, changes["parent"])
    emit(facts.Edited(ticket.id, imported=imported, **changes))
    moved_family = "parent" in changes and ticket.id in state.families
    if moved_family and terminal_at_or_above(state.tickets, ticket.parent):
        affinity.cascade(state, ticket.id, now, emit)


def change_status(
    state: State,
    ticket: Ticket,
    status: GivenStatus,
    reason: str,
    now: Millis,
    emit: Emit,
    imported: bool = False,
) -> None:
    ousted = ticket.claim.caller if ticket.claim else None
    emit(facts.StatusChanged(ticket.id, status, reason, status if imported else None, ousted))
    if status in TERMINAL and ticket.id in state.families:
        affinity.cascade(state, ticket.id, now, emit)


def check_parent(state: State, ticket_id: TicketId, parent: TicketId | None) -> None:
    if parent is None:
        return
    if parent != ticket_id:
        known_ticket(state.tickets, parent)
    ancestors = [parent] if parent == ticket_id else [t.id for t in lineage(state.tickets, parent)]
    if ticket_id in ancestors:
        raise Refused("cycle", f"Under {parent}, {ticket_id} would be its own ancestor.")
    if len(ancestors) + _levels_below(state, ticket_id) > limits.PARENT_LEVELS:
        raise BadInput(
            "too_large",
            f"Under {parent}, {ticket_id} would pass the limit of "
            f"{limits.PARENT_LEVELS} levels of parents.",
        )


def distinct(labels: tuple[str, ...]) -> tuple[str, ...]:
    return labels if len(labels) < 2 else tuple(dict.fromkeys(labels))


def _levels_below(state: State, ticket_id: TicketId) -> int:
    family = state.families.get(ticket_id)
    if family is None or not family.children:
        return 0
    below = state.subfamilies.get(ticket_id, ())
    return 1 + max((_levels_below(state, child) for child in below), default=0)
