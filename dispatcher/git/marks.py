"""What a commit changed, in a form that is still recognised after a squash.

A mark is a file's path, and a line that was added to it or removed: its sign and its trimmed text.
For a file without lines, the blob's id stands for the text.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from msgspec import Struct

from dispatcher.git.graph import lines
from dispatcher.git.program import Git

T = TypeVar("T")
Mark = tuple[str, str]

_NAME = "\n"
"""After the sign, it begins a mark that says only that a file of that name and mode exists."""

_DIFF = (
    *("diff-tree", "--stdin", "--root", "-r", "--raw", "--no-abbrev"),
    *("--encoding=UTF-8", "--format=%x00%H"),
    *("--find-renames", "-l1000", "--ignore-submodules=none"),
)
_PATCH = ("--patch", "--unified=0", "--no-prefix", "--no-ext-diff", "--no-textconv")
_SETTINGS = ("-c", "core.bigFileThreshold=4m")  # a larger file counts as binary, and is not read
_has_word = re.compile(r"\w").search
_ABSENT = "000000"
_COMMITS_FOR_A_PROCESS = 250


class FileChange(Struct, frozen=True, gc=False):
    """Paths stay quoted as git prints them, since they are only compared."""

    old_path: str
    path: str
    old_mode: str
    mode: str
    old_blob: str
    blob: str


class Patch(Struct, frozen=True):
    """`content` has the signed lines of each path. `names` are marks for which files exist."""

    files: list[FileChange]
    content: dict[str, list[str]]
    names: list[Mark]


class Patches:
    """It reads each commit once. A merge has no patch."""

    def __init__(self, git: Git) -> None:
        self._git = Git(git.folder, *_SETTINGS)
        self._files: dict[str, list[FileChange]] = {}
        self._patches: dict[str, Patch] = {}

    def files(self, commits: Sequence[str]) -> dict[str, list[FileChange]]:
        """This costs less than a patch, since it opens no file."""
        return self._read(commits, self._files, _files_in)

    def of(self, commits: Sequence[str]) -> dict[str, Patch]:
        patches = self._read(commits, self._patches, _patch_in, *_PATCH)
        self._files |= {commit: patch.files for commit, patch in patches.items()}
        return patches

    def _read(
        self, commits: Sequence[str], known: dict[str, T], parse: Callable[[str], T], *words: str
    ) -> dict[str, T]:
        def read(some: list[str]) -> dict[str, T]:
            printed = f"\n{self._git(*_DIFF, *words, stdin=lines(some))}"
            texts = dict(entry.partition("\n")[::2] for entry in printed.split("\n\0")[1:])
            return {commit: parse(texts.get(commit, "")) for commit in some}

        if new := [commit for commit in commits if commit not in known]:
            processes = min(os.cpu_count() or 1, 4, len(new) // _COMMITS_FOR_A_PROCESS + 1)
            size = len(new) // processes + 1
            with ThreadPoolExecutor(processes) as pool:
                for part in pool.map(
                    read, (new[at : at + size] for at in range(0, len(new), size))
                ):
                    known |= part
        return {commit: known[commit] for commit in commits}


def marks_of(patch: Patch, names: Mapping[str, str]) -> list[Mark]:
    """`names` has the paths that are to stand for others."""
    marks = list(patch.names)
    for path, changed in patch.content.items():
        name = names.get(path, path)
        marks += [(name, line) for line in changed]
    return marks


def telling(marks: Sequence[Mark]) -> set[Mark]:
    """A brace, a blank line or a file's name proves little, so those count only if that is all."""
    return {mark for mark in marks if _has_word(mark[1]) and mark[1][1:2] != _NAME} or set(marks)


def opposite(mark: Mark) -> Mark:
    path, line = mark
    return path, ("-" if line[0] == "+" else "+") + line[1:]


def one_name_each(files: Iterable[FileChange]) -> dict[str, str]:
    """For every path that a renamed file has had, the same one of them."""
    groups: dict[str, list[str]] = {}
    for file in files:
        if file.old_path != file.path:
            kept = groups.setdefault(file.old_path, [file.old_path])
            other = groups.get(file.path, [file.path])
            if other is not kept:
                kept += other
                groups |= dict.fromkeys(other, kept)
    return {path: group[0] for path, group in groups.items()}


def _files_in(text: str) -> list[FileChange]:
    files = []
    for line in text.split("\n"):
        if line:
            facts, *paths = line[1:].split("\t")
            files.append(FileChange(paths[0], paths[-1], *facts.split()[:4]))
    return files


def _patch_in(text: str) -> Patch:
    listing, *sections = text.split("\ndiff --git ")
    content: dict[str, list[str]] = {}
    for section in sections:
        heading, _, hunks = section.partition("\n@@")
        if hunks:
            old, new = (line[4:].removesuffix("\t") for line in heading.rsplit("\n", 2)[1:])
            content.setdefault(old if new == "/dev/null" else new, []).extend(
                line[0] + line[1:].strip() for line in hunks.split("\n") if line[:1] in ("+", "-")
            )
    files, names = _files_in(listing), []
    for file in files:
        before = (file.old_path, file.old_mode, file.old_blob, "-")
        after = (file.path, file.mode, file.blob, "+")
        has_lines = file.path in content
        for path, mode, blob, sign in (before, after):
            if mode == _ABSENT:
                continue
            if before[:2] != after[:2]:
                names.append((path, f"{sign}{_NAME}{mode}"))
            if not has_lines and file.old_blob != file.blob:
                content.setdefault(file.path, []).append(sign + blob)
    return Patch(files, content, names)
