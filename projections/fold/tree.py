"""Keeping families, counts and the ready index true as tickets change. Part of the fold."""

from itertools import islice

from events.values import TERMINAL, Status, TicketId
from projections.fold.affinity import drop_hold
from projections.model import Family, Ticket
from projections.readiness import own_obstacle, terminal_at_or_above
from projections.state import State

# Index buckets settled by one event. It is part of the log's format: a replay must slice alike.
CASCADE_SLICE = 1000


def refresh(state: State, ticket: Ticket) -> None:
    """Offer a ticket or withdraw it, as its own condition now demands."""
    if own_obstacle(ticket, state.families.get(ticket.id)) is None:
        if ticket.ready_since is None:
            ticket.ready_since = state.at
            count_offered(state, ticket, 1)
    elif ticket.ready_since is not None:
        count_offered(state, ticket, -1)
        ticket.ready_since = None
        if ticket.hold is not None:
            drop_hold(state, ticket)


def count_offered(state: State, ticket: Ticket, change: int) -> None:
    """Enter a ticket in the index and the counts (1), or take it out (-1)."""
    withheld, index = False, state.index
    if (parent := ticket.parent) is not None:
        family = state.families[parent]
        withheld = family.withheld
        family.offered += change
        state.touched.families.add(parent)
        if family.offered == (change > 0):  # the first has come or the last has gone
            if withheld:
                state.touched.withheld.add(parent)
            if index is not None:
                for holder in family.warm_until:
                    index.stock(holder, parent, change > 0)
        elif change > 0 and index is not None and index.shortlists:
            for holder in family.warm_until:
                index.reconsider(holder, parent)
    state.counts["withheld" if withheld else "ready"] += change
    if index is not None:
        if state.turning is not None:
            withheld = state.is_hidden(ticket)
        if change > 0:
            index.add(ticket, withheld)
        else:
            index.remove(ticket, withheld)


def set_status(state: State, ticket: Ticket, status: Status) -> None:
    ticket.by_blockers = status == "open" and ticket.waits
    if ticket.by_blockers:
        status = "blocked"
    counts = state.counts
    counts[ticket.status] -= 1
    counts[status] += 1
    unfinished = (ticket.status in TERMINAL) - (status in TERMINAL)
    ticket.status = status
    refresh(state, ticket)
    if unfinished:
        if ticket.parent is not None:
            _count_unfinished(state, ticket.parent, unfinished)
        if ticket.id in state.families:
            _begin_cascade(state, ticket.id)


def join_parent(state: State, ticket: Ticket) -> None:
    if (parent := ticket.parent) is not None:
        # Siblings share their parent's own string.
        ticket.parent = parent = state.tickets[parent].id
        family = state.families.get(parent) or _found_family(state, parent)
        family.children += 1
        state.children[parent][ticket.id] = None
        _count_unfinished(state, parent, ticket.status not in TERMINAL)
        if ticket.id in state.families:
            state.subfamilies.setdefault(parent, {})[ticket.id] = None
    if ticket.id in state.families:
        _begin_cascade(state, ticket.id)


def leave_parent(state: State, ticket: Ticket) -> None:
    if (parent := ticket.parent) is not None:
        state.families[parent].children -= 1
        del state.children[parent][ticket.id]
        _count_unfinished(state, parent, -(ticket.status not in TERMINAL))
        state.subfamilies.get(parent, {}).pop(ticket.id, None)


def continue_cascade(state: State) -> None:
    """Withhold or show families to match their ancestors, one slice of them."""
    work = 0
    while work < CASCADE_SLICE and state.unsettled and state.turning is None:
        work += 1
        parent = state.unsettled.pop()
        family = state.families[parent]
        withheld = terminal_at_or_above(state.tickets, parent) is not None
        if withheld != family.withheld:
            _set_withheld(state, parent, family, withheld)
            buckets = min(family.offered, len(state.kinds))  # at most; there may be no index to ask
            work += max(0, buckets - 1)
            if buckets > CASCADE_SLICE:
                state.turning = (parent, 0)
            elif state.index is not None:
                state.index.set_withheld(parent, withheld)
        if subfamilies := state.subfamilies.get(parent):
            state.unsettled.extend(reversed(subfamilies))
    if state.turning is not None:
        _continue_turning(state, *state.turning)


def _continue_turning(state: State, parent: TicketId, start: int) -> None:
    end = start + CASCADE_SLICE
    if state.index is not None:
        kinds = islice(state.kinds, start, end)
        state.index.set_kinds_withheld(parent, kinds, state.families[parent].withheld)
    state.turning = (parent, end) if end < len(state.kinds) else None


def _begin_cascade(state: State, parent: TicketId) -> None:
    # A family that is as it should be has descendants that are, or that a cascade will reach.
    withheld = terminal_at_or_above(state.tickets, parent) is not None
    if state.unsettled or withheld != state.families[parent].withheld:
        state.unsettled.append(parent)
        continue_cascade(state)


def _set_withheld(state: State, parent: TicketId, family: Family, withheld: bool) -> None:
    family.withheld = withheld
    if not withheld:
        family.reopened_at = state.at
    moved = family.offered if withheld else -family.offered
    state.counts["ready"] -= moved
    state.counts["withheld"] += moved
    state.touched.families.add(parent)
    state.touched.withheld.add(parent)


def _found_family(state: State, parent: TicketId) -> Family:
    withheld = terminal_at_or_above(state.tickets, parent) is not None
    state.families[parent] = family = Family(withheld=withheld)
    state.children[parent] = {}
    if (grandparent := state.tickets[parent].parent) is not None:
        state.subfamilies.setdefault(grandparent, {})[parent] = None
    return family


def _count_unfinished(state: State, parent: TicketId, change: int) -> None:
    family = state.families[parent]
    family.unfinished += change
    state.touched.families.add(parent)
    if change and family.unfinished == (change > 0) and not state.tickets[parent].epic:
        refresh(state, state.touch(parent))
