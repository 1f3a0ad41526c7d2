"""The files of a commit, what differs between two, and commits made up from both."""

import hashlib
import os
import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import Struct

from dispatcher.git.program import Git, needs_space
from dispatcher.git.worktree import Worktree

_PLAIN = ("-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_POSITION = re.compile(rb"@@ |index ")
_ANYONE = {
    f"GIT_{role}_{part}": text
    for role in ("AUTHOR", "COMMITTER")
    for part, text in (("NAME", "warp"), ("EMAIL", "warp@localhost"))
}


class Entry(Struct, frozen=True):
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        """And not a link or a submodule."""
        return self.mode.startswith("100")


class Rewritten(Struct, frozen=True):
    """A file that git has yet to store."""

    mode: str
    data: bytes


class Difference(Struct, frozen=True):
    """One path's. `added` and `removed` count lines."""

    path: str
    old: Entry | None
    new: Entry | None
    added: int = 0
    removed: int = 0


Edits = Mapping[str, Entry | Rewritten | None]
"""By path. None removes the file."""


def files_of(git: Git, commit: str) -> dict[str, Entry]:
    lines = git.fields("ls-tree", "-r", "-z", "--full-tree", commit)
    parts = (line.replace("\t", " ", 1).split(" ", 3) for line in lines)
    return {path: Entry(mode, blob) for mode, _, blob, path in parts}


def differences(git: Git, old: str, new: str) -> list[Difference]:
    fields = git.fields("diff-tree", *_PLAIN, "-z", "--raw", "--numstat", old, new)
    count, found = len(fields) // 3, []
    for number, lines in enumerate(fields[2 * count :]):
        old_mode, new_mode, old_blob, new_blob, _ = fields[2 * number][1:].split()
        added, removed = (int(each) if each.isdigit() else 0 for each in lines.split("\t")[:2])
        before, after = Entry(old_mode, old_blob), Entry(new_mode, new_blob)
        sides = (each if int(each.mode) else None for each in (before, after))
        found.append(Difference(fields[2 * number + 1], next(sides), next(sides), added, removed))
    return found


def sizes_of(git: Git, blobs: Collection[str]) -> dict[str, int]:
    names = "".join(f"{blob}\n" for blob in blobs)
    sizes = git("cat-file", "--batch-check=%(objectsize)", stdin=names).split() if names else []
    return dict(zip(blobs, map(int, sizes), strict=True))


def contents_of(git: Git, blobs: Collection[str]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    if names := "".join(f"{blob}\n" for blob in blobs):
        with git.output_of("cat-file", "--batch=%(objectsize)", stdin=names) as file:
            for blob in blobs:
                found[blob] = file.read(int(file.readline()) + 1)[:-1]
    return found


def digest_of(git: Git, commit: str) -> str:
    """Stands for what a commit changes. It stays the same when only the lines' numbers do not."""
    digest = hashlib.sha256()
    how = ("--patch", "--binary", "--unified=0", "--no-commit-id")
    with git.output_of("diff-tree", *_PLAIN, *how, commit) as lines:
        for line in lines:
            if not _POSITION.match(line):
                digest.update(line)
    return digest.hexdigest()[:32]


@needs_space
def check_out_edited(worktree: Worktree, commit: str, edits: Edits, parent: str) -> None:
    """Have a commit's files with these edits, as a commit that only this worktree knows of."""
    tree, git = _edited(worktree, commit, edits), worktree.git_folder.git_with(_ANYONE)
    worktree.reset(git("commit-tree", "--no-gpg-sign", "-p", parent, tree, stdin="An experiment\n"))


@needs_space
def edit_files(worktree: Worktree, commit: str, edits: Edits) -> None:
    """Make these edits to the files alone. HEAD and the index still hold the commit."""
    source, paths = f"--source={_edited(worktree, commit, edits)}", "\0".join(edits)
    how = ("--worktree", "--pathspec-file-nul", "--pathspec-from-file=-")
    worktree.git("--literal-pathspecs", "restore", source, *how, stdin=paths)


def _edited(worktree: Worktree, commit: str, edits: Edits) -> str:
    git = worktree.git_on_spare_index()
    rewritten = {path: each for path, each in edits.items() if isinstance(each, Rewritten)}
    stored = _store(git, [each.data for each in rewritten.values()])
    entries = {path: each for path, each in edits.items() if isinstance(each, Entry)}
    entries |= {
        path: Entry(each.mode, blob)
        for (path, each), blob in zip(rewritten.items(), stored, strict=True)
    }
    lines = [f"0 {'0' * len(commit)}\t{path}\0" for path, each in edits.items() if each is None]
    lines += [f"{each.mode} {each.blob}\t{path}\0" for path, each in entries.items()]
    git("read-tree", commit)
    git("update-index", "--add", "--replace", "-z", "--index-info", stdin="".join(lines))
    return git("write-tree")


def _store(git: Git, contents: list[bytes]) -> list[str]:
    if not contents:
        return []
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(number)) for number in range(len(contents))]
        for file, data in zip(files, contents, strict=True):
            file.write_bytes(data)
        names = "".join(f"{os.fspath(file)}\n" for file in files)
        return git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names).split()
