"""`warp kept` and `warp discard`: work that did not land."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dispatcher.cli.options import command, open_client, queue_options
from dispatcher.cli.output import answer
from dispatcher.presenting import clock, counted
from events.errors import BadInput, WarpError

if TYPE_CHECKING:
    from dispatcher.git.kept import Kept
    from dispatcher.git.repository import Repository


@command("kept", "warp kept\nwarp kept parser.2")
@click.argument("names", metavar="[ID]...", nargs=-1)
def kept(names: tuple[str, ...], as_json: bool) -> None:
    """List the work that --land has kept in this repository."""
    from dispatcher.git.pool import Pool
    from dispatcher.git.repository import Repository

    repository = Repository(Path.cwd())
    found = _named(repository, names)
    left = [each for each in Pool(repository).unsaved() if not names or each.ticket in names]

    def lines() -> Iterator[str]:
        width = max((len(each.ticket) for each in found), default=0)
        for each in found:
            yield f"{each.ticket:{width}}  {clock(each.kept_at)}  {each.ref}"
        if found:
            yield "Read one with `git show REF`, take it with `git cherry-pick REF`,"
            yield "or delete it with `warp discard REF`."
        for work in left:
            yield f"A run stopped while on {work.ticket}, and left its files in {work.worktree}"
        if left:
            yield "Read or copy them there. The next `warp run --land` keeps the work as a ref."
        elif not found:
            yield "No work is kept."

    answer([*found, *left], as_json, lines)


@command("discard", "warp discard parser.2\nwarp discard --all --worktrees")
@click.argument("names", metavar="[ID|REF]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="All, but what awaits approval.")
@click.option("--worktrees", is_flag=True, help="The worktrees that no run is using.")
@queue_options
def discard(
    names: tuple[str, ...], everything: bool, worktrees: bool, as_json: bool, **where: str | None
) -> None:
    """Delete kept work, or warp's worktrees with their caches.

    A ticket that would have gone on from that work starts afresh.
    """
    from dispatcher.git import kept as refs
    from dispatcher.git.pool import Pool
    from dispatcher.git.repository import Repository
    from dispatcher.git.work import Work

    if (names and everything) or not (names or everything or worktrees):
        raise BadInput("bad_usage", "Name tickets or refs, or give --all.", "See `warp kept`.")
    repository = Repository(Path.cwd())
    for slot, occupant in Pool(repository).abandoned():
        with contextlib.suppress(WarpError, OSError):  # the next run says why
            Work(slot, occupant).rescue()
    found = _named(repository, names)
    for name in names:
        if not any(name in (each.ticket, each.ref) for each in found):
            raise BadInput("bad_input", f"No work is kept for {name}.", "See `warp kept`.")
    spared = _held_back(found, where["url"], where["queue"]) if everything and found else []
    gone = [each for each in found if (names or everything) and each.ticket not in spared]
    refs.discard(repository.git, [each.ref for each in gone])
    removed = Pool(repository).trim(0) if worktrees else 0

    def lines() -> Iterator[str]:
        yield from (f"Discarded {each.ref} (was {each.commit[:12]})." for each in gone)
        for ticket in spared:
            yield f"Kept {ticket}, which awaits approval or has it. Name it to discard it."
        if worktrees:
            yield f"Removed {counted(removed, 'worktree')}."
        elif not found:
            yield "No work is kept."

    answer({"discarded": gone, "spared": spared, "worktrees": removed}, as_json, lines)


def _held_back(found: "list[Kept]", url: str | None, queue: str | None) -> list[str]:
    try:
        with open_client(url, queue) as client:
            tickets = client.read(lambda at, _: at.fetch_tickets({each.ticket for each in found}))
    except WarpError as error:
        if error.code not in ("no_store", "no_such_queue"):
            raise
        return []
    return sorted(id for id, each in tickets.items() if each.approval or each.approved)


def where_kept(ref: str) -> str:
    """The queue is not told when a ref is cleared away or discarded, so git is asked."""
    from dispatcher.git.program import Git

    with contextlib.suppress(WarpError, OSError):
        # Outside a repository the status is 128.
        if Git(Path.cwd()).ask("show-ref", "--verify", "--quiet", "--", ref).status == 1:
            return "Its work has since landed or been discarded, unless another clone keeps it"
    return f"Its work is kept at {ref}"


def _named(repository: "Repository", names: tuple[str, ...]) -> "list[Kept]":
    """With no names, all of it."""
    from dispatcher.git.kept import list_kept

    found = list_kept(repository.git)
    return [each for each in found if not names or each.ticket in names or each.ref in names]
