"""A Markdown checklist. Kiro's and Spec Kit's readers reshape the outline, and then come here."""

import re
import textwrap
from collections.abc import Callable, Iterable

from dispatcher.imports.formats import Format
from dispatcher.imports.messages import listing, quoted
from dispatcher.imports.readers.mentions import Names
from dispatcher.imports.readers.outline import MARKDOWN_CHARACTERS, Node, Outline
from dispatcher.imports.readers.own_check import check_of
from dispatcher.imports.readers.rows import Aside, Export, Row, with_sections
from dispatcher.imports.readers.sections import joint_mark, put_own_work_first
from dispatcher.imports.readers.sequence import order_of_checklist, read_dependencies

_TITLE_CHARACTERS = 250
_PROSE_CHARACTERS = 8000


def read_checklist(outline: Outline, by_section: bool) -> Export:
    if not by_section:
        put_own_work_first(outline.root)
    read_dependencies(outline)
    order = order_of_checklist(outline.root)
    absorbed = merge_sections(outline.root) if by_section else {}
    export = export_of(outline, "Markdown", absorbed)
    export.order = order
    return export


def without_key(node: Node, written: re.Match[str]) -> str:
    """A title after its id, less the emphasis that was opened before the id."""
    rest = node.title[written.end() :]
    if written[0].count("**") == 1:
        rest = rest.replace("**", "", 1)
    return "~~" + rest if written[0].count("~~") == 1 else rest


def merge_sections(root: Node) -> dict[Node, Node]:
    """Makes each section's boxes one task. Returns the task that each has become part of."""
    absorbed: dict[Node, Node] = {}
    for section in [root, *(node for node in root.walk() if node.is_section)]:
        own = [child for child in section.children if not (child.is_section or child.is_whole)]
        if not own:
            continue
        section.children = [
            child for child in section.children if child.is_section or child.is_whole
        ]
        task = section
        if section.children or section is root:
            start, end = own[0].line, max(node.end for node in own)
            task = Node(line=start, body=start, end=end, title=section.title)
            section.children.insert(0, task)
        whole = Node(line=0, body=0, end=0, children=own)
        task.mark = joint_mark([node for node in whole.walk() if node.is_task])
        task.held = task.held or own[0].held * all(node.held for node in own)
        absorbed |= dict.fromkeys(whole.walk(), task)
        whole.set_aside("step", "")
    return absorbed


def export_of(
    outline: Outline, format: Format, absorbed: dict[Node, Node], left_out: Iterable[Node] = ()
) -> Export:
    """The text of `left_out` belongs to no ticket."""
    nodes = list(outline.root.walk())
    parents = {child: node for node in nodes for child in node.children}
    owners = _owners(len(outline.lines), [outline.root, *nodes, *left_out])
    bodies = _bodies(outline.lines, owners)
    names = Names([*nodes, *absorbed], parents, strict=format == "Markdown")
    rows = {node: _row(node, names.title(node), bodies.get(node, "")) for node in nodes}
    for node, parent in parents.items():
        rows[node].parents = (parent.id,)
    _share_prose(bodies.get(outline.root, ""), [rows[node] for node in outline.root.children])
    for node in (*nodes, *absorbed):
        task = absorbed.get(node, node)
        before = [*node.after, *filter(None, [node.tests_of])]
        for blocker in (*before, *names.blockers(node, bodies.get(node, ""))):
            if isinstance(blocker, str):
                rows[task].blockers += (blocker,)
            elif blocker is task or absorbed.get(blocker) is not task:
                rows[task].blockers += (absorbed.get(blocker, blocker).id,)
    export = Export(format=format, rows=rows.values(), notes=outline.notes)
    ids: dict[Node | None, str] = {node: node.id for node in nodes}
    others = [box for box in outline.boxes if box not in rows] + outline.skipped_sections
    others.sort(key=lambda node: node.line)
    export.asides = asides_of(others, lambda box: ids.get(owners[box.line]))
    export.notes += _held_notes(node for node in nodes if node.is_task and not node.is_over)
    unchecked = (quoted(it.title) for it in nodes if it.children and check_of(bodies.get(it, "")))
    export.notes += listing("These have tasks under them, so their Check is not run", unchecked)
    return export


def asides_of(boxes: Iterable[Node], ticket_of: Callable[[Node], str | None]) -> list[Aside]:
    return [
        Aside(box.line + 1, box.title, *box.aside, ticket_of(box), box.is_over)
        for box in boxes
        if box.aside
    ]


def _held_notes(tasks: Iterable[Node]) -> list[str]:
    held: dict[str, list[str]] = {}
    for task in tasks:
        if task.held:
            held.setdefault(task.held, []).append(quoted(task.title))
    advice = "Change that in the plan to have one done."
    return [note for why in held for note in listing(f"Blocked, {why}", held[why], advice)]


def _share_prose(prose: str, outermost: list[Row]) -> None:
    """Text under no heading has no epic to carry it to the agent."""
    prose = prose[: min(_PROSE_CHARACTERS, MARKDOWN_CHARACTERS // (len(outermost) or 1))]
    for row in outermost if any(map(str.isalnum, prose)) else ():
        row.body = with_sections(row.body, {"From the plan": prose})


def shortened(title: str, body: str) -> tuple[str, str]:
    """A title that is too long goes on in the body."""
    if len(title) <= _TITLE_CHARACTERS:
        return title, body
    return title[:_TITLE_CHARACTERS] + "...", f"{title}\n\n{body}".strip()


def _row(node: Node, title: str, body: str) -> Row:
    check = "" if node.children else check_of(body)
    if node.status == "cancelled":
        title = re.sub(r"~~(.+)~~.*", r"\1", title)
    if node.tests_of:
        body = with_sections(
            body, {"From the plan": f"These are the tests of: {node.tests_of.title}"}
        )
    title, body = shortened(title, body)
    return Row(
        line=node.line + 1,
        id=node.id,
        key=node.key,
        title=title or node.key or "Untitled",
        body=body,
        status=node.status,
        withheld=node.held if node.is_task else "",
        labels=node.labels,
        check=check,
    )


def _owners(lines: int, nodes: list[Node]) -> list[Node | None]:
    """Each line belongs to the innermost node that spans it."""
    owners: list[Node | None] = [None] * lines
    for node in sorted(nodes, key=lambda node: node.line):
        owners[node.line : node.body] = [None] * (node.body - node.line)
        owners[node.body : node.end] = [node] * (node.end - node.body)
    return owners


def _bodies(lines: list[str], owners: list[Node | None]) -> dict[Node, str]:
    owned: dict[Node, list[str]] = {}
    for owner, line in zip(owners, lines, strict=True):
        if owner is not None:
            owned.setdefault(owner, []).append(line.rstrip())
    return {node: textwrap.dedent("\n".join(own)).strip("\n") for node, own in owned.items()}
