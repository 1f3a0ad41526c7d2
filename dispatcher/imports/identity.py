"""Which task of a plan is which ticket of the queue.

A plan's own numbers shift when a task is inserted, and many plans have none. So a task is known by
its title and its surroundings, and keeps the id that it was given when it first arrived.
"""

import hashlib
import re
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from difflib import SequenceMatcher
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.imports.backlog import Backlog
from dispatcher.imports.words import slug
from dispatcher.rules.importing import last_said
from events.values import TERMINAL, Origin, SourceTicket, TicketId
from projections import lists
from projections.model import Ticket
from projections.queries.source import Source

GONE = 2
"""A task that is missing from this many readings has left its plan."""

_SAME_PLACE: tuple[tuple[str, ...], ...] = (
    ("title", "path", "follows", "body", "ticked"),
    ("title", "path", "follows"),
    ("title", "path", "body"),
    ("title", "path"),
)
_MOVED = (("title", "under", "follows"), ("title", "under"), ("title", "follows"), ("title",))


class Identified(Struct, frozen=True, kw_only=True):
    """A plan whose tasks have their tickets' ids, and every ticket that has come from it."""

    backlog: Backlog
    queued: dict[TicketId, Ticket]
    said: dict[TicketId, SourceTicket]


class _Task(Struct, frozen=True, kw_only=True, gc=False):
    """What a task is recognised by, in the file or in the queue."""

    id: TicketId
    parent: TicketId | None
    title: str
    under: str
    path: int
    follows: str
    key: str
    body: str
    epic: bool
    ticked: bool
    missed: int


def identify(
    backlog: Backlog, queue: Source, prefix: str, taken: set[TicketId], among_others: bool
) -> Identified:
    """`taken` has the ids of the import's other files, and gains this one's."""
    folder = slug(backlog.source.short_name) + "/"
    plan, earlier = _plan_name(backlog, queue, prefix, folder)
    queued = queue.fetch_tickets(queue.listed(lists.FROM_PLAN + earlier))
    bodies = queue.fetch_bodies(queued)
    said = {id: last_said(ticket, bodies.get(id, "")) for id, ticket in queued.items()}
    backlog = replace(backlog, tickets=dict(_with_origins(backlog, plan)))
    ids = _Matcher(backlog, said, queued).match() if said else {}
    if said and backlog.unterminated and backlog.unterminated not in ids:
        backlog = _without_stump(backlog, [said[id] for id in said.keys() - ids.values()])

    bases = {id: _base(backlog, id) for id in backlog.tickets if id not in ids}
    if said:
        folder = "".join(next(iter(said)).removeprefix(prefix).rpartition("/")[:2])
    elif not (among_others or queue.fetch_tickets(prefix + base for base in bases.values())):
        folder = ""
    taken.update(said)
    ids |= _unused({id: prefix + folder + base for id, base in bases.items()}, queue, taken)
    # A finished task may be deleted from the plan while others still name it.
    finished = (ticket for ticket in queued.values() if ticket.finished and ticket.origin)
    names = {prefix + name: t.id for t in finished for name in (t.title, _origin(t).key)}
    renamed = backlog.renamed(ids)
    renamed.aliases = names
    return Identified(backlog=renamed, queued=queued, said=said)


def _origin(ticket: Ticket | SourceTicket) -> Origin:
    assert ticket.origin is not None
    return ticket.origin


def _base(backlog: Backlog, id: TicketId) -> str:
    return backlog.keys.get(id) or slug(backlog.tickets[id].title)


def _digest(text: bytes) -> str:
    return hashlib.blake2b(text, digest_size=4).hexdigest()


def _plan_name(backlog: Backlog, queue: Source, prefix: str, folder: str) -> tuple[str, str]:
    """Its name, and the name that the queue knows it by if it was moved or is piped in."""
    source = backlog.source
    variant = f"#{backlog.part}#{prefix}" if backlog.part or prefix else ""
    name = (source.plan_name or "-" + _digest(source.contents[""])) + variant
    if next(queue.listed(lists.FROM_PLAN + name), None) is not None:
        return name, name
    titles = {
        prefix + front + _base(backlog, id): ticket.title
        for id, ticket in backlog.tickets.items()
        for front in ("", folder)
    }
    alike = (t for id, t in queue.fetch_tickets(titles).items() if t.title == titles[id])
    for other, count in Counter(t.origin.plan for t in alike if t.origin).most_common(1):
        moved = not (source.root / other.partition("#")[0]).exists()
        if 2 * count >= len(backlog.tickets) and (moved or source.is_stream):
            return other if source.is_stream else name, other
    return name, name


def _with_origins(backlog: Backlog, plan: str) -> Iterator[tuple[TicketId, SourceTicket]]:
    last: dict[TicketId | None, str] = {}
    for id, ticket in backlog.tickets.items():
        follows = last.get(ticket.parent, "")
        last[ticket.parent] = _digest(ticket.title.casefold().encode())
        yield id, replace(ticket, origin=Origin(plan, backlog.keys.get(id, ""), follows))


def _without_stump(backlog: Backlog, missing: list[SourceTicket]) -> Backlog:
    """A file cut in the middle of a line ends in the beginning of a task that is missing."""
    stump = backlog.tickets[backlog.unterminated or ""]
    start = stump.title.casefold()
    for ticket in missing:
        origin = _origin(ticket)
        written = (ticket.title, f"{origin.key} {ticket.title}", f"{origin.key}. {ticket.title}")
        if not origin.missed and any(each.casefold().startswith(start) for each in written):
            tickets = {id: each for id, each in backlog.tickets.items() if each is not stump}
            return replace(backlog, tickets=tickets, unterminated=None)
    return backlog


def _unused(bases: dict[TicketId, str], queue: Source, taken: set[TicketId]) -> dict[str, TicketId]:
    """An id for each that nothing has yet: its base, or else that and a number."""
    ids: dict[str, TicketId] = {}
    tries: Counter[str] = Counter()
    while bases:
        for handle, base in bases.items():
            id = base
            while id in taken:
                tries[base] += 1
                id = f"{base}-{tries[base] + 1}"
            taken.add(id)
            ids[handle] = id
        clashes = queue.fetch_tickets(ids[handle] for handle in bases)
        bases = {handle: base for handle, base in bases.items() if ids[handle] in clashes}
    return ids


class _Matcher:
    """Pairs tasks with tickets, on the strongest evidence first."""

    def __init__(
        self, backlog: Backlog, said: dict[TicketId, SourceTicket], queued: dict[TicketId, Ticket]
    ) -> None:
        self._backlog, self._queued = backlog, queued
        self._new = _tasks(backlog.tickets)
        self._old = dict(sorted(_tasks(said).items(), key=lambda each: each[1].missed >= GONE))
        self._old_parents = {id: task.parent for id, task in self._old.items()}
        self._ids: dict[TicketId, TicketId] = {}

    def match(self) -> dict[TicketId, TicketId]:
        # The next plan may be written over the last, with the same numbers and a few same titles.
        revised = self._is_a_revision()
        lasting = revised and self._backlog.traits.lasting_ids
        children = list(self._new.values())
        if lasting:
            self._pair(("title", "key"))
        for evidence in _SAME_PLACE:
            self._pair(evidence)
        for evidence in _MOVED if revised else ():
            self._pair(evidence, lambda old, new: old.missed < GONE)
        self._pair(("key",), lambda old, new: bool(new.key) and (lasting or _reworded(old, new)))
        self._pair(("path", "follows"), _reworded)
        for child in reversed(children):
            self._pair_parents(child)
        return self._ids

    def _is_a_revision(self) -> bool:
        old, new = (
            {task.title for task in tasks.values() if not task.epic and task.missed < GONE}
            for tasks in (self._old, self._new)
        )
        return 2 * len(old & new) >= min(len(old), len(new)) and bool(old & new or not old)

    def _pair(
        self, evidence: tuple[str, ...], fits: Callable[[_Task, _Task], bool] = lambda *_: True
    ) -> None:
        """Tasks that are alike in all of this are paired in the order they stand."""
        signature = attrgetter(*evidence)
        alike: dict[Hashable, deque[_Task]] = {}
        for old in self._old.values() if self._new else ():
            alike.setdefault(signature(old), deque()).append(old)
        for new in list(self._new.values()):
            olds = alike.get(signature(new))
            if olds and fits(olds[0], new) and not self._would_withhold(olds[0], new):
                self._join(olds.popleft().id, new.id)

    def _pair_parents(self, child: _Task) -> None:
        """A section with a new heading is still the section that its tasks were in."""
        if child.parent in self._new and child.id in self._ids:
            old = self._old.get(self._old_parents[self._ids[child.id]] or "")
            if old and old.epic and not self._would_withhold(old, self._new[child.parent]):
                self._join(old.id, child.parent)

    def _would_withhold(self, old: _Task, new: _Task) -> bool:
        """Subtasks that are added to a finished task need a parent that is open."""
        return new.epic and not old.epic and self._queued[old.id].finished_in_warp

    def _join(self, old: TicketId, new: TicketId) -> None:
        self._ids[new] = old
        del self._old[old], self._new[new]


def _tasks(tickets: dict[TicketId, SourceTicket]) -> dict[TicketId, _Task]:
    parents = {ticket.parent for ticket in tickets.values()}
    tasks = {}
    for id, ticket in tickets.items():
        above, origin = _titles_above(ticket, tickets), _origin(ticket)
        tasks[id] = _Task(
            id=id,
            parent=ticket.parent,
            title=ticket.title.casefold(),
            under=above[0] if above else "",
            path=hash(above),
            follows=origin.follows,
            key=origin.key.casefold(),
            body=ticket.body,
            epic=id in parents or ticket.epic,
            ticked=ticket.status in TERMINAL,
            missed=origin.missed,
        )
    return tasks


def _titles_above(ticket: SourceTicket, tickets: dict[TicketId, SourceTicket]) -> tuple[str, ...]:
    titles: list[str] = []
    while ticket.parent in tickets and len(titles) < 8:  # parents are not yet checked for cycles
        ticket = tickets[ticket.parent]
        titles.append(ticket.title.casefold())
    return tuple(titles)


def _reworded(old: _Task, new: _Task) -> bool:
    """Words were added, or dropped, or respelled. To swap one for another makes another task."""
    if old.missed >= GONE:
        return False
    if old.key and old.body and old.body == new.body and len(old.body) > 80:
        return True
    shorter, longer = sorted((re.findall(r"\w+", task.title) for task in (old, new)), key=len)
    return bool(shorter) and all(any(_alike(word, each) for each in longer) for word in shorter)


def _alike(word: str, other: str) -> bool:
    if word == other or not (word.isalpha() and other.isalpha()):
        return word == other
    return min(len(word), len(other)) > 3 and SequenceMatcher(None, word, other).ratio() >= 0.85
