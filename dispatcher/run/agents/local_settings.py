"""The user's settings for a project that git does not have, and so no worktree does."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from dispatcher.files import write_whole
from dispatcher.git.git_folder import git_folder_of
from dispatcher.git.pool import worktree_around
from dispatcher.git.program import Git
from dispatcher.git.worktree import pattern_for
from dispatcher.run.project_settings import SETTINGS


class LocalSettings:
    """Those of the checkout that holds `start`, where warp was started."""

    def __init__(self, start: Path) -> None:
        self.start = start
        self._untracked: list[str] | None = None

    @cached_property
    def top(self) -> Path:
        folders = (self.start, *self.start.parents)
        return next((each for each in folders if (each / ".git").exists()), self.start)

    @contextlib.contextmanager
    def lent(self, directory: Path, instead: Mapping[str, bytes]) -> Iterator[None]:
        """A worktree has them only while its agent runs, so no check or commit ever sees them.

        `instead` has other contents for some, by their paths in the checkout.
        """
        made: list[Path] = []
        try:
            if worktree := worktree_around(directory):
                self._copy(worktree, instead, made)
            yield
        finally:
            for path in filter(_is_straight, reversed(made)):
                with contextlib.suppress(OSError):  # the agent has put something else there
                    path.rmdir() if path.is_dir() else path.unlink()

    def _copy(self, worktree: Path, instead: Mapping[str, bytes], made: list[Path]) -> None:
        top = self.top
        if self._untracked is None:
            folders = [it for it in (self.start, *self.start.parents) if it.is_relative_to(top)]
            paths = [f":(literal){folder / name}" for folder in folders for name in SETTINGS]
            self._untracked = Git(top).fields("ls-files", "-z", "--others", "--", *paths)
        names = [name for name in self._untracked if (top / name).is_file()]
        names = [it for it in dict.fromkeys((*names, *instead)) if _is_free(worktree / it)]
        exclude = git_folder_of(worktree) / "info/exclude"
        if names and exclude.is_file() and _is_straight(exclude):
            lines = "".join(f"\n{pattern_for(name)}\n" for name in names)
            write_whole(exclude, exclude.read_bytes() + os.fsencode(lines))
        for name in names:
            copy = worktree / name
            made += [folder for folder in reversed(copy.parents) if not folder.exists()]
            copy.parent.mkdir(parents=True, exist_ok=True)
            made.append(copy)
            write_whole(copy, instead.get(name) or (top / name).read_bytes())
            if (top / name).exists():
                copy.chmod((top / name).stat().st_mode)


def _is_free(path: Path) -> bool:
    is_blocked = any(os.path.isfile(folder) for folder in path.parents)
    return _is_straight(path) and not os.path.lexists(path) and not is_blocked


def _is_straight(path: Path) -> bool:
    """With no link on the way, which an agent could have pointed at the user's own files."""
    return os.path.realpath(path) == str(path)
