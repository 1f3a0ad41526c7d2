"""One reader for each format, and the choice among them by a file's content."""

import csv
import re

from dispatcher.imports.messages import fault
from dispatcher.imports.options import Options
from dispatcher.imports.readers import (
    beads,
    github,
    headings,
    json_objects,
    ralph,
    records,
    tables,
    task_master,
)
from dispatcher.imports.readers.rows import Export

_FENCE = re.compile(r"\s*```.*")
_BOX = re.compile(r"^[ \t>#]*+(?:[-*+]|\d+[.)])?[^\S\n]*+\[[ xX-]\]", re.MULTILINE)
_PLAN = re.compile(r"^(?:#{1,6} +\S|todos:|<tasks?[ >])", re.MULTILINE)
_MARKDOWN_NAMES = (".md", ".markdown")


def read_export(text: str, name: str, options: Options) -> Export:
    """`name` is the file's, which gives a title to a plan that has none."""
    text = _unfenced(text)
    if not text or text.isspace():
        raise fault(1, "The file is empty.", "Check that it was saved, or that the export worked.")
    if json_objects.is_json(text):
        return _read_json(text, name, options)
    csv.field_size_limit(2**31 - 1)  # warp's own limits give the better message
    header = headings.find_header(text, options.columns)
    if _is_markdown(text, name, header):
        # The parser is slow to load, and most imports have no use for it.
        from dispatcher.imports.readers.markdown import read_markdown

        return read_markdown(text, name, options.by_section)
    if header is None:
        raise headings.no_header()
    headings.check_mapped(header, options.columns)
    return tables.read_table(text, header)


def _is_markdown(text: str, name: str, header: headings.Header | None) -> bool:
    """A cell of a table may hold boxes, and a line of prose may pass for a header."""
    named_so = name.lower().endswith(_MARKDOWN_NAMES)
    if header is None:
        return named_so or bool(_BOX.search(text) or _PLAN.search(text))
    if named_so and _PLAN.search(text):
        return True
    if named_so or len(header.cells) == 1:
        return _BOX.search(text) is not None
    box = _BOX.search(text[:10_000])
    return box is not None and text.count("\n", 0, box.start()) < header.line


def _unfenced(text: str) -> str:
    """A whole file may be pasted from a chat. The fence's line stays, to keep the numbers."""
    if fence := _FENCE.match(text):
        inside = text[fence.end() :].rstrip().removesuffix("```")
        if "\n```" not in inside:
            return "\n" * fence[0].count("\n") + inside
    return text


def _read_json(text: str, name: str, options: Options) -> Export:
    first = json_objects.first(text)
    if "warp_export" in first:
        raise fault(1, "This is a queue's log, not a backlog.", "Read it with `warp restore`.")
    if beads.is_envelope(first):
        return beads.read_beads(beads.unwrapped(text))
    if ralph.is_ralph(first):
        return ralph.read_ralph(text, first, name)
    if task_master.is_task_master(first):
        return task_master.read_task_master(text, first, options.tag)
    if github.is_from_github(first):
        return github.read_github(text, first, options.ignore_missing_blockers)
    if beads.is_from_beads(text):
        return beads.read_beads(text)
    return records.read_records(text, first)
