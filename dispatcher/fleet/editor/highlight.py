"""What each word of a fleet file is, going by where it stands rather than by its spelling."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from dispatcher.fleet.language.entries import AGENT_CLAUSE, SUPERVISOR_CLAUSE, Section
from dispatcher.fleet.language.form import Fleet
from dispatcher.fleet.language.source import Span
from dispatcher.fleet.language.syntax import AgentSyntax, Declaration, Entries, Word

Role = Literal[
    "keyword",
    "namespace",
    "function",
    "type",
    "variable",
    "property",
    "enumMember",
    "string",
    "number",
    "operator",
    "comment",
]
Modifier = Literal["declaration", "affinity"]

_NAMES = ("NAME", "DOTTED")
_LITERALS: dict[str, Role] = {"STRING": "string", "NUMBER": "number", "ELLIPSIS": "operator"}
_PLACEMENT_KEYS = ("affinity", "worker")


class Mark(Struct, frozen=True, gc=False):
    span: Span
    role: Role
    modifier: Modifier | None = None


def marks(fleet: Fleet) -> list[Mark]:
    """In the order of the text. None overlaps another or crosses a line."""
    found = [*_declarations(fleet.declarations), *(Mark(at, "comment") for at in fleet.comments)]
    written = (mark for mark in found if mark.span.start < mark.span.end)
    return sorted(written, key=lambda mark: mark.span.start)


def _declarations(declarations: Iterable[Declaration]) -> Iterator[Mark]:
    for declaration in declarations:
        yield Mark(declaration.keyword.span, "keyword")
        if isinstance(declaration, AgentSyntax):
            yield from _agent(declaration)
        else:
            yield Mark(declaration.name.span, "namespace", "declaration")
            yield from _clause(declaration.clause, SUPERVISOR_CLAUSE)
            yield from _declarations(declaration.members)


def _agent(agent: AgentSyntax) -> Iterator[Mark]:
    yield Mark(agent.name.span, "function", "declaration")
    for types in filter(None, (agent.type_arguments, agent.returns)):
        yield from _words(types.words, names="type")
    if agent.arguments:
        yield from _words(agent.arguments.words, names="variable")
    yield from _clause(agent.clause, AGENT_CLAUSE)
    for entry in agent.block.entries if agent.block else ():
        yield Mark(entry.key.span, "property")
        is_choice = entry.key.text == "driver"
        yield from _words(entry.value.words, names="enumMember" if is_choice else "variable")


def _clause(clause: Entries | None, section: Section) -> Iterator[Mark]:
    if clause is None or clause.keyword is None:
        return
    yield Mark(clause.keyword.span, "keyword")
    for entry in clause.entries:
        key = entry.key
        if key.text in _PLACEMENT_KEYS:
            yield Mark(key.span, "keyword", "affinity")
        else:
            yield Mark(key.span, "keyword" if key.text in section.readers else "property")
        yield from _words(entry.value.words, names="enumMember")


def _words(words: Iterable[Word], names: Role) -> Iterator[Mark]:
    for word in words:
        if not word.text:  # a string that was never closed, or a name that was never written
            yield Mark(word.span, "string")
        elif word.kind in _NAMES:
            yield Mark(word.span, names)
        elif word.kind in _LITERALS:
            yield Mark(word.span, _LITERALS[word.kind])
