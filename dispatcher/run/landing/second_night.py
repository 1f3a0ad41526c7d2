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


class Beginning(Struct, frozen=True, kw_only=True):
    """`tip` is where the branch is, or will be made. `note` is for its user, and may be empty."""

    tip: str
    exists: bool
    source: Source | None
    note: str = ""


def begin(repository: Repository, branch: Branch, seen: Seen) -> Beginning:
    """A branch whose work has all been merged is moved to its source's tip. Raises Obstructed."""
    if (tip := branch.tip()) is None:
        start = sources.start_of(repository, branch)
        return Beginning(tip=start.commit, exists=False, source=start.source)
    source, note = sources.source_of(repository, branch), ""
    if source is not None:
        standing = sources.compare(repository, branch, tip, source)
        if standing.should_restart:
            tip, note = _restart(branch, standing, seen)
        elif standing.behind:
            note = f"{_behind(branch, standing)} {_way_on(branch, standing)}"
    return Beginning(tip=tip, exists=True, source=source, note=note)


def _restart(branch: Branch, standing: Standing, seen: Seen) -> tuple[str, str]:
    name, source = branch.name, standing.source.name
    try:
        restarted = sources.restart(branch, standing, seen)
    except (Obstructed, PushRefused) as cause:
        why = f"It could not be started again from there: {cause}"
        return standing.tip, f"{_behind(branch, standing)} {why}"
    return restarted.tip, (
        f"{source} has all the work of {name}, so {name} starts again from {source}. "
        f"Its old tip is kept as {restarted.old_ref}."
    )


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
