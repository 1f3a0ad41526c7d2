"""A Markdown checklist. Kiro's and Spec Kit's readers reshape the outline, and then come here."""

import re
import textwrap
from collections.abc import Iterable

from dispatcher.imports.formats import Format
from dispatcher.imports.messages import listing, quoted
from dispatcher.imports.options import Options
from dispatcher.imports.readers.mentions import Names
from dispatcher.imports.readers.outline import MARKDOWN_CHARACTERS, Node, Outline
from dispatcher.imports.readers.rows import Export, Row, Steps, with_sections

_TITLE_CHARACTERS = 250
_STATUSES = {"": "open", "-": "in progress", "~": "in progress", "/": "in progress"}
_STATUSES |= dict.fromkeys("xX\u2713\u2714\u2705", "done")
_STRUCK_OUT = re.compile(r"~~(.+)~~.*")
_PROSE_CHARACTERS = 8000
_NUMBERED = re.compile(r"\W*(?:step )?\d+[.):]\W* ", re.IGNORECASE)
_PHASE = re.compile(r"\W*(?:(?:phase |stage |step |task |t)\d|\d+[.):] )", re.IGNORECASE)


def read_checklist(outline: Outline, options: Options) -> Export:
    order, side_by_side = [], list[str]()
    for parent in (outline.root, *outline.root.walk()):
        items = (node for node in parent.children if not node.is_section)
        if numbered := [node for node in items if node.number or _NUMBERED.match(node.title)]:
            order.append(one_by_one(numbered))
        sections = [n.title for n in parent.children if n.is_section and _PHASE.match(n.title)]
        if len(sections) > 1 and not any("(after" in title.lower() for title in sections):
            side_by_side += map(quoted, sections)
    absorbed = merge_sections(outline.root) if options.by_section else {}
    export = export_of(outline, "Markdown", absorbed)
    export.order = order
    if options.in_order is None:
        advice = "--in-order runs them one after another; so does `(after X)` in a heading."
        export.notes += listing("These numbered sections run side by side", side_by_side, advice)
    return export


def one_by_one(nodes: Iterable[Node]) -> Steps:
    return [[node.id] for node in nodes]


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
        own = [child for child in section.children if not child.is_section]
        if not own:
            continue
        section.children = [child for child in section.children if child.is_section]
        task = section
        if section.children or section is root:
            start, end = own[0].line, max(node.end for node in own)
            task = Node(line=start, body=start, end=end, title=section.title)
            section.children.insert(0, task)
        whole = Node(line=0, body=0, end=0, children=own)
        task.mark = _joint_mark(whole)
        absorbed |= dict.fromkeys(whole.walk(), task)
    return absorbed


def _joint_mark(node: Node) -> str:
    if not node.children or _status(node) in ("done", "cancelled"):
        return {"open": "", "done": "x", "cancelled": "x"}.get(_status(node), "-")
    marks = set(map(_joint_mark, node.children))
    return "x" if marks == {"x"} else "-" if "-" in marks else ""


def export_of(
    outline: Outline, format: Format, absorbed: dict[Node, Node], left_out: Iterable[Node] = ()
) -> Export:
    """The text of `left_out` belongs to no ticket."""
    nodes = list(outline.root.walk())
    parents = {child: node for node in nodes for child in node.children}
    bodies = _bodies(outline.lines, [outline.root, *nodes, *left_out])
    names = Names([*nodes, *absorbed], parents, strict=format == "Markdown")
    rows = {node: _row(node, names.title(node), bodies.get(node, "")) for node in nodes}
    for node, parent in parents.items():
        rows[node].parents = (parent.id,)
    _share_prose(bodies.get(outline.root, ""), [rows[node] for node in outline.root.children])
    for node in (*nodes, *absorbed):
        task = absorbed.get(node, node)
        for blocker in names.blockers(node, bodies.get(node, "")):
            if isinstance(blocker, str):
                rows[task].blockers += (blocker,)
            elif blocker is task or absorbed.get(blocker) is not task:
                rows[task].blockers += (absorbed.get(blocker, blocker).id,)
    export = Export(format=format, rows=rows.values(), notes=outline.notes)
    last = max(nodes, key=lambda node: node.line, default=None)
    if last and outline.lines[-1] and last.end >= len(outline.lines):
        export.unterminated = last.id
    return export


def _share_prose(prose: str, outermost: list[Row]) -> None:
    """Text under no heading has no epic to carry it to the agent."""
    prose = prose[: min(_PROSE_CHARACTERS, MARKDOWN_CHARACTERS // (len(outermost) or 1))]
    for row in outermost if any(map(str.isalnum, prose)) else ():
        row.body = with_sections(row.body, {"From the plan": prose})


def _row(node: Node, title: str, body: str) -> Row:
    title = _STRUCK_OUT.sub(r"\1", title) if _status(node) == "cancelled" else title
    if len(title) > _TITLE_CHARACTERS:
        title, body = title[:_TITLE_CHARACTERS] + "...", f"{title}\n\n{body}".strip()
    return Row(
        line=node.line + 1,
        id=node.id,
        key=node.key,
        title=title or node.key or "Untitled",
        body=body,
        status=_status(node),
        labels=node.labels,
    )


def _status(node: Node) -> str:
    status = _STATUSES.get((node.mark or "")[:1], f"[{node.mark}]")
    struck = _STRUCK_OUT.fullmatch(node.title)
    return "cancelled" if struck and status != "done" else status


def _bodies(lines: list[str], nodes: list[Node]) -> dict[Node, str]:
    """Each line belongs to the innermost node that spans it."""
    owners: list[Node | None] = [None] * len(lines)
    for node in sorted(nodes, key=lambda node: node.line):
        owners[node.line : node.body] = [None] * (node.body - node.line)
        owners[node.body : node.end] = [node] * (node.end - node.body)
    owned: dict[Node, list[str]] = {}
    for owner, line in zip(owners, lines, strict=True):
        if owner is not None:
            owned.setdefault(owner, []).append(line.rstrip())
    return {node: textwrap.dedent("\n".join(own)).strip("\n") for node, own in owned.items()}
