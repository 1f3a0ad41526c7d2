"""The symbolic links that are not committed, because they would do harm in another checkout."""

import os
from pathlib import Path

from dispatcher.git.worktree import Worktree

LINK = "120000"
_ANY_FILE = "any"


def refused(worktree: Worktree, links: dict[str, str]) -> list[str]:
    """Those that leave the repository, or stand where an ignored folder would.

    Merging the second kind deletes that folder. `links` has the mode and object of each path.
    """
    if not links:
        return []
    top = worktree.folder.resolve()
    leaving = {path for path in links if _leaves(top, path)}
    # `git check-ignore` will not look beyond a link, so the question is put through an index.
    git = worktree.git_on_spare_index()
    git("read-tree", "--empty")
    inside = "".join(f"{entry}\t{path}/{_ANY_FILE}\0" for path, entry in links.items())
    git("update-index", "-z", "--index-info", stdin=inside)
    ignored = git.fields("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    return sorted(leaving | {path.removesuffix(f"/{_ANY_FILE}") for path in ignored})


def _leaves(top: Path, path: str) -> bool:
    """Also if it comes back in by this worktree's name, which no other checkout has."""
    if not (top / path).is_symlink():
        return False
    named = Path(os.path.normpath(Path(path).parent / (top / path).readlink()))
    is_outside = named.is_absolute() or named.parts[:1] == ("..",)
    return is_outside or not Path(os.path.realpath(top / path)).is_relative_to(top)
