"""warp's own files: safe names for them, and writing one so that nobody sees it half-written."""

import contextlib
import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO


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
