"""Where a run begins: on its branch as that stands, or again from the branch's source."""

from msgspec import Struct

from dispatcher.git import source as sources
from dispatcher.git.branches import Branch
from dispatcher.git.branches import Rejected as PushRefused
from dispatcher.git.program import Obstructed
from dispatcher.git.repository import Repository
from dispatcher.git.seen import Seen
from dispatcher.git.source import Source, Standing
from dispatcher.presenting import counted

_MOST_NAMED = 10


class Restart(Struct, frozen=True):
    """The move of a branch whose work has all been merged to `new`, with its source's files."""

    branch: Branch
    standing: Standing
    seen: Seen
    new: str

    def carry_out(self) -> tuple[str, str]:
        """The branch's tip, and a note."""
        name, source = self.branch.name, self.standing.source.name
        try:
            restarted = sources.restart(self.branch, self.standing, self.seen, self.new)
        except (Obstructed, PushRefused) as cause:
            return self.standing.tip, self.refused(str(cause))
        return restarted.tip, (
            f"{source} has all the work of {name}, so {name} starts again from {source}. "
            f"Its old tip is kept as {restarted.old_ref}."
        )

    def refused(self, cause: str) -> str:
        return _not_restarted(self.branch, self.standing, cause)


class Beginning(Struct, frozen=True, kw_only=True):
    """`tip` is where the branch is, or will be made. `note` is for its user, and may be empty.

    A `restart` is yet to be carried out: the pre-push hook must first pass it, in a worktree.
    """

    tip: str
    exists: bool
    source: Source | None
    note: str = ""
    restart: Restart | None = None


def begin(repository: Repository, branch: Branch, seen: Seen) -> Beginning:
    """A branch whose work has all been merged is moved to its source's tip. Raises Obstructed."""
    if (tip := branch.tip()) is None:
        start = sources.start_of(repository, branch)
        return Beginning(tip=start.commit, exists=False, source=start.source)
    source, note = sources.source_of(repository, branch), ""
    if source is not None:
        standing = sources.compare(repository, branch, tip, source)
        if standing.should_restart:
            return _restarting(branch, standing, seen)
        if standing.behind:
            note = f"{_behind(branch, standing)} {_way_on(branch, standing)}"
    return Beginning(tip=tip, exists=True, source=source, note=note)


def _restarting(branch: Branch, standing: Standing, seen: Seen) -> Beginning:
    tip, source = standing.tip, standing.source
    try:
        restart = Restart(branch, standing, seen, branch.restarted_tip(tip, source.tip))
    except Obstructed as cause:
        note = _not_restarted(branch, standing, str(cause))
    else:
        if branch.pre_push(tip, restart.new):
            return Beginning(tip=tip, exists=True, source=source, restart=restart)
        tip, note = restart.carry_out()
    return Beginning(tip=tip, exists=True, source=source, note=note)


def _not_restarted(branch: Branch, standing: Standing, cause: str) -> str:
    return f"{_behind(branch, standing)} It could not be started again from there: {cause}"


def _behind(branch: Branch, standing: Standing) -> str:
    return f"{branch.name} is {counted(standing.behind, 'commit')} behind {standing.source.name}."


def _way_on(branch: Branch, standing: Standing) -> str:
    source, unmerged = standing.source, standing.unmerged
    if not unmerged:
        return (
            f"To have it start again from {source.name} whenever all its work is merged: "
            f"{sources.remember_command(branch, source)}"
        )
    named = [f"{each.id[:8]} {each.subject[:80]}" for each in unmerged[:_MOST_NAMED]]
    if len(unmerged) > _MOST_NAMED:
        named.append(f"and {len(unmerged) - _MOST_NAMED} more")
    return (
        f"Not merged into {source.name}: {'; '.join(named)}. "
        f"To drop that work and start afresh: {standing.afresh}"
    )
