"""A Markdown file as a tree of sections and boxes, which the readers of checklists share."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import PurePath

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import Struct

from dispatcher.imports.messages import fault, listing, merge_conflict, quoted, some
from dispatcher.imports.readers.front_matter import FRONT_MATTER
from dispatcher.imports.readers.rows import Role
from dispatcher.imports.readers.wording import numbered, purpose_of
from dispatcher.imports.words import LEFTOVERS, keyword, one_line
from events.limits import PARENT_LEVELS

MARKDOWN_CHARACTERS = 16 * 1024 * 1024
MARKDOWN_LINES = 250_000

_NESTING = 2 * PARENT_LEVELS + 2  # a list and its item are a level each
_WORD_MARKS = {"done": "x", "complete": "x", "completed": "x", "in progress": "-"}
_WORD_MARKS |= {"pending": "", "todo": ""}
_WORD_MARK = "|".join(_WORD_MARKS).replace(" ", "[ _-]")
_BOX = re.compile(
    rf"(?:[-*] +)?\[ *+([a-zX]|[^\w\s\]]\ufe0f?|(?i:{_WORD_MARK})|)"
    r" *\](?![(\[:])(\\?\*(?!\S))? *"
)
_STRAY_BOX = re.compile(r"^ *(?:[-*+]|\d+[.)]) +\[[ xX-]\] ", re.MULTILINE)
# Markdown wants a marker and a space before a box. People leave either out.
_BARE_BOX = re.compile(
    r"^([ \t]*)(?:[\u2022\u2013]? ?|([-*+]|\d+[.)]))(?=\[[ xX-]?\] )", re.MULTILINE
)
_TIGHT_HEADING = re.compile(r"^#{2,6}(?=[^\W_])", re.MULTILINE)
_HEADING = re.compile(r"^#{1,6} +(.+)", re.MULTILINE)
_LABEL = re.compile(r"(?![-*+] |\d+[.)] |[#|>`])(?:\W*\*\*[^*]+\*\*.{0,60}|.{1,80}:)")
_STRUCK_OUT = re.compile(r"~~(.+)~~.*")
_TASK_ELEMENT = re.compile(r"^ *(?:<tasks>\s*)?<task[ >]", re.MULTILINE)
_STATUSES = {"": "open", "-": "in progress", "~": "in progress", "/": "in progress"}
_STATUSES |= dict.fromkeys("xX\u2713\u2714\u2705", "done")
_OPENING_LINES = 40
_CONFLICT = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)


class Node(Struct, kw_only=True, eq=False):
    """A section, a box, a plain list item or a list's label. Its text is from `body` to `end`."""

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
    aside: tuple[Role, str] | None = None
    """What it is instead of a task, and why."""
    held: str = ""
    """Why it is blocked."""
    is_whole: bool = False
    """It is a heading that has become one task, with its boxes in its body."""
    repeated_by: "Node | None" = None
    tests_of: "Node | None" = None
    after: list["Node"] = []
    has_steps: bool = False
    """The items under it run in order, numbered or not."""
    is_free: bool = False
    """It says what it waits for, so it need not wait for all that stands above it."""

    @property
    def id(self) -> str:
        return f"line {self.line}.{self.body}"

    @property
    def is_section(self) -> bool:
        return self.heading > 0 and self.mark is None

    @property
    def is_task(self) -> bool:
        return self.mark is not None and self.aside is None

    @property
    def status(self) -> str:
        mark = self.repeated_by.mark if self.is_section and self.repeated_by else self.mark
        status = _STATUSES.get((mark or "")[:1], f"[{mark}]")
        return "cancelled" if status != "done" and _STRUCK_OUT.fullmatch(self.title) else status

    @property
    def is_over(self) -> bool:
        return self.status in ("done", "cancelled")

    def set_aside(self, role: Role, why: str) -> None:
        """Neither it nor anything under it is a task. An earlier reason stands."""
        for node in (self, *self.walk()):
            node.aside = node.aside or (role, why)

    def walk(self) -> Iterator["Node"]:
        """Everything under it, parents first."""
        ahead = self.children[::-1]
        while ahead:
            yield (node := ahead.pop())
            ahead += reversed(node.children)

    def outer_boxes(self) -> Iterator["Node"]:
        """The tasks under it that are inside no other."""
        for child in self.children:
            yield from (child,) if child.is_task else child.outer_boxes()

    def prune(self) -> None:
        """Whatever holds no task is only text."""
        for node in reversed([self, *self.walk()]):
            node.children = [n for n in node.children if n.children or n.is_task]


class Outline(Struct, kw_only=True):
    """Lines are counted from 0, and the root is named after the file."""

    lines: list[str]
    root: Node
    code_blocks: list[tuple[int, str]] = []
    notes: list[str] = []
    front_matter: str = ""
    has_task_elements: bool = False
    boxes: list[Node] = []
    """All that the file has, whatever becomes of them."""
    skipped_sections: list[Node] = []

    @property
    def title(self) -> Node | None:
        """The one heading that all the rest stands under."""
        top = self.root.children
        return top[0] if len(top) == 1 and top[0].heading == 1 else None

    def opening(self, heading: Node) -> str:
        """The first lines under it, up to its first box or heading."""
        inner = (node.line for node in heading.walk() if node.heading or node.mark is not None)
        end = min(next(inner, heading.end), heading.body + _OPENING_LINES)
        return "\n".join(self.lines[heading.body : end])

    def keep_tasks(self) -> None:
        self.root.prune()
        if not self.root.children:
            whys = dict.fromkeys(box.aside[1] for box in self.boxes if box.aside)
            cause = "There are no tasks" + (f", only boxes {some(whys)}." if whys else ".")
            hint = "Write each as a box, like `- [ ] Sow`, or as a heading, like `## Task 1: Sow`."
            raise fault(1, cause, hint)


def parse_outline(text: str, name: str) -> Outline:
    _check(text)
    lines = textwrap.dedent(LEFTOVERS.sub("", text)).split("\n")
    front_matter, meant = _as_meant(lines)
    start = len(meant) - len(meant.lstrip("\n"))  # past any front matter
    root = Node(line=0, body=start, end=len(lines), title=PurePath(name).stem)
    outline = Outline(lines=lines, root=root, front_matter=front_matter)
    parser = MarkdownIt("commonmark", {"maxNesting": _NESTING + 2})
    _Builder(outline).build(parser.disable(["inline", "reference"]).parse(meant))
    outline.boxes = [node for node in root.walk() if node.mark is not None]
    return outline


def _check(text: str) -> None:
    if len(text) > MARKDOWN_CHARACTERS or text.count("\n") > MARKDOWN_LINES:
        limit = f"{MARKDOWN_LINES:,} lines or {MARKDOWN_CHARACTERS >> 20} MB"
        cause = f"The plan passes the limit of {limit} for Markdown."
        raise fault(1, cause, "Split it, or write it as CSV.", "too_large")
    if conflict := _CONFLICT.search(text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise merge_conflict(line)


def _as_meant(lines: list[str]) -> tuple[str, str]:
    """The front matter, and the text to parse, line for line. Bodies keep the lines as written."""
    text = re.sub(r"[^\S\n\t]", " ", "\n".join(lines))
    front_matter = ""
    if (front := FRONT_MATTER.match(text)) and not _STRAY_BOX.search(front[1]):
        if re.search("^id:", front[1], re.MULTILINE) and "\nstatus:" in front[1]:
            raise fault(1, "This is one task of a Backlog.md project.", "Name its folder instead.")
        front_matter, text = front[1], "\n" * front[0].count("\n") + text[front.end() :]
    text = _TIGHT_HEADING.sub(r"\g<0> ", text)
    return front_matter, _BARE_BOX.sub(lambda bare: f"{bare[1]}{bare[2] or '-'} ", text)


class _Builder:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._sections = [outline.root]
        self._items: list[Node] = []
        self._labels: list[Node | None] = []  # of each list that is open
        self._stray: list[str] = []
        self._fenced: list[str] = []

    def build(self, tokens: list[Token]) -> None:
        for at, token in enumerate(tokens):
            start, end = token.map or (0, 0)
            if token.level > _NESTING:
                cause = f"The list has more than {PARENT_LEVELS} levels."
                raise fault(start + 1, cause, code="too_large")
            if token.type in ("html_block", "inline") and _TASK_ELEMENT.search(token.content):
                self._outline.has_task_elements = True
            if token.type.endswith("_list_open"):
                self._labels.append(None)
            elif token.type.endswith("_list_close"):
                self._labels.pop()
            elif token.type == "list_item_open":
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
                self._fenced += map(quoted, _task_headings(token.content))
            elif stray := _stray_box(token):
                self._stray.append(str(start + token.content.count("\n", 0, stray.start()) + 1))
        heading = "Markdown reads the boxes on these lines as text"
        self._outline.notes += listing(heading, self._stray, "Check how they are indented.")
        advice = "If they are tasks, look for a code fence above them that is not closed."
        self._outline.notes += listing("These headings are in a code block", self._fenced, advice)

    def _add_section(self, node: Node) -> None:
        while self._sections[-1].heading >= node.heading:
            self._sections.pop().end = node.line
        self._sections[-1].children.append(node)
        self._sections.append(node)

    def _add_item(self, node: Node) -> None:
        siblings = (self._items or self._sections)[-1].children
        if above := self._label_above(node):
            self._labels[-1] = above if _has_meaning(above.title) else None
            if self._labels[-1]:
                for earlier in (*siblings[-1:], *(siblings[-1].walk() if siblings else ())):
                    earlier.end = min(earlier.end, above.line)  # Markdown had it run on
                siblings.append(above)
        if label := self._labels[-1]:
            siblings, label.end = label.children, node.end
        # Two spaces under `1.` are one too few for Markdown, but plain to whoever typed them.
        previous = siblings[-1] if siblings and siblings[-1].number else None
        if previous and not node.number and self._indent(node) >= self._indent(previous) + 2:
            siblings = previous.children
        siblings.append(node)
        self._items.append(node)

    def _label_above(self, item: Node) -> Node | None:
        """A line such as `**Done when:**`, which heads the items that follow it."""
        lines, first = self._outline.lines, (self._items or self._sections)[-1].body
        near = range(item.line - 1, max(first, item.line - 2) - 1, -1)
        at = next((at for at in near if lines[at].strip()), None)
        if at is None or not _LABEL.fullmatch(text := one_line(lines[at])):
            return None
        label = Node(line=at, body=at + 1, end=item.end, title=text.replace("**", "").strip(": "))
        return label if self._indent(label) <= self._indent(item) else None

    def _indent(self, node: Node) -> int:
        line = self._outline.lines[node.line].expandtabs(4)
        return len(line) - len(line.lstrip())


def _has_meaning(label: str) -> bool:
    number = numbered(label)
    return bool(purpose_of(label) or (number and number.word))


def _task_headings(code: str) -> Iterator[str]:
    """A code block inside another ends the outer one early, and the next fence hides the plan."""
    return (title for title in _HEADING.findall(code) if (n := numbered(title)) and n.names_a_task)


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
        node.mark, node.starred = _WORD_MARKS.get(keyword(box[1]) or box[1], box[1]), bool(box[2])
    if re.fullmatch(r"\*\*[^*]+\*\*", node.title):
        node.title = node.title[2:-2]
