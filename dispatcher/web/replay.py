"""The queue at any moment, without folding from the start for each step of the slider."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from threading import Lock

from msgspec.structs import replace

from dispatcher.explain.excerpt import Heads, recent_state
from dispatcher.explain.moments import parse_moment
from dispatcher.explain.replay import fold_page
from dispatcher.web.query import Query
from dispatcher.web.snapshot import Snapshot
from events.errors import BadInput
from events.log import Log
from events.values import Millis
from projections.queries.source import Source
from projections.state import State

_MOST_KEPT = 8


def moment_asked(snapshot: Snapshot, query: Query, name: str = "at") -> tuple[int, Millis]:
    """How many events had happened by the moment in an address, and its time."""
    head = snapshot.source.summary.seq
    if name not in query:
        return head, snapshot.now
    moment = parse_moment(query[name], snapshot.now)
    if moment.event is None:
        time = min(snapshot.now, moment.time or 0)
        return min(head, snapshot.log.count_before(time + 1)), time
    if moment.event > head:
        raise BadInput("bad_input", f"There is no event {moment.event}: the log ends at {head}.")
    return moment.event, snapshot.log.pick([max(1, moment.event)])[0].at if head else snapshot.now


class Replayer:
    """The last `reach` events are replayed from an excerpt, and older ones from the start.

    A fold cannot be undone, so copies are left along the way, the last of them `near` the goal.
    """

    def __init__(self, reach: int = 10_000, near: int = 2000) -> None:
        self._reach, self._near = reach, near
        self._lock = Lock()
        self._current: State | None = None
        self._kept: list[State] = []  # the least recently used comes first

    @contextmanager
    def source(self, snapshot: Snapshot, query: Query, heads: Heads) -> Iterator[Source]:
        """What to query for the moment in an address, within the block only."""
        event, at = moment_asked(snapshot, query)
        if "at" not in query:
            yield snapshot.source
        elif (
            state := recent_state(snapshot.history.stored, event, at, heads, self._reach)
        ) is not None:
            yield state
        else:
            with self.at(snapshot.log, event) as state:
                yield state

    @contextmanager
    def at(self, log: Log, event: int) -> Iterator[State]:
        """The state after `event`, to be read within the block only."""
        with self._lock:
            # Taken out, so that a fold that breaks off is not built on.
            state, self._current = self._current, None
            if state is None or not 0 <= event - state.seq <= self._near or not _is_of(log, state):
                state = self._approach(log, event)
            _advance(log, state, event)
            yield state
            self._current = state

    def _approach(self, log: Log, event: int) -> State:
        self._kept = [state for state in self._kept if _is_of(log, state)]
        earlier = [state for state in self._kept if state.seq <= event]
        state = State(indexed=False)
        if earlier:
            self._kept.remove(nearest := max(earlier, key=lambda state: state.seq))
            self._kept.append(nearest)
            state = _copied(nearest)
        for distance in (self._near * 4**power for power in reversed(range(5))):
            if event - state.seq >= 2 * distance:
                _advance(log, state, event - distance)
                self._kept = [*self._kept, _copied(state)][-_MOST_KEPT:]
        return state


def _advance(log: Log, state: State, event: int) -> None:
    for page in log.pages(state.seq, event):
        fold_page(state, page)


def _is_of(log: Log, state: State) -> bool:
    """A queue can be emptied and restored while a dashboard stays up."""
    return 0 < state.seq <= log.head() and log.pick([state.seq])[0].at == state.at


def _copied(state: State) -> State:
    """A deep copy. The large tables are copied by hand, which is many times faster."""
    tickets = {
        name: deepcopy(ticket) if ticket.source_fields is not None else replace(ticket)
        for name, ticket in state.tickets.items()
    }
    families = {
        name: replace(family, claimants={**family.claimants}, warm_until={**family.warm_until})
        for name, family in state.families.items()
    }
    copies: dict[int, object] = {id(state.tickets): tickets, id(state.families): families}
    for immutables in (state.bodies, state.attempts, state.hold_marks):
        copies[id(immutables)] = copy(immutables)
    for sets in (state.children, state.waiters):
        copies[id(sets)] = {name: {**ids} for name, ids in sets.items()}
    return deepcopy(state, copies)
