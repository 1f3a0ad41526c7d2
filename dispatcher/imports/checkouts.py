"""The git checkout that a plan lies in: which worktree it is, and which branch it is on."""

import os
import shutil
from functools import cached_property
from pathlib import Path

from dispatcher.git.program import Git

_MAIN = "."


class PlanCheckout:
    """`plan` is a path within `root`. Outside a repository, or without git, nothing is known."""

    def __init__(self, root: Path, plan: str) -> None:
        self._root, self._plan = root, plan
        self._is_known = bool(plan and os.path.exists(root / ".git") and shutil.which("git"))
        self._branch = self._commit = ""

    @cached_property
    def worktree(self) -> str:
        """Its path from the main worktree, which is the same wherever the repository is put."""
        if os.path.isdir(self._root / ".git"):
            return _MAIN
        return next((name for name, path in self._worktrees().items() if path == self._root), "")

    def other_worktree(self, name: str) -> Path | None:
        """Where the worktree of that name is, if it is another one and still exists."""
        path = self._worktrees().get(name) if name not in ("", self.worktree) else None
        return path if path and os.path.isdir(path) else None

    def stay_on_this_branch(self) -> None:
        self._branch, self._commit = self._head()

    def other_branch(self) -> str | None:
        """The name of what is checked out now, if checking it out has swapped the plan."""
        branch, commit = self._head()
        if branch or self._branch:
            same = branch == self._branch
        else:  # one may commit on a detached head too
            same = not commit or self._ask("merge-base", self._commit, commit) == self._commit
        if not same:
            home = self._find(self._branch) or self._commit
            if self._plan_in(home) != self._plan_in(commit):
                return branch.removeprefix("refs/heads/") or commit[:12]
        self._branch, self._commit = branch, commit
        return None

    def _head(self) -> tuple[str, str]:
        return self._ask("symbolic-ref", "--quiet", "HEAD"), self._find("HEAD")

    def _plan_in(self, commit: str) -> str:
        return commit and self._find(f"{commit}:./{self._plan}")

    def _find(self, name: str) -> str:
        return name and self._ask("rev-parse", "--quiet", "--verify", name)

    def _worktrees(self) -> dict[str, Path]:
        lines = self._ask("worktree", "list", "--porcelain").split("\n")
        paths = [Path(each[9:]).resolve() for each in lines if each.startswith("worktree ")]
        return {os.path.relpath(path, paths[0]): path for path in paths}

    def _ask(self, *words: str) -> str:
        answer = Git(self._root).ask(*words) if self._is_known else None
        return answer.out if answer and not answer.status else ""
