"""Task Master's `tasks.json`: tasks and their subtasks, under tags or not."""

import re
from collections.abc import Iterator, Mapping

from msgspec import Raw, Struct

from dispatcher.imports.messages import fault, quoted, some
from dispatcher.imports.readers.json_objects import Nested
from dispatcher.imports.readers.rows import Export, Row, with_sections

_DEFAULT_TAG = "master"
_HAS_TASKS = re.compile(rb'\s*\{.*"tasks"\s*:\s*\[', re.DOTALL)


class _Task(Struct, rename="camel"):
    id: Raw
    """Raw, since the number 4.10 is not the subtask 4.1."""
    title: str = ""
    description: str | None = None
    details: object = None
    test_strategy: object = None
    status: str | None = None
    priority: str | float | None = None
    dependencies: tuple[Raw, ...] | None = None
    subtasks: tuple[Raw, ...] | None = None


class _Tag(Struct):
    tasks: tuple[Raw, ...]


def is_task_master(first: Mapping[str, Raw]) -> bool:
    return "title" not in first and ("tasks" in first or bool(_tags(first)))


def read_task_master(text: str, first: Mapping[str, Raw], tag: str | None) -> Export:
    nested, tags, tag = Nested(text), _tags(first), tag or _DEFAULT_TAG
    if tag in tags:
        tasks = nested.read(first[tag], _Tag)[1].tasks
    elif tag == _DEFAULT_TAG and "tasks" in first:
        tasks = nested.read(first["tasks"], tuple[Raw, ...])[1]
    else:
        known = some(map(quoted, tags or [_DEFAULT_TAG]), 20)
        raise fault(1, f"There is no tag {quoted(tag)}.", f"Choose from {known} with --tag.")
    export = Export(format="Task Master", rows=_rows(tasks, nested))
    export.part = "" if tag == _DEFAULT_TAG else tag
    if tag == _DEFAULT_TAG and (others := [quoted(each) for each in tags if each != tag]):
        export.notes.append(f"Read the tag {quoted(tag)}. --tag reads {some(others)}.")
    return export


def _tags(first: Mapping[str, Raw]) -> list[str]:
    return [tag for tag, raw in first.items() if _HAS_TASKS.match(bytes(raw))]


def _rows(tasks: tuple[Raw, ...], nested: Nested) -> Iterator[Row]:
    taken: set[str] = set()

    def row_of(line: int, task: _Task, key: str) -> Row:
        id = key if key not in taken else f"{key} again {len(taken)}"
        taken.add(id)
        sections = {"Details": task.details, "Test strategy": task.test_strategy}
        return Row(
            line=line,
            id=id,
            key=key,
            title=task.title,
            body=with_sections(task.description, sections),
            status=task.status or "",
            priority=task.priority,
            blockers=tuple(map(_written, task.dependencies or ())),
        )

    for raw in tasks:
        line, task = nested.read(raw, _Task)
        parent = row_of(line, task, _written(task.id))
        yield parent
        subtasks = [nested.read(each, _Task) for each in task.subtasks or ()]
        siblings = {_number(subtask, parent) for _, subtask in subtasks}
        for line, subtask in subtasks:
            number = _number(subtask, parent)
            row = row_of(line, subtask, f"{parent.key}.{number}")
            row.parents, row.priority = (parent.id,), row.priority or parent.priority
            named = (
                f"{parent.key}.{name}" if name in siblings and name != number else name
                for name in row.blockers
            )
            # To depend on its own task says only that it belongs there.
            row.blockers = tuple(name for name in named if name != parent.key)
            yield row


def _number(subtask: _Task, parent: Row) -> str:
    return _written(subtask.id).removeprefix(f"{parent.key}.")


def _written(id: Raw) -> str:
    return bytes(id).decode().removesuffix(".0").strip('" ')
