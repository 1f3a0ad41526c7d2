"""The blockers that a checklist's tasks name, as in `(after X)`."""

import re

from dispatcher.imports.messages import fault, quoted, some
from dispatcher.imports.readers.outline import Node
from dispatcher.imports.words import AFTER, keyword, slug, without_after

_IN_PASSING = re.compile(
    r"`[^`]*`|(?:\(|^[-*_ ]*+(?!after ))(?:after|depends on|blocked by)[*_:\s]++"
    r"([^()\n]++(?:\n[^()\n]++(?=\)))?)",
    re.IGNORECASE | re.MULTILINE,
)
_AND = re.compile(r"\s*(?:[,;&](?: and )?| and )\s*")
_OWN_ID = re.compile(
    r"[*\[]*((?:phase |step |task |[a-z]*[-#]?)\d[\w.]*?)[*\]]*[:.)]?\**\s", re.IGNORECASE
)


class Names:
    """Finds what `(after X)` means. If `strict`, an X that is not in the file is passed on."""

    def __init__(self, nodes: list[Node], parents: dict[Node, Node], strict: bool) -> None:
        self._nodes, self._parents, self._strict = nodes, parents, strict
        self._index: dict[tuple[str, Node | None, bool], list[Node]] = {}

    def title(self, node: Node) -> str:
        """Without the blockers that it names."""

        def kept(found: re.Match[str]) -> str:
            named = self._named(found[1], node) if found[1] else []
            return "" if named and all(isinstance(each, Node) for each in named) else found[0]

        return " ".join(AFTER.sub(kept, node.title).split())

    def blockers(self, node: Node, body: str) -> list[Node | str]:
        """A name that is not in the file is passed on, since the queue may know it."""
        first_lines = body.partition("\n\n")[0].split("\n") if node.mark is not None else []
        alone = (line for line in first_lines if line.lstrip("- ").lower().startswith("(after"))
        found = AFTER.findall(" ".join([node.title, *alone]))
        named = [blocker for names in found if names for blocker in self._named(names, node)]
        if self._strict and node.mark is not None and not node.is_whole:
            named += self._in_passing(node, body)
        return named

    def _in_passing(self, node: Node, body: str) -> list[Node]:
        """`Depends on X`, or `(after X)` within a body, is a blocker if X is a task."""
        found: list[Node | None] = []
        for names in filter(None, _IN_PASSING.findall(f"{node.title}\n{body}")):
            whole = self._find(names, node)
            found += [whole] if whole else (self._find(each, node) for each in _AND.split(names))
        related = {node, self._parents.get(node), *node.children} if found else ()
        return [each for each in found if each and each not in related]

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
            title = without_after(node.title)
            names = {title, node.key, node.number, node.key and f"task {node.key}"}
            if own := _OWN_ID.match(title):
                names |= {own[1], title[own.end() :]}
            for name in set(map(_spelled, names)) - {""}:
                self._index.setdefault((name, self._parents.get(node), True), []).append(node)
                self._index.setdefault((name, None, False), []).append(node)
        for node in self._nodes:  # the id that warp makes of a title, unless another has that title
            self._index.setdefault((_spelled(slug(node.title)), None, False), [node])


def _spelled(name: str) -> str:
    return keyword(re.sub('[`*"\u201c\u201d#]', "", name)).strip("'")
