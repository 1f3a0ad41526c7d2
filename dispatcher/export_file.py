"""The export format: a header with a count and a checksum, then the log, one JSON value a line."""

import codecs
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from typing import IO

import msgspec

from dispatcher.presenting import safe_json
from events.encoding import check_time, decode_record, encode
from events.errors import BadInput
from events.facts import Record
from events.limits import REQUEST_BYTES

EXPORT_FORMAT = 1
EXPORT_BYTES = 8 * 1024**3
EXPORT_EVENTS = 30_000_000

_BLANK_LINES = 100  # in a row

_ANOTHER_COPY = "Use another copy, or run `warp export` again."
_TOO_LARGE = "Copy a queue of this size with Redis's own files."
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class _Format(msgspec.Struct):
    warp_export: int


class Header(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The first line. `sha256` is of all that follows it; the first release wrote none."""

    warp_export: int
    events: int = -1
    sha256: str | None = None


def write_export(file: IO[bytes], records: Iterable[Record], events: int) -> None:
    """Write a whole log, which has `events` records, to a file that can be rewound."""
    start, digest = file.tell(), hashlib.sha256()
    file.write(_line(Header(EXPORT_FORMAT, events, digest.hexdigest())))  # keeps its place
    for line in map(_line, records):
        digest.update(line)
        file.write(line)
    file.seek(start)
    file.write(_line(Header(EXPORT_FORMAT, events, digest.hexdigest())))
    file.seek(0, os.SEEK_END)


def read_header(file: IO[bytes]) -> Header:
    _check_size(_size_on_disk(file))
    line = next(_lines(file), b"").removeprefix(codecs.BOM_UTF8)
    if not line:
        raise BadInput("export_cut_off", "The export is cut off: it is empty.", _ANOTHER_COPY)
    try:
        if (format := msgspec.json.decode(line, type=_Format).warp_export) > EXPORT_FORMAT:
            message = f"The export has format {format}; this warp reads {EXPORT_FORMAT}."
            raise BadInput("newer_format", message, "Upgrade warp.")
        header = msgspec.json.decode(line, type=Header)
    except _UNREADABLE as error:
        raise _bad_header(line, error) from None
    if header.events > EXPORT_EVENTS:
        message = f"The export has {header.events:,} events; the limit is {EXPORT_EVENTS:,}."
        raise BadInput("too_large", message, _TOO_LARGE)
    if header.warp_export < 1 or header.events < 0:
        raise _not_an_export()
    return header


def read_records(file: IO[bytes], header: Header) -> Iterator[Record]:
    """What follows the header. A fault is raised where it is met: read to the end before acting."""
    seq = time = 0
    lines, digest = _lines(file), hashlib.sha256()
    for seq, line in enumerate(lines, 1):
        if seq > header.events:
            message = f"The export goes on after the {header.events} events that it announces."
            raise BadInput("log_corrupt", message, _ANOTHER_COPY)
        try:
            record = decode_record(line, seq)
        except BadInput as error:
            if error.code == "newer_format":
                raise
            if _ends_early(line) and next(lines, None) is None:
                raise _cut_off(seq - 1, header) from None
            raise BadInput(error.code, error.message, _ANOTHER_COPY) from None
        check_time(record, time)
        time = record.at
        digest.update(line.rstrip(b"\r\n") + b"\n")  # however an editor has ended the line
        yield record
    if seq < header.events:
        raise _cut_off(seq, header)
    if header.sha256 not in (None, digest.hexdigest()):
        message = "The export has changed since it was written: its checksum does not match."
        hint = 'Use another copy. If you meant to edit it, take "sha256" out of its first line.'
        raise BadInput("bad_checksum", message, hint)


def _line(value: Header | Record) -> bytes:
    return safe_json(encode(value).decode()).encode() + b"\n"


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    size = blanks = 0
    while line := file.readline(REQUEST_BYTES + 1):
        if len(line) > REQUEST_BYTES:
            raise BadInput("too_large", f"A line passes the limit of {REQUEST_BYTES} bytes.")
        _check_size(size := size + len(line))
        blanks = blanks + 1 if line.isspace() else 0
        if blanks > _BLANK_LINES:
            raise BadInput("too_large", f"There are over {_BLANK_LINES} blank lines in a row.")
        if not blanks:
            yield line


def _size_on_disk(file: IO[bytes]) -> int:
    try:
        found = os.fstat(file.fileno())
    except OSError:  # it is in memory
        return 0
    return found.st_size if stat.S_ISREG(found.st_mode) else 0


def _check_size(size: int) -> None:
    if size > EXPORT_BYTES:
        message = f"The file passes the limit of {EXPORT_BYTES // 1024**3} GiB for an export."
        raise BadInput("too_large", message, _TOO_LARGE)


def _ends_early(line: bytes) -> bool:
    try:
        msgspec.json.decode(line.rstrip())
    except _UNREADABLE as error:
        return "truncated" in str(error)
    return False


def _bad_header(line: bytes, error: Exception) -> BadInput:
    if not line.startswith(b'{"warp_export"'):
        return _not_an_export()
    if _ends_early(line):
        return BadInput("export_cut_off", "The export is cut off in its first line.", _ANOTHER_COPY)
    message = f"The export's first line cannot be read: {error}."
    return BadInput("log_corrupt", message, "Each line must be one JSON value, ended by a newline.")


def _cut_off(whole: int, header: Header) -> BadInput:
    message = f"The export is cut off: it holds {whole} of its {header.events} events."
    return BadInput("export_cut_off", message, _ANOTHER_COPY)


def _not_an_export() -> BadInput:
    return BadInput(
        "not_an_export",
        'This is not a warp export, which is UTF-8 text that starts with {"warp_export":1.',
        "Unpack it if it is compressed. A backlog is read by `warp import`.",
    )
