"""The projections as a client reads them back from Redis."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, islice
from typing import Any, TypeVar

from msgspec import DecodeError
from msgspec.json import Decoder
from redis import Redis, ResponseError

from events.attempts import Attempt
from events.commands import Command, run
from events.errors import Unreachable
from events.facts import FORMAT
from events.keys import Keys
from events.log import Log
from events.replies import Warmth
from events.values import Filters, Holder, Millis, Settings, TicketId
from projections import lists
from projections.model import Affinity, Family, HoldMark, PlanRemark, Summary, Ticket
from projections.ranking.index import family_order, id_at, stock_order
from projections.ranking.orders import member
from projections.readiness import terminal_at_or_above
from projections.redis import catalog
from projections.redis.layout import HOLD_MARKS, REMARKS, TOTALS, StoredHolder
from projections.totals import Group

decode_summary = Decoder(Summary).decode
decode_ticket = Decoder(Ticket).decode
decode_affinity = Decoder(Affinity).decode
_decode_attempt = Decoder(Attempt).decode
_decode_groups = Decoder(list[Group]).decode
_decode_mark = Decoder(HoldMark).decode
_decode_remark = Decoder(PlanRemark).decode
_decode_family = Decoder(Family).decode
_decode_holder = Decoder(StoredHolder).decode

_PAGE = 12
_LARGEST_PAGE = 2000
_ALL = -1  # as the count of a LIMIT
_DETOURS_PER_CHECK = 32  # a check is itself a round trip

T = TypeVar("T")


def damaged(what: str) -> Unreachable:
    return Unreachable(
        "projections_damaged", f"The projections have lost {what}.", "Run `warp rebuild`."
    )


@contextmanager
def damage_named() -> Iterator[None]:
    """Around a reader, which trusts each key's type and contents."""
    try:
        yield
    except (DecodeError, UnicodeDecodeError):
        raise damaged("a record, which cannot be read") from None
    except ResponseError as error:
        if "WRONGTYPE" not in str(error):
            raise
        raise damaged("a key to one of another type") from None


def projected(redis: Redis, keys: Keys) -> int:
    """The event that the summary vouches for: 0 if there is none, -1 if it is unusable."""
    found: Any = redis.mget([keys.summary])  # unlike GET, it takes a key of any type
    try:
        if found[0] is None:
            return 0
        summary = decode_summary(found[0])
        return summary.seq if summary.format == FORMAT else -1
    except (DecodeError, UnicodeDecodeError):
        return -1


class Table(dict[str, T]):
    """A hash of records, fetched when first asked for and then remembered."""

    def __init__(self, redis: Redis, key: str, decode: Callable[[bytes], T]) -> None:
        self._redis, self._key, self._decode = redis, key, decode
        self._absent: set[str] = set()

    def fetch(self, names: Iterable[str]) -> dict[str, T]:
        """Those of these records that exist, in bulk and without remembering them."""
        found = {}
        names = iter(names)
        while page := list(islice(names, _LARGEST_PAGE)):
            [values] = run(self._redis, ("HMGET", self._key, *page))
            for name, value in zip(page, values, strict=True):
                if value is not None:
                    found[name] = self._decode(value)
        return found

    def load(self, names: Iterable[str]) -> None:
        wanted = [name for name in names if name not in self]
        self.update(found := self.fetch(wanted))
        if len(found) < len(wanted):
            self._absent.update(name for name in wanted if name not in found)

    def get(self, name: str, default: None = None) -> T | None:  # type: ignore[override]
        if name not in self._absent:
            self.load([name])
        return super().get(name)

    def __missing__(self, name: str) -> T:
        self.load([name])  # another record names it, so it may have come since it was absent
        if (found := super().get(name)) is None:
            raise damaged(f"the record of {name}")
        return found


class Stored:
    """One look at a queue's projections: what it has read, it does not read again."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self.redis = redis
        self.keys = keys
        self.log = Log(redis, keys)
        self.tickets = Table(redis, keys.tickets, decode_ticket)
        self.bodies = Table(redis, keys.bodies, bytes.decode)
        self.families = Table(redis, keys.families, _decode_family)
        self.holders = Table(redis, keys.holders, _decode_holder)
        self._stocks: dict[Holder, dict[TicketId, Affinity]] = {}
        self._first_pages: dict[str, list[bytes]] = {}

    def check_whole(self) -> None:
        _ = self.summary

    @cached_property
    def summary(self) -> Summary:
        # The log is asked first: the summary is committed with each event, so it is never behind.
        length, found = run(self.redis, ("XLEN", self.keys.events), ("GET", self.keys.summary))
        summary = Summary(format=FORMAT) if found is None else decode_summary(found)
        if summary.format != FORMAT:
            raise damaged("their meaning: another version of warp made them")
        if summary.seq < length:
            raise damaged("their summary" if found is None else "their place in the log")
        return summary

    @property
    def settings(self) -> Settings:
        return self.summary.settings

    @property
    def cascading(self) -> bool:
        return self.summary.cascading

    @property
    def loose_claimants(self) -> tuple[Holder, ...]:
        return self.summary.loose_claimants

    def affinities(
        self, pairs: list[tuple[Holder, TicketId]], now: Millis
    ) -> dict[tuple[Holder, TicketId], Affinity]:
        """The live ones among these, by their own keys."""
        names = [self.keys.affinity(*pair) for pair in pairs]
        values = run(self.redis, ("MGET", *names))[0] if names else []
        found = ((pair, decode_affinity(v)) for pair, v in zip(pairs, values, strict=True) if v)
        return {pair: affinity for pair, affinity in found if affinity.expires_at > now}

    def affinity_pairs(self, holder: Holder | None = None) -> list[tuple[Holder, TicketId]]:
        if holder is not None:
            order = member(catalog.AFFINITIES, holder)
            return [(holder, parent) for parent in self.catalog(order)]
        parts = (entry.partition("\0") for entry in self.catalog(catalog.AFFINITIES))
        return [(holder, parent) for holder, _, parent in parts]

    def catalog(self, order: str) -> Iterator[str]:
        for page in self.pages(self.keys.catalog, order, size=200):
            yield from page

    def history(self, order: str, before: int | None = None) -> Iterator[int]:
        """The numbers of the events in one of the catalog's histories, newest first."""
        start = None if before is None else catalog.history_entry(before)
        for page in self.pages(self.keys.history, order, start, backwards=True):
            yield from (int(entry, 16) for entry in page)

    def history_after(self, order: str, after: int = 0) -> Iterator[int]:
        """The same, oldest first."""
        for page in self.pages(self.keys.history, order, catalog.history_entry(after)):
            yield from (int(entry, 16) for entry in page)

    def histories(self, orders: Iterable[str], through: int) -> list[int]:
        """The numbers, up to `through`, in all of these histories, in one round trip."""
        last = catalog.history_entry(through)
        ranges = ((f"[{order}\0", f"[{member(order, last)}") for order in orders)
        found = run(self.redis, *(("ZRANGEBYLEX", self.keys.history, *each) for each in ranges))
        return [int(entry.rpartition(b"\0")[2], 16) for entries in found for entry in entries]

    def pages(
        self,
        key: str,
        order: str,
        past: str | None = None,
        backwards: bool = False,
        size: int = _PAGE,
    ) -> Iterator[list[str]]:
        """An order's entries beyond `past`, in pages that grow as a reader keeps going."""
        skip = len(order) + 1
        while True:
            if past is None and key == self.keys.ready and order in self._first_pages:
                found = self._first_pages[order]
            else:
                [found] = run(self.redis, _range(key, order, past, size, backwards))
            if found:
                yield (page := [entry.decode()[skip:] for entry in found])
            if len(found) < size:
                return
            past, size = page[-1], min(size * 4, _LARGEST_PAGE)

    # What a query reads; see `queries.source.Source`.

    def fetch_tickets(self, ids: Iterable[TicketId]) -> dict[TicketId, Ticket]:
        return self.tickets.fetch(ids)

    def fetch_bodies(self, ids: Iterable[TicketId]) -> dict[TicketId, str]:
        return self.bodies.fetch(ids)

    def fetch_families(self, ids: Iterable[TicketId]) -> dict[TicketId, Family]:
        return self.families.fetch(ids)

    def fetch_attempts(self, numbers: Iterable[int]) -> list[Attempt]:
        return self._of_attempts("", numbers, _decode_attempt)

    def fetch_totals(self, blocks: Iterable[int]) -> list[Group]:
        return list(chain.from_iterable(self._of_attempts(TOTALS, blocks, _decode_groups)))

    def fetch_waiters(self, blockers: Iterable[TicketId]) -> dict[TicketId, list[TicketId]]:
        ids = list(blockers)
        ranges = (_range(self.keys.catalog, lists.WAITERS + id, None, _ALL) for id in ids)
        found = zip(ids, run(self.redis, *ranges), strict=True)
        return {id: [id_at(each.decode()) for each in entries] for id, entries in found if entries}

    def fetch_remarks(self, numbers: Iterable[int]) -> list[PlanRemark]:
        return self._of_attempts(REMARKS, numbers, _decode_remark)

    def hold_mark(self, number: int) -> HoldMark:
        return self._of_attempts(HOLD_MARKS, [number], _decode_mark)[0]

    def _of_attempts(
        self, kind: str, numbers: Iterable[int], decode: Callable[[bytes], T]
    ) -> list[T]:
        names = [f"{kind}{number}" for number in numbers]
        found = Table(self.redis, self.keys.attempts, decode).fetch(names)
        if len(found) < len(set(names)):
            raise damaged("the record of an attempt")
        return [found[name] for name in names]

    def preload(self, ids: Iterable[TicketId]) -> None:
        self.tickets.load(set(ids))

    def listed(self, name: str, newest_first: bool = False) -> Iterator[TicketId]:
        for page in self.pages(self.keys.catalog, name, backwards=newest_first, size=50):
            yield from map(id_at, page)

    def last_held(self) -> list[TicketId]:
        found = self.redis.hscan_iter(self.keys.holders, count=_LARGEST_PAGE)
        return [held for _, value in found if (held := _decode_holder(value).last_held)]

    def live_affinities(self, now: Millis, holder: Holder | None = None) -> list[Warmth]:
        live = self.affinities(self.affinity_pairs(holder), now)
        return [Warmth(*pair, affinity.expires_at) for pair, affinity in live.items()]

    def withheld_parents(self) -> list[TicketId]:
        return list(self.catalog(catalog.WITHHELD))

    # What a ranking reads; see `rank.View`.

    def is_warm(self, holder: Holder | None, parent: TicketId | None, now: Millis) -> bool:
        if holder is None or parent is None:
            return False
        affinity = self._stock(holder).get(parent)
        return affinity is not None and affinity.expires_at > now

    def best_in_stock(self, holder: Holder, filters: Filters) -> Iterator[str]:
        return iter(sorted(self._open_families(self._stock(holder))))

    def prefetch(self, orders: Iterable[str]) -> None:
        orders = [order for order in orders if order not in self._first_pages]
        pages = run(self.redis, *(_range(self.keys.ready, order, None, _PAGE) for order in orders))
        self._first_pages.update(zip(orders, pages, strict=True))

    def entries(self, order: str) -> Iterator[str]:
        return self._ready(order, None)

    def entries_behind(self, order: str, head: str) -> Iterator[str]:
        return self._ready(order, head)

    def size(self, order: str) -> int:
        count: Any = self.redis.zlexcount(self.keys.ready, f"[{order}\0", f"({order}\1")
        return int(count)

    def too_many_detours(self, count: int) -> bool:
        """A detour may take a round trip, which in a cascade waits for one of its slices."""
        if count % _DETOURS_PER_CHECK:
            return False
        families: Any = self.redis.hlen(self.keys.families)
        return count > int(families // 200 if self.cascading else 256 + families // 4)

    def stocked_parents(self) -> list[TicketId]:
        for name, value in self.redis.hscan_iter(self.keys.families, count=_LARGEST_PAGE):
            self.families.setdefault(name.decode(), _decode_family(value))
        stocked = [id for id, family in self.families.items() if family.offered]
        self.tickets.load(stocked)
        stocked = [id for id in stocked if not terminal_at_or_above(self.tickets, id)]
        self._open_families(stocked)
        return stocked

    def _open_families(self, parents: Iterable[TicketId]) -> list[str]:
        """Fetch the start of many families' orders at once. Returns their heads."""
        orders = list(map(family_order, parents))
        self.prefetch(orders)
        pairs = ((order, self._first_pages[order]) for order in orders)
        heads = [page[0].decode()[len(order) + 1 :] for order, page in pairs if page]
        self._load(heads)
        return heads

    def _stock(self, holder: Holder) -> dict[TicketId, Affinity]:
        """Warmth is what the affinity keys say, so Redis's own expiry ends it."""
        if holder not in self._stocks:
            pages = self.pages(self.keys.ready, stock_order(holder), size=_LARGEST_PAGE)
            found = self.affinities([(holder, parent) for page in pages for parent in page], 0)
            self._stocks[holder] = {parent: affinity for (_, parent), affinity in found.items()}
        return self._stocks[holder]

    def _ready(self, order: str, past: str | None) -> Iterator[str]:
        for page in self.pages(self.keys.ready, order, past):
            # The first may be wanted only for its place in line, so its ticket can wait.
            yield page[0]
            if len(page) > 1:
                self._load(page[1:])
                yield from page[1:]

    def _load(self, entries: list[str]) -> None:
        ids = list(map(id_at, entries))
        self.tickets.load(ids)
        self.families.load({parent for id in ids if (parent := self.tickets[id].parent)})


def _range(key: str, order: str, past: str | None, size: int, backwards: bool = False) -> Command:
    first, end = f"[{order}\0", f"({order}\1"
    edge = None if past is None else "(" + member(order, past)
    if backwards:
        return ("ZREVRANGEBYLEX", key, edge or end, first, "LIMIT", 0, size)
    return ("ZRANGEBYLEX", key, edge or first, end, "LIMIT", 0, size)
