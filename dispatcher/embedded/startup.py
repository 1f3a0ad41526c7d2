"""What a person is told while a store starts, and when it will not."""

import contextlib
import re
import shlex
import shutil
import sys
import time
from pathlib import Path

import msgspec

from dispatcher.embedded import datafiles
from dispatcher.embedded.folder import Folder
from events.errors import Unreachable
from events.replies import Failure

_NOTICE_EVERY = 3.0
_LINES_QUOTED = 4
_LEAST_SPACE = 1024 * 1024


class Progress:
    """Says what is being waited for, every few seconds, once it takes long."""

    def __init__(self) -> None:
        self._began = self._shown = time.monotonic()

    def show(self, doing: str) -> None:
        now = time.monotonic()
        if now - self._shown >= _NOTICE_EVERY:
            self._shown = now
            _tell(f"{doing} ({now - self._began:.0f} s)")


def tell_of_torn_tail(folder: Folder) -> None:
    """Redis mends it by itself. It acknowledges a write only once all of it is on disk."""
    if "Truncating the AOF" in _last_run(folder.redis_log):
        _tell("the store's append-only file ended in a half-written command, which was dropped")


def raise_refusal(projector_log: Path) -> None:
    """A projector that will not fold the events says why in its last line."""
    last = projector_log.read_bytes().rstrip().rpartition(b"\n")[2]
    with contextlib.suppress(msgspec.DecodeError):
        raise msgspec.json.decode(last, type=Failure).as_error()


def will_not_start(name: str, folder: Folder, log: Path) -> Unreachable:
    if is_disk_full(folder):  # so the log says nothing
        return disk_full(folder)
    run = _last_run(log)
    unreadable = re.search("Bad file format|reading the append only file", run)
    foreign = unreadable and datafiles.is_valkeys(folder) and "Valkey" not in run
    if foreign or "Can't handle RDB format version" in run:
        writer = "Valkey" if datafiles.is_valkeys(folder) else "Redis"
        message = f"The store in {folder.path} was written by a newer {writer} than is on PATH."
        return Unreachable("redis_too_old", message, f"Put that {writer} first on PATH.")
    if unreadable:
        manifest = shlex.quote(str(folder.manifest))
        return Unreachable(
            "store_damaged",
            f"The append-only file of the store in {folder.path} is damaged.",
            f"Copy the folder, then cut the damage off with `redis-check-aof --fix {manifest}`.",
        )
    # Quoted, since a throwaway store's log is gone by the time that this is read.
    last = " | ".join(filter(None, map(str.strip, run.splitlines()[-_LINES_QUOTED:])))
    message = f"{name} exits as soon as it starts: {last.rstrip('.') or 'it says nothing'}."
    return Unreachable("start_failed", message, "Check the machine with `warp doctor`.")


def socket_is_gone(folder: Folder) -> Unreachable:
    """As when /tmp was cleaned, or this command has a /tmp of its own."""
    message = f"The store in {folder.path} is running, but its socket {folder.socket()} is gone."
    return Unreachable("start_failed", message, "Run `warp stop`, and then this command again.")


def is_disk_full(folder: Folder) -> bool:
    return folder.path.exists() and shutil.disk_usage(folder.path).free < _LEAST_SPACE


def disk_full(folder: Folder, outcome: str = "") -> Unreachable:
    message = f"The disk that holds {folder.path} is full. {outcome}".strip()
    return Unreachable("disk_full", message, "Free some space: the next command starts the store.")


def _last_run(log: Path) -> str:
    return log.read_text(errors="replace").rpartition(" is starting ")[2]


def _tell(message: str) -> None:
    print(f"warp: {message}", file=sys.stderr)
