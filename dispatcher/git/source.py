"""The branch from which the landing branch was made, and starting again from there.

It is remembered in git's settings, as `warp.BRANCH.source`. Unlike `branch.BRANCH.*`, that
outlasts the branch, and a person can set it.
"""

import shlex

from msgspec import Struct

from dispatcher import locks
from dispatcher.git.branches import Branch
from dispatcher.git.copies import Presence, find_copies
from dispatcher.git.graph import Commit, read_graph, read_since
from dispatcher.git.marks import Patches
from dispatcher.git.repository import Repository
from dispatcher.git.seen import Seen

_USUAL_NAMES = ("main", "master", "trunk")


class Source(Struct, frozen=True, kw_only=True):
    """A branch, and its tip. warp compares with one that `is_guessed`, but never follows it."""

    ref: str
    tip: str
    is_guessed: bool = False

    @property
    def name(self) -> str:
        return self.ref.split("/", 2)[-1]


class Start(Struct, frozen=True, kw_only=True):
    """Where a branch that does not exist would begin. A detached HEAD may give no `source`."""

    commit: str
    source: Source | None


class Standing(Struct, frozen=True, kw_only=True):
    """A branch's tip beside its source.

    It lacks `behind` commits of the source, and the source lacks the work of `unmerged`, which
    are oldest first. `afresh` is the command that drops those.
    """

    tip: str
    source: Source
    behind: int
    unmerged: list[Commit]
    afresh: str

    @property
    def should_restart(self) -> bool:
        return self.behind > 0 and not self.unmerged and not self.source.is_guessed


class Restarted(Struct, frozen=True, kw_only=True):
    """`old_ref` keeps the tip from before."""

    tip: str
    old_ref: str


def start_of(repository: Repository, branch: Branch) -> Start:
    """The tip of the remembered source, or else HEAD. It changes nothing. Raises Obstructed."""
    if source := _remembered(repository, branch):
        return Start(commit=source.tip, source=source)
    head = repository.head()
    ref = repository.git.ask("symbolic-ref", "--quiet", "HEAD").out or _only_at(repository, head)
    return Start(commit=head, source=Source(ref=ref, tip=head) if ref else None)


def remember(repository: Repository, branch: Branch, source: Source | None) -> None:
    """Call it just before the branch is made."""
    with locks.exclusively(repository.common):  # git fails if two write its settings at once
        if source is None:
            repository.git.ask("config", "--local", "--unset-all", _setting(branch))
        else:
            repository.git("config", "--local", "--replace-all", _setting(branch), source.ref)


def remember_command(branch: Branch, source: Source) -> str:
    """What a person types to confirm a guess."""
    return shlex.join(["git", "config", _setting(branch), source.name])


def source_of(repository: Repository, branch: Branch) -> Source | None:
    """That of a branch which exists. The main branch itself has none. Raises Obstructed.

    With nothing remembered it is the main branch. That is only a guess unless warp made the
    branch: a person's own, such as `release`, may be meant to stay behind.
    """
    if source := _remembered(repository, branch):
        return source
    ref = main_branch(repository)
    if ref is None or is_main_branch(repository, branch):
        return None
    tip = branch.with_upstream(ref)
    return Source(ref=ref, tip=tip, is_guessed=not branch.was_made_by_warp()) if tip else None


def source_ref(repository: Repository, branch: Branch) -> str | None:
    """Only the ref of its source, for which no remote is asked."""
    remembered = _remembered_ref(repository, branch)
    return remembered or (None if is_main_branch(repository, branch) else main_branch(repository))


def main_branch(repository: Repository) -> str | None:
    """The ref of the one that origin calls its default, or else of one with a usual name."""
    git = repository.git
    default = git.ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD").out
    names = [default.removeprefix("refs/remotes/origin/")] if default else []
    names += [*_USUAL_NAMES, *git.ask("config", "init.defaultBranch").out.split()]
    refs = [f"refs/{place}/{name}" for name in names for place in ("heads", "remotes/origin")]
    existing = git("for-each-ref", "--format=%(refname)", *refs).split("\n")
    return next((ref for ref in refs if ref in existing), None)


def is_main_branch(repository: Repository, branch: Branch) -> bool:
    """Whether here or on a remote."""
    ref = main_branch(repository) or ""
    return branch.short_name == ref.removeprefix("refs/heads/").removeprefix("refs/remotes/origin/")


def compare(repository: Repository, branch: Branch, tip: str, source: Source) -> Standing:
    git = repository.git
    ahead = read_graph(git, tip, f"^{source.tip}").reached_from(tip)
    unmerged = []
    if ahead:
        graph = read_since(git, [commit.id for commit in ahead], source.tip)
        matches = find_copies(Patches(git), graph, ahead, graph.reached_from(source.tip))
        absent = {name for name, match in matches.items() if match.presence is not Presence.THERE}
        unmerged = [commit for commit in ahead if commit.id in absent]
    return Standing(
        tip=tip,
        source=source,
        behind=int(git("rev-list", "--count", source.tip, f"^{tip}", "--")),
        unmerged=unmerged,
        afresh=branch.afresh_command(source.name),
    )


def restart(branch: Branch, standing: Standing, seen: Seen, tip: str | None = None) -> Restarted:
    """Start the branch again from its source. Raises Obstructed or Rejected, and nothing moves.

    `tip` is its `restarted_tip`, if that has been made already.
    """
    tip = tip or branch.restarted_tip(standing.tip, standing.source.tip)
    old_ref = seen.set_aside(standing.tip)
    branch.restart(standing.tip, tip)
    seen.saw(tip)
    return Restarted(tip=tip, old_ref=old_ref)


def _remembered(repository: Repository, branch: Branch) -> Source | None:
    ref = _remembered_ref(repository, branch)
    tip = branch.with_upstream(ref) if ref else None
    return Source(ref=ref, tip=tip) if tip else None


def _remembered_ref(repository: Repository, branch: Branch) -> str:
    git = repository.git
    if not (name := git.ask("config", _setting(branch)).out):
        return ""
    words = ("--quiet", "--verify", "--symbolic-full-name", "--end-of-options", name)
    return git.ask("rev-parse", *words).out


def _only_at(repository: Repository, commit: str) -> str | None:
    """The branch that a detached HEAD stands on, if there is just one."""
    for place in ("refs/heads", "refs/remotes"):
        wanted = "--format=%(if)%(symref)%(then)%(else)%(refname)%(end)"
        if refs := repository.git("for-each-ref", wanted, f"--points-at={commit}", place).split():
            return refs[0] if len(refs) == 1 else None
    return None


def _setting(branch: Branch) -> str:
    return f"warp.{branch.name}.source"
