"""Ralph's `prd.json`: one epic of user stories, which run in the order of their priorities."""

import math
from collections.abc import Mapping
from pathlib import PurePath

from msgspec import Raw, Struct

from dispatcher.imports.readers.json_objects import Nested, objects
from dispatcher.imports.readers.rows import Export, Row, with_sections

_EPIC = "the plan"


class _Story(Struct, rename="camel"):
    id: str | int = ""
    title: str = ""
    description: str | None = None
    acceptance_criteria: object = None
    notes: object = None
    priority: float | str | None = None
    passes: bool | None = None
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
        stories = [nested.read(raw, _Story) for raw in plan.user_stories or plan.stories]
    else:
        plan, stories = _Plan(), list(objects(text, _Story))
    stories.sort(key=lambda found: _place(found[1]))

    feature = (plan.branch_name or "").removeprefix("ralph/")
    title = feature or str(plan.title or plan.project or PurePath(name).stem)
    rows = {_EPIC: Row(line=1, id=_EPIC, title=title, body=str(plan.description or ""), epic=True)}
    for number, (line, story) in enumerate(stories):
        key = str(story.id)
        id = key if key and key not in rows else f"story {number}"
        sections = {"Acceptance criteria": story.acceptance_criteria, "Notes": story.notes}
        rows[id] = Row(
            line=line,
            id=id,
            key=key,
            title=story.title or (story.description or "").partition("\n")[0][:200],
            body=with_sections(story.description, sections),
            status="done" if story.passes else "open",
            parents=(_EPIC,),
            blockers=tuple(map(str, story.depends_on or ())),
        )
    steps = [[id] for id in rows if id != _EPIC]
    return Export(format="Ralph", rows=rows.values() if steps else (), order=[steps])


def _place(story: _Story) -> float:
    try:
        return float(str(story.priority).lstrip("Pp"))
    except ValueError:
        return math.inf
