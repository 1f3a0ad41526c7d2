"""A Backlog.md folder: one Markdown file for each task, with YAML front matter."""

import re
from collections.abc import Mapping
from pathlib import PurePath

import msgspec

from dispatcher.imports.messages import WAITS_FOR, fault, naming, some
from dispatcher.imports.readers.front_matter import FRONT_MATTER, read_front_matter
from dispatcher.imports.readers.rows import Aside, Export, Row
from dispatcher.imports.words import split_list

_NAMED_AS_A_TASK = re.compile(r"[^\W\d]+-\d[\d.]*")
_NUMBER = re.compile(r"(?:\D*-)?(\d+(?:\.\d+)*)")
# Backlog.md accepts `assignee: @ada`, which YAML does not.
_PEOPLE = re.compile(r"^(assignee|reporter):.*(?:\n[ \t]*- .*)*", re.MULTILINE)


class _Task(msgspec.Struct):
    id: str
    title: str
    status: str = ""
    priority: str = ""
    labels: tuple[str, ...] | str = ()
    milestone: str = ""
    created_date: str = ""
    parent_task_id: str = ""
    dependencies: tuple[str, ...] | str = ()


def read_backlog_md(files: Mapping[str, str]) -> Export:
    """`files` has each file's text, by its path within the folder."""
    export = Export(format="Backlog.md")
    rows: dict[str, Row] = {}
    drafts: set[str] = set()
    archived: set[str] = set()
    for name, text in files.items():
        path = PurePath(name)
        named = _NAMED_AS_A_TASK.match(path.name)
        if path.parts[0] in ("drafts", "archive"):
            if named:
                (drafts if path.parts[0] == "drafts" else archived).add(_normal(named[0]))
                export.asides.append(Aside(1, path.stem, "skipped", f"in {path.parts[0]}/"))
        elif named or FRONT_MATTER.match(text):
            with naming(name):
                row = _row(text)
            row.file, row.completed = name, path.parts[0] == "completed"
            row.id = _normal(row.key) if _normal(row.key) not in rows else f"file {len(rows)}"
            rows[row.id] = row
    ids = _Ids(rows, drafts, archived)
    for row in rows.values():
        ids.link(row)
    export.rows = sorted(
        rows.values(), key=lambda row: [*map(int, re.findall(r"\d{1,9}", row.key))]
    )
    return export


def _row(text: str) -> Row:
    found = FRONT_MATTER.match(text)
    if found is None:
        raise fault(1, "The task has no front matter between two `---` lines.")
    front = _PEOPLE.sub(lambda lines: "\n" * lines[0].count("\n"), found[1])
    task = read_front_matter(front, _Task, "a task's")
    return Row(
        line=1,
        id=task.id,
        key=task.id,
        title=task.title,
        body=re.sub(r"<!-- [A-Z_:]+ -->\n?", "", text[found.end() :]).strip(),
        status=task.status,
        priority=task.priority,
        labels=(*_listed(task.labels), task.milestone),
        created=task.created_date,
        parents=(task.parent_task_id,) if task.parent_task_id else (),
        blockers=_listed(task.dependencies),
    )


def _listed(value: tuple[str, ...] | str) -> tuple[str, ...]:
    return split_list(value) if isinstance(value, str) else value


def _normal(id: str) -> str:
    """Ids ignore case, and the zeros that pad their numbers."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", id.strip().rstrip(".").lower())


def _number(id: str) -> str:
    found = _NUMBER.fullmatch(id)
    return found[1] if found else id


class _Ids:
    """Finds the task that a link means, though the project has since changed its prefix."""

    def __init__(self, tasks: Mapping[str, Row], drafts: set[str], archived: set[str]) -> None:
        self._tasks, self._drafts, self._archived = tasks, drafts, archived
        self._by_number = {_number(id): id for id in (*sorted(drafts), *sorted(archived), *tasks)}

    def link(self, row: Row) -> None:
        blockers = [self._find(name) for name in row.blockers]
        if drafts := [id for id in blockers if id in self._drafts and id not in self._tasks]:
            row.withheld = f"{WAITS_FOR}{some(drafts)}, still a draft"
        row.blockers = tuple(filter(self._is_work, blockers))
        above = _normal(row.key).rpartition(".")[0]
        parents = map(self._find, row.parents or [above] * (above in self._tasks))
        row.parents = tuple(filter(self._is_work, parents))

    def _find(self, name: str) -> str:
        id = _normal(name)
        exact = id in self._tasks or id in self._drafts
        return id if exact else self._by_number.get(_number(id), name)

    def _is_work(self, id: str) -> bool:
        return id in self._tasks or (id not in self._drafts and id not in self._archived)
