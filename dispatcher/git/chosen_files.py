"""Which versions of some files a worktree holds, found without listing all the others."""

from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

from dispatcher.git.program import Git
from dispatcher.git.worktree import Worktree


class ChosenFiles:
    """`commit` is any that the worktrees are close to."""

    def __init__(self, git: Git, commit: str, is_chosen: Callable[[str], bool]) -> None:
        self._git, self._commit, self._is_chosen = git, commit, cache(is_chosen)
        self._last: dict[Path, tuple[tuple[int, ...], dict[str, str]]] = {}

    def staged(self, worktree: Worktree) -> dict[str, str]:
        """The blob of each in the index. One that is in conflict has none."""
        index = (worktree.git_folder.path / "index").stat()
        version = index.st_ino, index.st_size, index.st_ctime_ns  # git replaces it to change it
        if worktree.folder not in self._last or self._last[worktree.folder][0] != version:
            self._last[worktree.folder] = version, self._read(worktree.git)
        return self._last[worktree.folder][1]

    def _read(self, worktree: Git) -> dict[str, str]:
        how = ("--cached", "-z", "--no-renames")
        fields = worktree.fields("diff-index", *how, self._commit)
        changed = {
            path: line.split()[3]
            for line, path in zip(fields[::2], fields[1::2], strict=True)
            if self._is_chosen(path)
        }
        return {path: blob for path, blob in (self._in_commit | changed).items() if blob.strip("0")}

    @cached_property
    def _in_commit(self) -> dict[str, str]:
        listing = self._git.fields("ls-tree", "-r", "-z", "--full-tree", self._commit)
        entries = (entry.split("\t", 1) for entry in listing)
        return {path: line.split()[2] for line, path in entries if self._is_chosen(path)}
