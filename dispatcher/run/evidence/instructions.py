"""Which of a project's files instruct or configure an agent program. There is no I/O here."""

import posixpath
import re
from collections.abc import Callable, Iterable

from dispatcher.run.project_settings import SETTINGS

_USUAL = re.compile(f"(?:^|/)(?:{'|'.join(map(re.escape, SETTINGS))})(?:/|$)", re.IGNORECASE)
_FOLDERS = {name.partition("/")[0] for name in SETTINGS if "/" in name}
_IMPORT = re.compile(r"(?<!\S)@(\S*[\w])")


def instructions_among(
    changed: Iterable[str],
    files: Iterable[str],
    read: Callable[[str], str | None],
    link: Callable[[str], str | None],
) -> set[str]:
    """Those with the usual names, and whatever such `files` link to or import with `@path`."""
    found = set(filter(_is_usual, files))
    ahead = list(found)
    while ahead:
        path = ahead.pop()
        target = link(path)
        for name in [target] if target else _IMPORT.findall(read(path) or ""):
            named = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            if named not in found and (target or named.endswith((".md", ".txt"))):
                found.add(named)
                ahead.append(named)
    inside = tuple(f"{path}/" for path in found)
    return {path for path in changed if _is_usual(path) or path in found or path.startswith(inside)}


def _is_usual(path: str) -> bool:
    return bool(_USUAL.search(path)) or posixpath.basename(path) in _FOLDERS
