"""The commit that undoes one landed ticket, and finding it on the branch afterwards."""

from dispatcher.git import trailers
from dispatcher.git.finding import Landed, own_commit
from dispatcher.git.graph import first_parent, read_commits, resolve
from dispatcher.git.program import Git
from events.errors import BadInput


def make_revert(git: Git, landed: Landed, title: str, note: str) -> str:
    """A commit on top of the ticket's own, which takes it back. No ref or file changes.

    To land it, pick it onto the branch like any other work. That undoes this ticket's change
    alone, even where the branch has it in a squash. Raises BadInput or Obstructed.
    """
    commit = own_commit(git, landed)
    parent = first_parent(git, commit)
    if parent is None:
        raise BadInput(
            "no_commit",
            f"{landed.ticket} is in the repository's first commit, which cannot be reverted.",
            "Undo its work by hand.",
        )
    message = trailers.revert_message(title, note, commit, _name_of(landed))
    return git("commit-tree", "--no-gpg-sign", "-p", commit, f"{parent}^{{tree}}", stdin=message)


def find_revert(git: Git, tip: str, landed: Landed) -> str | None:
    """The commit that brought warp's revert of this work to the branch, if one has.

    It counts even if a person has reverted it since: the request was carried out.
    """
    name = _name_of(landed)
    earlier = [f"^{commit}" for commit in resolve(git, [landed.original]).values()]
    wanted = ("--topo-order", "--fixed-strings", f"--grep={trailers.REVERTS}: {name}")
    for commit in reversed(read_commits(git, [tip, *earlier], *wanted).values()):
        if name in trailers.values(commit.message, trailers.REVERTS):
            return commit.id
    return None


def _name_of(landed: Landed) -> str:
    return landed.key or landed.original
