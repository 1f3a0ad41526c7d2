"""Making sure that no cache takes one version of a file for another.

Python's bytecode and mypy know a file by its size, and by its time in whole seconds. So two
versions must not be checked with the same time, as they would be if a suite takes under a second.
"""

import os
import time

from dispatcher.git.program import Git


class Timestamps:
    def __init__(self, git: Git) -> None:
        self._git = git
        self._checked = ""
        self._latest = 0  # no file that has been checked had a later time
        self._is_doubtful = False

    def before_writing(self) -> None:
        self._is_doubtful |= time.time() < self._latest + 1.1  # a file's clock lags a little

    def before_check(self, commit: str) -> None:
        """The worktree holds this commit."""
        if self._is_doubtful and commit != self._checked:
            how = ("-r", "-z", "--name-only", "--no-renames", "--diff-filter=M")
            changed = self._git.ask("diff-tree", *how, self._checked, commit).out.split("\0")[:-1]
            self._advance([path for path in changed if self._is_too_old(path)])
        self._checked, self._is_doubtful = commit, False
        self._latest = max(int(time.time()), self._latest)

    def _is_too_old(self, path: str) -> bool:
        file = self._git.folder / path
        return file.is_file() and file.lstat().st_mtime < self._latest + 1

    def _advance(self, paths: list[str]) -> None:
        if paths:
            self._latest += 1
            for path in paths:
                os.utime(self._git.folder / path, (self._latest,) * 2, follow_symlinks=False)
            refresh = ("add", "--refresh", "--pathspec-file-nul", "--pathspec-from-file=-")
            self._git.ask("--literal-pathspecs", *refresh, stdin="\0".join(paths))
