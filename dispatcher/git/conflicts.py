"""Files in conflict: keeping both sides' new lines, and losing no side while one is unresolved."""

import hashlib
import os
import re
import tempfile
from pathlib import Path

from msgspec import Struct

from dispatcher.git.lock_files import is_lock_file
from dispatcher.git.program import Git

_PLAIN_FILE = "100"  # how the mode of one begins
_MERGED_AS_TEXT = ("unspecified", "set", "text")
_MOST_HUNKS = 127  # `git merge-file` exits with their number, and with more for an error
_STAND_IN = "This stands for neither side of a conflict.\n"


class Conflict(Struct, frozen=True, kw_only=True):
    """Each side is a mode, a space and an object, or None if it has no such file.

    `ours` is the branch's and `theirs` the ticket's. `left_as` tells whether the file has changed
    since git left it.
    """

    name: bytes  # a path need not be UTF-8, and this is stored as JSON
    base: str | None
    ours: str | None
    theirs: str | None
    left_as: str

    @property
    def path(self) -> str:
        return os.fsdecode(self.name)

    def is_untouched(self, worktree: Path) -> bool:
        return _fingerprint(worktree / self.path) == self.left_as


def in_index(git: Git) -> list[Conflict]:
    sides: dict[str, dict[str, str]] = {}
    for entry in git.fields("ls-files", "-z", "--unmerged"):
        fields, _, path = entry.partition("\t")
        side, _, stage = fields.rpartition(" ")
        sides.setdefault(path, {})[stage] = side
    return [
        Conflict(
            name=os.fsencode(path),
            base=stages.get("1"),
            ours=stages.get("2"),
            theirs=stages.get("3"),
            left_as=_fingerprint(git.folder / path),
        )
        for path, stages in sides.items()
        if stages.keys() != {"1"}  # the old name of a file that both sides renamed
    ]


def keep_both_sides(git: Git, conflicts: list[Conflict]) -> bool:
    """Resolve them all, in the index and the files, if each only inserts lines. Or else none."""
    paths = "".join(f"{each.path}\0" for each in conflicts)
    drivers = git("check-attr", "-z", "--stdin", "merge", stdin=paths).split("\0")[2::3]
    if any(driver not in _MERGED_AS_TEXT for driver in drivers):
        return False
    entries = {}
    for each in conflicts:
        sides = [side.split() for side in (each.base, each.ours, each.theirs) if side]
        modes = [mode for mode, _ in sides if mode.startswith(_PLAIN_FILE)]
        if len(modes) < 3 or is_lock_file(each.path):
            return False
        text = _with_both_insertions(git, *(git.blob(name) for _, name in sides))
        if text is None:
            return False
        base, ours, theirs = modes
        entries[each.path] = f"{theirs if ours == base else ours} {_store(git, os.fsdecode(text))}"
    _set_entries(git, entries)
    git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=paths)
    return True


def reopen(git: Git, conflicts: list[Conflict], origin: str, tree: str) -> tuple[str, str]:
    """Two trees whose difference is that from `origin` to `tree`, and is still in conflict.

    The file that git leaves for a binary conflict is the branch's, so `tree` lacks the ticket's
    side. Here the second tree has that side, and the first what it was made from. So applying the
    difference to the branch brings the conflict back. `git` must have a spare index.
    """
    before: dict[str, str | None] = {}
    after: dict[str, str | None] = {}
    for each in conflicts:
        # Some conflicts come from a renaming, which these trees no longer show.
        is_clean = each.base in (each.ours, each.theirs)
        before[each.path] = f"100644 {_store(git, _STAND_IN)}" if is_clean else each.base
        # What git has moved out of a folder's way, under a new name, is on neither side.
        if each.theirs or not git.ask("cat-file", "-e", f"{origin}:{each.path}").status:
            after[each.path] = each.theirs
    return _tree_with(git, origin, before), _tree_with(git, tree, after)


def _with_both_insertions(git: Git, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    texts = (ours, base, theirs)
    if any(b"\0" in text for text in texts):
        return None
    # Adding lines after a last one that has no line end would count as changing that one.
    line_end = b"\r\n" if b"\r\n" in ours + theirs else b"\n"
    lacks_end = [text[-1:] not in (b"", b"\n") for text in texts]
    ended = [text + line_end * lacks for text, lacks in zip(texts, lacks_end, strict=True)]
    runs = (len(run) for text in texts for run in re.findall(rb"(?m)^[<|=>]+", text))
    size = max(runs, default=0) + 7  # so that no line of the file passes for a marker
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for file, text in zip(files, ended, strict=True):
            file.write_bytes(text)
        # Without --diff3, lines with which both insertions begin or end are given only once.
        merged = git.ask("merge-file", "--diff3", f"--marker-size={size}", *map(str, files))
        marked = files[0].read_bytes()
    if not 0 < merged.status <= _MOST_HUNKS:
        return None
    parts = re.split(rb"(?m)^[<|=>]{%d}.*\n" % size, marked)
    for first, replaced, second in zip(parts[1::4], parts[2::4], parts[3::4], strict=True):
        if replaced or _first_line(first) == _first_line(second):
            return None
    ours_lacks, base_lacks, theirs_lacks = lacks_end
    is_open = theirs_lacks if ours_lacks == base_lacks else ours_lacks
    return b"".join(parts).removesuffix(line_end if is_open else b"")


def _first_line(insertion: bytes) -> bytes:
    """Two that begin alike are likely to define one thing twice. Blank lines say nothing."""
    return insertion.lstrip().partition(b"\n")[0].rstrip()


def _store(git: Git, text: str) -> str:
    return git("hash-object", "-w", "--no-filters", "--stdin", stdin=text)


def _tree_with(git: Git, tree: str, entries: dict[str, str | None]) -> str:
    git("read-tree", tree)
    if absent := [path for path, entry in entries.items() if entry is None]:
        git("update-index", "--force-remove", "--", *absent)
    _set_entries(git, {path: entry for path, entry in entries.items() if entry})
    return git("write-tree")


def _set_entries(git: Git, entries: dict[str, str]) -> None:
    lines = "".join(f"{entry}\t{path}\0" for path, entry in entries.items())
    git("update-index", "-z", "--index-info", stdin=lines)


def _fingerprint(path: Path) -> str:
    if path.is_symlink():
        return f"link {hashlib.sha256(os.fsencode(path.readlink())).hexdigest()}"
    if path.is_file():
        with path.open("rb") as file:
            return f"file {hashlib.file_digest(file, 'sha256').hexdigest()}"
    if (path / ".git").exists():
        return f"submodule {Git(path).ask('rev-parse', 'HEAD').out}"
    return "folder" if path.exists() else "nothing"
