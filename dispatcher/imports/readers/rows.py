"""What every reader gives: rows as the source spells them, before any of it is interpreted."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import itemgetter

from msgspec import Struct

from dispatcher.imports.formats import Format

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
    cut_off: frozenset[str] = frozenset()
    """The fields whose cells are missing from the end of a short row."""
    file: str = ""
    """Its own file, if the backlog is a folder."""


class Export(Struct, kw_only=True):
    """A file whose format is known. Reading `rows` may fill in what follows it."""

    format: Format
    rows: Iterable[Row] = ()
    order: list[Steps] = []
    dates: Callable[[], Iterable[str]] = tuple
    """Every date in the file, as evidence for whether days or months come first."""
    absent: frozenset[str] = frozenset()
    """The fields of a ticket that this export leaves out altogether."""
    skipped: int = 0
    deleted: set[str] = set()
    unterminated: str | None = None
    """The id of the last row, if no line break follows it: the file may have been cut there."""
    part: str = ""
    """Which of the file's plans this is, if it holds several."""
    notes: list[str] = []


def lines_of(text: str) -> Iterator[str]:
    """One at a time, with their ends: a copy of a large file would double the memory in use."""
    return map(itemgetter(0), re.finditer(".+\n?|\n", text))


def with_sections(body: str | None, sections: Mapping[str, object]) -> str:
    """An agent sees only the body, so it gets everything that the source says about the work."""
    parts = [body or ""]
    for heading, content in sections.items():
        if isinstance(content, list):
            content = "\n".join(f"- {item}" for item in content)
        if content:
            parts.append(f"## {heading}\n\n{content}")
    return "\n\n".join(filter(None, parts))
