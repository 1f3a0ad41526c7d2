"""JSON with warp's own field names. beads shares most of them."""

from collections.abc import Iterator, Mapping
from itertools import starmap

from msgspec import Struct, field

from dispatcher.imports.messages import listing, quoted
from dispatcher.imports.readers.json_objects import objects
from dispatcher.imports.readers.rows import Export, Row
from dispatcher.imports.words import is_ticked, split_list

_Name = str | int
_Names = tuple[_Name, ...] | _Name | None


class Record(Struct, gc=False):
    id: _Name | None = None
    title: _Name | None = None
    body: str | None = None
    description: str | None = None
    status: str | None = None
    state: str | None = None
    reason: str | None = None
    priority: str | float | None = None
    labels: tuple[str, ...] | str | None = None
    parent_id: _Name | None = None
    parent: _Name | None = None
    blocked_by: _Names = None
    after: _Names = None
    epic: bool | None = None
    type: str | None = None
    created_at: _Name | float | None = None
    updated_at: _Name | float | None = None


class _PlainRecord(Record, gc=False):
    """With the other words that people choose for being done and for blockers."""

    done: object = None
    completed: object = None
    dependencies: _Names = None
    depends_on: _Names = None
    depends: _Names = field(default=None, name="dependsOn")
    blocked: _Names = field(default=None, name="blockedBy")


def read_records(text: str, first: Mapping[str, object]) -> Export:
    def records() -> Iterator[tuple[int, _PlainRecord]]:
        return objects(text, _PlainRecord)

    unknown = (quoted(key) for key in first if key not in _PlainRecord.__struct_encode_fields__)
    return Export(
        format="plain",
        rows=starmap(_plain_row, records()),
        dates=lambda: (str(day) for _, r in records() for day in (r.created_at, r.updated_at)),
        absent=frozenset({"id"} if all(record.id is None for _, record in records()) else ()),
        notes=listing("Ignored fields", unknown),
    )


def _plain_row(line: int, record: _PlainRecord) -> Row:
    row = row_of(line, record)
    if finished := record.done or record.completed:
        row.completed = is_ticked(str(finished))
    for named in (record.dependencies, record.depends_on, record.depends, record.blocked):
        if named is not None:
            row.blockers += _names(named)
    return row


def row_of(line: int, record: Record) -> Row:
    labels = record.labels or ()
    row = Row(  # by position, which is quicker, and this runs for every row
        line,
        "" if record.id is None else str(record.id),
        "" if record.title is None else str(record.title),
        record.body or record.description or "",
        record.status or record.state or "",
        record.priority,
        split_list(labels) if isinstance(labels, str) else labels,
        str(record.created_at or ""),
    )
    row.epic = bool(record.epic or (record.type and record.type.lower() == "epic"))
    row.reason = record.reason or ""
    if (parent := record.parent if record.parent_id is None else record.parent_id) is not None:
        row.parents = (str(parent),)
    if record.blocked_by is not None:
        row.blockers = _names(record.blocked_by)
    if record.after is not None:
        row.blockers += _names(record.after)
    return row


def _names(named: tuple[_Name, ...] | _Name) -> tuple[str, ...]:
    return tuple(map(str, named)) if isinstance(named, tuple) else split_list(str(named))
