"""What an agent made and git does not commit: ignored files, empty folders, overlooked edits.

A check that saw them could pass a commit that fails in every other checkout. So they are moved out
of the worktree when the agent ends, and back before the next one starts. What --setup or a check
made is never moved, and neither are installed packages and caches.
"""

import os
import re
from pathlib import Path

from dispatcher.files import write_whole
from dispatcher.git.git_folder import remove
from dispatcher.git.program import Git, needs_space

_CACHE_NAMES = ("node_modules", "vendor", "__pycache__")
_CACHE_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG")
_UNTRACKED, _OVERLOOKED = r"\0\? ([^\0]+)", r"\0[hsS] ([^\0]+)"  # the tags of `ls-files -v`


class IgnoredFiles:
    def __init__(self, git: Git) -> None:
        self._git, self._worktree = git, git.folder
        self._hidden = git.folder.with_suffix(".hidden")
        self._before = git.folder.with_suffix(".before")  # on disk, since the run may be killed
        self.seen: set[Path] | None = None  # by the last reset, if it looked: that saves a look

    @needs_space
    def before_agent(self) -> None:
        """Note what is there, and bring back what earlier agents made."""
        before = self.untracked() if self.seen is None else self.seen
        self._note(before)
        if self._hidden.exists():
            self._bring_back(self._hidden, before)
            remove(self._hidden)
            self._git("clean", "-ffdq")  # this commit may not ignore what that one did

    @needs_space
    def before_reviewer(self) -> None:
        """Only note what is there: the author's files are not for its reviewer to find."""
        self._note(self.untracked())

    @needs_space
    def after_agent(self, untracked: set[Path] | None = None) -> list[str]:
        """Hide what is new, and return it. All else that is untracked must be staged or gone.

        A caller that knows what is `untracked`, and that no edit is overlooked, saves a look.
        """
        if not self._before.exists():
            return []
        before = set(map(Path, os.fsdecode(self._before.read_bytes()).split("\0")[:-1]))
        if untracked is None:
            words = ("ls-files", "-z", "-v", "--cached", "--others", "--directory")
            listing = "\0" + self._git(*words)
            self._undo_overlooked(re.findall(_OVERLOOKED, listing))
            untracked = set(map(Path, re.findall(_UNTRACKED, listing)))
        # A folder is listed whole only while git tracks nothing in it, and that may have changed.
        old = before | {folder for path in before for folder in path.parents}
        new = [path for path in untracked - old if before.isdisjoint(path.parents)]
        hidden = sorted(path for path in new if not _is_cache(self._worktree / path))
        for path in hidden:
            (self._hidden / path).parent.mkdir(parents=True, exist_ok=True)
            remove(self._hidden / path)  # a reviewer may have used the same name
            (self._worktree / path).rename(self._hidden / path)
        self._before.unlink()
        self.seen = None
        return list(map(str, hidden))

    def forget(self) -> None:
        remove(self._hidden)
        remove(self._before)

    def untracked(self) -> set[Path]:
        return set(map(Path, self._git.fields("ls-files", "-z", "--others", "--directory")))

    def sort_untracked(self) -> tuple[list[str], set[Path]]:
        """The new files and folders, and the ignored ones."""
        paths = self._git.fields("ls-files", "-z", "--others", "--directory")
        names = "".join(f"./{path}\0" for path in paths)  # or a leading colon would have a meaning
        answer = self._git.ask("check-ignore", "--no-index", "-z", "--stdin", stdin=names)
        if answer.status > 1:
            raise self._git.failure("check-ignore", answer)
        ignored = set(map(Path, answer.out.split("\0")[:-1]))
        return [path for path in paths if Path(path) not in ignored], ignored

    def _note(self, before: set[Path]) -> None:
        write_whole(self._before, b"".join(os.fsencode(path) + b"\0" for path in before))

    def _undo_overlooked(self, paths: list[str]) -> None:
        if names := "".join(f"{path}\0" for path in paths):
            for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
                self._git("update-index", flag, "-z", "--stdin", stdin=names)
            self._git("checkout-index", "--force", "-z", "--stdin", stdin=names)

    def _bring_back(self, folder: Path, taken: set[Path]) -> None:
        """Where a check has made a file or folder of the same name, that one stays."""
        for entry in list(folder.iterdir()):
            path = entry.relative_to(self._hidden)
            place = self._worktree / path
            if not os.path.lexists(place):
                entry.rename(place)
            elif _is_folder(entry) and _is_folder(place) and path not in taken:
                self._bring_back(entry, taken)


def _is_cache(path: Path) -> bool:
    """A link to one is none: a check that installs packages would write through it."""
    is_marked = any(os.path.exists(path / mark) for mark in _CACHE_MARKS)
    return _is_folder(path) and (path.name in _CACHE_NAMES or is_marked)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
