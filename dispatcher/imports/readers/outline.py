"""A Markdown file as a tree of sections and boxes, which the readers of checklists share."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import PurePath

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import Struct

from dispatcher.imports.messages import fault, listing, merge_conflict
from dispatcher.imports.readers.backlog_md import FRONT_MATTER
from dispatcher.imports.words import one_line
from events.limits import PARENT_LEVELS

MARKDOWN_CHARACTERS = 16 * 1024 * 1024
MARKDOWN_LINES = 250_000

_NESTING = 2 * PARENT_LEVELS + 2  # a list and its item are a level each
_BOX = re.compile(r"(?:[-*] +)?\[ *+([a-zX]|[^\w\s\]]\ufe0f?|) *\](?![(\[:])(\\?\*(?!\S))? *")
_STRAY_BOX = re.compile(r"^ *(?:[-*+]|\d+[.)]) +\[[ xX-]\] ", re.MULTILINE)
# Markdown wants a marker and a space before a box. People leave either out.
_BARE_BOX = re.compile(
    r"^([ \t]*)(?:[\u2022\u2013]? ?|([-*+]|\d+[.)]))(?=\[[ xX-]?\] )", re.MULTILINE
)
_CONFLICT = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)


class Node(Struct, kw_only=True, eq=False):
    """A section, a box, or a plain list item. Its text is on the lines from `body` to `end`."""

    line: int
    body: int
    end: int
    title: str = ""
    mark: str | None = None
    """What stands in its box, if it has one."""
    starred: bool = False
    heading: int = 0
    number: str = ""
    """Its place in a numbered list."""
    key: str = ""
    labels: tuple[str, ...] = ()
    children: list["Node"] = []

    @property
    def id(self) -> str:
        return f"line {self.line}.{self.body}"

    @property
    def is_section(self) -> bool:
        return self.heading > 0 and self.mark is None

    def walk(self) -> Iterator["Node"]:
        """Everything under it, parents first."""
        ahead = self.children[::-1]
        while ahead:
            yield (node := ahead.pop())
            ahead += reversed(node.children)

    def outer_boxes(self) -> Iterator["Node"]:
        """The boxes under it that are inside no other."""
        for child in self.children:
            yield from child.outer_boxes() if child.mark is None else (child,)

    def prune(self) -> None:
        """Whatever holds no box is only text."""
        for node in reversed([self, *self.walk()]):
            node.children = [n for n in node.children if n.children or n.mark is not None]


class Outline(Struct, kw_only=True):
    """Lines are counted from 0, and the root is named after the file."""

    lines: list[str]
    root: Node
    code_blocks: list[tuple[int, str]] = []
    notes: list[str] = []


def parse_outline(text: str, name: str) -> Outline:
    _check(text)
    lines = textwrap.dedent(text).split("\n")
    meant = _as_meant(lines)
    start = len(meant) - len(meant.lstrip("\n"))  # past any front matter
    root = Node(line=0, body=start, end=len(lines), title=PurePath(name).stem)
    outline = Outline(lines=lines, root=root)
    parser = MarkdownIt("commonmark", {"maxNesting": _NESTING + 2})
    _Builder(outline).build(parser.disable(["inline", "reference"]).parse(meant))
    root.prune()
    if not root.children:
        raise fault(1, "There are no tasks.", "Write each as a box, like `- [ ] Sow the beans`.")
    return outline


def _check(text: str) -> None:
    if len(text) > MARKDOWN_CHARACTERS or text.count("\n") > MARKDOWN_LINES:
        limit = f"{MARKDOWN_LINES:,} lines or {MARKDOWN_CHARACTERS >> 20} MB"
        cause = f"The plan passes the limit of {limit} for Markdown."
        raise fault(1, cause, "Split it, or write it as CSV.", "too_large")
    if conflict := _CONFLICT.search(text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise merge_conflict(line)


def _as_meant(lines: list[str]) -> str:
    """The text to parse, line for line. Bodies are taken from the lines as they were written."""
    text = re.sub(r"[^\S\n\t]", " ", "\n".join(lines))
    if (front := FRONT_MATTER.match(text)) and not _STRAY_BOX.search(front[1]):
        if re.search("^id:", front[1], re.MULTILINE) and "\nstatus:" in front[1]:
            raise fault(1, "This is one task of a Backlog.md project.", "Name its folder instead.")
        text = "\n" * front[0].count("\n") + text[front.end() :]
    return _BARE_BOX.sub(lambda bare: f"{bare[1]}{bare[2] or '-'} ", text)


class _Builder:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._sections = [outline.root]
        self._items: list[Node] = []
        self._stray: list[str] = []

    def build(self, tokens: list[Token]) -> None:
        for at, token in enumerate(tokens):
            start, end = token.map or (0, 0)
            if token.level > _NESTING:
                cause = f"The list has more than {PARENT_LEVELS} levels."
                raise fault(start + 1, cause, code="too_large")
            if token.type == "list_item_open":
                node = Node(line=start, body=start + 1, end=end, number=token.info)
                if tokens[at + 1].type in ("paragraph_open", "heading_open"):
                    _entitle(node, tokens[at + 2].content.partition("\n")[0])
                self._add_item(node)
            elif token.type == "list_item_close":
                self._items.pop()
            elif token.type == "heading_open" and not self._items:
                node = Node(line=start, body=end, end=self._outline.root.end)
                node.heading = int(token.tag[1])
                _entitle(node, tokens[at + 1].content)
                self._add_section(node)
            elif token.type == "fence":
                self._outline.code_blocks.append((start, token.content))
            elif stray := _stray_box(token):
                self._stray.append(str(start + token.content.count("\n", 0, stray.start()) + 1))
        heading = "Markdown reads the boxes on these lines as text"
        self._outline.notes += listing(heading, self._stray, "Check how they are indented.")

    def _add_section(self, node: Node) -> None:
        while self._sections[-1].heading >= node.heading:
            self._sections.pop().end = node.line
        self._sections[-1].children.append(node)
        self._sections.append(node)

    def _add_item(self, node: Node) -> None:
        siblings = (self._items or self._sections)[-1].children
        # Two spaces under `1.` are one too few for Markdown, but plain to whoever typed them.
        numbered = siblings[-1] if siblings and siblings[-1].number else None
        if numbered and not node.number and self._indent(node) >= self._indent(numbered) + 2:
            siblings = numbered.children
        siblings.append(node)
        self._items.append(node)

    def _indent(self, node: Node) -> int:
        line = self._outline.lines[node.line].expandtabs(4)
        return len(line) - len(line.lstrip())


def _stray_box(token: Token) -> re.Match[str] | None:
    """What looks like a task, but lies in a paragraph, in indented code or in HTML."""
    if token.type == "inline":
        return _STRAY_BOX.search(token.content, 1)
    if token.type in ("code_block", "html_block") and not token.content.lstrip().startswith("<!--"):
        return _STRAY_BOX.search(token.content)
    return None


def _entitle(node: Node, text: str) -> None:
    box = _BOX.match(text)
    node.title = one_line(text[box.end() :] if box else text)
    if box and node.title:
        node.mark, node.starred = box[1], bool(box[2])
    if re.fullmatch(r"\*\*[^*]+\*\*", node.title):
        node.title = node.title[2:-2]
