"""How the state is laid out in Redis: the writes that bring the projections up to date."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from events.encoding import encode
from events.facts import Record
from events.keys import Keys
from events.values import Holder, Millis, TicketId, Value
from projections.lists import shelf
from projections.ranking.orders import member
from projections.redis import catalog
from projections.state import State, Touched
from projections.totals import BLOCK

Word = str | bytes | int
Write = tuple[str, str, Sequence[Word]]
"""A Redis command, its key and its other arguments."""

TOTALS, HOLD_MARKS, REMARKS = "t", "h", "r"
"""Before a number, these name the fields of the attempts hash that are not attempts."""


class StoredHolder(Value, frozen=True):
    """What `ready` needs to know of a holder that has an affinity or a hold."""

    is_loop: bool
    hold_earned_by: str | None = None
    last_held: TicketId | None = None


def start_tracking(state: State) -> None:
    """From here on, `take_writes` gives what has changed."""
    state.build_index().orders.journal = {}
    state.touched = Touched()


def take_writes(state: State, records: list[Record], keys: Keys, now: Millis) -> list[Write]:
    """The writes for what `records` changed. The summary is last: it vouches for the rest."""
    touched, state.touched = state.touched, Touched()
    orders = state.build_index().orders
    ready, orders.journal = orders.journal or {}, {}
    return [
        *record_writes(state, touched, keys, now),
        *set_writes(keys.ready, ready),
        *history_writes(records, keys),
        summary_write(state, keys, only_if_present=state.seq > len(records)),
    ]


def history_writes(records: list[Record], keys: Keys) -> list[Write]:
    history = chain.from_iterable(map(catalog.history_entries, records))
    return set_writes(keys.history, dict.fromkeys(history, True))


def summary_write(state: State, keys: Keys, only_if_present: bool = False) -> Write:
    """A summary that was lost stays lost until a rebuild, as the rest may have gone with it."""
    summary = encode(state.summary)
    return ("SET", keys.summary, (summary, "XX") if only_if_present else (summary,))


def record_writes(state: State, touched: Touched, keys: Keys, now: Millis) -> list[Write]:
    """The writes that store these records as they are now, with their catalog entries."""
    filed: dict[str, bool] = {}
    stored: list[Word] = []
    for ticket_id, before in touched.tickets.items():
        ticket = state.tickets[ticket_id]
        stored += (ticket_id, encode(ticket))
        if (after := shelf(ticket)) != before:
            catalog.refile(filed, ticket, before, after)
    writes: list[Write] = [("HSET", keys.tickets, stored)] if stored else []

    if touched.attempts or touched.hold_marks or touched.remarks:
        writes += hash_writes(keys.attempts, _attempt_fields(state, touched))
    if touched.bodies:
        writes += hash_writes(keys.bodies, ((id, state.bodies.get(id)) for id in touched.bodies))
    if touched.families:
        families = [(id, encode(state.families[id])) for id in touched.families]
        writes += hash_writes(keys.families, families)
    if touched.holders:
        holders = [(holder, stored_holder(state, holder)) for holder in touched.holders]
        writes += hash_writes(keys.holders, holders)
    for parent in touched.withheld:
        family = state.families[parent]
        filed[member(catalog.WITHHELD, parent)] = family.withheld and family.offered > 0
    for holder, parent in touched.affinities:
        filed[catalog.affinity_entry(holder, parent)] = holder in state.families[parent].warm_until
        writes.append(affinity_write(state, holder, parent, keys, now))
    writes += set_writes(keys.catalog, filed)
    return writes


def _attempt_fields(state: State, touched: Touched) -> Iterator[tuple[str, bytes]]:
    """The attempts by number, the sums of each whole thousand, the marks of holds, remarks."""
    whole, blocks = len(state.attempts) // BLOCK, set()
    for number in touched.attempts:
        yield str(number), encode(state.attempts[number - 1])
        if (block := (number - 1) // BLOCK + 1) <= whole:
            blocks.add(block)
    for block in blocks:
        yield f"{TOTALS}{block}", encode(state.fetch_totals([block]))
    for number in touched.hold_marks:
        yield f"{HOLD_MARKS}{number}", encode(state.hold_mark(number))
    for number in touched.remarks:
        yield f"{REMARKS}{number}", encode(state.remarks[number - 1])


def stored_holder(state: State, holder: Holder) -> bytes | None:
    known = state.holders.get(holder)
    if known is None or not (known.affinities or known.held):
        return None
    return encode(StoredHolder(known.is_loop, known.hold_earned_by, known.last_held))


def affinity_write(
    state: State, holder: Holder, parent: TicketId, keys: Keys, now: Millis
) -> Write:
    """An affinity's key lives for the time that remains, however late it is written."""
    key = keys.affinity(holder, parent)
    affinity = state.affinity(holder, parent, now)
    if affinity is None:
        return ("DEL", key, ())
    return ("SET", key, (encode(affinity), "PX", affinity.expires_at - now))


def hash_writes(key: str, fields: Iterable[tuple[str, Word | None]]) -> list[Write]:
    """Set the fields that have a value and delete the others."""
    kept: list[Word] = []
    gone: list[Word] = []
    for field, value in fields:
        if value is None:
            gone.append(field)
        else:
            kept += (field, value)
    writes: list[Write] = [("HSET", key, kept)] if kept else []
    return [*writes, ("HDEL", key, gone)] if gone else writes


def set_writes(key: str, members: dict[str, bool]) -> list[Write]:
    """Add the members marked True to a sorted set and remove the others."""
    kept: list[Word] = []
    gone: list[Word] = []
    for name, present in members.items():
        if present:
            kept += (b"0", name)
        else:
            gone.append(name)
    writes: list[Write] = [("ZADD", key, kept)] if kept else []
    return [*writes, ("ZREM", key, gone)] if gone else writes
