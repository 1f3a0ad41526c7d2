"""The order among a Markdown plan's numbered sections and tasks, and their `Depends on:` lines."""

import re
from collections.abc import Iterable, Iterator

from dispatcher.imports.readers.outline import Node, Outline
from dispatcher.imports.readers.rows import Steps, blockers_first
from dispatcher.imports.readers.wording import numbered, plain_digits
from dispatcher.imports.words import AFTER, keyword

_DEPENDS = re.compile(
    r"^[-*_> ]*+(?:depends on|dependencies|blocked by)[*_ ]*+:[*_ ]*+(.+)",
    re.IGNORECASE | re.MULTILINE,
)
_STEPS = re.compile(r".*\b(?:steps|sub-?tasks|in order)\b(?<!next steps)", re.IGNORECASE)
_TASK = re.compile(r"\W*task(?: \d|\W*:)", re.IGNORECASE)
_NOTHING = re.compile(r"\W*(?:$|(?:nothing|none|n/a)\b)", re.IGNORECASE)
_REMARK = re.compile(r"\([^()]*\)| [\u2013\u2014] .*")
_AND = re.compile(r"[,;&+]| and ")
_PLURAL = re.compile(r"(?<=[a-z])s(?= \d)")
_RANGE = re.compile(r"(\D*)(\d{1,2})(?: ?[-\u2013] ?| to | through )\D*(\d{1,2})\W*")


def one_by_one(nodes: Iterable[Node]) -> Steps:
    return [[node.id] for node in nodes]


def find_steps(root: Node) -> None:
    """Bullets are steps under a box or a label like `Task 1:`, or a heading that says so."""
    for parent in (root, *root.walk()):
        for node in parent.children:
            says_so = not node.is_section and _TASK.match(node.title)
            says_so = says_so or (node.mark is None and _STEPS.match(node.title))
            node.has_steps = parent.has_steps or bool(says_so)


def read_dependencies(outline: Outline) -> None:
    """A line `Depends on:` under a heading names its blockers.

    It also takes a section out of the plan's order, unless some of the line is not understood.
    """
    parents = {child: n for n in (outline.root, *outline.root.walk()) for child in n.children}
    headings = [node for node in parents if node.heading]
    index: dict[tuple[Node | None, str], list[Node]] = {}
    for node in headings:
        for name in _names(node.title):
            index.setdefault((parents[node], name), []).append(node)
            index.setdefault((None, name), []).append(node)
    for node in headings:
        node.is_free = any(found[1] for found in AFTER.finditer(node.title))
        if line := _DEPENDS.search(outline.opening(node)):
            family = {*node.walk(), *_lineage(node, parents)}
            node.is_free = node.is_section
            for name in _named(line[1]):
                found = index.get((parents[node], name)) or index.get((None, name), [])
                if len(found) == 1 and found[0] not in family:
                    node.after.append(found[0])
                else:
                    node.is_free = False


def _lineage(node: Node, parents: dict[Node, Node]) -> Iterator[Node]:
    yield node
    while node in parents:
        yield (node := parents[node])


def _names(title: str) -> set[str]:
    if number := numbered(title):
        return {f"{number.word} {number.digits}", number.digits, _spelled(number.rest)}
    return {_spelled(title)}


def _spelled(title: str) -> str:
    return " ".join(re.findall(r"\w+", keyword(title)))


def _named(line: str) -> Iterator[str]:
    line = _REMARK.sub("", line)
    for part in () if _NOTHING.match(line) else filter(str.strip, _AND.split(line)):
        if span := _RANGE.fullmatch(part.strip()):
            yield from map(str, range(int(span[2]), int(span[3]) + 1))
        if number := numbered(_PLURAL.sub("", part)):
            count = plain_digits(span[2]) if span else number.digits
            yield f"{number.word} {count}".strip()
        else:
            yield _spelled(part)


def in_order(nodes: list[Node]) -> list[Steps]:
    """Each follows all before it, but for one that has said what it waits for.

    A section such as `Blocked` holds up nothing.
    """
    if not all(node.held for node in nodes):
        nodes = [node for node in nodes if not node.held]
    nodes = blockers_first({node: node.after for node in nodes})
    order, free = [one_by_one(node for node in nodes if not node.is_free)], list[str]()
    for node in nodes:
        if node.is_free:
            free.append(node.id)
        elif free:
            order.append([free, [node.id]])
            free = []
    return order


def order_of_checklist(root: Node) -> list[Steps]:
    """Numbered items run in order. So do sections, where two of them are numbered."""
    order: list[Steps] = []
    for parent in (root, *root.walk()):
        headed = [node for node in parent.children if node.is_section or node.is_whole]
        if parent.has_steps or sum(map(_has_a_place, headed)) > 1:
            order += in_order(headed)
        items = (node for node in parent.children if not (node.is_section or node.is_whole))
        steps = [node for node in items if parent.has_steps or _is_numbered(node.tests_of or node)]
        order += in_order(steps) if steps else []
    return order


def _has_a_place(section: Node) -> bool:
    inside = (node for node in (section, *section.walk()) if node.heading)
    return any(node.is_whole or numbered(node.title) for node in inside)


def _is_numbered(item: Node) -> bool:
    if item.has_steps and item.title.partition(":")[2]:
        return True
    number = numbered(item.title)
    is_clear = number and (number.set_off or number.id[-3:].isdigit() or "-" in number.digits)
    return bool(item.number or is_clear or (number and number.word and item.mark is None))
