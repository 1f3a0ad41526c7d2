"""A Markdown checklist. Kiro's and Spec Kit's readers reshape the outline, and then come here."""

import re
import textwrap
from collections.abc import Iterable

from dispatcher.imports.formats import Format
from dispatcher.imports.messages import fault, quoted, some
from dispatcher.imports.readers.outline import Node, Outline
from dispatcher.imports.readers.rows import Export, Row, Steps
from dispatcher.imports.words import keyword, slug

_TITLE_CHARACTERS = 250
_STATUSES = {"": "open", "-": "in progress", "~": "in progress", "/": "in progress"}
_STATUSES |= dict.fromkeys("xX\u2713\u2714\u2705", "done")
_STRUCK_OUT = re.compile(r"~~(.+)~~.*")
_AFTER = re.compile(r"`[^`]*`|\(after:? +((?:[^()]|\([^()]*\))++)\)", re.IGNORECASE)
_AND = re.compile(r"\s*(?:[,;&](?: and )?| and )\s*")
_OWN_ID = re.compile(r"[*\[]*([A-Za-z]*[-#]?\d[\w.]*?)[*\]]*[:.)]?\**\s")


def read_checklist(outline: Outline, by_section: bool) -> Export:
    absorbed = merge_sections(outline.root) if by_section else {}
    export = export_of(outline, "Markdown", absorbed)
    export.order = [
        [[child.id] for child in parent.children if child.number]
        for parent in (outline.root, *outline.root.walk())
        if parent.children
    ]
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
    bodies = _bodies(outline.lines, [*nodes, *left_out])
    names = _Names([*nodes, *absorbed], parents, strict=format == "Markdown")
    rows = {node: _row(node, names.title(node), bodies.get(node, "")) for node in nodes}
    for node, parent in parents.items():
        rows[node].parents = (parent.id,)
    for node in (*nodes, *absorbed):
        task = absorbed.get(node, node)
        for blocker in names.blockers(node, bodies.get(node, "")):
            if isinstance(blocker, str):
                rows[task].blockers += (blocker,)
            elif node is task or absorbed.get(blocker) is not task:
                rows[task].blockers += (absorbed.get(blocker, blocker).id,)
    export = Export(format=format, rows=rows.values(), notes=outline.notes)
    last = max(nodes, key=lambda node: node.line, default=None)
    if last and outline.lines[-1] and last.end >= len(outline.lines):
        export.unterminated = last.id
    return export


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
        owners[node.line : node.end] = [None] * (node.body - node.line) + [node] * (
            node.end - node.body
        )
    owned: dict[Node, list[str]] = {}
    for owner, line in zip(owners, lines, strict=True):
        if owner is not None:
            owned.setdefault(owner, []).append(line.rstrip())
    return {node: textwrap.dedent("\n".join(own)).strip("\n") for node, own in owned.items()}


class _Names:
    """Finds what `(after X)` means. Unless `strict`, an X that names no task is only prose."""

    def __init__(self, nodes: list[Node], parents: dict[Node, Node], strict: bool) -> None:
        self._nodes, self._parents, self._strict = nodes, parents, strict
        self._index: dict[tuple[str, Node | None, bool], list[Node]] = {}

    def title(self, node: Node) -> str:
        """Without the blockers that it names."""

        def kept(found: re.Match[str]) -> str:
            return "" if found[1] and self._named(found[1], node) else found[0]

        return " ".join(_AFTER.sub(kept, node.title).split())

    def blockers(self, node: Node, body: str) -> list[Node | str]:
        """A name that is not in the file is passed on, since the queue may know it."""
        first_lines = body.partition("\n\n")[0].split("\n") if node.mark is not None else []
        alone = (line for line in first_lines if line.lstrip("- ").lower().startswith("(after"))
        found = _AFTER.findall(" ".join([node.title, *alone]))
        return [blocker for names in found if names for blocker in self._named(names, node)]

    def _named(self, names: str, node: Node) -> list[Node | str]:
        if whole := self._find(names, node):
            return [whole]
        parts = [self._find(name, node) or name for name in _AND.split(names.strip()) if name]
        known = [part for part in parts if isinstance(part, Node)]
        if self._strict:
            return parts if known or "," in names else [names.strip()]
        return parts if len(known) == len(parts) else []

    def _find(self, name: str, seen_from: Node) -> Node | None:
        """Its own section is searched first, and then the whole file."""
        if not self._index:
            self._build_index()
        for scope in ((self._parents.get(seen_from), True), (None, False)):
            found = self._index.get((_spelled(name), *scope), [])
            others = [node for node in found[:7] if node is not seen_from]
            if len(others) > 1:
                lines = some(str(node.line + 1) for node in others)
                cause = f"{quoted(name)} could mean the tasks on lines {lines}."
                raise fault(seen_from.line + 1, cause, "Give one of them another title.")
            if others:
                return others[0]
        return seen_from if found else None

    def _build_index(self) -> None:
        for node in self._nodes:
            title = _AFTER.sub(lambda found: "" if found[1] else found[0], node.title)
            names = {title, node.key, node.number}
            if own := _OWN_ID.match(title):
                names |= {own[1], title[own.end() :]}
            for name in set(map(_spelled, names)) - {""}:
                self._index.setdefault((name, self._parents.get(node), True), []).append(node)
                self._index.setdefault((name, None, False), []).append(node)
        for node in self._nodes:  # the id that warp makes of a title, unless another has that title
            title = _AFTER.sub("", node.title)
            self._index.setdefault((_spelled(slug(title)), None, False), [node])


def _spelled(name: str) -> str:
    return keyword(re.sub('[`*"\u201c\u201d#]', "", name)).strip("'")
