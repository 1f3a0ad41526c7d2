"""The objects in a JSON file, each with the line that it starts on."""

import re
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from dispatcher.imports.messages import fault, merge_conflict, quoted
from dispatcher.imports.readers.rows import lines_of
from events.errors import BadInput

T = TypeVar("T")

_NO_DATA = ("//", "#")
_LINK_OR_BOX = r"\[(?:[^][{}\n]+\]|\][ \t]*\w|!)"
_OPENING = re.compile(rf"(?:[ \t]*(?:(?://|#).*)?\n)*+[ \t]*(?!{_LINK_OR_BOX})([{{[])")
_ONE_A_LINE = re.compile(r".*\}[ \t]*(?:\n|\Z)")


def is_json(text: str) -> bool:
    return _OPENING.match(text) is not None


def objects(text: str, shape: type[T]) -> Iterator[tuple[int, T]]:
    """Reads one object a line, an array, or indented objects in a row as `jq` prints them."""
    opening = _OPENING.match(text)
    assert opening is not None
    start = opening.start(1)
    one_a_line = opening[1] == "{" and _ONE_A_LINE.match(text, start)
    pieces = _lines(text) if one_a_line else _document(text, start)
    decode = msgspec.json.Decoder(shape, strict=False).decode
    for line, piece in pieces:
        try:
            yield line, decode(piece)
        except msgspec.ValidationError as error:
            raise _mistyped(line, error) from None
        except (msgspec.DecodeError, RecursionError) as error:
            data = piece.encode() if isinstance(piece, str) else piece
            raise _malformed(line, error, data) from None


def first(text: str) -> dict[str, msgspec.Raw]:
    """The members of the first object, by which a format is told."""
    return next(objects(text, dict[str, msgspec.Raw]), (1, {}))[1]


def converted(line: int, members: object, shape: type[T]) -> T:
    try:
        return msgspec.convert(members, shape, strict=False)
    except msgspec.ValidationError as error:
        raise _mistyped(line, error) from None


class Nested:
    """Decodes the objects inside a document, in the order they stand, and finds their lines."""

    def __init__(self, text: str) -> None:
        self._data = text.encode()
        self._at, self._line = 0, 1

    def read(self, raw: msgspec.Raw, shape: type[T]) -> tuple[int, T]:
        found = self._data.find(raw, self._at)
        self._line += self._data.count(b"\n", self._at, found)
        self._at = found
        try:
            return self._line, msgspec.json.decode(raw, type=shape, strict=False)
        except (msgspec.ValidationError, RecursionError) as error:
            raise _mistyped(self._line, error) from None


def _mistyped(line: int, error: Exception) -> BadInput:
    return fault(line, f"{str(error).replace('`$.', '`')}.")


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for line, written in enumerate(lines_of(text), 1):
        if (piece := written.strip()) and not piece.startswith(_NO_DATA):
            yield line, piece


def _document(text: str, start: int) -> Iterator[tuple[int, bytes]]:
    data, line, at = text[start:].encode(), text.count("\n", 0, start) + 1, 0
    try:
        if data.startswith(b"["):  # several arrays, when pages were appended to one file
            pages = msgspec.json.Decoder(list[msgspec.Raw]).decode_lines(data)
        else:
            pages = [msgspec.json.Decoder(msgspec.Raw).decode_lines(data)]
    except (msgspec.DecodeError, RecursionError) as error:
        raise _malformed(line, error, data) from None
    for piece in (bytes(raw) for page in pages for raw in page):
        found = data.find(piece, at)
        line += data.count(b"\n", at, found)
        yield line, piece
        line, at = line + piece.count(b"\n"), found + len(piece)


def _offset(error: Exception, data: bytes) -> int:
    named = re.search(r"\(byte (\d+)\)", str(error))
    return int(named[1]) if named else len(data.rstrip())


def _malformed(first_line: int, error: Exception, data: bytes) -> BadInput:
    at = _offset(error, data)
    line = first_line + data.count(b"\n", 0, at)
    if data.startswith((b"<<<<<<<", b"=======", b">>>>>>>"), at):
        return merge_conflict(line)
    cause = re.sub(r"^JSON is malformed: | \(byte \d+\)", "", str(error))
    near = quoted(data[max(0, at - 20) : at + 10].decode(errors="ignore"))
    return fault(line, f"This is not valid JSON: {cause[:1].lower()}{cause[1:]}, near {near}.")
