"""A commit's changes as plain text, the same whatever the user's settings."""

import os

from msgspec import Struct

from dispatcher.git.graph import first_parent, require_commit
from dispatcher.git.program import Git
from dispatcher.presenting import inline

_SETTINGS = {
    "core.quotePath": "false",
    "core.bigFileThreshold": "16m",  # a larger file is shown as binary, and is not read
    "core.attributesFile": os.devnull,
    "diff.suppressBlankEmpty": "false",
    "diff.indentHeuristic": "true",
}
_DIFF = (
    *("diff-tree", "-r", "--root", "--no-commit-id", "--abbrev=12"),
    *("--find-renames", "-l1000", "--ignore-submodules=none"),
    *("--no-color", "--no-ext-diff", "--no-textconv"),
)


class Size(Struct, frozen=True, kw_only=True):
    """`added` and `removed` count lines. A binary file has none."""

    files: int
    added: int
    removed: int


class Diff(Struct, frozen=True, kw_only=True):
    """`text` is safe to print, and so is for reading, not for `git apply`.

    If it `is_cut`, there is more. `size` is that of the whole.
    """

    commit: str
    text: str
    is_cut: bool
    size: Size


def diff_of(git: Git, name: str, limit: int | None = None) -> Diff:
    """What a commit or a ref changed from its first parent, from at most `limit` bytes."""
    commit = require_commit(git, name)
    words = [*_DIFF, "--patch", *_ends(git, commit)]
    data = _first_bytes(git, words, -1 if limit is None else limit + 1)
    is_cut = limit is not None and len(data) > limit
    if is_cut:
        data = data[: data.rfind(b"\n", 0, limit) + 1]
    text = "\n".join(map(_readable, data.decode(errors="replace").split("\n")))
    return Diff(commit=commit, text=text, is_cut=is_cut, size=size_of(git, commit))


def size_of(git: Git, name: str) -> Size:
    return _size(git, _ends(git, require_commit(git, name)))


def size_of_landed(git: Git, commit: str) -> Size:
    """The same in one call of git, for the full id of a commit that is no merge."""
    return _size(git, [commit, "--"])


def _size(git: Git, ends: list[str]) -> Size:
    words = [*_DIFF, "--numstat", *ends]
    rows = [row.split(b"\t") for row in _first_bytes(git, words, -1).splitlines()]
    counted = [row for row in rows if row[0].isdigit()]
    return Size(
        files=len(rows),
        added=sum(int(row[0]) for row in counted),
        removed=sum(int(row[1]) for row in counted),
    )


def _ends(git: Git, commit: str) -> list[str]:
    parent = first_parent(git, commit)
    return [parent, commit, "--"] if parent else [commit, "--"]


def _readable(line: str) -> str:
    return "\t".join(map(inline, line.split("\t")))


def _first_bytes(git: Git, words: list[str], count: int) -> bytes:
    """With a count of -1, all that git prints."""
    options = [word for name, value in _SETTINGS.items() for word in ("-c", f"{name}={value}")]
    with Git(git.folder, *options, variables={"GIT_DIFF_OPTS": ""}).output_of(*words) as file:
        return file.read(count)
