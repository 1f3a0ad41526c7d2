"""A GSD plan: `<task>` elements that are written for one agent to do at one go."""

import re

from msgspec import Struct

from dispatcher.imports.readers.checklist import asides_of, shortened
from dispatcher.imports.readers.front_matter import read_front_matter
from dispatcher.imports.readers.outline import Outline
from dispatcher.imports.readers.rows import Export, Row

_ID = "the plan"
_OBJECTIVE = re.compile(r"<objective>\s*+([^\n<]+)")
# The rest of GSD's front matter is often not YAML.
_USED = re.compile(r"^(?:phase|plan|depends_on):.*(?:\n[ \t]*- .*)*", re.MULTILINE)


class _Front(Struct):
    phase: str = ""
    plan: str = ""
    depends_on: tuple[str, ...] | str = ()


def read_gsd(outline: Outline) -> Export:
    """Its id is that by which other plans name it: `01-02` for plan 2 of phase 1."""
    used = "\n".join(_USED.findall(outline.front_matter))
    front = read_front_matter(used, _Front, "a plan's") if used else _Front()
    text = "\n".join(outline.lines[outline.root.body :]).strip()
    objective = _OBJECTIVE.search(text)
    title, _ = shortened(objective[1] if objective else (outline.title or outline.root).title, "")
    phase = front.phase.partition("-")[0]
    key = front.plan if "-" in front.plan or not front.plan else f"{phase}-{front.plan:0>2}"
    named = (front.depends_on,) if isinstance(front.depends_on, str) else front.depends_on
    row = Row(line=1, id=_ID, key=key.lstrip("-"), title=title, body=text, blockers=named)
    outline.root.set_aside("criterion", "")
    return Export(format="GSD", rows=[row], asides=asides_of(outline.boxes, lambda _: _ID))
