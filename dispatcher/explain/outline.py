"""A short document as headings and nested items, written for a terminal or as Markdown."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from dispatcher.presenting import inline, quoted


class Code(str):
    """An id, a commit or a command."""


class Item(Struct, frozen=True):
    """One line of parts, then any `output` of a program, then the items under it."""

    parts: Sequence[str]
    under: Sequence["Item"] = ()
    output: str = ""


class Section(Struct, frozen=True):
    """One with no title is a paragraph."""

    title: str
    items: Sequence[Item]


def as_text(sections: list[Section]) -> Iterator[str]:
    for number, section in enumerate(sections):
        if number:
            yield ""
        if section.title:
            yield section.title
        yield from _text(section.items, "  " * bool(section.title))


def as_markdown(sections: list[Section]) -> Iterator[str]:
    for number, section in enumerate(sections):
        if number:
            yield ""
        if section.title:
            yield from (f"### {_escaped(section.title)}", "")
            yield from _markdown(section.items, "")
        else:
            yield from map(_markdown_line, section.items)


def _text(items: Sequence[Item], indent: str) -> Iterator[str]:
    for item in items:
        yield indent + "  ".join(filter(None, item.parts))
        yield from (indent + line for line in quoted(item.output))
        yield from _text(item.under, indent + "  ")


def _markdown(items: Sequence[Item], indent: str) -> Iterator[str]:
    for item in items:
        yield f"{indent}- {_markdown_line(item)}"
        if output := item.output.strip("\n"):
            fence = "``" + _backticks(output)
            lines = (fence, *map(inline, output.expandtabs(4).splitlines()), fence)
            yield from (f"{indent}  {line}" for line in lines)
        yield from _markdown(item.under, indent + "  ")


def _markdown_line(item: Item) -> str:
    return " ".join(
        _code(part) if isinstance(part, Code) else _escaped(part) for part in item.parts if part
    )


_MARKUP = re.compile(r"[\\`*_\[\]<>&~|$!#]|^[-+=]|(?<=[0-9])[.)](?= |$)")
# GitHub and chat programs make links, mentions and emoji of these, even when they are escaped.
_LINKED = re.compile(r"@\w|#\d|://|www\.|:[a-z]\w*:|GH-\d", re.IGNORECASE)


def _escaped(text: str) -> str:
    words = inline(text).split(" ")
    return " ".join(_code(w) if _LINKED.search(w) else _MARKUP.sub(r"\\\g<0>", w) for w in words)


def _code(text: str) -> str:
    fence, space = _backticks(text), " " * ("`" in text)
    return f"{fence}{space}{inline(text)}{space}{fence}"


def _backticks(text: str) -> str:
    """More of them than stand together anywhere in the text."""
    return "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
