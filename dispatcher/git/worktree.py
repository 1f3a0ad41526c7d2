"""A checkout of warp's own, in which an agent works and its commit is verified."""

import os
import re
import time
from concurrent.futures import Future
from pathlib import Path

from msgspec import Struct

from dispatcher.cancelling import begin
from dispatcher.git import conflicts, submodules
from dispatcher.git.conflicts import Conflict
from dispatcher.git.fresh_files import FreshFiles
from dispatcher.git.git_folder import GitFolder, Settings, remove
from dispatcher.git.ignored import IgnoredFiles
from dispatcher.git.program import Git, needs_space
from dispatcher.git.repository import Repository

_LONGEST_WAIT = 5.0
_LOOK_LASTS = 1.0
_FEW_FILES = 20


class Merge(Struct, frozen=True, kw_only=True):
    """What came of putting a change on another commit. At most one of the lists has anything."""

    conflicts: list[Conflict] = []
    kept_both: list[str] = []


class Worktree:
    def __init__(self, repository: Repository, folder: Path, settings: Settings) -> None:
        self.repository, self.folder = repository, folder
        self.own_folder = own_folder_of(folder)
        self.git_folder = GitFolder(repository, folder, settings)
        self.git = self.git_folder.git_with({})
        self.ignored = IgnoredFiles(self.git)
        self.fresh = FreshFiles(self.git, self.git_folder, repository.conversions)
        self._modules = self.git_folder.path / "modules"
        self._looking_ahead: tuple[float, Future[set[Path] | None]] | None = None

    def writable(self) -> list[Path]:
        """All that a command must be able to write to, for git's sake."""
        return [self.folder, self.git_folder.path]

    @needs_space
    def mend(self) -> None:
        """After any command has run here, this or `reset` comes before warp's next call of git."""
        self.git_folder.mend()
        self._mend_submodules()

    def add_all(self) -> None:
        """`git add` runs git in each repository that the index points to, whatever it is told."""
        submodules.mend(self.folder, submodules.pointers(self.git), self._modules)
        self.git("add", "--all")

    def mend_all_repositories(self) -> None:
        """Also those that git does not know of yet. This looks in every folder."""
        found = (str(each.parent.relative_to(self.folder)) for each in self.folder.rglob(".git"))
        submodules.mend(self.folder, found, self._modules)

    def git_on_spare_index(self, **variables: str) -> Git:
        """For making a tree that the files do not hold."""
        spare = {"GIT_INDEX_FILE": str(self.git_folder.path / "spare-index")}
        return self.git_folder.git_with(spare | variables)

    @needs_space
    def directory(self) -> Path:
        """Where commands run: at the same place in the project as warp was started."""
        directory = self.folder / self.repository.subfolder
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    def exists(self) -> bool:
        return self.folder.is_dir() and self.git_folder.exists()

    def wait_until_unused(self) -> None:
        """The commands of a killed run take a moment to end."""
        import psutil  # slow to load, and most runs follow no kill

        give_up = time.monotonic() + _LONGEST_WAIT
        while time.monotonic() < give_up:
            places = (each.info["cwd"] for each in psutil.process_iter(["cwd"]))
            if not any(place and Path(place).is_relative_to(self.folder) for place in places):
                return
            time.sleep(0.05)

    def remove(self) -> None:
        self.end_looking_ahead()
        self.git_folder.remove()
        remove(self.folder)
        remove(self.own_folder)
        self.ignored.forget()

    @needs_space
    def reset(self, commit: str, refs: str | None = None) -> None:
        """Hold this commit's files as a fresh clone would, and no others but ignored ones."""
        self.folder.mkdir(exist_ok=True)
        seen, is_new = self.end_looking_ahead(), not any(self.folder.iterdir())
        was_there = self.git_folder.head() == commit
        self._renew(commit, refs)
        # One look costs half as much as resetting, and after a landing there is seldom a need.
        if was_there and seen is None:
            seen = self._ignored_if_clean()
        self.ignored.seen = seen if was_there else None
        if self.ignored.seen is None:
            self.git("read-tree", "--reset", "-u", commit)
            self.git("clean", "-ffdq")
        self.ignored.after_agent()
        if is_new:
            self.fresh.accept()
        elif self.ignored.seen is None or not self.fresh.has_same_index():
            self.fresh.make(commit)
        self._check_out_submodules()

    def look_ahead(self, commit: str) -> None:
        """Begin the look that a reset to this commit takes. Nothing may run here until then."""

        def look() -> set[Path] | None:
            if self.git_folder.head() != commit:
                return None
            self._renew(commit)
            return self._ignored_if_clean()

        self._looking_ahead = time.monotonic(), begin(look)

    def end_looking_ahead(self) -> set[Path] | None:
        """What that saw, unless somebody has had time to change the files since."""
        ahead, self._looking_ahead = self._looking_ahead, None
        if ahead is None:
            return None
        is_recent, look = time.monotonic() < ahead[0] + _LOOK_LASTS, ahead[1]
        return look.result() if look.exception() is None and is_recent else None

    @needs_space
    def apply(self, work: str, onto: str, keep_both: bool = False) -> Merge:
        """Make a commit's change on top of another, uncommitted."""
        merge = self._pick(work, onto, keep_both, "--no-commit")
        self.git_folder.renew(onto)
        return merge

    @needs_space
    def rebase(self, work: str, onto: str, keep_both: bool = False) -> Merge:
        """The same, but committed with its message and unsigned, unless there is a conflict."""
        how = ("--no-gpg-sign", "--cleanup=verbatim")
        merge = self._pick(work, onto, keep_both, "--keep-redundant-commits", *how)
        if merge.kept_both:
            self.git("commit", "--quiet", *how, f"--reuse-message={work}")
        if not merge.conflicts:
            self.fresh.make("HEAD")  # it may bring new rules for the old files
        return merge

    @needs_space
    def commit(self, parent: str, message: str) -> str:
        """Commit the index with no hook or signature, and without the second look at every file
        that `git commit` takes."""
        tree = self.git("write-tree")
        commit = self.git("commit-tree", "--no-gpg-sign", "-p", parent, tree, stdin=message)
        self.git_folder.move_head(commit)
        return commit

    @needs_space
    def remove_untracked(self, folders: list[Path] | None = None) -> None:
        """Ignored files too: those in these folders, or else all of them."""
        self.ignored.seen = None
        if folders is None:
            self.git("clean", "-ffdxq")
        elif folders:
            self.git("--literal-pathspecs", "clean", "-ffdxq", "--", *map(str, folders))

    @needs_space
    def before_setup(self) -> str | None:
        """Returns the index as a tree, unless it has conflicts."""
        if conflicts.in_index(self.git):
            return None
        self.fresh.make(tree := self.git("write-tree"))
        return tree

    @needs_space
    def after_setup(self, tree: str | None) -> None:
        """Put back the tracked files, and keep what is new out of every commit."""
        self.ignored.seen = None
        self.mend()
        self.git.ask("update-index", "-q", "--refresh")
        self._exclude_untracked()
        if tree is None:
            self.git("checkout-index", "--all", "--force", "--index")
        else:
            self.fresh.accept()  # so that `git lfs pull` is not undone
            self.git("read-tree", "--reset", "-u", tree)
            self.fresh.make(tree)

    def _exclude_untracked(self) -> None:
        """Treat the files that are untracked now as ignored: never cleaned, never committed.

        A ticket may add to a folder with a few. One with many, or none, is for a tool's output.
        """
        untracked = ("ls-files", "-z", "--others", "--exclude-standard")
        files = self.git.fields(*untracked)
        for path in self.git.fields(*untracked, "--directory"):
            inside = [file for file in files if file.startswith(path)]
            is_empty = not any(names for _, _, names in os.walk(self.folder / path))
            whole = is_empty or len(inside) > _FEW_FILES
            self.git_folder.excluded += map(pattern_for, [path] if whole else inside)
        self.git_folder.write_excluded()

    def _renew(self, commit: str, refs: str | None = None) -> None:
        self.git_folder.renew(commit, refs)
        self._mend_submodules()

    def _mend_submodules(self) -> None:
        submodules.mend_git_folders(self._modules)
        submodules.mend(self.folder, submodules.listed(self.folder).values(), self._modules)

    def _check_out_submodules(self) -> None:
        submodules.check_out(self.folder, self.repository.top, self._modules)

    def _ignored_if_clean(self) -> set[Path] | None:
        """What git ignores here, or None if anything else differs from HEAD."""
        listing = ("-z", "--ignored=matching", "--untracked-files=normal", "--no-renames")
        status = self.git.ask(
            "--no-optional-locks", "status", "--ignore-submodules=dirty", *listing
        )
        entries = status.out.split("\0")[:-1]
        if status.status or not all(entry.startswith("!! ") for entry in entries):
            return None
        return {Path(entry.removeprefix("!! ")) for entry in entries}

    def _pick(self, work: str, onto: str, keep_both: bool, *how: str) -> Merge:
        self.reset(onto)
        picked = self.git.ask("cherry-pick", *how, work)
        self._check_out_submodules()
        if not picked.status:
            return Merge()
        found = conflicts.in_index(self.git)
        if not found:
            raise self.git.failure("cherry-pick", picked)
        if keep_both and conflicts.keep_both_sides(self.git, found):
            return Merge(kept_both=[each.path for each in found])
        return Merge(conflicts=found)


def own_folder_of(worktree: Path) -> Path:
    """For what its commands install or build."""
    return worktree.with_suffix(".env")


def pattern_for(path: str) -> str:
    """The line of an ignore file that matches this path and no other."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)
