"""Refusing a blocker or a parent that does not exist, or that would make a cycle of steps
(see `projections.cycles`)."""

from collections.abc import Callable, Generator, Iterable, Iterator
from difflib import get_close_matches
from heapq import nsmallest
from itertools import chain, cycle, groupby, islice, pairwise

from events.errors import Refused
from events.values import TicketId
from projections.cycles import END, START, Step, path_shown
from projections.state import State

_IDS_MATCHED = 50
_IDS_COMPARED = 5000  # the latest: comparing takes the only writer's time


def check_exists(state: State, ticket_id: TicketId) -> None:
    if ticket_id not in state.tickets:
        hint = nearest_id(ticket_id, islice(reversed(state.tickets), _IDS_COMPARED))
        raise Refused(
            "unknown_ticket", f"There is no ticket {ticket_id}.", hint or "See `warp list`."
        )


def nearest_id(typed: str, ids: Iterable[TicketId]) -> str:
    """A hint that names the id most like a mistyped one, if any is."""
    known = {each.casefold(): each for each in ids}
    pairs = set(pairwise(f" {typed.casefold()} "))
    # A full comparison is slow, so it is kept for those that share the most pairs of letters.
    alike = nsmallest(_IDS_MATCHED, known, lambda id: len(pairs ^ set(pairwise(f" {id} "))))
    near = get_close_matches(typed.casefold(), alike, n=1, cutoff=0.5)
    return f"Did you mean {known[near[0]]}?" if near else ""


def check_no_cycle(
    state: State, ticket_id: TicketId, parent: TicketId | None, after: tuple[TicketId, ...]
) -> None:
    """For a ticket, new or not, that is to have this parent and these blockers."""
    if not (after or state.waiters):
        return
    graph = _Graph(state, ticket_id, parent, after)
    # Without children, a ticket's end needs only its start, so one search covers both.
    ends = (START, END) if state.children.get(ticket_id) else (START,)
    for step in ((end, ticket_id) for end in ends):
        if path := _way_back(graph, step):
            ids = [name for name, _ in groupby(name for _, name in path)]
            hint = "A parent waits for its children, and they inherit its blockers."
            raise Refused("cycle", f"{ticket_id} would wait for itself: {path_shown(ids)}.", hint)


class _Graph:
    """The queue's steps, as they would be with one ticket changed."""

    def __init__(
        self, state: State, changed: TicketId, parent: TicketId | None, after: tuple[TicketId, ...]
    ) -> None:
        self._state, self._changed, self._parent = state, changed, parent
        self._after = dict.fromkeys(after)

    def needs(self, step: Step) -> Iterator[Step]:
        is_end, ticket_id = step
        if is_end:
            yield START, ticket_id
            for child in self._children(ticket_id):
                yield END, child
            return
        parent, after = self._links(ticket_id)
        for blocker in after:
            yield END, blocker
        if parent is not None:
            yield START, parent

    def needed_by(self, step: Step) -> Iterator[Step]:
        is_end, ticket_id = step
        if not is_end:
            yield END, ticket_id
            for child in self._children(ticket_id):
                yield START, child
            return
        for waiter in self._with_change(self._state.waiters, ticket_id, ticket_id in self._after):
            yield START, waiter
        if (parent := self._links(ticket_id)[0]) is not None:
            yield END, parent

    def _links(self, ticket_id: TicketId) -> tuple[TicketId | None, Iterable[TicketId]]:
        if ticket_id == self._changed:
            return self._parent, self._after
        ticket = self._state.tickets.get(ticket_id)
        return (ticket.parent, ticket.after) if ticket else (None, ())

    def _children(self, ticket_id: TicketId) -> Iterable[TicketId]:
        return self._with_change(self._state.children, ticket_id, ticket_id == self._parent)

    def _with_change(
        self, links: dict[TicketId, dict[TicketId, None]], ticket_id: TicketId, linked: bool
    ) -> Iterable[TicketId]:
        stored = links.get(ticket_id, ())
        if linked == (self._changed in stored):
            return stored
        return chain([self._changed], stored) if linked else filter(self._changed.__ne__, stored)


def _way_back(graph: _Graph, step: Step) -> list[Step]:
    """Search both ways in turn. Either alone would tell, so the cost is that of the smaller side,
    and adding to either end of a long chain stays cheap."""
    forwards, backwards = _search(graph.needs, step), _search(graph.needed_by, step)
    for search in cycle((backwards, forwards)):
        try:
            next(search)
        except StopIteration as finished:
            path: list[Step] = finished.value
            return path if search is forwards else path[::-1]
    raise AssertionError


def _search(
    neighbours: Callable[[Step], Iterator[Step]], origin: Step
) -> Generator[None, None, list[Step]]:
    """Depth first, yielding at each edge. Returns a path from `origin` to itself, if any."""
    path, ahead, seen = [origin], [neighbours(origin)], set()
    while ahead:
        step = next(ahead[-1], None)
        if step == origin:
            return [*path, origin]
        if step is None:
            del path[-1], ahead[-1]
        elif step not in seen:
            seen.add(step)
            path.append(step)
            ahead.append(neighbours(step))
        yield
    return []
