"""The state at a recent event, at a cost that ignores the log's length.

Most of a long log is about tickets that nothing has happened to lately, and those stood then as
they stand now. So the fold is given only an excerpt: the events of each tree of tickets that has
changed since shortly before the moment, of the trees that wait for those, and of the trees at the
head of each list that the reader wants. Counts, and those heads, are as a whole replay gives them.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from itertools import islice

from msgspec.structs import replace

from events import facts
from events.facts import Record
from events.values import Millis, TicketId
from projections import lists
from projections.fold import fold
from projections.model import Ticket
from projections.queries.source import Source
from projections.queries.tickets import claimed
from projections.redis import catalog
from projections.redis.stored import Stored
from projections.state import State

Heads = Callable[[Source], Iterable[tuple[Iterable[Ticket], int]]]
"""The lists that a reader wants, each with how many of its first tickets."""

_MOST_TICKETS = 5000
_ANY_WAITER = "\0"  # no ticket can have this id
_LINKS = ("ticket", "parent", "filed_from")
_CHANGE_EVERYTHING = (facts.SettingChanged, facts.CascadeContinued)


class _TooLarge(Exception):
    """An excerpt would be no quicker than the whole log."""


def recent_state(stored: Stored, event: int, at: Millis, heads: Heads, reach: int) -> State | None:
    """The state after `event`, to be read at the time `at`.

    None if that takes a whole replay, or more than the last `reach` events.
    """
    settings, head = stored.settings, stored.summary.seq
    # Whatever ran out with time, and was still in force at the moment, began within this.
    memory = max(settings.ttl + settings.hold, settings.urgent_after)
    start = min(event, stored.log.count_before(at - memory))
    if head - start >= reach:
        return None
    recent = list(stored.log.records(start, head))
    if any(isinstance(record.event, _CHANGE_EVERYTHING) for record in recent):
        return None
    try:
        return _Excerpt(stored, start, recent).state_after(event, heads)
    except _TooLarge:
        return None


class _Excerpt:
    """`recent` is the log from after `start` to its end."""

    def __init__(self, stored: Stored, start: int, recent: list[Record]) -> None:
        self._stored, self._start, self._recent = stored, start, recent
        self._tickets: dict[TicketId, Ticket] = {}
        self._earlier: list[Record] = []
        self._blockers: dict[TicketId, Ticket] = {}

    def state_after(self, event: int, heads: Heads) -> State:
        stored, summary = self._stored, self._stored.summary
        self._take_trees(self._needed_by(self._recent))
        self._take_trees(id for each in self._awaited() for id in self._waiters(each))
        self._take_trees(each.id for each in claimed(stored))

        # The counts differ from the present's by what these trees have done since.
        state = self._folded(event)
        counts, loose = Counter(state.counts), state.summary.loose_claimants
        self._advance(state, (record for record in self._recent if record.seq > event))
        counts.update(summary.counts)
        counts.subtract(state.counts)

        # What has not changed keeps its order, given the crowd that was on loose tickets then.
        present, changed = copy(stored), set(self._tickets)
        present.summary = replace(summary, loose_claimants=loose)
        for tickets, size in heads(present):
            self._take_trees(islice((each.id for each in tickets if each.id not in changed), size))

        state = self._folded(event)
        state.seq, state.counts = event, dict(counts)
        state.paused = summary.paused ^ self._switched_since(event)
        return state

    def _take_trees(self, ids: Iterable[TicketId]) -> None:
        """These tickets, with every parent that they ever had and every child that they have."""
        stored, wanted = self._stored, set(ids)
        while wanted := wanted.difference(self._tickets):
            if len(self._tickets) + len(wanted) > _MOST_TICKETS:
                raise _TooLarge
            found = stored.fetch_tickets(wanted)
            self._tickets |= found
            old = [each for each in found.values() if each.seq <= self._start]
            later = stored.histories((catalog.ticket_history(each.id) for each in old), self._start)
            earlier = stored.log.pick([*(each.seq for each in old), *later])
            self._earlier += earlier
            wanted = self._needed_by(earlier)
            for parent in stored.fetch_families(found):
                wanted.update(islice(stored.listed(lists.CHILDREN + parent), _MOST_TICKETS + 1))

    def _needed_by(self, records: list[Record]) -> set[TicketId]:
        """The tickets that these are about or link to. Of a blocker it is enough to know whether
        it is finished, unless it is an epic that only needs closing, or has work in doubt."""
        events = [record.event for record in records]
        named = {getattr(each, field, None) for each in events for field in _LINKS}
        after = {id for each in events for id in getattr(each, "after", None) or ()}
        blockers = self._stored.fetch_tickets(after)
        self._blockers |= blockers
        named |= {id for id, each in blockers.items() if each.settled_below and not each.finished}
        named |= {id for id, each in blockers.items() if each.doubts}
        return {id for id in named if isinstance(id, str)}

    def _awaited(self) -> list[TicketId]:
        return [id for id, each in self._tickets.items() if each.awaited]

    def _waiters(self, blocker: TicketId) -> Iterator[TicketId]:
        return islice(self._stored.listed(lists.WAITERS + blocker), _MOST_TICKETS + 1)

    def _folded(self, event: int) -> State:
        state = State(indexed=False)
        state.settings = self._stored.settings
        for stand_in in self._stand_ins():
            fold(state, Record(v=facts.FORMAT, seq=0, at=0, request="", by="", event=stand_in))
        records = [*sorted(self._earlier, key=lambda record: record.seq), *self._recent]
        self._advance(state, (record for record in records if record.seq <= event))
        return state

    def _stand_ins(self) -> Iterator[facts.Added]:
        """For the blockers and waiters outside the excerpt, which have not changed. No list
        holds an epic that is open or done."""
        for id, blocker in self._blockers.items():
            if id not in self._tickets:
                yield facts.Added(id, "", epic=True, status="done" if blocker.unblocks else "open")
        inside = self._tickets.__contains__
        awaited = [id for id in self._awaited() if not all(map(inside, self._waiters(id)))]
        yield facts.Added(_ANY_WAITER, "", epic=True, status="done", after=tuple(awaited))

    def _advance(self, state: State, records: Iterable[Record]) -> None:
        for record in records:
            event = record.event
            if type(event) is facts.Reported and event.attempt is not None:
                record = replace(record, event=self._renumbered(state, event, event.attempt))
            if not _needs_an_older_grant(state, event):
                fold(state, record)

    def _renumbered(self, state: State, event: facts.Reported, number: int) -> facts.Reported:
        """An excerpt counts only its own attempts."""
        [meant] = self._stored.fetch_attempts([number])
        own = next(each for each in state.attempts if each.first_event == meant.first_event)
        return replace(event, attempt=own.number)

    def _switched_since(self, event: int) -> bool:
        later = (record.event for record in self._recent if record.seq > event)
        return sum(isinstance(each, facts.Paused | facts.Resumed) for each in later) % 2 == 1


def _needs_an_older_grant(state: State, event: facts.Event) -> bool:
    """Such an affinity, and any hold that came with it, had run out by the moment."""
    if isinstance(event, facts.AffinityCleared | facts.AffinityShortened):
        family = state.families[event.parent]
        return event.holder not in family.warm_until
    return type(event) is facts.Held and event.holder not in state.holders
