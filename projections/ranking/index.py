"""The ready index: a tournament that lets a ranking skip whole groups of tickets at a step.

Tickets with one set of labels and one plan are of one *kind*, and those of a kind that have one
parent share a *bucket*. Each bucket's best ticket stands in its parent's *family* order and, unless
the family is withheld, in the order of its kind. Each kind's best stands in the *lane* of each of
its labels, and in the lane of all.
The buckets of *loose* tickets, which have no parent, stand directly in lanes of their own.
A holder's *stock* lists the parents in which it is warm and that have a ticket on offer.

Tickets that others wait for, themselves or through an epic, also stand in a second tournament, so
that they can be put first. `walk.py` has a worked example.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from hashlib import blake2b

from events.values import Filters, Holder, Millis, TicketId
from projections.model import Ticket
from projections.ranking.orders import Orders
from projections.ranking.shortlist import Shortlist

EVERY, AWAITED = "", "!"
"""The two tournaments, by what comes before the names of their orders."""
EMERGENCIES = "e"
"""The P0 tickets, longest ready first."""
LANES = "l"
LOOSE_LANES = "o"
"""Each of these two names its lane of all, and with a label appended, that label's lane."""

_FEW_PARENTS = 8
_SHORTLISTS_PER_HOLDER = 16
_DIGITS = re.compile("([0-9]+)")


def place(ticket: Ticket) -> str:
    """Text that sorts as tickets do: by priority, then age, then id in natural order."""
    parts = _DIGITS.split(ticket.id)
    for at in range(1, len(parts), 2):
        number = parts[at].lstrip("0")
        parts[at] = f"0{chr(48 + len(number))}{number}"
    return f"{ticket.priority}{ticket.created_at:012x}{''.join(parts)}\0{ticket.id}"


def id_at(entry: str) -> TicketId:
    return entry.rpartition("\0")[2]


def ready_since_at(emergency: str) -> Millis:
    return int(emergency.partition("\0")[0], 16)


@lru_cache(maxsize=4096)
def kind_order(labels: tuple[str, ...], plan: str) -> str:
    name = "k" + "\x1f".join(sorted(labels))
    # A digest, because a plan's path may be long, and may hold any character.
    return f"{name}\x1e{blake2b(plan.encode(), digest_size=8).hexdigest()}" if plan else name


def bucket_order(ticket: Ticket) -> str:
    return _bucket(ticket.parent or "", kind_order(ticket.labels, ticket.plan))


def _bucket(parent: str, kind: str) -> str:
    return f"b{parent}\x1f{kind}"


def family_order(parent: TicketId) -> str:
    return "f" + parent


def stock_order(holder: Holder) -> str:
    return "s" + holder


class Tournament:
    """Keeps each order's best entry standing in the orders above it."""

    def __init__(self, name: str, orders: Orders, tickets: dict[TicketId, Ticket]) -> None:
        self._name, self._orders, self._tickets = name, orders, tickets

    def add(self, ticket: Ticket, withheld: bool) -> None:
        entry = place(ticket)
        head = self._orders.add(self._name + bucket_order(ticket), entry)
        if head is None or entry < head:
            self._crown_bucket(ticket, head, entry, withheld)

    def remove(self, ticket: Ticket, withheld: bool) -> None:
        bucket = self._name + bucket_order(ticket)
        head = self._orders.named[bucket][0]
        if id_at(head) == ticket.id:
            self._crown_bucket(ticket, head, self._orders.remove(bucket, head), withheld)
        else:
            self._orders.remove(bucket, place(ticket))

    def set_withheld(self, parent: TicketId, withheld: bool) -> None:
        for head in self._orders.named.get(self._name + family_order(parent), ()):
            self._set_bucket_withheld(head, withheld)

    def set_kind_withheld(self, parent: TicketId, kind: str, withheld: bool) -> None:
        if bucket := self._orders.named.get(self._name + _bucket(parent, kind)):
            self._set_bucket_withheld(bucket[0], withheld)

    def _set_bucket_withheld(self, head: str, withheld: bool) -> None:
        self._crown_kind(self._tickets[id_at(head)], *((head, None) if withheld else (None, head)))

    def _crown_bucket(
        self, ticket: Ticket, old: str | None, new: str | None, withheld: bool
    ) -> None:
        if ticket.parent is None:
            self._crown_lanes(LOOSE_LANES, ticket.labels, old, new)
            return
        self._orders.swap(self._name + family_order(ticket.parent), old, new)
        if not withheld:
            self._crown_kind(ticket, old, new)

    def _crown_kind(self, ticket: Ticket, old: str | None, new: str | None) -> None:
        kind = kind_order(ticket.labels, ticket.plan)
        before, after = self._orders.swap(self._name + kind, old, new)
        if before is not after:
            self._crown_lanes(LANES, ticket.labels, before, after)

    def _crown_lanes(
        self, lanes: str, labels: tuple[str, ...], old: str | None, new: str | None
    ) -> None:
        self._orders.swap(self._name + lanes, old, new)
        for label in labels:
            self._orders.swap(self._name + lanes + label, old, new)


class ReadyIndex:
    """Keeps the tournaments, the emergencies and the stocks true as tickets come and go."""

    def __init__(self, tickets: dict[TicketId, Ticket]) -> None:
        self.orders = Orders()
        self._tickets = tickets
        self._every = Tournament(EVERY, self.orders, tickets)
        self._awaited = Tournament(AWAITED, self.orders, tickets)
        self.shortlists: dict[Holder, dict[Filters, Shortlist]] = {}

    def add(self, ticket: Ticket, withheld: bool) -> None:
        self._every.add(ticket, withheld)
        if ticket.needed:
            self._awaited.add(ticket, withheld)
        if ticket.priority == 0:
            self.orders.add(EMERGENCIES, _emergency(ticket))

    def remove(self, ticket: Ticket, withheld: bool) -> None:
        self._every.remove(ticket, withheld)
        if ticket.needed:
            self._awaited.remove(ticket, withheld)
        if ticket.priority == 0:
            self.orders.remove(EMERGENCIES, _emergency(ticket))

    def set_withheld(self, parent: TicketId, withheld: bool) -> None:
        """Hide or show a whole family, at a cost that does not grow with its buckets' sizes."""
        self._every.set_withheld(parent, withheld)
        self._awaited.set_withheld(parent, withheld)

    def set_kinds_withheld(self, parent: TicketId, kinds: Iterable[str], withheld: bool) -> None:
        """Hide or show only these of a family's buckets."""
        for kind in kinds:
            self._every.set_kind_withheld(parent, kind, withheld)
            self._awaited.set_kind_withheld(parent, kind, withheld)

    def stock(self, holder: Holder, parent: TicketId, present: bool) -> None:
        if present:
            self.orders.add(stock_order(holder), parent)
        elif self.orders.remove(stock_order(holder), parent) is None:
            self.shortlists.pop(holder, None)
        if self.shortlists:
            self.reconsider(holder, parent, present)

    def reconsider(self, holder: Holder, parent: TicketId, present: bool = True) -> None:
        """A parent in a holder's stock may have a better ticket than it had, or has left."""
        for shortlist in self.shortlists.get(holder, {}).values():
            shortlist.place(parent, "" if present else None)

    def best_in_stock(self, holder: Holder, filters: Filters) -> Iterator[str]:
        named = self.orders.named
        parents = named.get(stock_order(holder), ())
        if len(parents) <= _FEW_PARENTS:
            return iter(sorted([named[family_order(parent)][0] for parent in parents]))
        shortlists = self.shortlists.setdefault(holder, {})
        if filters not in shortlists:
            if len(shortlists) == _SHORTLISTS_PER_HOLDER:
                del shortlists[next(iter(shortlists))]
            shortlists[filters] = Shortlist(parents, partial(self._best_admitted, filters))
        return iter(shortlists[filters])

    def _best_admitted(self, filters: Filters, parent: TicketId) -> str | None:
        for head in self.orders.named[family_order(parent)]:
            ticket = self._tickets[id_at(head)]
            if filters.admit_kind(ticket.labels, ticket.plan):
                return head
        return None


def _emergency(ticket: Ticket) -> str:
    return f"{ticket.ready_since:012x}\0{ticket.id}"
