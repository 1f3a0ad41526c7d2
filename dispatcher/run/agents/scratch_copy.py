"""A throwaway copy of the user's folder, in which an agent can read without changing theirs."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from dispatcher.git.program import Git, look_up
from dispatcher.run.project_settings import SETTINGS
from dispatcher.secrets import env_files

_MOST_FILES, _MOST_BYTES = 50_000, 500 * 1024**2
PREFIX = "warp-priming-"
"""How the name of the temporary folder that holds a copy starts."""


class TooLarge(Exception):
    """The folder would take too long to copy."""


def copy_for_reading(directory: Path, place: Path) -> Path:
    """Copy the checkout that holds `directory` into `place`. Returns where `directory` is there.

    Uncommitted files are copied, and those that git ignores are not.
    """
    directory = directory.resolve()
    checkout = look_up("rev-parse", "--show-toplevel", folder=directory)
    top = Path(checkout) if checkout else directory
    copy = place / (top.name or "files")
    files = _within_limits(_project_files(top, directory) if checkout else _files_under(top))
    if checkout:
        _copy_history(top, copy)
    hidden = set(env_files(Git(top), also_untracked=True))
    # The sandbox shows the copy, so it must hold nothing that is withheld, even through a link.
    for file in files:
        if (real := file.resolve()) in hidden or not real.is_relative_to(top):
            continue
        target = copy / file.relative_to(top)
        target.parent.mkdir(parents=True, exist_ok=True)
        # A link would let an edit through to the user's file, so its content is copied instead.
        shutil.copy2(file, target)
    (inside := copy / directory.relative_to(top)).mkdir(parents=True, exist_ok=True)
    return inside


def copy_around(directory: Path) -> Path | None:
    """The top of the copy that holds this directory, if one does."""
    folders = (directory, *directory.parents)
    return next((each for each in folders if each.parent.name.startswith(PREFIX)), None)


def _project_files(top: Path, directory: Path) -> Iterator[Path]:
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    yield from (top / name for name in Git(top).fields(*listing))
    # Even if git ignores them, so that the agent keeps the user's instructions and deny rules.
    for path in {folder / name for folder in (top, directory) for name in SETTINGS}:
        yield from _files_under(path) if path.is_dir() else [path]


def _files_under(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names if name != ".git")


def _within_limits(paths: Iterator[Path]) -> set[Path]:
    files, size = set[Path](), 0
    for path in filter(Path.is_file, paths):
        files.add(path)
        size += path.stat().st_size
        if len(files) > _MOST_FILES or size > _MOST_BYTES:
            raise TooLarge("the folder is too large to copy")
    return files


def _copy_history(top: Path, copy: Path) -> None:
    """With no remote, so that nothing done there reaches the user's repository."""
    how = ("--quiet", "--shared", "--no-checkout", "--origin=origin")
    Git(copy.parent)("clone", *how, str(top), str(copy))
    Git(copy)("remote", "remove", "origin")
    Git(copy).ask("read-tree", "HEAD")  # which fails where there is no commit yet
