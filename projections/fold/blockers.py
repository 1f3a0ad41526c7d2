"""Keeping track of who waits, as blockers finish and reopen. Part of the fold.

News travels up and then down. A change to a ticket may settle the epics above it; each ticket that
has become finished, or unfinished, has its waiters rechecked; and a waiter that starts or stops
waiting has its children rechecked. So the work grows with the edges, and none of it is an event.
"""

from events.values import TERMINAL, TicketId
from projections.fold.tree import count_offered, set_status
from projections.model import Ticket
from projections.state import State

# Tickets rechecked by one event. It is part of the log's format: a replay must slice alike.
RECHECK_SLICE = 1000

Progress = tuple[bool, bool, bool]
"""Whether a ticket has no work left, warp finished it or something under it, and it `unblocks`."""


def progress(ticket: Ticket) -> Progress:
    if ticket.status in TERMINAL:
        return True, ticket.source_status is None or ticket.shipped_below, not ticket.doubts
    settled, shipped = ticket.settled_below, ticket.shipped_below
    return settled, shipped, settled and shipped and not ticket.doubts


def progressed(state: State, ticket: Ticket, before: Progress) -> None:
    """Pass on a change in a ticket's status."""
    height = len(state.rechecks)
    _pass_up(state, ticket, before)
    _recheck(state, height)


def count_child(state: State, child: Ticket, change: int) -> None:
    """A ticket has joined its parent (1) or left it (-1)."""
    if child.parent is not None:
        settled, shipped, _ = progress(child)
        family = state.families[child.parent]
        family.unsettled += change * (not settled)
        family.shipped += change * shipped


def child_added(state: State, child: Ticket, parent: TicketId) -> None:
    """One more open child changes nothing for a parent that has work left."""
    family = state.families[parent]
    if family.unsettled and child.status not in TERMINAL:
        family.unsettled += 1
    else:
        count_child(state, child, 1)
        review(state, parent)


def review(state: State, parent: TicketId | None) -> None:
    """A parent's children have changed, or whether it is an epic or awaits more."""
    if parent is not None and parent in state.families:
        height = len(state.rechecks)
        _review(state, state.tickets[parent])
        _recheck(state, height)


def arrived(state: State, ticket: Ticket) -> None:
    """An import may name a blocker before it brings it. A needed parent's child is needed."""
    if ticket.id in state.waiters:
        _set_awaited(state, ticket, True)
        progressed(state, ticket, (*progress(ticket)[:2], False))
    elif ticket.parent is not None:
        _check_needed(state, ticket)


def set_blockers(state: State, ticket: Ticket, after: tuple[TicketId, ...]) -> None:
    """Also takes up the waiting of a new parent, and the need for it."""
    height = len(state.rechecks)
    for blocker in set(ticket.after).difference(after):
        del state.waiters[blocker][ticket.id]
        _check_edge(state, ticket.id, blocker)
        if not state.waiters[blocker]:
            del state.waiters[blocker]
            _set_awaited(state, state.tickets.get(blocker), False)
    ticket.after = after
    for blocker in after:
        state.waiters.setdefault(blocker, {})[ticket.id] = None
        _check_edge(state, ticket.id, blocker)
        _set_awaited(state, state.tickets.get(blocker), True)
    _check_needed(state, ticket)
    _check_waiting(state, ticket)
    _recheck(state, height)


def continue_rechecks(state: State) -> None:
    _recheck(state, 0)


def _pass_up(state: State, ticket: Ticket, before: Progress) -> None:
    now = progress(ticket)
    if ticket.awaited and now[2] != before[2]:
        state.rechecks.append((ticket.id, list(reversed(state.waiters[ticket.id]))))
    if ticket.parent is not None and now != before:
        family = state.families[ticket.parent]
        family.unsettled -= now[0] - before[0]
        family.shipped += now[1] - before[1]
        state.touched.families.add(ticket.parent)
        _review(state, state.tickets[ticket.parent])


def _review(state: State, parent: Ticket) -> None:
    family = state.families[parent.id]
    settled = parent.epic and not (family.unsettled or parent.awaiting) and family.children > 0
    shipped = family.shipped > 0
    if settled != parent.settled_below or shipped != parent.shipped_below:
        before = progress(parent)
        state.touch(parent.id)
        parent.settled_below, parent.shipped_below = settled, shipped
        _pass_up(state, parent, before)


def _recheck(state: State, height: int) -> None:
    """One slice of the work above `height`, so that a small change never waits for a large one."""
    stack = state.rechecks
    for _ in range(RECHECK_SLICE):
        if len(stack) <= height:
            return
        blocker, ids = stack[-1]
        ticket_id = ids.pop()
        if not ids:
            stack.pop()
        if blocker is None:
            _check_needed(state, state.tickets[ticket_id])
        else:
            _check_edge(state, ticket_id, blocker)
        _check_waiting(state, state.tickets[ticket_id])


def _check_edge(state: State, waiter: TicketId, blocker: TicketId) -> None:
    found = state.tickets.get(blocker)
    if waiter in state.waiters.get(blocker, ()) and (found is None or not found.unblocks):
        state.unmet.setdefault(waiter, set()).add(blocker)
    elif (unmet := state.unmet.get(waiter)) is not None:
        unmet.discard(blocker)
        if not unmet:
            del state.unmet[waiter]


def _check_waiting(state: State, ticket: Ticket) -> None:
    parent = ticket.parent
    waits = ticket.id in state.unmet or (parent is not None and state.tickets[parent].waits)
    if waits != ticket.waits:
        state.touch(ticket.id).waits = waits
        if ticket.given_status == "open":
            set_status(state, ticket, "open")
        _recheck_children(state, ticket)


def _set_awaited(state: State, ticket: Ticket | None, awaited: bool) -> None:
    if ticket is not None and ticket.awaited != awaited:
        state.touch(ticket.id).awaited = awaited
        _check_needed(state, ticket)


def _check_needed(state: State, ticket: Ticket) -> None:
    """The ranking reads it, so a ready ticket leaves the index and enters it again."""
    parent = ticket.parent
    needed = ticket.awaited or (parent is not None and state.tickets[parent].needed)
    if needed == ticket.needed:
        return
    state.touch(ticket.id)
    offered = ticket.ready_since is not None
    if offered:
        count_offered(state, ticket, -1)
    ticket.needed = needed
    if offered:
        count_offered(state, ticket, 1)
    _recheck_children(state, ticket)


def _recheck_children(state: State, parent: Ticket) -> None:
    if children := state.children.get(parent.id):
        state.rechecks.append((None, list(reversed(children))))
