"""Redis's append-only files in a store, and whether all of them are there."""

import re
import shlex
from pathlib import Path

from dispatcher.embedded.folder import Folder
from events.errors import Unreachable

_SINGLE = "appendonly.aof"  # Redis 6's only file, which a later Redis takes over as its base
_NAME = re.compile(r"appendonly\.aof(\.[0-9]+\.(base|incr)\.(rdb|aof))?")
_FROM_A_BACKUP = "Put it back from a backup, or delete the store and start again with `warp init`."


def size(folder: Folder) -> int:
    total = 0
    for path in _files(folder):
        try:
            total += path.stat().st_size
        except FileNotFoundError:  # a rewrite has just replaced it
            continue
    return total


def is_valkeys(folder: Folder) -> bool:
    """From version 9 on, Valkey writes a base that Redis takes for a damaged file."""
    for path in folder.data.glob("*.base.rdb"):
        with path.open("rb") as base:
            if base.read(6) == b"VALKEY":
                return True
    return False


def check_whole(folder: Folder) -> None:
    """For a Redis that is not running. It skips what its manifest does not list, without a word."""
    files = _files(folder)
    if not files:
        # A projector starts only once Redis has made its files.
        if folder.projector_locks() and not (folder.path / _SINGLE).exists():
            raise _damaged(folder, f"has lost all its data, in {folder.data.name}", _FROM_A_BACKUP)
        return
    manifest = folder.manifest.read_text(errors="replace") if folder.manifest.exists() else ""
    listed = {found[0] for found in _NAME.finditer(manifest)}
    if missing := sorted(listed - {path.name for path in files} - _retired(manifest)):
        raise _damaged(folder, f"has lost {folder.data.name}/{missing[0]}", _FROM_A_BACKUP)
    # A rewrite that was cut short leaves files too, but only older or empty ones.
    newest = max((_number(name) for name in listed if _is_increment(name)), default=0)
    written = [path.name for path in files if _is_increment(path.name) and path.stat().st_size]
    skipped = any(_number(name) > newest for name in written)
    has_base = any(not _is_increment(name) for name in listed)
    if skipped or (folder.projector_locks() and not has_base):
        what = "has lost the manifest of its append-only files, or part of it"
        raise _damaged(folder, what, _mend_manifest(folder, files))


def _mend_manifest(folder: Folder, files: list[Path]) -> str:
    """Only one base and one increment leave no doubt about which belong together."""
    names = sorted((path.name for path in files), key=_is_increment)
    if list(map(_is_increment, names)) != [False, True]:
        return _FROM_A_BACKUP
    lines = (
        f"file {name} seq {_number(name)} type {kind}"
        for name, kind in zip(names, "bi", strict=True)
    )
    write = shlex.join(["printf", r"%s\n", *lines])
    return f"Write it again with `{write} > {shlex.quote(str(folder.manifest))}`."


def _files(folder: Folder) -> list[Path]:
    return [path for path in folder.data.glob(f"{_SINGLE}*") if _NAME.fullmatch(path.name)]


def _retired(manifest: str) -> set[str]:
    """The files that a rewrite has replaced, which Redis deletes when it gets to it."""
    return set(re.findall(r"^file (\S+) seq [0-9]+ type h", manifest, re.MULTILINE))


def _number(name: str) -> int:
    return 1 if name == _SINGLE else int(name.split(".")[2])


def _is_increment(name: str) -> bool:
    return name.endswith(".incr.aof")


def _damaged(folder: Folder, what: str, hint: str) -> Unreachable:
    return Unreachable("store_damaged", f"The store in {folder.path} {what}.", hint)
