"""Which task of a plan is which ticket of the queue. docs/plans.md gives the rules.

Most plans are numbered from 1 each time they are written, so a task is known by its exact title in
its section. In doubt it is a new task: doing work twice is safer than skipping it.
"""

import re
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Set
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from msgspec import Struct

from dispatcher.imports.titles import own_text, plain_title, same_text, title_digest
from events.values import TERMINAL, Origin, SourceTicket, TicketId
from projections.model import Ticket

LEFT, FORGOTTEN = 1, 2
"""The values of `Origin.missed` for a task that is no longer in its plan."""

_TOP = ""
"""The section of the tasks that stand under no heading."""
_LEVELS_COMPARED = 8

# What tells namesakes apart, strongest first. Those alike in all of it are paired in order.
_Evidence = tuple[tuple[str, ...], ...]
_OF_TASKS: _Evidence = (
    ("text", "follows", "written", "key"),
    ("text", "follows"),
    ("text", "written"),
    ("text",),
    ("follows",),
    ("written",),
    ("title",),
)
_OF_SECTIONS: _Evidence = (
    ("path", "holds", "follows", "written"),
    ("path", "holds"),
    ("path", "written"),
    ("path", "follows"),
    ("path",),
    ("under",),
    ("holds",),
    ("title",),
)

_Key = TypeVar("_Key", bound=Hashable)


class Matching(Struct, kw_only=True):
    """`ids` has the ticket of each task that is not new."""

    ids: dict[TicketId, TicketId] = {}
    moved: list[TicketId] = []
    """The tasks that were found in another section."""
    renamed: list[tuple[TicketId, TicketId]] = []
    """A section's ticket, and the section of the file that it was taken for."""
    replaces: dict[TicketId, TicketId] = {}
    """For a new task, the finished ticket whose place it has taken."""


class _Task(Struct, frozen=True, kw_only=True, gc=False):
    """A task or a section, in the file or in the queue. `written` is its title as it was typed."""

    id: TicketId
    section: TicketId
    title: str
    written: str
    body: str
    text: str
    under: str
    path: tuple[str, ...]
    holds: frozenset[str]
    """The titles directly under it. Only a section has any."""
    follows: str
    key: str
    ticked: bool
    missed: int


def origin_of(ticket: Ticket | SourceTicket) -> Origin:
    assert ticket.origin is not None
    return ticket.origin


def is_renaming(old: Set[str], new: Set[str]) -> bool:
    """Whether a section or a file with these titles is the one that is gone, under a new name."""
    return min(len(old), len(new)) >= 2 and (old <= new or new <= old)


def match_by_id(
    tasks: Mapping[TicketId, SourceTicket], said: Mapping[TicketId, SourceTicket]
) -> Matching:
    """The id is the task. A project may change its ids' prefix, or use a forgotten id again."""

    def id_of(ticket: SourceTicket) -> Hashable:
        origin = origin_of(ticket)
        return re.sub(r"(?<!\d)0+(?=\d)", "", origin.key.casefold()), origin.missed == FORGOTTEN

    def number_and_title(ticket: SourceTicket) -> Hashable:
        return origin_of(ticket).key.rpartition("-")[2].lstrip("0"), plain_title(ticket.title)

    matching, free = Matching(), dict(said)
    for signature in (lambda each: (id_of(each), each.title), id_of, number_and_title):
        alike: dict[Hashable, list[TicketId]] = {}
        for id, ticket in free.items():
            alike.setdefault(signature(ticket), []).append(id)
        for id, task in tasks.items():
            if id not in matching.ids and (olds := alike.get(signature(task))):
                matching.ids[id] = free.pop(olds.pop(0)).id
    return matching


def match_by_title(
    tasks: Mapping[TicketId, SourceTicket],
    said: Mapping[TicketId, SourceTicket],
    queued: Mapping[TicketId, Ticket],
    headings: Iterable[str] = (),
) -> Matching:
    """`said` has the plan's tickets as it last described them. `headings` include empty ones."""
    return _Matcher(_tasks(tasks), _tasks(said), queued, headings).match()


class _Matcher:
    def __init__(
        self,
        new: dict[TicketId, _Task],
        old: dict[TicketId, _Task],
        queued: Mapping[TicketId, Ticket],
        headings: Iterable[str],
    ) -> None:
        self._new, self._old, self._queued = new, old, queued
        self._matching = Matching()
        self._ids = self._matching.ids
        self._taken: set[TicketId] = set()
        self._was: dict[TicketId, set[TicketId]] = {_TOP: {_TOP}}  # a section's old sections
        self._titles = {task.title for task in new.values()}
        self._digests = {"", *(title_digest(task.written) for task in new.values())}
        self._emptied = set(map(plain_title, headings)) - self._titles

    def match(self) -> Matching:
        present = [old for old in self._old.values() if not old.missed]
        absent = [old for old in self._old.values() if self._may_return(old)]
        for olds in (present, absent):
            self._pair_sections([old for old in olds if old.holds])
        self._pair_renamed_sections(present)
        for olds in (present, [old for old in absent if not old.holds]):
            self._pair_in_place(olds)
            self._pair_moved(olds)
        self._favour_ticked(present)
        self._part_rewritten(present)
        self._find_replaced(present)
        self._matching.moved = [
            id
            for id, old in self._ids.items()
            if not self._new[id].holds
            and self._old[old].section not in self._was.get(self._new[id].section, ())
        ]
        return self._matching

    def _is_finished(self, old: _Task) -> bool:
        """A task that was cancelled for leaving the plan is still to be done if it returns."""
        ticket = self._queued[old.id]
        return ticket.finished and not (old.missed and ticket.source_status == "cancelled")

    def _may_return(self, old: _Task) -> bool:
        return old.missed == LEFT or (old.missed == FORGOTTEN and not self._is_finished(old))

    def _unpaired(self) -> list[_Task]:
        return [new for new in self._new.values() if new.id not in self._ids]

    def _free(self, olds: Iterable[_Task]) -> list[_Task]:
        return [old for old in olds if old.id not in self._taken]

    def _join(self, old: _Task, new: _Task) -> None:
        self._ids[new.id] = old.id
        self._taken.add(old.id)
        if new.holds:
            self._was.setdefault(new.id, set()).add(old.id)

    def _pair_sections(self, olds: list[_Task]) -> None:
        by_title = _grouped(olds, attrgetter("title"))
        sections = (new for new in self._unpaired() if new.holds)
        for title, news in _grouped(sections, attrgetter("title")).items():
            for old, new in _pairs(by_title.get(title, []), news, _OF_SECTIONS):
                self._join(old, new)

    def _pair_renamed_sections(self, present: list[_Task]) -> None:
        """One section may also become two, or two become one."""
        stayed = self._emptied | {new.title for new in self._unpaired()}
        gone = {o.id: o.holds for o in self._free(present) if o.holds and o.title not in stayed}
        came = {new.id: new.holds for new in self._unpaired() if new.holds}
        old_top, new_top = _at_the_top(present), _at_the_top(self._new.values())
        if not new_top:
            gone[_TOP] = old_top
        if not old_top:
            came[_TOP] = new_top
        for old, new in _renamings(gone, came):
            if _TOP in (old, new) or old in self._taken or new in self._ids:
                self._was.setdefault(new, set()).add(old)
            else:
                self._join(self._old[old], self._new[new])
            if _TOP not in (old, new):
                self._matching.renamed.append((old, new))

    def _pair_in_place(self, olds: list[_Task]) -> None:
        by_place = _by_section(self._free(olds), attrgetter("title"))
        places = _grouped(self._unpaired(), attrgetter("section", "title"))
        for (section, title), news in places.items():
            self._pair(list(chain(*self._once_in(section, by_place.get(title, {})))), news)

    def _once_in(self, section: TicketId, olds: dict[TicketId, list[_Task]]) -> list[list[_Task]]:
        """Of `olds`, by their sections, those that stood in what is now `section`."""
        were = self._was.get(section, set())
        fewer, more = (were, olds) if len(were) < len(olds) else (olds.keys(), were)
        return [olds[was] for was in sorted(fewer) if was in more]

    def _pair_moved(self, olds: list[_Task]) -> None:
        """A task may leave a section that is still there. One that nobody began loses nothing."""
        news = self._unpaired()
        stayed = self._emptied | {new.title for new in news}
        there = {old.id for old in self._old.values() if old.title in stayed} | self._taken
        there.update(old for was in self._was.values() for old in was if old != _TOP)
        if _at_the_top(self._new.values()) or _at_the_top(olds) <= self._titles:
            there.add(_TOP)
        movable = (
            old
            for old in self._free(olds)
            if old.section in there
            or not (self._queued[old.id].last_attempt or self._is_finished(old))
        )
        by_title = _grouped(movable, attrgetter("title"))
        for title, namesakes in _grouped(news, attrgetter("title")).items():
            self._pair(by_title.get(title, []), namesakes)

    def _pair(self, olds: list[_Task], news: list[_Task]) -> None:
        """All have one title. Ticked tasks have the first pick of the finished tickets."""

        def pair(fits: Callable[[_Task], bool], tasks: Iterable[_Task]) -> None:
            if left := [new for new in tasks if new.id not in self._ids]:
                fitting = self._less_doubtful(list(filter(fits, self._free(olds))), len(left))
                for old, new in _pairs(fitting, left, _OF_TASKS):
                    self._join(old, new)

        if ticked := [new for new in news if new.ticked and not new.holds]:
            for fits in (attrgetter("ticked"), self._is_finished, bool):
                pair(fits, ticked)
        pair(bool, (new for new in news if not new.holds))
        # Subtasks that are added to a finished task need a parent that is open.
        pair(lambda old: not self._queued[old.id].finished_in_warp, news)

    def _less_doubtful(self, olds: list[_Task], wanted: int) -> list[_Task]:
        """If one of two twins was deleted, and nothing shows which, it was the finished one."""
        if len(olds) <= wanted:
            return olds
        unfinished = [old for old in olds if not self._is_finished(old)]
        # A twin has a place if the task above it is still in the plan, and is above no other.
        above = Counter(old.follows for old in olds)
        placed = {follows for follows, twins in above.items() if twins == 1} & self._digests
        adrift = {old.text for old in unfinished if old.follows not in placed}
        doubtful = [old.id for old in olds if self._is_finished(old) and old.text in adrift]
        deleted = set(doubtful[: len(olds) - wanted])
        return [old for old in olds if old.id not in deleted]

    def _favour_ticked(self, present: list[_Task]) -> None:
        """A ticked task that is one too many for its title is the finished one, wherever it is."""
        spare = {old.title for old in self._free(present)}
        extra = [n for n in self._unpaired() if n.ticked and not n.holds and n.title not in spare]
        finished = (new for new, _old in self._finished_though_unticked()) if extra else ()
        by_title = _grouped(finished, attrgetter("title"))
        for new in extra:
            if rivals := by_title.get(new.title):
                self._ids[new.id] = self._ids.pop(rivals.pop().id)

    def _finished_though_unticked(self) -> list[tuple[_Task, _Task]]:
        pairs = ((self._new[new], self._old[old]) for new, old in self._ids.items())
        return [(n, o) for n, o in pairs if not (n.ticked or n.holds) and self._is_finished(o)]

    def _part_rewritten(self, present: list[_Task]) -> None:
        """In a plan that was written anew, a familiar title with another body is other work."""
        dropped = any(not old.holds for old in self._free(present))
        anew = dropped and any(not new.holds for new in self._unpaired())
        for new, old in self._finished_though_unticked():
            if (anew or old.missed) and not _asks_the_same(old, new):
                self._taken.remove(self._ids.pop(new.id))

    def _find_replaced(self, present: list[_Task]) -> None:
        dropped = (old for old in self._free(present) if not old.holds)
        by_place = _by_section(dropped, attrgetter("follows"))
        above: dict[TicketId, str] = {}  # in each section, as the queue knows the last task so far
        for new in self._new.values() if by_place else ():
            old = self._old.get(self._ids.get(new.id, _TOP))
            if old is None and not new.holds:
                there = self._once_in(new.section, by_place.get(above.get(new.section, ""), {}))
                old = next((group.pop(0) for group in there if group), None)
                if old and self._is_finished(old) and not new.ticked:
                    self._matching.replaces[new.id] = old.id
            above[new.section] = title_digest((old or new).written)


def _tasks(tickets: Mapping[TicketId, SourceTicket]) -> dict[TicketId, _Task]:
    titles = {id: plain_title(ticket.title) for id, ticket in tickets.items()}
    holds: dict[TicketId, set[str]] = {}
    for id, ticket in tickets.items():
        parent = tickets.get(ticket.parent or _TOP)
        if parent and origin_of(parent).missed == origin_of(ticket).missed:
            holds.setdefault(parent.id, set()).add(titles[id])
    tasks = {}
    for id, ticket in tickets.items():
        origin = origin_of(ticket)
        path = tuple(titles[each] for each in _above(ticket, tickets)) if id in holds else ()
        tasks[id] = _Task(
            id=id,
            section=ticket.parent or _TOP,
            title=titles[id],
            written=ticket.title,
            body=ticket.body,
            text=own_text(ticket.body),
            under=path[0] if path else "",
            path=path,
            holds=frozenset(holds.get(id, ())),
            follows=origin.follows,
            key=origin.key,
            ticked=ticket.status in TERMINAL,
            missed=origin.missed,
        )
    return tasks


def _above(ticket: SourceTicket, tickets: Mapping[TicketId, SourceTicket]) -> Iterator[TicketId]:
    for _ in range(_LEVELS_COMPARED):  # parents are not yet checked for cycles
        if ticket.parent is None or ticket.parent not in tickets:
            return
        yield (ticket := tickets[ticket.parent]).id


def _at_the_top(tasks: Iterable[_Task]) -> frozenset[str]:
    return frozenset(task.title for task in tasks if task.section == _TOP and not task.holds)


def _asks_the_same(old: _Task, new: _Task) -> bool:
    """A task's subtasks may also have become its text."""
    if same_text(old.body, new.body):
        return True
    text = plain_title(new.text)
    return bool(old.holds) and all(title in text for title in old.holds)


def _grouped(tasks: Iterable[_Task], key: Callable[[_Task], _Key]) -> dict[_Key, list[_Task]]:
    groups: dict[_Key, list[_Task]] = {}
    for task in tasks:
        groups.setdefault(key(task), []).append(task)
    return groups


def _by_section(
    tasks: Iterable[_Task], key: Callable[[_Task], str]
) -> dict[str, dict[TicketId, list[_Task]]]:
    groups = _grouped(tasks, key).items()
    return {each: _grouped(group, attrgetter("section")) for each, group in groups}


def _pairs(olds: list[_Task], news: list[_Task], evidence: _Evidence) -> list[tuple[_Task, _Task]]:
    if len(olds) == len(news) == 1:
        return [(olds[0], news[0])]
    pairs: list[tuple[_Task, _Task]] = []
    for fields in evidence:
        signature = attrgetter(*fields)
        alike = {each: deque(group) for each, group in _grouped(olds, signature).items()}
        found = {n.id: (o.popleft(), n) for n in news if (o := alike.get(signature(n)))}
        pairs += found.values()
        taken = {old.id for old, _new in found.values()}
        olds = [old for old in olds if old.id not in taken]
        news = [new for new in news if new.id not in found]
    return pairs


def _renamings(
    gone: dict[TicketId, frozenset[str]], came: dict[TicketId, frozenset[str]]
) -> Iterator[tuple[TicketId, TicketId]]:
    """Each has a section's titles. Sections with the very same titles are paired off first."""
    alike: dict[frozenset[str], deque[TicketId]] = {}
    for id, titles in gone.items():
        alike.setdefault(titles, deque()).append(id)
    gone, came = dict(gone), dict(came)
    for id, titles in list(came.items()):
        if alike.get(titles) and is_renaming(titles, titles):
            old = alike[titles].popleft()
            del gone[old], came[id]
            yield old, id
    yield from _within(gone, came)
    yield from ((old, new) for new, old in _within(came, gone))


def _within(
    parts: dict[TicketId, frozenset[str]], wholes: dict[TicketId, frozenset[str]]
) -> Iterator[tuple[TicketId, TicketId]]:
    """Each section of `parts`, with the first of `wholes` that has all of its titles."""
    holders: dict[str, list[TicketId]] = {}
    for id, titles in wholes.items():
        for title in titles:
            holders.setdefault(title, []).append(id)
    for id, titles in parts.items():
        fewest = min((holders.get(title, []) for title in titles), key=len, default=[])
        fitting = (w for w in fewest if titles < wholes[w] and is_renaming(titles, wholes[w]))
        if (whole := next(fitting, None)) is not None:
            yield id, whole
