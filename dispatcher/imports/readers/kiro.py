"""Boxes numbered like `2.1`, as in Kiro's `tasks.md`. They run in order, or in a graph's waves."""

import re

import msgspec

from dispatcher.imports.formats import Format
from dispatcher.imports.messages import fault, listing
from dispatcher.imports.readers.checklist import export_of, merge_sections, without_key
from dispatcher.imports.readers.outline import Node, Outline
from dispatcher.imports.readers.rows import Export, Steps
from dispatcher.imports.readers.sections import put_own_work_first
from dispatcher.imports.readers.sequence import in_order, one_by_one, read_dependencies

_NUMBER = re.compile(
    r"(?:\*\*|~~)?(?P<word>(?i:(?:sub-?)?task) (?=\S+ +[^a-z]|\S+: ))?(?P<key>\d+(?:\.\d+[a-z]?)*)"
    r"(?P<sign>\.|(?:\*\*)?:|(?(word) [-\u2013\u2014])|)(?:\*\*)?(?P<star>\\?\*)?(?:\s+|$)"
)

_Names = list[str | int | float]


class _Wave(msgspec.Struct):
    tasks: _Names


class _Graph(msgspec.Struct):
    waves: list[_Wave | _Names]


def is_kiro(outline: Outline) -> bool:
    boxes = list(outline.root.outer_boxes())
    if any(box.is_whole for box in boxes):
        return False
    found = [_NUMBER.match(box.title) for box in boxes]
    numbered = [
        bool(each and (each["word"] or each["sign"] or "." in each["key"])) for each in found
    ]
    return 2 * sum(numbered) + numbered[0] > len(boxes) or (numbered[0] and sum(numbered) > 1)


def read_kiro(outline: Outline, by_section: bool) -> Export:
    root = outline.root
    # Other tools write `Task 1:` or `1.1:`, and their plans keep the other rules of a checklist.
    first = next(filter(None, (_NUMBER.match(box.title) for box in root.outer_boxes())))
    format: Format = "Markdown" if first["word"] or ":" in first["sign"] else "Kiro"
    _nest_by_number(root)
    numbers = {node.key for node in root.walk()}
    optional = _remove_optional(root)
    root.prune()
    if not by_section:
        put_own_work_first(root)
    read_dependencies(outline)
    absorbed = merge_sections(root) if by_section else {}
    export = export_of(outline, format, absorbed, left_out=optional)
    if not by_section and (waves := _waves(outline)):
        export.order = _order_of_waves(root, waves)
        unknown = (name for wave in waves for name in wave if name not in numbers)
        export.notes += listing("The waves name tasks that are not in the plan", unknown)
    else:
        export.order = _in_order(root)
    return export


def _nest_by_number(root: Node) -> None:
    """`2.1` is a child of `2`, however it is indented."""
    parents = {child: node for node in (root, *root.walk()) for child in node.children}
    nodes, numbered = list(root.walk()), dict[str, Node]()
    root.children = []
    for node in nodes:
        node.children, parent = [], parents[node]
        if node.mark is not None and (found := _NUMBER.match(node.title)):
            node.key, node.title = found["key"], without_key(node, found)
            node.starred |= bool(found["star"])
            parent = numbered.get(node.key.rpartition(".")[0], parent)
            numbered[node.key.removesuffix(".0")] = node
        parent.children.append(node)


def _remove_optional(root: Node) -> list[Node]:
    removed = []
    for parent in (root, *root.walk()):
        for child in parent.children:
            if child.starred:
                child.set_aside("skipped", "marked optional")
                removed += [child, *child.walk()]
        parent.children = [child for child in parent.children if not child.starred]
    return list(dict.fromkeys(removed))


def _in_order(top: Node) -> list[Steps]:
    """Only a list of bullets with no number among them runs in any order."""
    return [
        steps
        for parent in (top, *top.walk())
        if parent.has_steps or any(n.key or n.number or n.heading for n in parent.children)
        for steps in in_order(parent.children)
    ]


def _waves(outline: Outline) -> list[list[str]]:
    for line, code in outline.code_blocks:
        if re.match(r'\s*\{.*"waves"', code, re.DOTALL):
            try:
                graph = msgspec.json.decode(code, type=_Graph)
            except (msgspec.DecodeError, RecursionError) as error:
                cause = f"The waves of the dependency graph cannot be read: {error}."
                raise fault(line + 1, cause, "Mend the graph, or remove it.") from None
            listed = (wave.tasks if isinstance(wave, _Wave) else wave for wave in graph.waves)
            return [[str(name).rstrip(".") for name in wave] for wave in listed]
    return []


def _order_of_waves(root: Node, waves: list[list[str]]) -> list[Steps]:
    """Kiro leaves checkpoints out of the waves. Each follows all that stands above it."""
    wave_of = {name: number for number, wave in enumerate(waves) for name in wave}
    for test in root.walk():  # a task's own work is in no wave if its tests are
        if test.tests_of and test.key in wave_of:
            key = test.tests_of.key
            wave_of[key] = min(wave_of.get(key, len(waves)), wave_of[test.key])
    steps: Steps = [[] for _ in waves]
    order: list[Steps] = []
    unlisted: list[Node] = []
    reached = awaited = -1
    ahead = root.children[::-1]
    while ahead:
        node = ahead.pop()
        if any(each.key in wave_of for each in node.walk()):
            ahead += reversed(node.children)
            continue
        order += _in_order(node)
        if node.key in wave_of:
            steps[wave_of[node.key]].append(node.id)
            reached = max(reached, wave_of[node.key])
            continue
        unlisted.append(node)
        if reached > awaited:
            order.append([steps[reached], [node.id]])
            awaited = reached
    return [[step for step in steps if step], one_by_one(unlisted), *order]
