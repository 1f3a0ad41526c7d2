"""The files and folders that hold a backlog: their text, within limits, and whether it changed."""

import io
import json
import os
import select
import stat
import sys
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from dispatcher.imports.messages import fault, naming
from events.errors import BadInput

INPUT_BYTES = 256 * 1024 * 1024
INPUT_LINES = 5_000_000
FOLDER_FILES = 20_000

_STAMP_SECONDS = 2  # the coarsest clock that a file system stamps writes with
_WRITER_SECONDS = 5
_USUAL_NAMES = ("tasks", "prd", "backlog", "issues", "ralph", "taskmaster", "beads")
TASK_FOLDERS = ("tasks", "completed", "drafts", "archive/tasks")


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
        self.written_at = 0.0
        self._version: dict[str, _Stamp] = {}
        self._is_settled = False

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
        with naming(self.name):
            return not self.is_stream and self._version != _version(self._files())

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
        files = self._files()
        version = _version(files)
        if self._is_settled and version == self._version:
            return self.contents
        if sum(stamp.size for stamp in version.values()) > INPUT_BYTES:
            raise _too_large()
        contents = {name: file.read_bytes() for name, file in files.items()}
        _check_whole(self.contents.get("", b""), contents.get("", b""))
        self._version = version
        self._is_settled = all(abs(now - s.changed) > _STAMP_SECONDS for s in version.values())
        self.written_at = max((stamp.written for stamp in version.values()), default=0)
        return contents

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


def _version(files: dict[str, Path]) -> dict[str, _Stamp]:
    stats = {name: file.stat() for name, file in files.items()}
    return {name: _Stamp(s.st_ino, s.st_size, s.st_mtime, s.st_ctime) for name, s in stats.items()}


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


def _check_whole(before: bytes, data: bytes) -> None:
    """A file that has lost its end in the middle of a line is being saved."""
    lost = before.endswith(b"\n") and 0 < len(data) < len(before) and before.startswith(data)
    if lost and not data.endswith(b"\n") and before[len(data)] not in b"\r\n":
        line = data.count(b"\n") + 1
        raise fault(line, "The file looks half-written.", "If it is whole, end it with a new line.")


def _text(data: bytes) -> str:
    if data.count(b"\n") > INPUT_LINES:
        raise _too_large()
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding=json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        hint = 'Save it as UTF-8; spreadsheets call that "CSV UTF-8".'
        raise fault(line, "The file is not UTF-8 or UTF-16 text.", hint) from None
