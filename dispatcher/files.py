"""warp's own files: safe names for them, and writing one so that nobody sees it half-written."""

import contextlib
import hashlib
import os
import re
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Generic, TypeVar

import msgspec

T = TypeVar("T")


def file_name(*names: str) -> str:
    """Names may hold anything, so the readable part is only a hint and the digest decides."""
    digest = hashlib.sha256(os.fsencode("\0".join(names))).hexdigest()[:12]
    return f"{readable(names[0])}.{digest}"


def readable(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", name).lstrip(".-")[:60] or "_"


@contextlib.contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[IO[bytes]]:
    """A new file, which takes the place of `path` only if the block ends well."""
    draft = path.with_name(f"tmp_{uuid.uuid4().hex}")  # git passes over such names too
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def is_plain_file(path: Path) -> bool:
    """With no link anywhere on the way to it."""
    return path.is_file() and path.resolve() == path


def read_regular(path: Path) -> bytes | None:
    """None unless it is a plain file: a link could lead anywhere, and a pipe never end."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with contextlib.suppress(OSError), open(os.open(path, flags), "rb") as file:
        return file.read() if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else None
    return None


class JsonFile(Generic[T]):
    """A small file that is always whole. One that is missing or damaged holds None."""

    def __init__(self, path: Path, kind: type[T]) -> None:
        self._path, self._kind = path, kind

    def read(self) -> T | None:
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(self._path.read_bytes(), type=self._kind)
        return None

    def write(self, value: T) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(self._path, msgspec.json.encode(value))

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
