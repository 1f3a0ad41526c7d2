"""Merging a tracker's tickets into the queue: only what changed at the source changes."""

from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from dispatcher.rules import Emit
from dispatcher.rules.identity import supervised_ticket
from dispatcher.rules.tickets import change_fields, change_status, check_parent, distinct
from events import facts, requests
from events.errors import Refused, WarpError
from events.replies import Imported
from events.values import TERMINAL, Millis, SourceTicket
from projections.fold.source import EDITABLE, digest
from projections.model import Ticket
from projections.readiness import lineage
from projections.state import State

TICKS = ("done", "closed")
_editable = attrgetter(*EDITABLE)


def import_slice(state: State, ask: requests.Import, now: Millis, emit: Emit) -> Imported:
    if ask.follows is not None and ask.follows not in state.tickets:
        raise Refused("out_of_turn", "The slice before this one has not arrived.")
    added = updated = 0
    faults = []
    awaiting = set(ask.awaiting)
    for parent in ask.awaiting:
        if (ticket := state.tickets.get(parent)) and not ticket.awaiting:
            emit(facts.ChildrenAwaited(parent))
    is_doubtful = supervised_ticket(state, ask.caller) or (ask.agents_can_edit and state.unchecked)
    for source in ask.tickets:
        ticket = state.tickets.get(source.id)
        check = ticket.check if ticket else ""
        try:
            if ticket is None:
                _add(state, source, source.id in awaiting, emit)
                added += 1
            else:
                updated += _merge(state, ticket, source, now, emit)
        except WarpError as error:  # the queue was edited since the file was checked
            faults.append(f"{source.id}: {error.message}")
        else:
            if is_doubtful and state.tickets[source.id].check != check:
                _keep_check(state.tickets[source.id], check, emit)
    for parent in ask.arrived:
        if (ticket := state.tickets.get(parent)) and ticket.awaiting:
            emit(facts.ChildrenArrived(parent))
    unchanged = len(ask.tickets) - added - updated - len(faults)
    return Imported(added, updated, unchanged, tuple(faults))


def last_said(ticket: Ticket, body: str) -> SourceTicket:
    """A ticket as its source last described it, without what operators have changed since."""
    said = SourceTicket(
        ticket.id,
        ticket.title,
        body,
        ticket.parent,
        ticket.priority,
        ticket.labels,
        ticket.epic,
        ticket.source_status or "open",
        ticket.reason,
        after=ticket.after,
        origin=ticket.origin,
        check=ticket.check,
    )
    if ticket.source_fields:
        said = replace(said, **ticket.source_fields)
        return replace(said, labels=tuple(said.labels), after=tuple(said.after))  # JSON has lists
    return said


def changed_fields(said: SourceTicket, source: SourceTicket) -> dict[str, Any]:
    """The fields in which the source differs from what it last said."""
    before, after = _editable(said), _editable(source)
    if before == after:
        return {}
    changes = {
        name: new for name, old, new in zip(EDITABLE, before, after, strict=True) if old != new
    }
    if "body" in changes and said.body == digest(source.body):
        del changes["body"]
    return changes


def status_changes(ticket: Ticket, source: SourceTicket) -> bool:
    """Whether the source's status is news that applies now."""
    if ticket.finished_in_warp:
        return False
    if ticket.claim is not None:  # only a run has a way to stop its command
        news = source.status in TERMINAL and source.status != ticket.source_status
        return news and ticket.claim.supervised
    is_blocked_here = ticket.given_status == "blocked" and not ticket.blocked_at_source
    if is_blocked_here or ticket.status == "parked":
        # Someone must look at it first, unless the work is over.
        return source.status in TERMINAL and source.status != ticket.source_status
    if source.status != ticket.source_status:
        return True
    return ticket.given_status == source.status == "blocked" and source.reason != ticket.reason


def is_newly_reopened(ticket: Ticket) -> bool:
    """Whether warp finished it, a person wants it again, and its source has not spoken since.

    If the source now calls it done, that is about the earlier work.
    """
    is_reopened = ticket.reopened_after > 0 and ticket.status not in TERMINAL
    return is_reopened and ticket.source_status is None


def _add(state: State, source: SourceTicket, awaiting: bool, emit: Emit) -> None:
    # Siblings come in runs, and a parent that has one child may have another.
    newest = next(reversed(state.tickets.values()), None)
    if source.parent is not None and (newest is None or newest.parent != source.parent):
        check_parent(state, source.id, source.parent)
    emit(
        facts.Added(
            source.id,
            source.title,
            source.body,
            source.parent,
            source.priority,
            distinct(source.labels),
            source.epic,
            source.status,
            source.reason,
            source.created_at,
            True,
            awaiting,
            distinct(source.after),
            origin=source.origin,
            check=source.check,
        )
    )
    if source.note:
        emit(facts.Noted(source.id, source.note, imported=True))


def _merge(state: State, ticket: Ticket, source: SourceTicket, now: Millis, emit: Emit) -> bool:
    source = replace(source, labels=distinct(source.labels), after=distinct(source.after))
    changes = changed_fields(last_said(ticket, state.bodies.get(ticket.id, "")), source)
    if changes:
        change_fields(state, ticket, changes, now, emit, imported=True)
    if not status_changes(ticket, source):
        return bool(changes)
    if source.status in TICKS and (_is_unchecked(state, ticket) or _holds_reopened(state, ticket)):
        emit(facts.Ticked(ticket.id, source.status))
    else:
        change_status(state, ticket, source.status, source.reason, now, emit, imported=True)
    return True


def _keep_check(ticket: Ticket, check: str, emit: Emit) -> None:
    """As an operator would put it back, so that no later import takes the plan's either."""
    emit(facts.Edited(ticket.id, check=check))
    text = (
        f"The plan's check for {ticket.id} was not taken, since an agent may have written it. "
        f"If you did, give it with `warp edit {ticket.id} --check CMD`."
    )
    emit(facts.PlanRemarked(ticket.plan, "edited_while_claimed", ticket.id, text))


def _is_unchecked(state: State, ticket: Ticket) -> bool:
    """A run's command may tick its own box, and then its epic's. Neither makes anything done."""
    if ticket.id not in state.families:
        return ticket.unchecked
    return any(each is ticket for id in state.unchecked for each in lineage(state.tickets, id))


def _holds_reopened(state: State, top: Ticket) -> bool:
    """Under a finished parent, a reopened ticket would never be offered."""
    ahead = [top.id]
    while ahead:
        if is_newly_reopened(ticket := state.tickets[ahead.pop()]):
            return True
        ahead += state.children.get(ticket.id, ())
    return False
