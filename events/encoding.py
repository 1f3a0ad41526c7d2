"""Records, requests and replies as JSON."""

import msgspec

from events.errors import BadInput
from events.facts import FORMAT, Record
from events.limits import LAST_TIME, LIKE_SECONDS
from events.replies import Reply
from events.requests import Request
from events.upgrade import upgraded
from events.values import Millis

encode = msgspec.json.Encoder().encode
decode_request = msgspec.json.Decoder(Request).decode
decode_replies = msgspec.json.Decoder(Reply).decode_lines

_decode_record = msgspec.json.Decoder(Record).decode


class _Version(msgspec.Struct):
    v: int


def decode_record(payload: bytes, seq: int) -> Record:
    """Read the record that should be number `seq`, or refuse it by name."""
    try:
        record = _decode_record(payload)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _unreadable(payload, seq, error) from None
    if not 1 <= record.v <= FORMAT:
        raise _other_format(seq, record.v)
    if record.seq != seq:
        raise gap(seq, record.seq)
    return record if record.v == FORMAT else upgraded(record)


def gap(expected: int, found: int | None) -> BadInput:
    instead = "" if found is None else f"; event {found} stands in its place"
    return BadInput(
        "log_gap",
        f"The log has a gap: event {expected} is missing{instead}.",
        "Restore a backup into an empty queue with `warp restore`.",
    )


def _unreadable(payload: bytes, seq: int, error: Exception) -> BadInput:
    try:
        version = msgspec.json.decode(payload, type=_Version).v
    except (msgspec.DecodeError, UnicodeDecodeError):
        version = FORMAT
    if not 1 <= version <= FORMAT:
        return _other_format(seq, version)
    return BadInput("log_corrupt", f"Event {seq} cannot be read: {error}.")


def _other_format(seq: int, version: int) -> BadInput:
    if version < 1:
        return BadInput("log_corrupt", f"Event {seq} has format {version}, which never existed.")
    return BadInput(
        "newer_format",
        f"Event {seq} has format {version}; this warp reads format {FORMAT}.",
        "Upgrade warp.",
    )


def check_time(record: Record, previous: Millis) -> None:
    if not previous <= record.at <= LAST_TIME:
        raise impossible(record, "Its time is out of order, or out of range.")
    if record.at in LIKE_SECONDS:
        raise impossible(record, "Its time is in seconds, and must be in milliseconds.")


def impossible(record: Record, cause: str) -> BadInput:
    return BadInput("log_corrupt", f"Event {record.seq} cannot have happened. {cause}")
