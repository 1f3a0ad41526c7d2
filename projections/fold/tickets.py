"""How tickets are added, edited, closed and rested in the state."""

import re
from hashlib import sha256
from heapq import heappop, heappush
from typing import Any

from msgspec import UNSET

from events import facts
from events.values import TERMINAL
from projections.fold.affinity import drop_hold
from projections.fold.claims import end_claim
from projections.fold.tree import count_offered, join_parent, leave_parent, refresh, set_status
from projections.model import Ticket
from projections.state import State

EDITABLE = ("title", "body", "parent", "priority", "labels", "epic")
OWN_ID_PREFIX = "warp-"
_OWN_ID = re.compile(OWN_ID_PREFIX + "([0-9]{1,100})")


def field_of(state: State, ticket: Ticket, name: str) -> Any:
    """The value of one of the `EDITABLE` fields."""
    return state.bodies.get(ticket.id, "") if name == "body" else getattr(ticket, name)


def digest(body: str) -> str:
    """Stands for an overwritten body, which is too large to keep in its ticket's record."""
    return "sha256:" + sha256(body.encode()).hexdigest()


def added(state: State, event: facts.Added) -> None:
    ticket_id, labels, status = event.ticket, event.labels, event.status
    state.tickets[ticket_id] = ticket = Ticket(
        ticket_id,
        event.title,
        state.seq,
        state.at if event.created_at is None else event.created_at,
        event.parent,
        event.priority,
        state.label_set(labels) if labels else (),
        event.epic,
        status,
        event.reason,
        status if event.imported else None,
        event.awaiting,
    )
    state.touched.tickets[ticket_id] = None
    state.counts[status] += 1
    if event.body:
        _set_body(state, ticket, event.body)
    if ticket_id.startswith(OWN_ID_PREFIX) and (number := _OWN_ID.fullmatch(ticket_id)):
        state.last_number = max(state.last_number, int(number[1]))
    if ticket.parent is not None:
        join_parent(state, ticket)
    refresh(state, ticket)


def edited(state: State, event: facts.Edited) -> None:
    ticket = state.touch(event.ticket)
    changes = {name: value for name in EDITABLE if (value := getattr(event, name)) is not UNSET}
    _remember_source(state, ticket, changes, event.imported)
    if "body" in changes:
        _set_body(state, ticket, changes.pop("body"))
    if "labels" in changes:
        changes["labels"] = state.label_set(changes["labels"])

    offered = ticket.ready_since is not None
    moves = changes.get("parent", ticket.parent) != ticket.parent
    if offered:
        count_offered(state, ticket, -1)
    if moves:
        drop_hold(state, ticket)
        leave_parent(state, ticket)
    for name, value in changes.items():
        setattr(ticket, name, value)
    if moves:
        join_parent(state, ticket)
    if offered:
        count_offered(state, ticket, 1)
    refresh(state, ticket)


def status_changed(state: State, event: facts.StatusChanged) -> None:
    ticket = state.touch(event.ticket)
    if ticket.claim is not None:
        end_claim(state, ticket, unwillingly=True)
    if ticket.source_status is not None or ticket.source_fields:
        _remember_source(state, ticket, {"reason": event.reason}, event.source_status is not None)
    if event.source_status is not None or event.status in TERMINAL:
        ticket.source_status = event.source_status
    if event.status == "open" and (event.source_status is None or ticket.status in TERMINAL):
        ticket.attempts = ()
    ticket.reason = event.reason
    ticket.rest_until = None
    set_status(state, ticket, event.status)
    _drop_stale_rests(state)


def children_awaited_or_arrived(
    state: State, event: facts.ChildrenAwaited | facts.ChildrenArrived
) -> None:
    ticket = state.touch(event.ticket)
    ticket.awaiting = isinstance(event, facts.ChildrenAwaited)
    refresh(state, ticket)


def rest_began(state: State, event: facts.RestBegan) -> None:
    ticket = state.touch(event.ticket)
    ticket.rest_until = event.until
    heappush(state.rests, (event.until, ticket.id))
    refresh(state, ticket)


def rest_ended(state: State, event: facts.RestEnded) -> None:
    ticket = state.touch(event.ticket)
    ticket.rest_until = None
    refresh(state, ticket)
    _drop_stale_rests(state)


def _drop_stale_rests(state: State) -> None:
    rests = state.rests
    while rests and state.tickets[rests[0][1]].rest_until != rests[0][0]:
        heappop(rests)


def _set_body(state: State, ticket: Ticket, body: str) -> None:
    if body:
        state.bodies[ticket.id] = body
    else:
        state.bodies.pop(ticket.id, None)
    state.touched.bodies.add(ticket.id)


def _remember_source(state: State, ticket: Ticket, changes: dict[str, Any], imported: bool) -> None:
    """Keep what an operator overwrites, so that an import can tell what the source changed."""
    known = ticket.source_fields or {}
    for name in changes:
        if imported:
            known.pop(name, None)
        else:
            value = field_of(state, ticket, name)
            known.setdefault(name, digest(value) if name == "body" else value)
    ticket.source_fields = known or None
