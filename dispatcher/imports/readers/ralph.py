"""Ralph's `prd.json`: one epic of user stories, which run in the order of their priorities."""

import math
import re
from collections.abc import Mapping
from pathlib import PurePath

from msgspec import Raw, Struct

from dispatcher.imports.readers.json_objects import Nested, converted, objects
from dispatcher.imports.readers.rows import Export, Row, with_sections
from dispatcher.imports.words import keyword, status_of

_EPIC = "the plan"

_Members = dict[str, object]


class _Story(Struct, rename="camel"):
    id: str | int = ""
    title: str = ""
    description: str | None = None
    priority: float | str | None = None
    passes: bool | None = None
    status: object = None
    blocked: object = None
    depends_on: tuple[str | int, ...] | None = None


class _Plan(Struct, rename="camel"):
    user_stories: tuple[Raw, ...] = ()
    stories: tuple[Raw, ...] = ()
    title: object = None
    project: object = None
    branch_name: str | None = None
    description: object = None


def is_ralph(first: Mapping[str, Raw]) -> bool:
    stories = bytes(first.get("stories", b""))  # as some forks call them
    return "userStories" in first or "passes" in first or b'"passes"' in stories


def read_ralph(text: str, first: Mapping[str, object], name: str) -> Export:
    if "passes" not in first:
        _, plan = next(objects(text, _Plan))
        nested = Nested(text)
        written = [nested.read(raw, _Members) for raw in plan.user_stories or plan.stories]
    else:
        plan, written = _Plan(), list(objects(text, _Members))
    stories = [(line, converted(line, members, _Story), members) for line, members in written]
    stories.sort(key=lambda found: _place(found[1]))

    feature = (plan.branch_name or "").removeprefix("ralph/")
    title = feature or str(plan.title or plan.project or PurePath(name).stem)
    rows = {_EPIC: Row(line=1, id=_EPIC, title=title, body=str(plan.description or ""), epic=True)}
    for number, (line, story, members) in enumerate(stories):
        key = str(story.id)
        id = key if key and key not in rows else f"story {number}"
        rows[id] = Row(
            line=line,
            id=id,
            key=key,
            title=story.title or (story.description or "").partition("\n")[0][:200],
            body=with_sections(story.description, _sections(members)),
            status=_status(story),
            parents=(_EPIC,),
            blockers=tuple(map(str, story.depends_on or ())),
        )
    steps = [[id] for id in rows if id != _EPIC]
    return Export(format="Ralph", rows=rows.values() if steps else (), order=[steps])


def _sections(members: _Members) -> dict[str, object]:
    """`acceptanceCriteria`, `notes`, and whatever other texts a fork has added."""
    return {
        keyword(re.sub("(?=[A-Z])", " ", name)).capitalize(): value
        for name, value in members.items()
        if name not in _Story.__struct_encode_fields__ and isinstance(value, str | list)
    }


def _status(story: _Story) -> str:
    """Forks add `status` or `blocked`. Where there is `passes`, it alone says what is done."""
    if story.passes:
        return "done"
    word = "blocked" if story.blocked is True else str(story.status or "")
    meaning = status_of(word, "", "Ralph", {})
    return "open" if meaning == "done" and story.passes is not None else word


def _place(story: _Story) -> float:
    try:
        return float(str(story.priority).lstrip("Pp"))
    except ValueError:
        return math.inf
