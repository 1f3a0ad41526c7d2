"""Spec Kit's `tasks.md`: phases of boxes with ids like `T012`, in order unless marked `[P]`."""

import re

from dispatcher.imports.readers.checklist import export_of, merge_sections, without_key
from dispatcher.imports.readers.outline import Node, Outline
from dispatcher.imports.readers.rows import Export, Steps

_ID = re.compile(
    r"(?:\*\*|~~)*\[?(T\d{3,}[a-zA-Z]?(?:[.-]\d+)?)\]?(?:\*\*)?[:.]?(?:\*\*)?(?:\s+|$)"
    r"((?:\**\[(?:P|US\d+\w?)\]\**\s*)*)"
)
_DEPENDS = re.compile(r"\((?:depends on|after)\b[^()]*\)", re.IGNORECASE)
_PHASE = re.compile(r"\W*phase\b", re.IGNORECASE)


def is_spec_kit(outline: Outline) -> bool:
    found = [bool(_ID.match(box.title)) and not box.heading for box in outline.root.outer_boxes()]
    return 2 * sum(found) + sum(found[:1]) > len(found) or sum(found) > 2


def read_spec_kit(outline: Outline, by_section: bool) -> Export:
    root = outline.root
    for box in root.outer_boxes():
        if not _ID.match(box.title):
            box.aside = ("skipped", "with no id like T012")
    together = _keep_tasks(root)
    root.prune()
    _remove_recaps(root)
    for phase in _phases(root):
        phase.children = list(phase.outer_boxes())
    absorbed = merge_sections(root) if by_section else {}
    export = export_of(outline, "Spec Kit", absorbed)
    export.order = [_steps(node, together) for node in (root, *root.walk()) if node.children]
    _add_dependencies(root, export)
    return export


def _keep_tasks(root: Node) -> dict[Node, Node]:
    """Other boxes become text. Returns, for each task marked `[P]`, what it stands under."""
    together = {}
    for parent in (root, *root.walk()):
        for node in parent.children:
            if node.is_task and (found := _ID.match(node.title)):
                tags = re.findall(r"\[(\w+)\]", found[2])
                node.key, node.title = found[1], without_key(node, found)
                node.labels = tuple(tag for tag in tags if tag != "P")
                if "P" in tags or "[P]" in node.title.split():
                    together[node] = parent
            elif node.is_task:
                node.aside = ("step", "")
    return together


def _remove_recaps(root: Node) -> None:
    """A plan may list its tasks again after its phases, to track them."""
    phases = [node for node in root.walk() if _is_phase(node)]
    level = min((phase.heading for phase in phases), default=0)
    planned = {node for phase in phases if phase.heading == level for node in phase.walk()}
    keys = {node.key for node in planned} - {""}
    recaps = [node for node in root.walk() if node not in planned and node.key in keys]
    for node in recaps:
        node.aside = ("skipped", "listed a second time")
    root.prune()


def _phases(root: Node) -> list[Node]:
    """The sections called so, or else those under the title."""
    if called := [node for node in root.walk() if _is_phase(node)]:
        return [node for node in called if not any(_is_phase(each) for each in node.walk())]
    while len(root.children) == 1 and root.children[0].heading == 1:
        root = root.children[0]
    return [node for node in root.children if node.is_section]


def _is_phase(node: Node) -> bool:
    return node.is_section and _PHASE.match(node.title) is not None


def _steps(parent: Node, together: dict[Node, Node]) -> Steps:
    """A heading parts neighbours: the tests under one come before the code under the next."""
    steps: Steps = []
    previous = None
    for node in parent.children:
        if node in together and together[node] is previous:
            steps[-1].append(node.id)
        else:
            steps.append([node.id])
        previous = together.get(node)
    return steps


def _add_dependencies(root: Node, export: Export) -> None:
    """`(depends on T012)` matters between neighbours that would otherwise run together."""
    earlier: dict[str, str] = {}
    for node, row in zip(root.walk(), export.rows, strict=True):
        named = re.findall(r"T\d+\w?", " ".join(_DEPENDS.findall(row.title)))
        row.blockers += tuple(earlier[key] for key in named if key in earlier)
        if not node.children:
            earlier[node.key] = node.id
