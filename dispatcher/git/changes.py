"""Finding what an agent changed, whatever it did with git on the way."""

import contextlib
import re
from pathlib import Path

from msgspec import Struct

from dispatcher.cancelling import begin
from dispatcher.git import links, submodules, trailers
from dispatcher.git.git_folder import remove
from dispatcher.git.program import Git, GitError
from dispatcher.git.worktree import Worktree

_MARKER = "^(<{7,}|>{7,})( |$)"
_MOST_REBASE_STEPS = 200


class Change(Struct, frozen=True, kw_only=True):
    """A tree, and the commit from which the agent made it."""

    tree: str
    origin: str


class InSubmodule(Struct, frozen=True, kw_only=True):
    """Work inside a submodule, which cannot land. One that is not edited only has new files."""

    path: str
    is_edited: bool
    as_plain_files: Change


class PlanEdit(Struct, frozen=True, kw_only=True):
    """What an agent did to a file of the backlog. None stands for no such file."""

    path: str
    before: bytes | None
    after: bytes | None


class Changes:
    """A worktree in which no process is left. `base` is the commit that it was given.

    Everything is staged, but for the pointers of edited submodules. `files` has the mode and the
    object of each changed path. It leaves out the files and folders of `backlog`, and
    `refused_links`. Those must be put back before the rest is used. Where staging has shown
    them, `touched` has every path that may have been written to, and `untracked` what is left out.
    """

    def __init__(self, worktree: Worktree, base: str, backlog: list[str]) -> None:
        self._worktree, self._base, self._backlog = worktree, base, backlog
        self._git, self._git_folder = worktree.git, worktree.git_folder
        if not self._git_folder.is_whole():
            self._git_folder.renew(base)
        worktree.mend()
        self.used_git = self._git_folder.was_used(base)
        self._finish_rebase()
        self.origin = self._origin_of("HEAD") if self.used_git else base
        self.untracked: set[Path] | None = None
        self.touched = None if self.used_git else self._stage_touched()
        staged = self._stage() if self.touched is None else self._staged_entries()
        self._in_plan = [path for path in staged if _is_in(path, backlog)]
        new_links = {path: entry for path, entry in staged.items() if entry.startswith(links.LINK)}
        self.refused_links = links.refused(worktree, new_links)
        self.in_submodules = self._find_in_submodules()
        if edited := [each.path for each in self.in_submodules if each.is_edited]:
            self._git("reset", "--quiet", self.origin, "--", *map(_literally, edited))
        left_out = [*backlog, *self.refused_links, *edited]
        self.files = {path: entry for path, entry in staged.items() if not _is_in(path, left_out)}

    def plan_edits(self) -> list[PlanEdit]:
        return [
            PlanEdit(path=path, before=self._read(self.origin, path), after=self._read("", path))
            for path in self._in_plan
        ]

    def put_back(self) -> None:
        if paths := [*self._in_plan, *self.refused_links]:
            put_back = ("restore", f"--source={self.origin}", "--staged", "--worktree")
            self._git(*put_back, "--", *map(_literally, paths))

    def staged(self) -> Change | None:
        """The files as they stand."""
        return Change(tree=self._git("write-tree"), origin=self.origin) if self.files else None

    def set_aside(self) -> list[Change]:
        """Work that the files do not hold: in a stash, or on a branch that the agent left."""
        if not self.used_git:
            return []
        branches = self._git("for-each-ref", "--format=%(objectname)", "refs/heads").split()
        left = dict.fromkeys([*branches, *self._git_folder.left_commits()])
        own = self._own_commits(*left, also_not=("HEAD",))
        parents = {parent for line in own for parent in line[1:]}
        ends = {line[0] for line in own} - parents
        changes = (self._change_of(commit) for commit in left if commit in ends)
        return [change for change in changes if self._is_missing(change)]

    def messages(self) -> list[str]:
        """Those of the agent's own commits, oldest first."""
        own = [line[0] for line in self._own_commits("HEAD")] if self.used_git else []
        return trailers.log(self._git, "%B", "--no-walk=unsorted", *own[::-1]) if own else []

    def with_markers(self) -> list[str]:
        """The files that have more conflict markers than they had."""
        words = ("--cached", "-z", "--name-only", "--diff-filter=d", "--pickaxe-regex")
        marked = self._git.fields("diff-index", *words, f"-S{_MARKER}", self.origin)
        return [
            path for path in marked if self._markers("", path) > self._markers(self.origin, path)
        ]

    def _markers(self, commit: str, path: str) -> int:
        text = self._git.ask("cat-file", "blob", f"{commit}:./{path}").out
        return len(re.findall(_MARKER, text, re.MULTILINE))

    def _read(self, commit: str, path: str) -> bytes | None:
        """With no commit, from the index."""
        found = self._find(f"{commit}:./{path}")
        return self._git.blob(found) if found else None

    def _stage_touched(self) -> list[str] | None:
        """Stage plain edits with one look at the files, which also serves to make them fresh.

        Returns None if it takes `git add`: the index was used, or a folder is among the paths.
        """
        if not self._worktree.fresh.has_same_index():
            return None
        touched = begin(self._worktree.fresh.touched)
        new, ignored = self._worktree.ignored.sort_untracked()
        paths = [*touched.result(), *new]
        if any((self._worktree.folder / path).is_dir() for path in paths):
            return None
        self._worktree.fresh.timestamps.after_agent(paths)
        words = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        staged = self._git.ask(*words, stdin="".join(f"{path}\0" for path in paths))
        if staged.status:
            return None
        # A file that is gone may have left an empty folder, which only another look would show.
        if all((self._worktree.folder / path).exists() for path in paths):
            self.untracked = ignored
        return paths

    def _stage(self) -> dict[str, str]:
        fresh = self._worktree.fresh
        fresh.timestamps.after_agent([*fresh.touched(), *fresh.new()])
        try:
            self._worktree.add_all()
        except GitError:
            self._start_index_again()
        staged = self._staged_entries()
        declared = submodules.listed(self._worktree.folder).values() if staged else ()
        pointers = (path for path, entry in staged.items() if entry.startswith(submodules.POINTER))
        if nested := [path for path in pointers if path not in declared]:
            self._git("update-index", "--force-remove", "--", *nested)
            self._add_nested_repositories()
            return self._staged_entries()
        return staged

    def _staged_entries(self) -> dict[str, str]:
        words = ("--cached", "-z", "--no-renames", "--ignore-submodules=none", self.origin)
        fields = self._git.fields("diff-index", *words)
        lines = zip(fields[::2], fields[1::2], strict=True)
        return {path: " ".join(line.split()[1:4:2]) for line, path in lines}

    def _start_index_again(self) -> None:
        remove(self._git_folder.path / "index")
        self._git("read-tree", self.origin)
        self._add_nested_repositories()

    def _add_nested_repositories(self) -> None:
        """A repository made inside the worktree would land as a pointer to nothing."""
        declared = submodules.listed(self._worktree.folder).values()
        while nested := [
            path
            for path in self._git.fields("ls-files", "-z", "--others", "--exclude-standard")
            if path.endswith("/") and path[:-1] not in declared
        ]:
            for path in nested:
                remove(self._worktree.folder / path / ".git")
        self._worktree.add_all()

    def _find_in_submodules(self) -> list[InSubmodule]:
        found = []
        for path in submodules.listed(self._worktree.folder).values():
            inside = self._worktree.folder / path
            if (inside / ".git").exists():
                edited = submodules.is_edited(inside, self._find(f"{self.origin}:{path}"))
                if edited or submodules.has_new_files(inside):
                    files = self._as_plain_files(path)
                    found.append(InSubmodule(path=path, is_edited=edited, as_plain_files=files))
        return found

    def _finish_rebase(self) -> None:
        """Its later commits are part of the work. Conflicts stay in the files, to be found."""
        if self._git_folder.is_rebasing():
            self._worktree.mend_all_repositories()  # a later commit may point to any of them
        for _ in range(_MOST_REBASE_STEPS):
            if not self._git_folder.is_rebasing():
                return
            with contextlib.suppress(GitError):
                self._worktree.add_all()
            self._git.ask("commit", "--no-gpg-sign", "--allow-empty-message", "--message=")
            self._git.ask("rebase", "--continue")

    def _own_commits(self, *ends: str, also_not: tuple[str, ...] = ()) -> list[list[str]]:
        """The commits that the agent made, newest first, each followed by its parents."""
        known = (self._base, *self._git_folder.given_commits(), *also_not)
        wanted = "".join(f"{name}\n" for name in (*ends, *(f"^{each}" for each in known)))
        words = ("--first-parent", "--parents", "--topo-order", "--ignore-missing", "--stdin")
        return [line.split() for line in self._git("rev-list", *words, stdin=wanted).splitlines()]

    def _origin_of(self, end: str) -> str:
        """Where the agent's commits begin. If it switched branches, that is not the base."""
        own = self._own_commits(end)
        if not own:
            return self._find(end) or self._base
        return own[-1][1] if len(own[-1]) > 1 else self._base

    def _find(self, name: str) -> str | None:
        return self._git.ask("rev-parse", "--quiet", "--verify", name).out or None

    def _change_of(self, commit: str) -> Change:
        git = self._on_spare_index(commit)
        # A stash has the untracked files in a third parent.
        untracked = git.ask("ls-tree", "-r", "-z", f"{commit}^3").out
        git("update-index", "-z", "--index-info", stdin=untracked)
        origin = self._origin_of(commit)
        if self._backlog:
            git("reset", "--quiet", origin, "--", *map(_literally, self._backlog))
        return Change(tree=git("write-tree"), origin=origin)

    def _is_missing(self, change: Change) -> bool:
        """Whether the files lack any of it. They do not if it was rebased, squashed or applied."""
        names = ("-r", "-z", "--name-only", change.tree)
        touched = self._git.fields("diff-tree", *names, change.origin)
        return not set(touched).isdisjoint(self._git.fields("diff-index", "--cached", *names))

    def _as_plain_files(self, path: str) -> Change:
        inside = self._on_spare_index("--empty", GIT_WORK_TREE=str(self._worktree.folder / path))
        inside("add", "--all")
        files = inside("write-tree")
        git = self._on_spare_index(self.origin)
        git("update-index", "--force-remove", "--", path)
        git("read-tree", f"--prefix={path}/", files)
        return Change(tree=git("write-tree"), origin=self.origin)

    def _on_spare_index(self, holding: str, **variables: str) -> Git:
        git = self._worktree.git_on_spare_index(**variables)
        git("read-tree", holding)
        return git


def _is_in(path: str, places: list[str]) -> bool:
    return any(f"{path}/".startswith(f"{each}/") for each in places)


def _literally(path: str) -> str:
    return f":(literal){path}"
