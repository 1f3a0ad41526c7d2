"""All that the projections should hold, in small pieces: for rebuilding and for checking them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from events.keys import Keys
from events.values import Millis, TicketId
from projections.ranking.orders import Orders, member
from projections.redis import layout
from projections.redis.layout import Write
from projections.state import State, Touched
from projections.totals import BLOCK

T = TypeVar("T")

_PIECE = 200
_BODY_TEXT_PER_PIECE = 500_000


def hashes(keys: Keys) -> tuple[str, ...]:
    return keys.tickets, keys.bodies, keys.families, keys.holders, keys.attempts


def sorted_sets(keys: Keys) -> tuple[str, ...]:
    return keys.ready, keys.catalog, keys.history


def pieces(state: State, keys: Keys, now: Callable[[], Millis]) -> Iterator[list[Write]]:
    """The writes that fill empty projections, the history and the summary aside.

    The state may move on between pieces. Each piece is true when it is taken, and together they
    cover all that stayed as it was; `take_writes` has the rest.
    """
    for touched in _every_record(state):
        yield layout.record_writes(state, touched, keys, now())
    orders = state.build_index().orders
    for names in in_groups(list(orders.named)):
        yield from _order_pieces(orders, names, keys)


def in_groups(items: Iterable[T], size: int = _PIECE) -> Iterator[list[T]]:
    items = iter(items)
    while group := list(islice(items, size)):
        yield group


def _every_record(state: State) -> Iterator[Touched]:
    for ids in in_groups(list(state.tickets)):
        touched = Touched()
        touched.tickets = dict.fromkeys(ids)
        yield touched
    for numbers in in_groups(range(1, len(state.attempts) + 1), BLOCK):
        touched = Touched()
        touched.attempts = numbers
        yield touched
    for numbers in in_groups(range(1, len(state.hold_marks) + 1)):
        touched = Touched()
        touched.hold_marks = numbers
        yield touched
    for numbers in in_groups(range(1, len(state.remarks) + 1)):
        touched = Touched()
        touched.remarks = numbers
        yield touched
    for ids in _body_groups(state):
        touched = Touched()
        touched.bodies = set(ids)
        yield touched
    for ids in in_groups(list(state.families)):
        touched = Touched()
        touched.families = touched.withheld = set(ids)
        touched.affinities = {(each, id) for id in ids for each in state.families[id].warm_until}
        yield touched
    for ids in in_groups(list(state.holders)):
        touched = Touched()
        touched.holders = set(ids)
        yield touched


def _body_groups(state: State) -> Iterator[list[TicketId]]:
    group: list[TicketId] = []
    text = 0
    for ticket in list(state.bodies):
        group.append(ticket)
        text += len(state.bodies.get(ticket, ""))
        if len(group) == _PIECE or text >= _BODY_TEXT_PER_PIECE:
            yield group
            group, text = [], 0
    yield group


def _order_pieces(orders: Orders, names: list[str], keys: Keys) -> Iterator[list[Write]]:
    members: dict[str, bool] = {}
    for name in names:
        past = ""
        while entries := orders.following(name, past, _PIECE):
            members.update((member(name, entry), True) for entry in entries)
            past = entries[-1]
            if len(members) >= _PIECE:
                yield layout.set_writes(keys.ready, members)
                members = {}
    yield layout.set_writes(keys.ready, members)
