"""Which task of a plan is which ticket of the queue.

A plan's own numbers shift when a task is inserted, and many plans have none. So a task is known by
its title and its surroundings, and keeps the id that it was given when it first arrived.
"""

import re
from collections import Counter, deque
from collections.abc import Callable, Hashable
from difflib import SequenceMatcher
from operator import attrgetter

from msgspec import Struct

from dispatcher.imports.backlog import Backlog
from events.values import TERMINAL, Origin, SourceTicket, TicketId
from projections.model import Ticket

GONE = 2
"""A task that is missing from this many readings has left its plan."""

_SIBLINGS_COMPARED = 10
_SAME_PLACE: tuple[tuple[str, ...], ...] = (
    ("title", "path", "follows", "body", "ticked"),
    ("title", "path", "follows"),
    ("title", "path", "body"),
    ("title", "path"),
)
_MOVED = (("title", "under", "follows"), ("title", "under"), ("title", "follows"), ("title",))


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


def origin_of(ticket: Ticket | SourceTicket) -> Origin:
    assert ticket.origin is not None
    return ticket.origin


class Matcher:
    """Pairs tasks with tickets, on the strongest evidence first."""

    def __init__(
        self, backlog: Backlog, said: dict[TicketId, SourceTicket], queued: dict[TicketId, Ticket]
    ) -> None:
        self._unterminated, self._queued = backlog.unterminated, queued
        self._new = _tasks(backlog.tickets)
        self._old = dict(sorted(_tasks(said).items(), key=lambda each: each[1].missed >= GONE))
        self._old_parents = {id: task.parent for id, task in self._old.items()}
        self._in_file = list(self._new.values())
        self._ids: dict[TicketId, TicketId] = {}
        # The next plan may be written over the last, with the same numbers and a few same titles.
        self._revised = self._is_a_revision()
        self._lasting = self._revised and backlog.traits.lasting_ids

    def match_by_title(self) -> None:
        if self._lasting:
            self._pair(("title", "key"))
        for evidence in _SAME_PLACE:
            self._pair(evidence)
        for evidence in _MOVED if self._revised else ():
            self._pair(evidence, lambda old, new: old.missed < GONE)

    def drop_stump(self, settled: bool) -> TicketId | None:
        """A file cut in the middle of a line ends in the beginning of a task that is missing."""
        last = self._new.get(self._unterminated or "")
        for old in self._old.values() if last else ():
            written = (old.title, f"{old.key} {old.title}", f"{old.key}. {old.title}")
            in_doubt = old.missed < (1 if settled else GONE)
            if last and in_doubt and any(each.startswith(last.title) for each in written):
                return self._new.pop(last.id).id
        return None

    def match_the_rest(self) -> dict[TicketId, TicketId]:
        self._pair(
            ("key",) if self._revised else ("key", "path"),
            lambda old, new: bool(new.key) and (self._keeps_its_id(old) or _reworded(old, new)),
        )
        self._pair(("path", "follows"), _reworded)
        for child in reversed(self._in_file):
            self._pair_parents(child)
        self._pair_reworded_siblings()
        return self._ids

    def _keeps_its_id(self, old: _Task) -> bool:
        """The id of a task that has left the plan may be given to another."""
        return self._lasting and old.missed < GONE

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

    def _pair_reworded_siblings(self) -> None:
        left: dict[TicketId | None, list[_Task]] = {}
        for old in self._old.values():
            left.setdefault(old.parent, []).append(old)
        for new in list(self._new.values()):
            siblings = left.get(new.parent and self._ids.get(new.parent, ""), [])
            for old in siblings[:_SIBLINGS_COMPARED]:
                if _reworded(old, new) and not self._would_withhold(old, new):
                    siblings.remove(old)
                    self._join(old.id, new.id)
                    break

    def _would_withhold(self, old: _Task, new: _Task) -> bool:
        """Subtasks that are added to a finished task need a parent that is open."""
        return new.epic and not old.epic and self._queued[old.id].finished_in_warp

    def _join(self, old: TicketId, new: TicketId) -> None:
        self._ids[new] = old
        del self._old[old], self._new[new]


def _tasks(tickets: dict[TicketId, SourceTicket]) -> dict[TicketId, _Task]:
    parents = {ticket.parent for ticket in tickets.values()}
    bodies = Counter(ticket.body for ticket in tickets.values())
    tasks = {}
    for id, ticket in tickets.items():
        above, origin = _titles_above(ticket, tickets), origin_of(ticket)
        tasks[id] = _Task(
            id=id,
            parent=ticket.parent,
            title=ticket.title.casefold(),
            under=above[0] if above else "",
            path=hash(above),
            follows=origin.follows,
            key=origin.key.casefold(),
            body=ticket.body if bodies[ticket.body] == 1 else "",  # boilerplate tells nothing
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
    if min(len(word), len(other)) < 4 or word[0] != other[0]:
        return False
    return sorted(word) == sorted(other) or SequenceMatcher(None, word, other).ratio() >= 0.85
