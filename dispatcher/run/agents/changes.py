"""Which files have changed since a conversation saw them."""

import asyncio
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec import Struct

from dispatcher.git.program import Git
from events.errors import WarpError


class View(Struct, frozen=True):
    """The files as they were in a directory at one time. Outside git it has no commit."""

    directory: str
    commit: str
    at: float


async def view_of(directory: Path, now: float) -> View:
    commit = await _git(directory, "rev-parse", "--verify", "HEAD")
    return View(str(directory), commit or "", now)


async def changed_since(view: View, directory: Path, known: Collection[str]) -> list[str]:
    """Relative to `directory`. Where git cannot tell, only the `known` files are looked at."""
    listing = ("diff", "--name-only", "--no-renames", "--relative", "-z", view.commit, "--")
    names = set(known)
    if view.commit and (differing := await _git(directory, *listing)) is not None:
        untracked = await _git(directory, "ls-files", "--others", "--exclude-standard", "-z")
        names = set(f"{differing}{untracked or ''}".split("\0")) - {""}
    if view.directory == str(directory):  # what was uncommitted then is no news
        return sorted(name for name in names if _modified(directory / name) >= view.at)
    return sorted(names)


def files_among(words: Iterable[str], directory: Path) -> frozenset[str]:
    """Those words that name a file in the directory, as relative names."""
    root = os.path.realpath(directory)
    paths = (os.path.realpath(directory / word) for word in words if "\0" not in word)
    files = (path for path in paths if path.startswith(root + os.sep) and os.path.isfile(path))
    return frozenset(os.path.relpath(path, root) for path in files)


def _modified(path: Path) -> float:
    try:
        return path.lstat().st_ctime
    except OSError:
        return float("inf")


async def _git(directory: Path, *words: str) -> str | None:
    try:
        answer = await asyncio.to_thread(Git(directory, "--no-optional-locks").ask, *words)
    except WarpError:  # there is no git, which an agent outside a repository does not need
        return None
    return None if answer.status else answer.out
