"""The branch to land on: reading its tip, and moving it by compare-and-swap."""

import os
import re
import shlex
from abc import ABC, abstractmethod
from pathlib import Path

from dispatcher import locks
from dispatcher.git import trailers
from dispatcher.git.graph import is_ancestor
from dispatcher.git.pre_push import Hook, Push
from dispatcher.git.program import Answer, Git
from dispatcher.git.program import Obstructed as Obstructed
from dispatcher.git.repository import Repository
from events.errors import BadInput

_LOOK_TIMEOUT = 60.0
_TRANSFER_TIMEOUT = 1800.0
_LANDED = "warp: land"


class Rejected(Exception):
    """A hook refused to let this commit be pushed. It holds what the hook said."""


class Branch(ABC):
    def __init__(self, repository: Repository, name: str, ref: str) -> None:
        self.name, self._ref = name, ref
        self.short_name = ref.removeprefix("refs/heads/")  # without a remote's
        self._repository, self._git = repository, repository.git

    @abstractmethod
    def tip(self) -> str | None:
        """The commit that it points to now, or None if there is no such branch."""

    @abstractmethod
    def move(self, old: str | None, new: str, hook_has_run: bool = False) -> None:
        """Move it to `new`, a descendant of `old`, if that is still its tip. Raises Obstructed.

        Unless `pre_push` has been run, git runs that hook in the user's checkout.
        """

    def pre_push(self, old: str | None, new: str) -> Hook | None:
        """The hook that must pass before that move, in a worktree that holds `new`."""
        return None

    @abstractmethod
    def check_movable(self, commit: str) -> None:
        """Raise Obstructed for whatever can be foreseen to stop every move."""

    def restarted_tip(self, old: str, source: str) -> str:
        """A commit with the files of the commit `source`, for `restart`. Raises Obstructed."""
        return source

    @abstractmethod
    def restart(self, old: str, new: str) -> None:
        """If `old` is still its tip. It does not run `pre_push`. Raises Obstructed or Rejected."""

    @abstractmethod
    def afresh_command(self, source: str) -> str:
        """What a person types to drop its commits, and go on from the branch named `source`."""

    def with_upstream(self, source: str) -> str | None:
        """The commit to take for the tip of the ref `source`, or None if that is gone."""
        return self._repository.commit(source)

    def was_made_by_warp(self) -> bool:
        """As far as its reflog tells."""
        return False


def branch_named(repository: Repository, name: str) -> Branch:
    """A remote's branch if the name starts with that of a remote, and otherwise a local one."""
    if placeholder := re.search(r"\{[^{}]*\}", name):
        raise BadInput(
            "bad_usage",
            f"--land takes one branch's name, and warp does not fill in {placeholder[0]}.",
            "Name one branch for the whole run, as in --land night.",
        )
    remotes = [each for each in repository.git("remote").split() if name.startswith(f"{each}/")]
    remote = max(remotes, key=len, default=None)
    short = name.removeprefix(f"{remote}/") if remote else name
    if repository.git.ask("check-ref-format", "--branch", short).out != short or not short:
        raise BadInput("bad_usage", f"{name!r} cannot name a branch.", "Try --land night.")
    if short.startswith("refs/"):
        raise BadInput("bad_usage", f"{name} is a ref.", "Give --land the branch's short name.")
    if remote:
        return RemoteBranch(repository, remote, short)
    if name.startswith("origin/"):
        raise BadInput(
            "bad_usage",
            f"{name} names a remote, origin, that this repository does not have.",
            "Add it with `git remote add origin URL`, or name a local branch.",
        )
    return LocalBranch(repository, name, f"refs/heads/{name}")


class LocalBranch(Branch):
    def tip(self) -> str | None:
        return self._look()[0]

    def move(self, old: str | None, new: str, hook_has_run: bool = False) -> None:
        # Two fast-forwards at once would leave the loser's files in the checkout.
        with locks.exclusively(self._repository.common):
            tip, checkout = self._look()
            if tip != old:
                raise Obstructed(f"{self.name} has moved")
            if checkout is not None and tip is not None:
                self._fast_forward(checkout, new)
            else:
                self._swap(old, new)

    def check_movable(self, commit: str) -> None:
        for line in self._repository.refs().splitlines():
            other = line.partition(" ")[2]
            if other.startswith(f"{self._ref}/") or self._ref.startswith(f"{other}/"):
                raise Obstructed(f"git cannot have it beside {other.removeprefix('refs/heads/')}")

    def restart(self, old: str, new: str) -> None:
        with locks.exclusively(self._repository.common):
            tip, checkout = self._look()
            if tip != old:
                raise Obstructed(f"{self.name} has moved")
            if checkout is None:
                self._swap(old, new)
            else:
                self._swap_checked_out(checkout, old, new)

    def afresh_command(self, source: str) -> str:
        if checkout := self._look()[1]:
            folder = str(self._folder_of(checkout))
            return shlex.join(["git", "-C", folder, "reset", "--keep", source])
        return shlex.join(["git", "branch", "--force", "--no-track", self.name, source])

    def was_made_by_warp(self) -> bool:
        return trailers.log(self._git, "%gs", "--walk-reflogs", self._ref)[-1:] == [_LANDED]

    def _look(self) -> tuple[str | None, Path | None]:
        """Its tip, and the folder where it is checked out."""
        wanted = "--format=%(refname)%00%(objectname)%00%(worktreepath)"
        listed = self._git.ask("for-each-ref", "--count=1", wanted, self._ref)
        if listed.status:
            raise Obstructed(f"its repository cannot be read: {listed.complaint}")
        found = listed.out.split("\0")
        if found[0] != self._ref:
            return None, None
        return found[1], Path(found[2]) if found[2] and Path(found[2]).exists() else None

    def _swap(self, old: str | None, new: str) -> None:
        if self._is_being_rebased():
            raise Obstructed(f"{self.name} is being rebased")
        swapped = self._git.ask("update-ref", "-m", _LANDED, self._ref, new, old or "")
        if swapped.status:
            raise Obstructed(swapped.complaint)

    def _folder_of(self, checkout: Path) -> Path:
        """git names a submodule's or a separated checkout by its git folder."""
        return self._repository.top if checkout == self._repository.common else checkout

    def _git_in(self, checkout: Path) -> Git:
        """With no hooks: one such as `post-merge` would run agents' files outside the sandbox."""
        return Git(self._folder_of(checkout), "-c", f"core.hooksPath={os.devnull}")

    def _swap_checked_out(self, checkout: Path, old: str, new: str) -> None:
        """`git switch` keeps a person's edits or refuses, but cannot compare and swap."""
        git = self._git_in(checkout)
        switch = ("switch", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules")
        left = git.ask(*switch, "--detach", new)
        if left.status:
            raise Obstructed(f"it is checked out in {git.folder}, where git says: {left.complaint}")
        try:
            self._swap(old, new)
        finally:
            git(*switch, self.name)

    def _fast_forward(self, checkout: Path, new: str) -> None:
        git = self._git_in(checkout)
        careful = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash")
        merged = git.ask("merge", "--quiet", *careful, new)
        if self._git.ask("merge-base", "--is-ancestor", new, self._ref).status:
            raise Obstructed(
                f"it is checked out in {git.folder}, where git says: {merged.complaint}"
            )

    def _is_being_rebased(self) -> bool:
        """git shows it as checked out nowhere then, and `rebase --abort` would put it back."""
        common = self._repository.common
        marks = [*common.glob("rebase-*/head-name"), *common.glob("worktrees/*/rebase-*/head-name")]
        return any(mark.read_text().strip() == self._ref for mark in marks)


class RemoteBranch(Branch):
    def __init__(self, repository: Repository, remote: str, name: str) -> None:
        super().__init__(repository, f"{remote}/{name}", f"refs/heads/{name}")
        self._remote = remote
        self._fetched: str | None = None

    def tip(self) -> str | None:
        listed = self._git.ask("ls-remote", self._remote, self._ref, timeout=_LOOK_TIMEOUT)
        if listed.status:
            raise Obstructed(f"{self._remote} cannot be reached: {listed.complaint}")
        tips = dict(line.split("\t")[::-1] for line in listed.out.splitlines())
        tip = tips.get(self._ref)
        if tip is not None and tip != self._fetched:
            self._fetch(tip)
        return tip

    def pre_push(self, old: str | None, new: str) -> Hook | None:
        return Push(self._repository, self._remote, self._ref, old, new).hook()

    def move(self, old: str | None, new: str, hook_has_run: bool = False) -> None:
        # A push without force is refused unless it only adds. It would still bring back commits
        # that somebody has just taken off, so look first.
        if self.tip() != old:
            raise Obstructed(f"{self.name} has moved")
        if hook_has_run:
            push = Push(self._repository, self._remote, self._ref, old, new)
            push.upload_lfs_objects(_TRANSFER_TIMEOUT)
        pushed = self._push(new, *["--no-verify"] * hook_has_run)
        said = f"{pushed.out}\n{pushed.error}".strip()
        by_pre_push = pushed.status == 1 and "\n!\t" not in said and "fatal:" not in said
        # Hosts refuse a protected branch through a hook too, and no repair can help with that.
        by_remote = "hook declined" in pushed.out and "protected" not in said.lower()
        if by_pre_push or by_remote:
            raise Rejected(said)
        if pushed.status:
            raise Obstructed(f"the push failed: {' '.join(said.split())}")
        self._track(new)

    def check_movable(self, commit: str) -> None:
        tried = self._push(commit, "--dry-run", "--no-verify")
        if tried.status > 1:  # 1 only says that somebody has just pushed
            raise Obstructed(f"it cannot be pushed to: {tried.complaint}")

    def restarted_tip(self, old: str, source: str) -> str:
        return source if is_ancestor(self._git, old, source) else self._merge_taking(old, source)

    def restart(self, old: str, new: str) -> None:
        self.move(old, new, hook_has_run=True)

    def afresh_command(self, source: str) -> str:
        return shlex.join(["git", "push", self._remote, "--delete", self.short_name])

    def with_upstream(self, source: str) -> str | None:
        """A remote branch is merged on its host, and nobody need have pulled since."""
        here = super().with_upstream(source)
        upstream = self._git("for-each-ref", "--count=1", "--format=%(upstream)", source) or source
        name = upstream.removeprefix(f"refs/remotes/{self._remote}/")
        if here is None or name == upstream:
            return here
        there = RemoteBranch(self._repository, self._remote, name).tip()
        return there if there and is_ancestor(self._git, here, there) else here

    def _merge_taking(self, old: str, source: str) -> str:
        """An ordinary merge after a squash can conflict, or bring a renamed file back."""
        text = trailers.message(
            f"Start {self.short_name} again from the branch that it was merged into",
            "",
            {trailers.RESTART: source},
        )
        sign = "--gpg-sign" if self._repository.signs_commits else "--no-gpg-sign"
        words = ("commit-tree", sign, "-p", old, "-p", source, f"{source}^{{tree}}")
        made = self._git.ask(*words, stdin=text, timeout=_LOOK_TIMEOUT)
        if made.status:
            raise Obstructed(f"no merge commit can be made: {made.complaint}")
        return made.out

    def _fetch(self, tip: str) -> None:
        only = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        fetched = self._git.ask("fetch", *only, self._remote, self._ref, timeout=_TRANSFER_TIMEOUT)
        # It also fails when another fetch gets to the tracking branch first, which does no harm.
        if self._repository.commit(tip) is None:
            raise Obstructed(f"{self.name} cannot be fetched: {fetched.complaint}")
        self._track(tip)

    def _track(self, tip: str) -> None:
        """A single-branch clone has no ref for it otherwise, so `git gc` would delete the tip."""
        self._git.ask("update-ref", "-m", _LANDED, f"refs/remotes/{self.name}", tip)
        self._fetched = tip

    def _push(self, commit: str, *options: str) -> Answer:
        only = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no", *options)
        words = ("push", *only, self._remote, f"{commit}:{self._ref}")
        return self._git.ask(*words, timeout=_TRANSFER_TIMEOUT)
