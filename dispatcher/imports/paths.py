"""Which backlogs the paths that a user names stand for."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from dispatcher.imports.files import TASK_FOLDERS, Input
from events.errors import BadInput

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_PLANS_IN_A_FOLDER = (
    *("tasks.md", "*/tasks.md", "specs/*/tasks.md", ".kiro/specs/*/tasks.md"),
    *("tasks.json", "tasks/tasks.json", ".taskmaster/tasks/tasks.json", "prd.json", "issues.jsonl"),
)


def inputs_at(paths: Paths) -> list[Input]:
    """A folder stands for the Backlog.md project or the plans in it."""
    names = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    found = [each for name in names for each in _within(Path(name))]
    if not found:
        raise BadInput("bad_usage", "No file is named.")
    distinct = {path and os.path.realpath(path): path for path in found}
    return [Input(path) for path in distinct.values()]


def _within(path: Path) -> Iterator[Path | None]:
    if not os.path.isdir(path):
        yield None if str(path) == "-" else path
        return
    projects = [path, path / "backlog", path / ".backlog"]
    if path.resolve().name == "tasks":
        projects.append(path.resolve().parent)
    holding = (
        up for up in projects for name in TASK_FOLDERS if any((up / name).glob("*-[0-9]*.md"))
    )
    if project := next(holding, None):
        yield project
    elif plans := sorted(file for pattern in _PLANS_IN_A_FOLDER for file in path.glob(pattern)):
        yield from plans
    else:
        cause = f"{path} holds no Backlog.md tasks, and no tasks.md, tasks.json or prd.json."
        raise BadInput("bad_input", cause, "Name the plan's file.")
