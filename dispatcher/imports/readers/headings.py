"""Finds a table's header, and which field each of its columns holds."""

import csv
import re
from collections.abc import Mapping

from msgspec import Struct

from dispatcher.imports import synonyms
from dispatcher.imports.formats import Format
from dispatcher.imports.messages import fault, quoted, some
from dispatcher.imports.words import keyword
from events.errors import BadInput

DETAILS = {  # a heading, and the section of the body that its cells become
    "repro steps": "Steps to reproduce",
    "acceptance criteria": "Acceptance criteria",
    "custom field (acceptance criteria)": "Acceptance criteria",
}
SINGLE = {  # a field, and the headings that hold it, best first
    "id": ("issue key", "id", "ticket id", "task id", "key"),
    "title": ("title", "summary", "name", "title 1"),
    "body": ("body", "description"),
    "status": ("status", "state"),
    "priority": ("priority",),
    "created_at": ("created at", "created"),
    "type": ("issue type", "work item type", "type"),
    "epic": ("epic",),
    "reason": ("reason",),
    "alias": ("issue id",),
    "assignee": ("assignee", "assignee id"),
    "category": ("status category",),
    "archived": ("archived",),
    "completed": ("completed", "done"),
    "cancelled": ("canceled",),
    "cycle": ("cycle name",),
    "cycle number": ("cycle number",),
}
REPEATED = {  # fields that take every column with one of these headings
    "parent_id": (
        *("parent key", "parent id", "parent", "parent issue"),
        *("custom field (epic link)", "epic link"),
    ),
    "labels": ("labels", "label", "tags"),
    "period": ("sprint", "milestone", "project milestone"),
    "blocked_by": ("blocked by", "depends on", "after", "dependencies"),
    "blocks": ("blocks",),
    "flagged": ("custom field (flagged)", "blocked"),
    "details": tuple(DETAILS),
}
MAPPABLE = (
    *("id", "title", "body", "status", "priority", "created_at", "type", "epic", "assignee"),
    *("parent_id", "labels", "blocked_by", "blocks", "ignore"),
)
"""The fields that `--map-column` can name."""

_TRACKERS_ONLY = ("alias", "assignee", "category", "archived", "cancelled")
_OWN: dict[Format, dict[str, tuple[str, ...]]] = {"Asana": {"body": ("notes",)}}
_KNOWN = {name: name for names in (SINGLE | REPEATED).values() for name in names}
_BY_LETTERS = {name.replace(" ", ""): to for name, to in (_KNOWN | synonyms.HEADINGS).items()}
_CUSTOM_FIELD = re.compile(r"^(campo personalizado|champs? personnalises?) \(")
_MAPPED = "="  # before a field, it stands for a heading that the user mapped to that field
_PREAMBLE_LINES = 30
_MAP_HINT = "Name the column that holds the title with --map-column HEADING=title."


class Header(Struct, frozen=True, kw_only=True):
    """`names` are the cells in warp's own words."""

    line: int
    delimiter: str
    cells: list[str]
    names: list[str]

    @property
    def format(self) -> Format:
        names = set(self.names)
        if "issue key" in names or {"key", "summary"} <= names:
            return "Jira"
        if names & {"parent issue", "cycle number"} or {"team", "creator"} <= names:
            return "Linear"
        if "work item type" in names:
            return "Azure DevOps"
        if "task id" in names and names & {"section/column", "completed", "last modified"}:
            return "Asana"
        return "plain"

    def columns(self, field: str) -> list[int]:
        """Best first."""
        known = SINGLE.get(field) or REPEATED[field]
        if field in _TRACKERS_ONLY and self.format == "plain":
            known = ()
        wanted = (_MAPPED + field, *known, *_OWN.get(self.format, {}).get(field, ()))
        return [at for each in wanted for at, name in enumerate(self.names) if name == each]

    def only_column(self, field: str) -> int | None:
        columns = self.columns(field)
        if columns and self.names.count(name := self.names[columns[0]]) > 1:
            cause = f"Two columns are headed {name.removeprefix(_MAPPED)!r}."
            raise fault(self.line, cause, "Rename one.")
        return columns[0] if columns else None


def find_header(text: str, mapped: Mapping[str, str]) -> Header | None:
    """The line and delimiter that show the most known headings: there may be a title above."""
    given = {keyword(heading): _MAPPED + field for heading, field in mapped.items()}
    known, titles = {*_KNOWN, *given.values()}, {*SINGLE["title"], _MAPPED + "title"}
    lines = text[:1_000_000].split("\n", _PREAMBLE_LINES)[:_PREAMBLE_LINES]
    best, most = None, 0
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            names = [_name(cell, given) for cell in cells[:5000]]
            if len(found := known.intersection(names)) > most and found & titles:
                best = Header(line=number, delimiter=delimiter, cells=cells, names=names)
                most = len(found)
    return best


def check_mapped(header: Header, mapped: Mapping[str, str]) -> None:
    present = set(map(keyword, header.cells))
    for heading in mapped:
        if keyword(heading) not in present:
            known = some(map(quoted, header.cells), 12)
            raise fault(header.line, f"No column is headed {quoted(heading)}.", f"It has {known}.")


def no_header() -> BadInput:
    cause = "There is no header with a `title` or `Summary` column, and no box like `- [ ] Dig`."
    return fault(1, cause, _MAP_HINT)


def _name(cell: str, given: Mapping[str, str]) -> str:
    name = keyword(cell[:200])
    if name in given:
        return given[name]
    name = _CUSTOM_FIELD.sub("custom field (", name)
    if name.endswith("(blocks)"):  # Jira translates all of a link's heading but its type
        for word in re.findall(r"\w+", name):
            name = synonyms.LINK_DIRECTIONS.get(word, name)
    return _BY_LETTERS.get(name.replace(" ", ""), name)
