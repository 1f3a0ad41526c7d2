"""A best-first walk of the ready index, which opens only the orders that it has to.

Take five tickets of one priority, numbered from the oldest. Bob is at work in epic A.

    t1, t2   in A, labelled api        t3   in B, labelled api
    t4       in B, labelled ui         t5   in no epic

They make this index (see `index.py`), in which an entry stands for all that are behind it:

    buckets   A/api: t1 t2    B/api: t3    B/ui: t4    loose: t5
    kinds     api: t1 t3      ui: t4
    lanes     all: t1 t4      loose: t5

The walk keeps a heap with the next entry of each open order, under the best terms that anything
behind that entry could have. It pops the best, puts that order's next entry in its place, and
looks at what it popped. For Ada, who is warm nowhere:

    pops            and then                                               leaving
    t1, the lane's  opens its kind and its bucket; A is crowded, so t1     t3 t4 t5 t1
                    goes back under worse terms, with t2 behind it
    t3, the kind's  opens its bucket; nothing counts against t3: first     t4 t5 t1
    t4, the lane's  opens its kind and its bucket: second                  t5 t1

Had she been warm in B, her stock would have opened B's family, ahead of every lane.
"""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush

from msgspec import Struct

from events.values import Filters, Holder, Millis, TicketId
from projections.model import LOOSE_CROWD, Ticket
from projections.ranking import index
from projections.ranking.index import AWAITED, EVERY, id_at
from projections.ranking.view import View
from projections.readiness import terminal_at_or_above, waits_for

_ALONE, _LOOSE_AND_BUSY = 0, 1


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
    awaited: bool


class TooManyDetours(Exception):
    """The lanes also hold crowded epics, and what a cascade has yet to hide. Passing over those
    has cost as much as a look at every family would."""


_Visit = Callable[["Walk", "_Step", Ticket], Ranked | None]


class _Order(Struct, gc=False):
    """An open order: the entries left in it, what to do with each, and the terms they share."""

    entries: Iterator[str]
    visit: _Visit
    tournament: str = EVERY
    cold: bool = True
    crowding: float = _ALONE


class _Step(Struct, order=True, gc=False):
    """An entry in the heap. Steps compare field by field, and the smaller is the better."""

    held: bool
    can_wait: bool
    cold: bool
    priority: str
    crowding: float
    unawaited: bool
    entry: str
    order_id: int  # for a tie: a reader may meet an entry twice while a projector moves it
    order: _Order


class Walk:
    def __init__(self, view: View, holder: Holder | None, filters: Filters, now: Millis) -> None:
        self._view, self._holder, self._filters, self._now = view, holder, filters, now
        self._settings = settings = view.settings
        self._cascading = view.cascading
        self._spreads = settings.policy == "spread"
        self._favours_warm = settings.policy != "cold"
        self._cold_tournaments = (EVERY, AWAITED) if self._spreads else (EVERY,)
        self._urgent_by = now - settings.urgent_after if self._spreads else -1
        self._heap: list[_Step] = []
        self._detours = 0
        # While none is overdue, no walk has to search a flood of fresh P0s for one that is.
        self._p0_can_wait = not self._spreads or not self._any_p0_overdue()

    def through_lanes(self, warm_only: bool) -> Iterator[Ranked]:
        if (parent := self._filters.parent) is not None:
            if not warm_only or self._is_warm(parent):
                self._open_family(parent)
        else:
            self._open_stock()
            if not warm_only:
                if self._p0_can_wait:  # so nothing cold can beat a warm ticket that is free
                    yield from self._best_first(until_held=True)
                self._open_lanes(index.LANES, Walk._visit_lane)
                self._open_loose_lanes()
        yield from self._best_first()

    def through_families(self) -> Iterator[Ranked]:
        """The same tickets, at the cost of a look at every family, however varied their labels."""
        self._open_stock()
        parents = self._view.stocked_parents()
        self._view.prefetch(AWAITED + index.family_order(parent) for parent in parents)
        for parent in parents:
            if not self._is_favoured(parent):
                self._open_family(parent)
        self._open_loose_lanes()
        return self._best_first()

    def _best_first(self, until_held: bool = False) -> Iterator[Ranked]:
        heap, tickets = self._heap, self._view.tickets
        while heap and not (until_held and heap[0].held):
            step = heappop(heap)
            self._push_next(step.order)
            if ranked := step.order.visit(self, step, tickets[id_at(step.entry)]):
                yield ranked

    def _push_next(self, order: _Order) -> None:
        if (entry := next(order.entries, None)) is not None:
            priority, crowding = entry[0], order.crowding
            if priority == "0" and crowding == _LOOSE_AND_BUSY:
                crowding = _ALONE  # a P0 is not put off for being loose
            step = _Step(
                held=False,
                can_wait=priority != "0" or self._p0_can_wait,
                cold=order.cold,
                priority=priority,
                crowding=crowding,
                unawaited=order.tournament == EVERY,
                entry=entry,
                order_id=id(order),
                order=order,
            )
            heappush(self._heap, step)

    # Where a walk starts.

    def _open_stock(self) -> None:
        if self._holder is not None and self._favours_warm:
            entries = self._view.best_in_stock(self._holder, self._filters)
            self._push_next(_Order(entries, Walk._visit_stock, cold=False))

    def _open_lanes(self, lanes: str, visit: _Visit, crowding: float = _ALONE) -> None:
        names = {each: self._shortest_lane(each + lanes) for each in self._cold_tournaments}
        self._view.prefetch(names.values())
        for tournament, lane in names.items():
            self._push_next(_Order(self._view.entries(lane), visit, tournament, crowding=crowding))

    def _open_loose_lanes(self) -> None:
        self._open_lanes(index.LOOSE_LANES, Walk._visit_family, self._loose_crowding())

    def _open_family(self, parent: TicketId) -> None:
        family = self._view.families.get(parent)
        if family is None or family.withheld or self._is_closing(parent):
            return
        cold = not self._is_favoured(parent)
        crowding = self._crowding(parent) if cold else _ALONE
        for tournament in self._cold_tournaments if cold else (EVERY,):
            entries = self._view.entries(tournament + index.family_order(parent))
            self._push_next(_Order(entries, Walk._visit_family, tournament, cold, crowding))

    def _shortest_lane(self, lanes: str) -> str:
        """A ticket that has all the labels asked for is in the lane of each."""
        labels = self._filters.labels
        if len(labels) > 1:
            return min((lanes + label for label in labels), key=self._view.size)
        return lanes + labels[0] if labels else lanes

    # What it does with an entry of each sort of order. The entry names `ticket`.

    def _visit_stock(self, step: _Step, ticket: Ticket) -> None:
        if ticket.parent is not None and self._is_warm(ticket.parent):
            self._open_family(ticket.parent)

    def _visit_lane(self, step: _Step, ticket: Ticket) -> Ranked | None:
        if not self._filters.admit_kind(ticket.labels, ticket.plan):
            return None
        tournament = step.order.tournament
        name = tournament + index.kind_order(ticket.labels, ticket.plan)
        kind = self._view.entries_behind(name, step.entry)
        self._push_next(_Order(kind, Walk._visit_kind, tournament))
        return self._visit_kind(step, ticket)

    def _visit_kind(self, step: _Step, ticket: Ticket) -> Ranked | None:
        if self._is_favoured(ticket.parent):
            return None  # it comes by way of the stock
        if self._is_closing(ticket.parent):
            self._count_detour()
            return None
        if crowding := self._crowding(ticket.parent):
            self._count_detour()
            step.crowding = crowding
            self._put_back(step, Walk._open_bucket)
            return None
        return self._open_bucket(step, ticket)

    def _visit_family(self, step: _Step, ticket: Ticket) -> Ranked | None:
        """Also for a loose lane, which likewise holds the heads of buckets."""
        admitted = self._filters.admit_kind(ticket.labels, ticket.plan)
        return self._open_bucket(step, ticket) if admitted else None

    def _open_bucket(self, step: _Step, ticket: Ticket) -> Ranked | None:
        order = step.order
        name = order.tournament + index.bucket_order(ticket)
        behind = self._view.entries_behind(name, step.entry)
        if self._cascading:
            behind = self._unblocked(behind)
        self._push_next(
            _Order(behind, Walk._visit_ticket, order.tournament, order.cold, order.crowding)
        )
        if self._cascading and self._is_blocked(ticket):
            return None
        return self._visit_ticket(step, ticket)

    def _visit_ticket(self, step: _Step, ticket: Ticket) -> Ranked | None:
        if ticket.ready_since is None:
            return None  # claimed under a reader's eyes
        if step.cold and self._spreads and ticket.needed == step.unawaited:
            return None  # it comes by way of the other tournament
        held = ticket.held_by(self._now, self._settings) not in (None, self._holder)
        can_wait = step.can_wait or not self._is_urgent(ticket)
        if held or can_wait != step.can_wait:
            step.held, step.can_wait = held, can_wait
            self._put_back(step, Walk._ranked)
            return None
        return self._ranked(step, ticket)

    def _ranked(self, step: _Step, ticket: Ticket) -> Ranked:
        return Ranked(
            ticket=ticket,
            held=step.held,
            urgent=not step.can_wait,
            warm=self._is_warm(ticket.parent),
            crowding=step.crowding,
            awaited=not step.unawaited,
        )

    def _put_back(self, step: _Step, visit: _Visit) -> None:
        """A step has turned out worse than its order promised. It waits, in an order of its own."""
        step.order = _Order(iter(()), visit, step.order.tournament, step.cold, step.crowding)
        step.order_id = id(step.order)
        heappush(self._heap, step)

    def _count_detour(self) -> None:
        self._detours += 1
        if self._view.too_many_detours(self._detours):
            raise TooManyDetours

    # The terms.

    def _is_closing(self, parent: TicketId | None) -> bool:
        """Whether a cascade has yet to withhold this family."""
        return self._cascading and terminal_at_or_above(self._view.tickets, parent) is not None

    def _is_blocked(self, ticket: Ticket) -> bool:
        """Whether a cascade has yet to bring it the news that a blocker was reopened."""
        return any(waits_for(self._view.tickets, ticket))

    def _unblocked(self, bucket: Iterator[str]) -> Iterator[str]:
        """Siblings with the same blockers are judged once, as there may be very many."""
        tickets = self._view.tickets
        blocked: dict[tuple[TicketId, ...], bool] = {}
        for entry in bucket:
            ticket = tickets[id_at(entry)]
            if ticket.after not in blocked:
                blocked[ticket.after] = self._is_blocked(ticket)
            if not blocked[ticket.after]:
                yield entry

    def _any_p0_overdue(self) -> bool:
        oldest = next(self._view.entries(index.EMERGENCIES), None)
        return oldest is not None and index.ready_since_at(oldest) <= self._urgent_by

    def _is_urgent(self, ticket: Ticket) -> bool:
        if ticket.ready_since is None or ticket.ready_since > self._urgent_by:
            return False
        parent = ticket.parent
        return parent is None or self._view.families[parent].reopened_at <= self._urgent_by

    def _is_warm(self, parent: TicketId | None) -> bool:
        return self._view.is_warm(self._holder, parent, self._now)

    def _is_favoured(self, parent: TicketId | None) -> bool:
        return self._favours_warm and self._view.is_warm(self._holder, parent, self._now)

    def _crowding(self, parent: TicketId | None) -> float:
        """A holder that must join others stays longest where each has the most left to do."""
        if parent is None or not self._spreads:
            return _ALONE
        family = self._view.families[parent]
        others = family.others(self._holder, self._now)
        return _LOOSE_AND_BUSY + (others + 1) / (family.offered or 1) if others else _ALONE

    def _loose_crowding(self) -> float:
        """Loose tickets cost the same whoever takes them and when. Kept back while an epic is
        empty, they later occupy the holders that would otherwise have to join someone."""
        busy = self._view.loose_claimants
        crowded = len(busy) - (self._holder in busy) >= LOOSE_CROWD
        return _LOOSE_AND_BUSY if crowded and self._spreads else _ALONE
