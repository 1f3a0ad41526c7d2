"""What every reader gives: rows as the source spells them, before any of it is interpreted."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import itemgetter
from typing import Literal, TypeVar

from msgspec import Struct

from dispatcher.imports.formats import Format

_Task = TypeVar("_Task")

Steps = list[list[str]]
"""Groups of ids that run one after another. The members of a group run together."""


class Row(Struct, gc=False):
    """One ticket. `parents` are candidates, best first; `alias` is another name they may use.

    In a plan, `id` serves only to link the rows, and `key` is the id that the plan wrote, if any.
    """

    line: int
    id: str
    title: str
    body: str = ""
    status: str = ""
    priority: str | float | None = None
    labels: tuple[str, ...] = ()
    created: str = ""
    parents: tuple[str, ...] = ()
    blockers: tuple[str, ...] = ()
    epic: bool = False
    blocks: tuple[str, ...] = ()
    alias: str = ""
    key: str = ""
    assignee: str = ""
    category: str = ""
    completed: bool = False
    cancelled: bool = False
    archived: bool = False
    reason: str = ""
    """Why its status is blocked."""
    withheld: str = ""
    """Why it is blocked even if its status is open."""
    deferred_until: str = ""
    file: str = ""
    """Its own file, if the backlog is a folder."""
    check: str = ""
    """A command, which only a Markdown task may give."""


Role = Literal["step", "criterion", "text", "skipped"]


class Aside(Struct, frozen=True, gc=False):
    """A box or a row that did not become a ticket, and what became of it instead."""

    line: int
    title: str
    role: Role
    why: str = ""
    ticket_id: str | None = None
    """The ticket whose body it is in."""
    ticked: bool = False


class Export(Struct, kw_only=True):
    """A file whose format is known. Reading `rows` may fill in what follows it."""

    format: Format
    rows: Iterable[Row] = ()
    order: list[Steps] = []
    dates: Callable[[], Iterable[str]] = tuple
    """Every date in the file, as evidence for whether days or months come first."""
    absent: frozenset[str] = frozenset()
    """The fields of a ticket that this export leaves out altogether."""
    asides: list[Aside] = []
    deleted: set[str] = set()
    part: str = ""
    """Which of the file's plans this is, if it holds several."""
    notes: list[str] = []


def lines_of(text: str) -> Iterator[str]:
    """One at a time, with their ends: a copy of a large file would double the memory in use."""
    return map(itemgetter(0), re.finditer(".+\n?|\n", text))


def blockers_first(blockers: Mapping[_Task, Iterable[_Task]]) -> list[_Task]:
    """The keys in their order, except that one which is waited for moves up before its waiter."""
    placed: dict[_Task, None] = {}
    seen: set[_Task] = set()
    ahead = list(blockers)[::-1]
    while ahead:
        if (last := ahead[-1]) in seen:
            placed[ahead.pop()] = None
        else:
            seen.add(last)
            ahead += [each for each in blockers[last] if each in blockers and each not in seen]
    return list(placed)


def with_sections(body: str | None, sections: Mapping[str, object]) -> str:
    """An agent sees only the body, so it gets everything that the source says about the work."""
    parts = [body or ""]
    for heading, content in sections.items():
        if isinstance(content, list):
            content = "\n".join(f"- {item}" for item in content)
        if content:
            parts.append(f"## {heading}\n\n{content}")
    return "\n\n".join(filter(None, parts))
