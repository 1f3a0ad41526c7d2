"""A plan whose tasks are the `todos` of its front matter, as Cursor writes it."""

import re

from msgspec import Struct

from dispatcher.imports.readers.checklist import asides_of, shortened
from dispatcher.imports.readers.front_matter import read_front_matter
from dispatcher.imports.readers.outline import Outline
from dispatcher.imports.readers.rows import Export, Row, blockers_first

_EPIC = "the plan"
_TODOS = re.compile(r"^todos:\s*(?:-|\[\s*[^\s\]])", re.MULTILINE)


class _Todo(Struct):
    content: str
    id: str = ""
    status: str = ""
    dependencies: tuple[str, ...] | str = ()


class _Front(Struct):
    todos: list[_Todo | str]
    name: str = ""
    overview: str = ""


def has_todos(outline: Outline) -> bool:
    return _TODOS.search(outline.front_matter) is not None


def read_todos(outline: Outline) -> Export:
    """They run in order, and the rest of the file is their background."""
    front = read_front_matter(outline.front_matter, _Front, "a list of todos")
    background = "\n".join([front.overview, "", *outline.lines[outline.root.body :]]).strip()
    title = front.name or (outline.title or outline.root).title
    rows = {_EPIC: Row(line=1, id=_EPIC, title=title, body=background, epic=True)}
    todos = [_Todo(todo) if isinstance(todo, str) else todo for todo in front.todos]
    ids = {todo.id: f"todo {number}" for number, todo in enumerate(todos)}
    lines = _lines_of_todos(outline)
    for number, todo in enumerate(todos):
        named = (todo.dependencies,) if isinstance(todo.dependencies, str) else todo.dependencies
        title, body = shortened(todo.content, "")
        rows[f"todo {number}"] = Row(
            line=lines[number] if number < len(lines) else 1,
            id=f"todo {number}",
            key=todo.id,
            title=title,
            body=body,
            status="open" if todo.status == "pending" else todo.status,
            parents=(_EPIC,),
            blockers=tuple(ids.get(name, name) for name in named if name),
        )
    order = blockers_first({id: row.blockers for id, row in rows.items() if id != _EPIC})
    outline.root.set_aside("text", "beside the todos of the front matter")
    return Export(
        format="Markdown",
        rows=rows.values(),
        order=[[[id] for id in order]],
        asides=asides_of(outline.boxes, lambda _: _EPIC),
    )


def _lines_of_todos(outline: Outline) -> list[int]:
    front = enumerate(outline.lines[: outline.root.body], 1)
    return [number for number, line in front if re.match(r"[ -]*content:", line)]
