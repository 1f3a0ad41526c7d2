"""Everything that follows from a queue's log, held in memory."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from events.attempts import Attempt, Spent
from events.facts import FORMAT
from events.replies import Warmth
from events.values import TERMINAL, Filters, Holder, Millis, RunStatus, Settings, TicketId
from projections import lists
from projections.lists import Shelf, shelf
from projections.model import (
    LOOSE_CROWD,
    Affinity,
    Family,
    HoldEnd,
    HolderState,
    HoldMark,
    LiveClaim,
    PlanRemark,
    Summary,
    Ticket,
    no_counts,
)
from projections.ranking.index import ReadyIndex, kind_order
from projections.totals import BLOCK, Group, grouped

_OF_UNFINISHED = {lists.STOPPED, lists.NEEDS_A_PERSON, lists.WAITING, lists.RESTING}
_OF_UNFINISHED.update(map(lists.with_status, lists.LISTED_STATUSES))


class Touched:
    """What the fold has changed since the last commit."""

    def __init__(self) -> None:
        self.tickets: dict[TicketId, Shelf | None] = {}  # where each stood before; None if new
        self.bodies: set[TicketId] = set()
        self.attempts: list[int] = []
        self.hold_marks: list[int] = []
        self.remarks: list[int] = []
        self.families: set[TicketId] = set()
        self.withheld: set[TicketId] = set()
        self.holders: set[Holder] = set()
        self.affinities: set[tuple[Holder, TicketId]] = set()


class State:
    """Only `fold` changes it.

    A state made with `indexed=False` folds several times faster, and builds its ready index
    when it is first ranked.
    """

    def __init__(self, indexed: bool = True) -> None:
        self.seq = 0
        self.at: Millis = 0
        self.settings = Settings()
        self.paused = False
        self.counts = no_counts()
        self.last_number = 0  # of the ids that warp hands out

        self.tickets: dict[TicketId, Ticket] = {}
        self.bodies: dict[TicketId, str] = {}
        self.families: dict[TicketId, Family] = {}
        self.children: dict[TicketId, dict[TicketId, None]] = {}
        self.subfamilies: dict[TicketId, dict[TicketId, None]] = {}
        self.unsettled: list[TicketId] = []  # families that a cascade has yet to reach
        self.label_sets: dict[tuple[str, ...], tuple[str, ...]] = {}
        self.kinds = {kind_order((), ""): 0}  # each set of labels in each plan, numbered in turn
        # A family too varied for one slice of a cascade, and the kind that the index has reached.
        self.turning: tuple[TicketId, int] | None = None

        self.waiters: dict[TicketId, dict[TicketId, None]] = {}  # by blocker, which may be missing
        self.unmet: dict[TicketId, set[TicketId]] = {}  # each ticket's own unfinished blockers
        # Tickets that have yet to catch up with a blocker, or (None) with their parent: a stack.
        self.rechecks: list[tuple[TicketId | None, list[TicketId]]] = []

        self.attempts: list[Attempt] = []
        self.spent = Spent()
        self.spent_since_reopened: dict[TicketId, Spent] = {}
        self.holds_ended = [0] * len(HoldEnd)
        self.hold_marks: list[HoldMark] = []
        self.runs: tuple[RunStatus, ...] = ()
        self.filed: dict[TicketId, list[TicketId]] = {}  # by the ticket that they were filed from
        self.unchecked: set[TicketId] = set()
        self.remarks: list[PlanRemark] = []
        self.refusals: dict[str, int] = {}

        self.claims: dict[TicketId, LiveClaim] = {}
        self.claims_by_agent: dict[str, list[LiveClaim]] = {}
        self.loose_claimants: dict[Holder, int] = {}  # claims on tickets with no parent
        self.holders: dict[Holder, HolderState] = {}
        self.expiries: list[tuple[Millis, Holder, TicketId]] = []  # a heap
        self.next_look: dict[tuple[Holder, TicketId], Millis] = {}  # the entry there that counts
        self.rests: list[tuple[Millis, TicketId]] = []  # a heap

        self.index = ReadyIndex(self.tickets) if indexed else None
        self.touched = Touched()

    def build_index(self) -> ReadyIndex:
        if self.index is None:
            self.index = ReadyIndex(self.tickets)
            for ticket in self.tickets.values():
                if ticket.ready_since is not None:
                    self.index.add(ticket, self.is_hidden(ticket))
            for parent, family in self.families.items():
                for holder in family.warm_until if family.offered else ():
                    self.index.stock(holder, parent, True)
        return self.index

    def is_hidden(self, ticket: Ticket) -> bool:
        """Whether the index withholds a ticket, which may lag behind its family."""
        if (parent := ticket.parent) is None:
            return False
        withheld = self.families[parent].withheld
        if self.turning is None or self.turning[0] != parent:
            return withheld
        return withheld == (self.kinds[kind_order(ticket.labels, ticket.plan)] < self.turning[1])

    def label_set(self, labels: tuple[str, ...]) -> tuple[str, ...]:
        """The one copy of these labels that tickets share."""
        return self.label_sets.setdefault(labels, labels)

    def number_kind(self, ticket: Ticket) -> None:
        """Call it when a ticket's labels or plan are set."""
        self.kinds.setdefault(kind_order(ticket.labels, ticket.plan), len(self.kinds))

    def touch(self, ticket_id: TicketId) -> Ticket:
        """A ticket that is about to change."""
        ticket = self.tickets[ticket_id]
        touched = self.touched.tickets
        if ticket_id not in touched:
            touched[ticket_id] = shelf(ticket)
        return ticket

    @property
    def summary(self) -> Summary:
        return Summary(
            seq=self.seq,
            at=self.at,
            settings=self.settings,
            paused=self.paused,
            cascading=self.cascading,
            counts=self.counts,
            loose_claimants=tuple(islice(self.loose_claimants, LOOSE_CROWD + 1)),
            format=FORMAT,
            attempts=len(self.attempts),
            spent=self.spent,
            holds=tuple(self.holds_ended),
            hold_marks=len(self.hold_marks),
            runs=self.runs,
            remarks=len(self.remarks),
            refusals=tuple(self.refusals.values()),
        )

    @property
    def cascading(self) -> bool:
        return bool(self.unsettled or self.turning or self.rechecks)

    def affinity(self, holder: Holder, parent: TicketId | None, now: Millis) -> Affinity | None:
        known = self.holders.get(holder)
        found = known.affinities.get(parent) if known and parent else None
        return found if found and found.expires_at > now else None

    def affinities(self, now: Millis) -> Iterator[tuple[Holder, TicketId, Affinity]]:
        for holder, known in self.holders.items():
            for parent, affinity in known.affinities.items():
                if affinity.expires_at > now:
                    yield holder, parent, affinity

    # What a query reads; see `queries.source.Source`.

    def check_whole(self) -> None:
        pass

    def fetch_tickets(self, ids: Iterable[TicketId]) -> dict[TicketId, Ticket]:
        return {id: self.tickets[id] for id in ids if id in self.tickets}

    def fetch_bodies(self, ids: Iterable[TicketId]) -> dict[TicketId, str]:
        return {id: self.bodies[id] for id in ids if id in self.bodies}

    def fetch_families(self, ids: Iterable[TicketId]) -> dict[TicketId, Family]:
        return {id: self.families[id] for id in ids if id in self.families}

    def fetch_attempts(self, numbers: Iterable[int]) -> list[Attempt]:
        return [self.attempts[number - 1] for number in numbers]

    def fetch_totals(self, blocks: Iterable[int]) -> list[Group]:
        spans = (self.attempts[(block - 1) * BLOCK : block * BLOCK] for block in blocks)
        return [group for span in spans for group in grouped(span)]

    def fetch_waiters(self, blockers: Iterable[TicketId]) -> dict[TicketId, list[TicketId]]:
        return {id: list(self.waiters[id]) for id in blockers if id in self.waiters}

    def fetch_remarks(self, numbers: Iterable[int]) -> list[PlanRemark]:
        return [self.remarks[number - 1] for number in numbers]

    def hold_mark(self, number: int) -> HoldMark:
        return self.hold_marks[number - 1]

    def preload(self, ids: Iterable[TicketId]) -> None:
        pass

    def listed(self, name: str, newest_first: bool = False) -> Iterator[TicketId]:
        ids: Iterable[TicketId]
        if name[0] == lists.CHILDREN:
            ids = self.children.get(name[1:], ())
        elif name[0] == lists.WAITERS:
            ids = self.waiters.get(name[1:], ())
        else:
            tickets: Iterable[Ticket] = self.tickets.values()
            if name in _OF_UNFINISHED:
                tickets = (each for each in tickets if each.status not in TERMINAL)
            ids = (each.id for each in tickets if name in lists.of(each, shelf(each)))
        return iter(sorted(ids, key=lambda id: self.tickets[id].seq, reverse=newest_first))

    def last_held(self) -> list[TicketId]:
        return [known.last_held for known in self.holders.values() if known.last_held]

    def live_affinities(self, now: Millis) -> list[Warmth]:
        live = ((holder, parent, each.expires_at) for holder, parent, each in self.affinities(now))
        return [Warmth(*each) for each in sorted(live)]

    def withheld_parents(self) -> list[TicketId]:
        return [id for id, family in self.families.items() if family.withheld and family.offered]

    # What a ranking reads; see `rank.View`.

    def is_warm(self, holder: Holder | None, parent: TicketId | None, now: Millis) -> bool:
        if holder is None or parent is None:
            return False
        return self.families[parent].warm_until.get(holder, 0) > now

    def best_in_stock(self, holder: Holder, filters: Filters) -> Iterator[str]:
        return (self.index or self.build_index()).best_in_stock(holder, filters)

    def prefetch(self, orders: Iterable[str]) -> None:
        pass

    def entries(self, order: str) -> Iterator[str]:
        return iter(self._order(order))

    def entries_behind(self, order: str, head: str) -> Iterator[str]:
        entries = iter(self._order(order))
        next(entries)
        return entries

    def size(self, order: str) -> int:
        return len(self._order(order))

    def too_many_detours(self, count: int) -> bool:
        """Whether that many index entries cost more than a look at every family."""
        return count > 256 + len(self.families) // 4

    def stocked_parents(self) -> list[TicketId]:
        return [id for id, family in self.families.items() if family.offered]

    def _order(self, name: str) -> Collection[str]:
        return (self.index or self.build_index()).orders.named.get(name, ())
