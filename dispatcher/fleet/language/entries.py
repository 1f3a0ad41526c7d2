"""Which entries go where, and reading a clause or a block of them."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from dispatcher.fleet.language import values
from dispatcher.fleet.language.diagnostics import (
    Code,
    Diagnostic,
    Edit,
    Mistake,
    either,
    likely_meant,
    quoted,
)
from dispatcher.fleet.language.syntax import Entries, Entry


class Section(Struct, frozen=True):
    """A place for entries, with the reader of each entry that it may hold."""

    name: str
    readers: Mapping[str, Callable[[Entry], object]]


AGENT_CLAUSE = Section(
    "an agent's `with` clause",
    {
        "affinity": values.affinity,
        "worker": values.worker,
        "priority": values.priority,
        "cohort": values.cohort,
    },
)
SUPERVISOR_CLAUSE = Section(
    "a supervisor's `with` clause",
    {"restart": values.restart, "within": values.duration, **AGENT_CLAUSE.readers},
)
BLOCK = Section(
    "an agent's `{ ... }` block",
    {
        "run": values.command,
        "driver": values.driver,
        "count": values.count,
        "label": values.labels,
        "without_label": values.labels,
        "parent": values.parent,
        "timeout": values.duration,
    },
)
_RESERVED = ("priority", "cohort")


class Reading(Struct):
    """The first entry under each known name, the meanings of the sound ones, and what is wrong."""

    entries: dict[str, Entry] = {}
    meanings: dict[str, Any] = {}
    diagnostics: list[Diagnostic] = []


def read(written: Entries | None, section: Section) -> Reading:
    reading = Reading()
    if written is None:
        return reading
    if written.braces:
        message = "Expected an entry (`name = value`) after `with`, but found `{`."
        fix = "Leave out the braces: `with affinity = sticky, worker = 1`."
        reading.diagnostics.append(Diagnostic(Code.SYNTAX_ERROR, written.braces, message, fix))
    for entry in written.entries:
        if entry.is_whole:  # the parser has reported the others
            try:
                _read_entry(entry, section, reading)
            except Mistake as mistake:
                reading.diagnostics.append(mistake.diagnostic)
    return reading


def _read_entry(entry: Entry, section: Section, reading: Reading) -> None:
    key = entry.key.text
    if key not in section.readers:
        raise _unknown(entry, section)
    if key in reading.entries:
        raise _repeated(entry, section)
    reading.entries[key] = entry
    reading.meanings[key] = section.readers[key](entry)


def _unknown(entry: Entry, section: Section) -> Mistake:
    key, span = entry.key.text, entry.key.span
    message = f"{quoted(key)} is not an entry of {section.name}."
    for home in (AGENT_CLAUSE, SUPERVISOR_CLAUSE, BLOCK):
        if key in home.readers:
            return Mistake(Code.UNKNOWN_ENTRY, span, message, f"Move it to {home.name}.")
    if meant := likely_meant(key, section.readers):
        return Mistake(Code.UNKNOWN_ENTRY, span, message, f"Write `{meant}`.", Edit(span, meant))
    usable = [f"`{name}`" for name in section.readers if name not in _RESERVED]
    return Mistake(Code.UNKNOWN_ENTRY, span, message, f"Use {either(usable)}.")


def _repeated(entry: Entry, section: Section) -> Mistake:
    key = entry.key.text
    message = f"`{key}` is given twice in {section.name}."
    if section.readers[key] is values.labels:
        fix = f'List them in one entry: `{key} = ["a", "b"]`.'
        return Mistake(Code.DUPLICATE_WITH_ENTRY, entry.span, message, fix)
    edit = Edit(entry.removal, "")
    return Mistake(Code.DUPLICATE_WITH_ENTRY, entry.span, message, f"Remove this `{key}`.", edit)
