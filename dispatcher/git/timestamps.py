"""Making sure that no cache takes one version of a file for another.

Python's bytecode and mypy know a file by its size, and by its time in whole seconds. So each
version that a command may read gets a second of its own.
"""

import os
import time
from collections.abc import Iterable

from dispatcher.files import is_plain_file
from dispatcher.git.program import Git, needs_space

_LAG = 0.05  # of a file's clock behind the real one


class Timestamps:
    def __init__(self, git: Git) -> None:
        self._git = git
        # This file has the latest time that was given. It is for the next run too.
        self._latest = git.folder.with_suffix(".time")
        self.before_command()

    def before_command(self) -> None:
        self._began = time.time()
        self._used = int(max(self._began, self._latest_given()))  # no file has a later second
        self._given: dict[str, int] = {}

    @needs_space
    def after_agent(self, touched: Iterable[str]) -> None:
        """It may have run the tests between two edits that it made within one second."""
        files = self._stats(touched).items()
        self._give({path: max(int(stat.st_mtime), self._used) + 1 for path, stat in files})

    @needs_space
    def after_git(self, touched: Iterable[str]) -> None:
        """The index must hold these files."""
        too_soon = {}
        for path, stat in self._stats(touched).items():
            given = self._given.get(path)
            is_rewritten = stat.st_ctime > self._began - _LAG and stat.st_mtime != given
            if is_rewritten and int(stat.st_mtime) <= (used := given or self._used):
                too_soon[path] = used + 1
        if too_soon:
            self._give(too_soon)
            refresh = ("add", "--refresh", "--pathspec-file-nul", "--pathspec-from-file=-")
            self._git.ask("--literal-pathspecs", *refresh, stdin="\0".join(too_soon))

    def _stats(self, paths: Iterable[str]) -> dict[str, os.stat_result]:
        top = self._git.folder.resolve()
        return {path: (top / path).lstat() for path in paths if is_plain_file(top / path)}

    def _give(self, seconds: dict[str, int]) -> None:
        if seconds:
            latest = max(self._latest_given(), *seconds.values())
            self._latest.touch()
            os.utime(self._latest, (latest, latest))
        for path, second in seconds.items():
            os.utime(self._git.folder / path, (second, second))
        self._given |= seconds

    def _latest_given(self) -> float:
        return self._latest.stat().st_mtime if self._latest.exists() else 0
