"""CSV from Jira, Linear, Azure DevOps or Asana, or from a spreadsheet."""

import csv
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from operator import itemgetter

from dispatcher.imports.messages import fault, listing, quoted
from dispatcher.imports.readers.headings import DETAILS, REPEATED, SINGLE, Header
from dispatcher.imports.readers.rows import Aside, Export, Row, lines_of, with_sections
from dispatcher.imports.words import is_no, is_ticked, is_yes, keyword, split_list, status_of
from events.errors import BadInput

_FILLED_BY = {  # a ticket's field, and the columns that say something about it
    "id": ("id",),
    "body": ("body", "details"),
    "parent": ("parent_id",),
    "priority": ("priority",),
    "labels": ("labels", "period", "cycle", "cycle number"),
    "epic": ("epic", "type"),
    "status": ("status", "category", "completed", "flagged"),
    "after": ("blocked_by", "blocks"),
}
_EPICS = ("epic", "epica", "epico", "epique", "epopee")
_TEST_ARTEFACTS = ("Test Case", "Test Plan", "Test Suite", "Shared Steps")
_DATED = re.compile("created|updated|resolved|date|due|viewed|start|end$|completed|cancel|changed")
_LINEAR_FORMULA_GUARD = re.compile(r"^'(?=[-+=@>])")


def read_table(text: str, header: Header) -> Export:
    return _Table(text, header).export


class _Table:
    def __init__(self, text: str, header: Header) -> None:
        self._text, self._header = text, header
        self._single = {f: at for f in SINGLE if (at := header.only_column(f)) is not None}
        self._columns = {field: [at] for field, at in self._single.items()}
        self._columns |= {field: header.columns(field) for field in REPEATED}
        self._repeated = [(field, at) for field in REPEATED for at in self._columns[field]]
        levels = (at for at, name in enumerate(header.names) if re.fullmatch(r"title \d", name))
        self._levels = sorted(levels, key=header.names.__getitem__)
        self._used = {at for columns in (*self._columns.values(), self._levels) for at in columns}
        self._above: dict[int | str, str] = {}  # the latest id at each level, or with each title
        absent = {field for field in _FILLED_BY if not self._filling(field)}
        if header.format == "Azure DevOps" and not any(self._cells_under(self._filling("id"))):
            absent.add("id")  # a sheet that is still to be imported there
        self.export = Export(
            format=header.format,
            rows=self._rows(),
            dates=self._dates,
            absent=frozenset(absent - {"parent"} if self._levels else absent),
            notes=listing("Ignored columns", self._ignored(), "--map-column reads one."),
        )

    def _filling(self, field: str) -> list[int]:
        return [at for name in _FILLED_BY[field] for at in self._columns.get(name, ())]

    def _ignored(self) -> Iterator[str]:
        header = self._header
        for at, cell in enumerate(header.cells if header.format == "plain" else ()):
            if at not in self._used and cell.strip() and header.names[at : at + 1] != ["=ignore"]:
                yield quoted(cell)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        header = self._header
        lines = islice(lines_of(self._text), header.line, None)
        reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
        line = first = header.line + 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield line, cells
                line = first + reader.line_num
        except csv.Error as error:
            hint = 'Put the whole cell in quotes, and double each " inside it.'
            raise fault(line, f"The quotes in this row do not pair up ({error}).", hint) from None

    def _dates(self) -> Iterator[str]:
        columns = [at for at, name in enumerate(self._header.names) if _DATED.search(name)]
        return self._cells_under(columns)

    def _cells_under(self, columns: list[int]) -> Iterator[str]:
        return (cells[at] for _, cells in self._records() for at in columns if at < len(cells))

    def _fit(self, line: int, cells: list[str]) -> list[str]:
        """People leave out empty cells at the end of a row; an export that does so was cut off."""
        width = len(self._header.cells)
        cut_off = self.export.format != "plain" and len(cells) <= max(self._used)
        if cut_off or any(map(str.strip, cells[width:])):
            hint = f"Put a cell that holds {self._header.delimiter!r} in quotes."
            cause = f"The row has {len(cells)} cells, but the header has {width}."
            raise fault(line, cause, "Export it again." if cut_off else hint)
        return (cells + [""] * width)[:width]

    def _rows(self) -> Iterator[Row]:
        width, source = len(self._header.cells), self.export.format
        pick = itemgetter(*(self._single.get(field, width) for field in SINGLE))
        is_epic = cache(_is_epic)
        for line, cells in self._records():
            if len(cells) != width:
                cells = self._fit(line, cells)
            if cells == self._header.cells:  # exports joined end to end
                continue
            cells.append("")  # what a missing column reads as
            id, title, body, status, priority, created, kind, epic, *more = pick(cells)
            row = Row(line, id, title, body, status, priority, (), created)
            row.reason, row.alias, row.assignee, row.category, *ends, cycle, number = more
            if any(ends):
                row.archived, row.completed, row.cancelled = map(is_ticked, ends)
            try:
                row.epic = is_epic(kind, epic)
            except BadInput as error:
                raise fault(line, error.message, error.hint) from None
            self._read_repeated(row, cells)
            if cycle or number:
                row.labels += (cycle or f"Cycle {number}",)
            if source in ("Asana", "Azure DevOps"):  # a spreadsheet may save a number as 7.0
                row.id = id.removesuffix(".0")
            if self._levels:
                self._place_in_tree(row, cells)
            if source == "Linear":
                row.title, row.body = _unguarded(title), _unguarded(row.body)
            elif source == "Azure DevOps" and kind in _TEST_ARTEFACTS:
                row.withheld = f"a {kind.lower()}, not work for an agent"
            elif source == "Asana":
                if not title.strip():  # pressing Enter there leaves a task with no name
                    self.export.asides.append(Aside(line, row.id, "skipped", "with no name"))
                    continue
                self._as_asana_means(row, cells)
            yield row

    def _read_repeated(self, row: Row, cells: list[str]) -> None:
        for field, at in self._repeated:
            if not (cell := cells[at]):
                continue
            match field:
                case "parent_id":
                    row.parents += (cell,)
                case "labels":
                    row.labels += split_list(cell)
                case "period":
                    row.labels += (cell,)
                case "blocked_by":
                    row.blockers += split_list(cell)
                case "blocks":
                    row.blocks += split_list(cell)
                case "details":
                    row.body = with_sections(row.body, {DETAILS[self._header.names[at]]: cell})
                case "flagged" if not is_no(cell):
                    row.withheld = "flagged as blocked at the source"

    def _place_in_tree(self, row: Row, cells: list[str]) -> None:
        """Azure DevOps shows depth by the column that a title stands in."""
        level = next((n for n, at in enumerate(self._levels) if cells[at].strip()), 0)
        row.title = cells[self._levels[level]]
        self._above[level] = row.id or row.title
        if level - 1 in self._above:
            row.parents = (self._above[level - 1], *row.parents)

    def _as_asana_means(self, row: Row, cells: list[str]) -> None:
        """A parent is named by its title, and a board's column may or may not be a status."""
        row.alias, self._above[row.title] = row.title, row.id
        row.parents = tuple(self._above.get(name, name) for name in row.parents)
        row.blockers, row.blocks = (
            tuple(re.findall(r"\(ID: (\d+)\)", ",".join(names))) or names
            for names in (row.blockers, row.blocks)
        )
        if not row.status and "section/column" in self._header.names:
            column = cells[self._header.names.index("section/column")]
            row.status = column if status_of(column, "", "Asana", {}) else ""


def _is_epic(kind: str, flag: str) -> bool:
    return is_yes(flag) or keyword(kind) in _EPICS


def _unguarded(text: str) -> str:
    """Linear puts an apostrophe before text that a spreadsheet would take for a formula."""
    return _LINEAR_FORMULA_GUARD.sub("", text) if text[:1] == "'" else text
