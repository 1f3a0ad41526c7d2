"""The blockers that a simulation keeps: all that it can see finished."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from events.values import SourceTicket, TicketId

_Step = tuple[str, TicketId]
_Tickets = Mapping[TicketId, SourceTicket]


def blockers_to_keep(tickets: _Tickets) -> tuple[dict[TicketId, tuple[TicketId, ...]], int]:
    """For each ticket that has any, and how many were left out because they form a cycle. A
    person would have to break that, but the tickets in it would still have to be paid for."""
    known = {
        id: after
        for id, ticket in tickets.items()
        if (after := tuple(blocker for blocker in ticket.after if blocker in tickets))
    }
    if not known:
        return {}, 0
    needs = list(_needs(tickets, known))
    # A step in a cycle can be reached from neither end. One that only waits behind it can.
    stuck = _never_ready(needs)
    stuck = _never_ready([(b, a) for a, b in needs if a in stuck and b in stuck])
    kept = {
        id: tuple(each for each in after if not {("start", id), ("end", each)} <= stuck)
        for id, after in known.items()
    }
    return kept, sum(map(len, known.values())) - sum(map(len, kept.values()))


def _needs(
    tickets: _Tickets, blockers: Mapping[TicketId, tuple[TicketId, ...]]
) -> Iterator[tuple[_Step, _Step]]:
    """Each step, and one that must come before it."""
    for id, ticket in tickets.items():
        yield ("end", id), ("start", id)
        yield from ((("start", id), ("end", blocker)) for blocker in blockers.get(id, ()))
        if ticket.parent is not None:
            yield ("start", id), ("start", ticket.parent)
            yield ("end", ticket.parent), ("end", id)


def _never_ready(needs: list[tuple[_Step, _Step]]) -> set[_Step]:
    sorter: TopologicalSorter[_Step] = TopologicalSorter()
    for step, earlier in needs:
        sorter.add(step, earlier)
    with suppress(CycleError):  # the sorter still gives all that does not depend on a cycle
        sorter.prepare()
    left = {step for pair in needs for step in pair}
    while ready := sorter.get_ready():
        left.difference_update(ready)
        sorter.done(*ready)
    return left
