"""Adding, editing, moving, closing and reopening tickets."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from dispatcher.rules import Emit, affinity, blockers
from dispatcher.rules.identity import check_is_a_person, check_may_finish, supervised_ticket
from events import facts, limits, requests
from events.attempts import Outcome
from events.errors import BadInput, Refused
from events.replies import Standing
from events.values import DEFAULT_PRIORITY, TERMINAL, GivenStatus, Millis, TicketId
from projections.fold.source import EDITABLE, field_of
from projections.fold.tickets import OWN_ID_PREFIX
from projections.model import Ticket
from projections.queries.tickets import known_ticket
from projections.readiness import lineage, terminal_at_or_above
from projections.state import State


def add(state: State, ask: requests.Add, now: Millis, emit: Emit) -> Standing:
    if ask.check:
        check_is_a_person(state, ask.caller, "give a ticket a check")
    ticket_id = ask.id or next(own_ids(state))
    if ticket_id in state.tickets:
        raise Refused(
            "duplicate_id", f"There is already a ticket {ticket_id}.", "Change it with `warp edit`."
        )
    check_parent(state, ticket_id, ask.parent)
    after = distinct(ask.after)
    for blocker in after:
        if blocker != ticket_id:
            blockers.check_exists(state, blocker)
    blockers.check_no_cycle(state, ticket_id, ask.parent, after)
    priority, labels = ask.priority, distinct(ask.labels)
    origin = supervised_ticket(state, ask.caller)
    if ask.parent in state.claims:
        origin = parent = state.tickets[ask.parent or ""]
        priority = parent.priority if priority is None else priority
        labels = labels or parent.labels
    emit(
        facts.Added(
            ticket_id,
            ask.title,
            body=ask.body,
            parent=ask.parent,
            priority=DEFAULT_PRIORITY if priority is None else priority,
            labels=labels,
            epic=ask.epic,
            after=after,
            filed_from=origin.id if origin else None,
            depth=filing_depth(origin) if origin else 0,
            check=ask.check,
        )
    )
    return Standing(ticket_id, state.tickets[ticket_id].status)


def own_ids(state: State) -> Iterator[TicketId]:
    """The free ids of the form `warp-N`."""
    ids = (f"{OWN_ID_PREFIX}{number}" for number in count(state.last_number + 1))
    return (each for each in ids if each not in state.tickets)


def filing_depth(origin: Ticket) -> int:
    """The depth of a ticket filed during work on `origin`. The limit keeps a night finite."""
    if origin.depth >= limits.SPLIT_LEVELS:
        raise Refused(
            "split_too_deep",
            f"{origin.id} comes from a split of a split, and cannot be split again.",
            "Do the work in this ticket, or ask a person with `warp ask`.",
        )
    return origin.depth + 1


def edit(state: State, ask: requests.Edit, now: Millis, emit: Emit) -> Standing:
    ticket = known_ticket(state.tickets, ask.ticket)
    if ask.check is not UNSET:
        check_is_a_person(state, ask.caller, "change a ticket's check")
    if ask.reason and ask.status is UNSET:
        if ticket.given_status != "blocked":
            message = f"A reason goes with a status, and {ticket.id} is not blocked."
            raise BadInput("bad_input", message, "Add --status blocked.")
        ask = replace(ask, status="blocked")
    if ask.status == "open" and ticket.claim is not None:
        raise Refused(
            "already_claimed",
            f"{ticket.id} is claimed by {ticket.claim.caller}.",
            "End the claim with `warp release --force`.",
        )
    own = check_may_finish(state, ask.caller, ticket) if ask.status in TERMINAL else None
    if own is ticket and ask.status == "cancelled":
        message = f"Cancelling {ticket.id} would start what waits for it, with nothing checked."
        raise Refused("supervised", message, "Ask a person with `warp ask`.")
    wanted = {name: getattr(ask, name, UNSET) for name in EDITABLE}
    if ask.labels is not UNSET:
        wanted["labels"] = distinct(ask.labels)
    if ask.after is not UNSET:
        wanted["after"] = distinct(ask.after)
    changes = {
        name: value
        for name, value in wanted.items()
        if value is not UNSET and value != field_of(state, ticket, name)
    }
    if "after" in changes or "parent" in changes:
        _check_links(state, ticket, changes)
    if changes:
        change_fields(state, ticket, changes, now, emit)
    if ask.note.strip():
        emit(facts.Noted(ticket.id, ask.note))
    if own is ticket:
        emit(facts.Reported(ticket.id, said=Outcome.DONE, note=ask.reason))
    elif ask.status == "blocked" and supervised_ticket(state, ask.caller) is ticket:
        question = ask.reason or "Its agent blocked it, and gave no reason."
        emit(facts.Reported(ticket.id, said=Outcome.ASKED, question=question))
    elif ask.status is not UNSET and (
        (ask.status, ask.reason or ticket.reason) != (ticket.given_status, ticket.reason)
        or ticket.rest_until is not None
        or ticket.approved
    ):
        is_redone = ask.status == "open" and ticket.in_doubt
        change_status(state, ticket, ask.status, ask.reason, now, emit)
        if is_redone:
            reopen_above(state, ticket, now, emit)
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


def reopen_above(state: State, ticket: Ticket, now: Millis, emit: Emit) -> None:
    """Under a finished parent, a ticket would never be offered. But a parent that was closed on
    other unfinished work stays closed, or that work would start too."""
    for above in lineage(state.tickets, ticket.parent):
        if above.status in TERMINAL:
            if state.families[above.id].unfinished > 1:
                return
            change_status(state, above, "open", "", now, emit)


def check_parent(state: State, ticket_id: TicketId, parent: TicketId | None) -> None:
    if parent is None:
        return
    if parent != ticket_id:
        blockers.check_exists(state, parent)
    ancestors = [parent] if parent == ticket_id else [t.id for t in lineage(state.tickets, parent)]
    if ticket_id in ancestors:
        raise Refused("cycle", f"Under {parent}, {ticket_id} would be its own ancestor.")
    if len(ancestors) + _levels_below(state, ticket_id) > limits.PARENT_LEVELS:
        raise BadInput(
            "too_large",
            f"Under {parent}, {ticket_id} would pass the limit of "
            f"{limits.PARENT_LEVELS} levels of parents.",
        )


def distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    return names if len(names) < 2 else tuple(dict.fromkeys(names))


def _check_links(state: State, ticket: Ticket, changes: dict[str, Any]) -> None:
    parent, after = changes.get("parent", ticket.parent), changes.get("after", ticket.after)
    check_parent(state, ticket.id, parent)
    for blocker in (new := set(after).difference(ticket.after)):
        blockers.check_exists(state, blocker)
    if new or "parent" in changes:  # an import's cycles can be broken one blocker at a time
        blockers.check_no_cycle(state, ticket.id, parent, after)


def _levels_below(state: State, ticket_id: TicketId) -> int:
    family = state.families.get(ticket_id)
    if family is None or not family.children:
        return 0
    below = state.subfamilies.get(ticket_id, ())
    return 1 + max((_levels_below(state, child) for child in below), default=0)
