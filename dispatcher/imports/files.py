"""The files and folders that hold a backlog: their text, within limits, once it stands still."""

import io
import json
import os
import select
import stat
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from dispatcher.imports.checkouts import PlanCheckout
from dispatcher.imports.messages import fault, naming
from events.errors import BadInput

INPUT_BYTES = 256 * 1024 * 1024
INPUT_LINES = 5_000_000
FOLDER_FILES = 20_000

_STAMP_SECONDS = 2  # the coarsest clock that a file system stamps writes with
_WRITER_SECONDS = 5
_USUAL_NAMES = ("tasks", "prd", "backlog", "issues", "ralph", "taskmaster", "beads")
TASK_FOLDERS = ("tasks", "completed", "drafts", "archive/tasks")


class StillChanging(Exception):
    """Somebody is writing the file. It holds the file's name."""


class Input:
    """A file, stdin, or a Backlog.md folder. It is read again only if it may have changed."""

    def __init__(self, path: Path | None) -> None:
        self.path = path and path.absolute()
        self.name = "stdin" if path is None else str(path)
        self.is_folder = path is not None and os.path.isdir(path)
        self.is_stream = path is None or (
            os.path.exists(path) and not (self.is_folder or os.path.isfile(path))
        )
        self.contents: dict[str, bytes] = {}
        """Each file's bytes, by its path within the folder. A lone file's path is empty."""
        self._version: dict[str, _Stamp] | None = None  # of `contents`
        self._still: dict[str, _Stamp] | None = None  # the last that was seen to stand still
        self._is_old = False  # so that any further write must show in its stamps

    @classmethod
    def holding(cls, name: str, contents: bytes | Mapping[str, bytes]) -> "Input":
        """A file's bytes, or a folder's by each file's path within it, that are on no disk."""
        held = cls(None)
        held.name, held.is_folder = name, not isinstance(contents, bytes)
        if isinstance(contents, bytes):
            held.contents = {"": contents}
        else:
            held.contents = {file: contents[file] for file in sorted(contents) if _is_task(file)}
        return held

    def stand_still(self, seconds: float, now: float, sleep: Callable[[float], None]) -> None:
        """Waits until nothing has been written for `seconds`, or raises `StillChanging`."""
        if self.is_stream or (stamps := self._stamps()) == self._still:
            return
        age = now - max((stamp.written for stamp in stamps.values()), default=now)
        if age < seconds:
            sleep(seconds - max(age, 0))
            if self._stamps() != stamps:
                raise StillChanging(self.name)
        self._still = stamps

    def reload(self, now: float) -> bool:
        """Returns whether `contents` has changed. A stream is read once."""
        with naming(self.name):
            if self.is_stream:
                contents = self.contents or {"": self._read_stream()}
            else:
                contents = self._read_files(now)
        before, self.contents = self.contents, contents
        return contents is not before and contents != before

    def has_changed(self) -> bool:
        return not self.is_stream and self._version != self._stamps()

    def texts(self) -> dict[str, str]:
        if not self.is_folder:
            return {"": _text(self.contents[""])}
        texts = {}
        for name, data in self.contents.items():
            with naming(name):
                texts[name] = _text(data)
        return texts

    @cached_property
    def root(self) -> Path:
        """The repository that it lies in, so that a plan is the same plan in any checkout."""
        marks = (up / ".git" for up in (self.path or Path()).resolve().parents)
        real = (mark for mark in marks if os.path.isfile(mark) or os.path.isfile(mark / "HEAD"))
        return next(real, Path("/")).parent

    @cached_property
    def plan_name(self) -> str:
        """Empty for a stream, which has no lasting name."""
        if self.path is None or self.is_stream:
            return ""
        return str(self.path.resolve().relative_to(self.root))

    @cached_property
    def checkout(self) -> PlanCheckout:
        return PlanCheckout(self.root, self.plan_name)

    @property
    def short_name(self) -> str:
        """For the front of its ids: the file's name, or its folder's if that says more."""
        if self.path is None or self.is_stream:
            return "piped"
        names = [self.path.stem, *(up.name.lstrip(".") for up in self.path.resolve().parents)]
        return next((name for name in names if name and name not in _USUAL_NAMES), names[0])

    def _read_stream(self) -> bytes:
        if self.path is None:
            return _drain(sys.stdin.buffer) if sys.stdin else b""
        # Opening a pipe the usual way would wait for ever if nobody writes to it.
        with open(os.open(self.path, os.O_RDONLY | os.O_NONBLOCK), "rb") as stream:
            if stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode):
                select.select([stream], [], [], _WRITER_SECONDS)
            os.set_blocking(stream.fileno(), True)
            return _drain(stream)

    def _read_files(self, now: float) -> dict[str, bytes]:
        version = self._stamps()
        if self._is_old and version == self._version:
            return self.contents
        files = self._files()
        if sum(file.stat().st_size for file in files.values()) > INPUT_BYTES:
            raise _too_large()
        contents = {name: file.read_bytes() for name, file in files.items()}
        if self._still is not None and self._stamps() != self._still:
            raise StillChanging(self.name)
        self._version = version
        self._is_old = all(abs(now - s.changed) > _STAMP_SECONDS for s in version.values())
        return contents

    def _stamps(self) -> dict[str, "_Stamp"]:
        """Empty if it cannot be read. Only its folder's stamp shows when a task was deleted."""
        assert self.path is not None
        folders = (self.path / name for name in TASK_FOLDERS if self.is_folder)
        try:
            paths = [*self._files().values(), *filter(Path.is_dir, folders)]
            stats = {str(path): path.stat() for path in paths}
        except (OSError, BadInput):
            return {}
        return {at: _Stamp(s.st_ino, s.st_size, s.st_mtime, s.st_ctime) for at, s in stats.items()}

    def _files(self) -> dict[str, Path]:
        assert self.path is not None
        if not self.is_folder:
            return {"": self.path}
        self.path.stat()  # a folder that has vanished is not an empty plan
        found = (file for name in TASK_FOLDERS for file in (self.path / name).glob("*.[mM][dD]"))
        files = list(islice(filter(Path.is_file, found), FOLDER_FILES + 1))
        if len(files) > FOLDER_FILES:
            raise BadInput("too_large", f"the folder passes the limit of {FOLDER_FILES:,} tasks.")
        return {str(file.relative_to(self.path)): file for file in sorted(files)}


class _Stamp(NamedTuple):
    inode: int
    size: int
    written: float
    changed: float


def _is_task(name: str) -> bool:
    folder, _slash, file = name.rpartition("/")
    return folder in TASK_FOLDERS and file.lower().endswith(".md")


def _drain(stream: IO[bytes]) -> bytes:
    data = io.BytesIO()
    while chunk := stream.read(1 << 20):
        if data.tell() + len(chunk) > INPUT_BYTES:
            raise _too_large()
        data.write(chunk)
    return data.getvalue()


def _too_large() -> BadInput:
    limit = f"{INPUT_BYTES >> 20} MB or {INPUT_LINES:,} lines"
    return BadInput("too_large", f"the input passes the limit of {limit}.", "Import it in parts.")


def _text(data: bytes) -> str:
    if data.count(b"\n") > INPUT_LINES:
        raise _too_large()
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding=json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        hint = 'Save it as UTF-8; spreadsheets call that "CSV UTF-8".'
        raise fault(line, "The file is not UTF-8 or UTF-16 text.", hint) from None
