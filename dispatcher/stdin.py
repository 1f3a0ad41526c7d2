"""Standard input as a protocol's stream, in which no message may pass the limit of a request."""

import io
import sys

from events.errors import BadInput
from events.limits import REQUEST_BYTES


class MessageStream(io.BufferedReader):
    """Read it by lines, or by a length that the other side has announced."""

    def __init__(self) -> None:
        super().__init__(io.FileIO(sys.stdin.fileno(), closefd=False))

    def read(self, size: int | None = -1, /) -> bytes:
        _check(size or 0)
        return super().read(size)

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(REQUEST_BYTES + 1)
        _check(len(line))
        return line


class MessageLines(io.TextIOBase):
    def __init__(self) -> None:
        self._stream = MessageStream()

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return self._stream.readline().decode(errors="replace")


def _check(size: int) -> None:
    if size > REQUEST_BYTES:
        raise BadInput("too_large", f"A message passes the limit of {REQUEST_BYTES} bytes.")
