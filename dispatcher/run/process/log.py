"""A log file that keeps to a size, keeps its end, and holds no secret."""

import contextlib
import os
from pathlib import Path

from dispatcher.secrets import Secrets, masked_bytes

LOG_BYTES = 8 * 1024 * 1024
OUTPUT_BYTES = 8 * 1024
"""How much of the end of a command's output is kept, to say why it failed."""
_GAP = b"\nwarp: the log passed its limit, so output is left out here\n"


class Log:
    """Past `limit` its middle is cut out. A full disk loses output, and never fails a ticket."""

    def __init__(self, path: Path, secrets: Secrets, limit: int = LOG_BYTES) -> None:
        self.path = path
        self.secrets = secrets
        self._limit = limit

    def write(self, text: str | bytes) -> None:
        data = text.encode(errors="replace") if isinstance(text, str) else text
        self.write_masked(masked_bytes(data, self.secrets))

    def write_masked(self, data: bytes) -> None:
        """Add what has been masked already."""
        with contextlib.suppress(OSError):
            if not self.path.parent.exists():  # people clear logs away under a run
                self.path.parent.mkdir(mode=0o700, parents=True)
            with self.path.open("a+b") as file:
                file.write(data)
                if file.tell() > self._limit:
                    file.seek(-self._limit // 2, os.SEEK_END)
                    end = file.read()
                    file.truncate(self._limit // 8)
                    file.write(_GAP + end)

    def end(self) -> str:
        with contextlib.suppress(OSError), self.path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - OUTPUT_BYTES))
            return file.read().decode(errors="replace")
        return ""

    def say(self, line: str) -> None:
        """Add a line of warp's own."""
        self.write(f"warp: {line}\n")


def read_log(path: Path, offset: int = 0) -> tuple[bytes, int]:
    """What a log holds beyond `offset`, and where to go on from. A reader that a cut has left
    behind gets the end. A missing log is empty."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                size = file.seek(0, os.SEEK_END)
                start = max(size - LOG_BYTES, offset if offset <= size else size - OUTPUT_BYTES, 0)
                file.seek(start)
                return file.read(size - start), size
    return b"", offset
