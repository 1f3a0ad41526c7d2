"""The one ranking: which ready ticket a holder should get first, and why.

It is a best-first walk of the ready index. An entry stands for everything behind it, under the
best terms that any of those could have, so the walk opens only what it has to.
"""

from collections.abc import Collection, Iterator, Mapping
from heapq import heappop, heappush
from itertools import islice, takewhile
from typing import Protocol

from msgspec import Struct

from events.values import Filters, Holder, Millis, Settings, Term, TicketId
from projections.model import LOOSE_CROWD, Family, Ticket
from projections.ranking import index
from projections.ranking.index import id_at
from projections.readiness import terminal_at_or_above, waits_for


class View(Protocol):
    """What a ranking reads: the state in memory, or its projections in Redis."""

    @property
    def settings(self) -> Settings: ...
    @property
    def cascading(self) -> bool: ...
    @property
    def loose_claimants(self) -> Collection[Holder]: ...
    @property
    def tickets(self) -> Mapping[TicketId, Ticket]: ...
    @property
    def families(self) -> Mapping[TicketId, Family]: ...
    def is_warm(self, holder: Holder | None, parent: TicketId | None, now: Millis) -> bool: ...
    def best_in_stock(self, holder: Holder, filters: Filters) -> Iterator[str]:
        """For each parent in a holder's stock, in order, an entry no worse than its best that
        passes the filters. A parent with no such ticket may be left out."""

    def entries(self, order: str) -> Iterator[str]: ...
    def entries_behind(self, order: str, head: str) -> Iterator[str]: ...
    def size(self, order: str) -> int: ...
    def detour_limit(self) -> int: ...
    def stocked_parents(self) -> list[TicketId]: ...


class Ranked(Struct, frozen=True, gc=False):
    """A ticket and the terms that placed it. `held` means by someone else.

    `crowding` is 0 where the holder would be alone, 1 for a loose ticket when enough others are on
    those, and where others are in the epic, 1 plus its holders per ready ticket, this one included.
    """

    ticket: Ticket
    held: bool
    urgent: bool
    warm: bool
    crowding: float


def rank(
    view: View, holder: Holder | None, filters: Filters, now: Millis, warm_only: bool = False
) -> Iterator[Ranked]:
    """The ready tickets that pass the filters, best first, worked out as they are asked for."""
    walk = _Walk(view, holder, filters, now, warm_only)
    ranking = walk.tickets() if warm_only else walk.by_lanes_or_families()
    if view.cascading:  # it may have yet to reach a ticket whose blocker was reopened
        return (each for each in ranking if not any(waits_for(view.tickets, each.ticket)))
    return ranking


def deciding_term(settings: Settings, top: Ranked, runner_up: Ranked | None) -> Term:
    if top.urgent:
        return "urgent"
    if top.warm and settings.policy != "cold":
        return "warm"
    if runner_up is None:
        return "age"
    if top.ticket.priority != runner_up.ticket.priority:
        return "priority"
    return "spread" if top.crowding != runner_up.crowding else "age"


_TICKET, _BUCKET, _KIND, _FAMILY, _LANE, _STOCK = range(6)
_FEW_EMERGENCIES = 16
_FEW_DETOURS = 32
_ALONE, _LOOSE_AND_BUSY = 0, 1

# Smaller is better: held, not urgent, not warm, priority, crowding, then age and id. The rest says
# what the entry stands for, and holds the entries behind it. Their identity comes first only to
# break a tie: a reader can reach one entry by two ways while a projector moves it.
_Step = tuple[bool, bool, bool, str, float, str, int, int, Iterator[str]]
_NO_MORE: Iterator[str] = iter(())


class _Clogged(Exception):
    """A walk has passed over as many entries of the lanes as it may."""


class _Walk:
    __slots__ = ("filters", "heap", "holder", "many_urgent", "now", "urgent_by", "view")

    def __init__(
        self, view: View, holder: Holder | None, filters: Filters, now: Millis, warm_only: bool
    ) -> None:
        self.view, self.holder, self.filters, self.now = view, holder, filters, now
        self.heap: list[_Step] = []
        settings = view.settings
        self.urgent_by = now - settings.urgent_after if settings.policy == "spread" else -1
        # A warm tier is small enough to search whole for its emergencies.
        self.many_urgent = self.urgent_by >= 0 and (warm_only or self._enter_emergencies())
        self._enter_roots(warm_only)

    def by_lanes_or_families(self) -> Iterator[Ranked]:
        """The lanes also hold crowded epics, and what a cascade has yet to hide. When passing over
        those has cost as much as a look at every family would, start again from the families."""
        given = set()
        try:
            for ranked in self.tickets():
                given.add(ranked.ticket.id)
                yield ranked
        except _Clogged:
            self.heap.clear()
            self.many_urgent = self.urgent_by >= 0 and self._enter_emergencies()
            self._enter_roots(warm_only=False, by_family=True)
            yield from (ranked for ranked in self.tickets() if ranked.ticket.id not in given)

    def tickets(self) -> Iterator[Ranked]:
        view, heap, filters, holder = self.view, self.heap, self.filters, self.holder
        tickets, settings = view.tickets, view.settings
        detours = 0
        while heap:
            held, calm, cold, priority, crowding, entry, level, _, behind = heappop(heap)
            ticket = tickets[id_at(entry)]
            if level == _TICKET:
                yield Ranked(ticket, held, not calm, self._is_warm(ticket.parent), crowding)
                continue
            if level == _STOCK:
                self._enter(behind, _STOCK, False, _ALONE)
                if ticket.parent is not None and self._is_warm(ticket.parent):
                    self._enter_family(ticket.parent)
                continue
            # A P0 is not put off for being loose, but the tickets behind it are.
            trailing = crowding if ticket.parent or priority != "0" else self._loose_crowding()
            if level >= _FAMILY:
                self._enter(behind, level, cold, trailing)
                if (filters.labels or filters.without_labels) and not filters.admit_labels(
                    ticket.labels
                ):
                    continue
                if level == _LANE:
                    level = _KIND
                    behind = view.entries_behind(index.kind_order(ticket.labels), entry)
            if level == _KIND:
                self._enter(behind, _KIND, True, _ALONE)
                if self._is_favoured(ticket.parent):
                    continue  # it comes by way of its family
            if level >= _KIND:
                if view.cascading and terminal_at_or_above(tickets, ticket.parent):
                    detours = self._count_detour(detours, level)
                    continue
                behind = view.entries_behind(index.bucket_order(ticket), entry)
                if cold and (crowd := self._crowding(ticket.parent)):
                    step = (False, calm, True, priority, crowd, entry, _BUCKET, id(behind), behind)
                    heappush(heap, step)
                    detours = self._count_detour(detours, level)
                    continue

            self._enter(behind, _BUCKET, cold, trailing)
            urgent = priority == "0" and self._is_urgent(ticket)
            if ticket.ready_since is None or (urgent and not self.many_urgent):
                continue  # claimed under a reader's eyes, or entered as one of a few emergencies
            held = ticket.held_by(self.now, settings) not in (None, holder)
            if held or urgent == calm:
                heappush(
                    heap, (held, not urgent, cold, priority, crowding, entry, _TICKET, 0, _NO_MORE)
                )
            else:
                yield Ranked(ticket, False, urgent, self._is_warm(ticket.parent), crowding)

    def _count_detour(self, detours: int, level: int) -> int:
        if level != _KIND:
            return detours
        due = detours % _FEW_DETOURS == _FEW_DETOURS - 1
        if due and detours >= self.view.detour_limit():
            raise _Clogged
        return detours + 1

    def _enter(self, entries: Iterator[str], level: int, cold: bool, crowding: float) -> None:
        for entry in entries:
            priority = entry[0]
            calm = True
            if priority == "0":
                calm = not self.many_urgent
                crowding = _ALONE if crowding == _LOOSE_AND_BUSY else crowding
            step = (False, calm, cold, priority, crowding, entry, level, id(entries), entries)
            heappush(self.heap, step)
            return

    def _enter_roots(self, warm_only: bool, by_family: bool = False) -> None:
        view, filters = self.view, self.filters
        if filters.parent is not None:
            if not warm_only or self._is_warm(filters.parent):
                self._enter_family(filters.parent)
            return
        if self.holder is not None and view.settings.policy != "cold":
            self._enter(view.best_in_stock(self.holder, filters), _STOCK, False, _ALONE)
        if not warm_only:
            lane, loose = index.LANES, index.LOOSE_LANES
            if filters.labels:
                lane, loose = self._shortest(lane), self._shortest(loose)
            if by_family:
                for parent in view.stocked_parents():
                    if not self._is_favoured(parent):
                        self._enter_family(parent)
            else:
                self._enter(view.entries(lane), _LANE, True, _ALONE)
            # Like a family's order, it holds the heads of buckets.
            self._enter(view.entries(loose), _FAMILY, True, self._loose_crowding())

    def _shortest(self, lanes: str) -> str:
        wanted = [lanes + label for label in self.filters.labels]
        return min(wanted, key=self.view.size) if len(wanted) > 1 else wanted[0]

    def _enter_family(self, parent: TicketId) -> None:
        family = self.view.families.get(parent)
        if family is not None and not family.withheld:
            if self.view.cascading and terminal_at_or_above(self.view.tickets, parent):
                return
            entries = self.view.entries(index.family_order(parent))
            cold = not self._is_favoured(parent)
            self._enter(entries, _FAMILY, cold, self._crowding(parent) if cold else _ALONE)

    def _enter_emergencies(self) -> bool:
        """Enter the urgent tickets one by one if they are few, so that no walk has to look for
        them among a flood of fresh P0s. Returns whether they were too many."""
        view = self.view
        limit = f"{self.urgent_by + 1:012x}"
        due = takewhile(limit.__gt__, view.entries(index.EMERGENCIES))
        entries = list(islice(due, _FEW_EMERGENCIES + 1))
        if len(entries) > _FEW_EMERGENCIES:
            return True
        for entry in entries:
            ticket = view.tickets[id_at(entry)]
            parent = ticket.parent
            if (
                self._is_urgent(ticket)
                and self.filters.admit(ticket.labels, parent)
                and not terminal_at_or_above(view.tickets, parent)
            ):
                held = ticket.held_by(self.now, view.settings) not in (None, self.holder)
                cold = not self._is_favoured(parent)
                crowding = self._crowding(parent) if cold else _ALONE
                place = index.place(ticket)
                heappush(self.heap, (held, False, cold, "0", crowding, place, _TICKET, 0, _NO_MORE))
        return False

    def _is_urgent(self, ticket: Ticket) -> bool:
        if ticket.ready_since is None or ticket.ready_since > self.urgent_by:
            return False
        parent = ticket.parent
        return parent is None or self.view.families[parent].reopened_at <= self.urgent_by

    def _is_warm(self, parent: TicketId | None) -> bool:
        return self.view.is_warm(self.holder, parent, self.now)

    def _is_favoured(self, parent: TicketId | None) -> bool:
        return self._is_warm(parent) and self.view.settings.policy != "cold"

    def _crowding(self, parent: TicketId | None) -> float:
        """A holder that must join others stays longest where each has the most left to do."""
        if parent is None or self.view.settings.policy != "spread":
            return _ALONE
        family = self.view.families[parent]
        others = family.others(self.holder, self.now)
        return _LOOSE_AND_BUSY + (others + 1) / (family.offered or 1) if others else _ALONE

    def _loose_crowding(self) -> float:
        """Loose tickets cost the same whoever takes them and when. Kept back while an epic is
        empty, they later occupy the holders that would otherwise have to join someone."""
        busy = self.view.loose_claimants
        crowded = len(busy) - (self.holder in busy) >= LOOSE_CROWD
        return _LOOSE_AND_BUSY if crowded and self.view.settings.policy == "spread" else _ALONE
