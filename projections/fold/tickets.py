"""How tickets are added, edited, closed and rested in the state."""

import re
from heapq import heappop, heappush

from msgspec import UNSET

from events import facts
from events.attempts import Outcome, Report
from events.values import TERMINAL, Note
from projections.fold import approval, blockers, landings, plans
from projections.fold.affinity import drop_hold
from projections.fold.claims import end_attempt, set_unchecked
from projections.fold.source import EDITABLE, remember_source
from projections.fold.tree import count_offered, join_parent, leave_parent, refresh, set_status
from projections.model import Ticket
from projections.state import State

OWN_ID_PREFIX = "warp-"
_OWN_ID = re.compile(OWN_ID_PREFIX + "([0-9]{1,100})")
_NOTES_KEPT = 20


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
    if status == "blocked":
        ticket.stopped_at = state.at
    ticket.origin = event.origin
    if event.filed_from is not None:
        ticket.filed_from, ticket.depth = event.filed_from, event.depth
        state.filed.setdefault(event.filed_from, []).append(ticket_id)
    ticket.check = event.check
    ticket.plan = plans.plan_of(state, ticket)
    if labels or ticket.plan:
        state.number_kind(ticket)
    if (parent := ticket.parent) is not None:
        join_parent(state, ticket)
        blockers.child_added(state, ticket, parent)
    if state.waiters:
        blockers.arrived(state, ticket)
    if event.after or (parent is not None and state.tickets[parent].waits):
        blockers.set_blockers(state, ticket, event.after)
    refresh(state, ticket)


def edited(state: State, event: facts.Edited) -> None:
    ticket = state.touch(event.ticket)
    changes = {name: value for name in EDITABLE if (value := getattr(event, name)) is not UNSET}
    remember_source(state, ticket, changes, event.imported)
    after, old_parent = changes.pop("after", ticket.after), ticket.parent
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
        blockers.count_child(state, ticket, -1)
        leave_parent(state, ticket)
    for name, value in changes.items():
        setattr(ticket, name, value)
    state.number_kind(ticket)
    if moves:
        join_parent(state, ticket)
        blockers.count_child(state, ticket, 1)
    if offered:
        count_offered(state, ticket, 1)
    if moves:
        blockers.review(state, ticket.parent)
        blockers.review(state, old_parent)
        landings.count_doubts(state, ticket.parent, ticket.doubts)
        landings.count_doubts(state, old_parent, -ticket.doubts)
    if moves or "origin" in changes:
        plans.follow_plan(state, ticket)
    if "epic" in changes:
        blockers.review(state, ticket.id)
    if moves or event.after is not UNSET:
        blockers.set_blockers(state, ticket, after)
    refresh(state, ticket)


def status_changed(state: State, event: facts.StatusChanged) -> None:
    ticket = state.touch(event.ticket)
    before, was_in_doubt = blockers.progress(ticket), ticket.in_doubt
    if ticket.claim is not None:
        reason = f"it was marked {event.status}: {event.reason}".removesuffix(": ")
        end_attempt(state, ticket, Outcome.RETURNED, Report(reason=reason), forced=True)
    if event.status != "parked":
        set_unchecked(state, ticket, False)
    if ticket.source_status is not None or ticket.source_fields:
        remember_source(state, ticket, ["reason"], event.source_status is not None)
    if event.source_status is not None or event.status in TERMINAL:
        ticket.source_status = event.source_status
    if event.status == "open" and (event.source_status is None or ticket.status in TERMINAL):
        ticket.failures = ticket.lapses = ticket.remark = 0
        ticket.reopened_after = ticket.last_attempt
        state.spent_since_reopened.pop(ticket.id, None)
    elif event.status in TERMINAL and event.source_status is None:
        ticket.remark = 0
    if event.status in TERMINAL or (event.status == "open" and event.source_status is None):
        approval.sent_back(ticket)
    if event.status in ("blocked", "parked"):
        ticket.stopped_at = state.at
    ticket.reason = event.reason
    ticket.rest_until = None
    set_status(state, ticket, event.status)
    blockers.progressed(state, ticket, before)
    if ticket.landings:
        landings.status_changed(state, ticket, event)
        landings.review_doubt(state, ticket, was_in_doubt)
    if event.after is not UNSET:
        blockers.set_blockers(state, ticket, event.after)
    _drop_stale_rests(state)


def ticked(state: State, event: facts.Ticked) -> None:
    state.touch(event.ticket).source_status = event.source_status


def noted(state: State, event: facts.Noted) -> None:
    ticket = state.touch(event.ticket)
    ticket.notes = (*ticket.notes, Note(state.at, event.text, event.imported))[-_NOTES_KEPT:]
    ticket.approved = ""  # an agent is to read the note


def children_awaited_or_arrived(
    state: State, event: facts.ChildrenAwaited | facts.ChildrenArrived
) -> None:
    ticket = state.touch(event.ticket)
    ticket.awaiting = isinstance(event, facts.ChildrenAwaited)
    refresh(state, ticket)
    blockers.review(state, ticket.id)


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
