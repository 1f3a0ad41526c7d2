"""What `bd export` writes, and the JSON that bd's other commands print."""

from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec import Raw, Struct, field

from dispatcher.imports.messages import listing, quoted
from dispatcher.imports.readers import json_objects
from dispatcher.imports.readers.records import Record, row_of
from dispatcher.imports.readers.rows import Aside, Export, Row, with_sections

_SKIPPED_TYPES = frozenset({"agent", "convoy", "message", "role", "rig"})
# These arrive all the same, because real work may wait for them or lie under them.
_WITHHELD_TYPES = {
    "gate": "a gate, which waits for a person or for beads",
    "merge-request": "a merge request, not work for an agent",
}
_PARENT_EDGES = frozenset({"parent-child", "parent_child", "parent"})
_BLOCKING_EDGES = frozenset({"blocks", "blocked-by", "blocked_by", "waits-for", "waits_for"})
_CONDITIONAL_EDGES = frozenset({"conditional-blocks", "conditional_blocks"})
_REMARKS = frozenset(
    {"related", "relates-to", "discovered-from", "caused-by", "replies-to", "duplicates"}
    | {"supersedes", "authored-by", "assigned-to", "approved-by", "attests", "validates"}
    | {"tracks", "until", "delegated-from"}
)
_OWN_WORDS = ('_type"', '"ephemeral"', '"tombstone"', '"dependencies"')


class _Edge(Struct, gc=False):
    """An export names the far end `depends_on_id`; `bd show --json` embeds it, with its `id`."""

    depends_on_id: str = ""
    type: str = ""
    id: str = ""
    dependency_type: str = ""


class _Bead(Record, gc=False):
    line_type: str | None = field(default=None, name="_type")
    issue_type: str | None = None
    dependencies: tuple[_Edge | str | int, ...] | str | int | None = None
    ephemeral: bool | None = None
    is_template: bool | None = None
    pinned: bool | None = None
    defer_until: str | None = None
    design: str | None = None
    acceptance_criteria: str | None = None
    notes: object = None


class _Envelope(Struct):
    data: Raw


def is_envelope(first: Mapping[str, object]) -> bool:
    return "schema_version" in first and "data" in first


def unwrapped(text: str) -> str:
    """The envelope's contents, on the lines where they stood."""
    _, envelope = next(json_objects.objects(text, _Envelope))
    data = bytes(envelope.data).decode()
    if not json_objects.is_json(data):  # Go writes an empty list as null
        return "[]"
    return "\n" * text.count("\n", 0, max(0, text.find(data))) + data


def is_from_beads(text: str) -> bool:
    suspected = any(word in text for word in _OWN_WORDS)  # spares most plain files a pass
    return suspected and any(_is_bead(bead) for _, bead in json_objects.objects(text, _Bead))


def _is_bead(bead: _Bead) -> bool:
    edges = bead.dependencies
    return (
        (bead.issue_type, bead.line_type, bead.ephemeral) != (None, None, None)
        or bead.status == "tombstone"
        or (isinstance(edges, tuple) and any(isinstance(edge, _Edge) for edge in edges))
    )


def read_beads(text: str) -> Export:
    export = Export(format="beads")
    export.rows = _rows(text, export)
    export.dates = lambda: (str(bead.created_at) for _, bead in json_objects.objects(text, _Bead))
    return export


def _rows(text: str, export: Export) -> Iterator[Row]:
    unknown: Counter[str] = Counter()
    for line, bead in json_objects.objects(text, _Bead):
        if bead.status == "tombstone":
            export.deleted.add(str(bead.id))
            why = "deleted at the source"
        elif bead.id and not bead.ephemeral and bead.issue_type not in _SKIPPED_TYPES:
            yield _row(line, bead, unknown)
            continue
        else:
            why = "beads' own records, not work"
        export.asides.append(Aside(line, str(bead.title or bead.id or ""), "skipped", why))
    counted = (f"{quoted(kind)} ({count})" for kind, count in unknown.items())
    export.notes += listing("Ignored edges of unknown types", counted)


def _row(line: int, bead: _Bead, unknown: Counter[str]) -> Row:
    row = row_of(line, bead)
    row.epic = row.epic or (bead.issue_type or "").lower() in ("epic", "molecule")
    row.deferred_until = bead.defer_until or ""
    row.withheld = _why_not_work(bead, row.labels)
    if bead.design or bead.acceptance_criteria or bead.notes:
        sections = {"Design": bead.design, "Acceptance criteria": bead.acceptance_criteria}
        row.body = with_sections(row.body, {**sections, "Notes": bead.notes})
    if bead.is_template and row.status in ("", "open"):
        row.status, row.reason = "deferred", row.withheld  # so that its steps are held back too
    if isinstance(bead.dependencies, tuple):
        _follow_edges(bead.dependencies, row, unknown)
    return row


def _why_not_work(bead: _Bead, labels: tuple[str, ...]) -> str:
    if bead.is_template:
        return "a template, not work for an agent"
    if bead.pinned:
        return "pinned, not work for an agent"
    if "gt:message" in labels:
        return "a message, not work for an agent"
    kind = "merge-request" if "gt:merge-request" in labels else bead.issue_type
    return _WITHHELD_TYPES.get(kind or "", "")


def _follow_edges(edges: tuple[_Edge | str | int, ...], row: Row, unknown: Counter[str]) -> None:
    parents, blockers = [], []
    for edge in edges:
        if not isinstance(edge, _Edge):
            edge = _Edge(str(edge), "blocks")
        kind, other = edge.type or edge.dependency_type, edge.depends_on_id or edge.id
        if kind in _BLOCKING_EDGES:
            blockers.append(other)
        elif kind in _PARENT_EDGES:
            parents.append(other)
        elif kind in _CONDITIONAL_EDGES:
            row.withheld = row.withheld or f"needed only if {other} fails"
        elif kind.replace("_", "-") not in _REMARKS:
            unknown[kind] += 1
    row.parents, row.blockers = (*parents, *row.parents), (*blockers, *row.blockers)
