"""What a command finds at each path, and how bubblewrap is told so."""

import os
from pathlib import Path
from typing import Literal

Kind = Literal["empty", "hide", "show", "protect", "write", "link", "scratch"]
_MOST_LINKS = 40


class Mounts:
    """All is readable until said otherwise. The deepest entry counts, and at one path the last."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[Kind, str]] = {}

    def copy(self) -> "Mounts":
        copy = Mounts()
        copy._entries = dict(self._entries)
        return copy

    def empty(self, folder: Path) -> None:
        """An empty folder takes its place. What is written there is thrown away."""
        self._add("empty", folder)

    def hide(self, path: Path) -> None:
        """Wherever it would be seen, a folder is empty and a file cannot be opened."""
        self._add("hide", path)

    def show(self, path: Path) -> None:
        """Readable, even inside an emptied folder."""
        self._add("show", path)

    def protect(self, path: Path, source: Path | None = None) -> None:
        """Only readable, even inside a writable folder. `source` is shown in its place."""
        self._add("protect", path, source)

    def write(self, path: Path, source: Path | None = None) -> None:
        self._add("write", path, source)

    def scratch(self, folder: Path, source: Path) -> None:
        """Like `empty`, but a folder of ours takes its place."""
        self._add("scratch", folder, source)

    def link(self, path: Path, target: str | Path) -> None:
        """Only inside an emptied folder, and not in place of something else."""
        self._entries.setdefault(str(path), ("link", str(target)))

    def options(self) -> list[str]:
        options = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        made: dict[str, Kind] = {"": "show"}
        for path in sorted(self._entries, key=lambda path: path.count("/")):
            (kind, source), above = self._entries[path], path
            while above not in made:
                above = above.rpartition("/")[0]
            if words := _option(kind, source, path, made[above]):
                made[path] = kind
                options += words
        return options

    def _add(self, kind: Kind, path: Path, source: Path | None = None) -> None:
        """A mount goes where links lead, so the links on the way there must be seen too."""
        real = self._follow(path) if kind != "hide" else os.path.realpath(path)
        if real != "/":
            self._entries[real] = kind, str(source or real)

    def _follow(self, path: Path) -> str:
        here, parts, links = "/", list(path.absolute().parts), 0
        while parts and links < _MOST_LINKS:
            step = os.path.normpath(os.path.join(here, parts.pop(0)))
            if os.path.islink(step):
                self.link(Path(step), target := os.readlink(step))
                parts, links = [*Path(target).parts, *parts], links + 1
            else:
                here = step
        return here


def _option(kind: Kind, source: str, path: str, around: Kind) -> list[str]:
    is_unseen = around in ("empty", "hide", "scratch")
    if around == "link" or not (is_unseen or os.path.exists(path)):
        return []
    match kind:
        case "link" if is_unseen:
            return ["--symlink", source, path]
        case "empty":
            return ["--dir" if is_unseen else "--tmpfs", path]
        case "hide" if not is_unseen:
            return ["--tmpfs", path] if os.path.isdir(path) else ["--ro-bind", os.devnull, path]
        case "show" | "protect" if (is_unseen or kind == "protect") and os.path.exists(source):
            return ["--ro-bind", source, path]
        case "write" | "scratch" if os.path.exists(source):
            return ["--bind", source, path]
    return []
