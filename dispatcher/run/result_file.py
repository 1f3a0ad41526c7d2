"""Reading the JSON that a command may write to the file in WARP_RESULT."""

import json
import os
import stat
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import msgspec

from events.attempts import NewTicket, Outcome, Report, Usage
from events.checks import check_new_tickets, check_report
from events.errors import BadInput
from events.limits import NOTE_BYTES
from events.times import as_millis
from events.values import Millis

RESULT_BYTES = 1024 * 1024
_LAST_SECOND = 10**11  # a later time since the epoch is taken to be in a smaller unit


class ResultFile(msgspec.Struct, kw_only=True):
    """What could be used of the file. `faults` says, by field, why the rest could not."""

    report: Report = Report()
    status: Outcome | None = None
    subtasks: tuple[NewTicket, ...] = ()
    follow_ups: tuple[NewTicket, ...] = ()
    faults: dict[str, str] = {}
    text: str = ""
    is_unreadable: bool = False


def read_result(path: Path) -> ResultFile:
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            return ResultFile(faults={"the file": "it is not a regular file"})
        data = _read(path)
        return parse_result(data.decode(json.detect_encoding(data), errors="replace"))
    except FileNotFoundError:
        return ResultFile()
    except (OSError, ValueError) as error:
        return ResultFile(faults={"the file": str(error)}, is_unreadable=True)


def parse_result(text: str) -> ResultFile:
    try:
        written = msgspec.json.decode(text.strip() or "{}", type=dict[str, object])
    except (RecursionError, ValueError, msgspec.DecodeError) as error:
        return ResultFile(faults={"the file": str(error)}, text=text, is_unreadable=True)
    return convert_result(written, text)


def convert_result(written: dict[str, object], text: str) -> ResultFile:
    fields, faults = {}, {}
    for name, value in written.items():
        try:
            if name not in _READERS:
                raise ValueError(f"the fields are {', '.join(_READERS)}")
            if value or (value == 0 and name in ("tokens_used", "cost_usd")):
                fields[name] = _READERS[name](value)
                if name in Report.__struct_fields__:
                    check_report(Report(**{name: fields[name]}))
        except (ValueError, OverflowError, BadInput, msgspec.ValidationError) as error:
            fields.pop(name, None)
            faults[name] = str(error)
    subtasks, follow_ups = fields.pop("subtasks", ()), fields.pop("follow_ups", ())
    status = fields.pop("status", None)
    return ResultFile(
        report=Report(**fields),
        status=status,
        subtasks=subtasks,
        follow_ups=follow_ups,
        faults=faults,
        text=text,
    )


def clipped(text: str) -> str:
    """As much of it as a field of a report can hold."""
    return text.encode(errors="replace")[:NOTE_BYTES].decode(errors="ignore")


def _read(path: Path) -> bytes:
    # If it has just become a named pipe, opening it in the usual way would wait for ever.
    with open(
        path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK | os.O_NOFOLLOW)
    ) as file:
        data = file.read(RESULT_BYTES + 1) or b""
    if len(data) > RESULT_BYTES:
        raise ValueError(f"it passes the limit of {RESULT_BYTES} bytes")
    return data


def _text(value: object) -> str:
    text = msgspec.convert(value, str)
    return clipped(text) if text.strip() else ""


def _time(value: object) -> Millis:
    """A time in RFC 3339, or since the epoch in seconds, milliseconds or finer."""
    if isinstance(value, str) and not (value := value.strip()).replace(".", "").isdigit():
        try:
            return as_millis(datetime.fromisoformat(value.upper()).astimezone())
        except ValueError:
            raise ValueError("write it as 2027-01-31T06:00:00Z, or as seconds since 1970") from None
    number = msgspec.convert(value, float, strict=False)
    units = (1, 10**3, 10**6, 10**9)
    per_second = next((each for each in units if number / each <= _LAST_SECOND), 1)
    return round(number / per_second * 1000)


def _tickets(value: object) -> tuple[NewTicket, ...]:
    listed = msgspec.convert(value, list[dict[str, Any] | str])
    tickets = tuple(_ticket({"title": each} if isinstance(each, str) else each) for each in listed)
    check_new_tickets("tickets", tickets)
    return tickets


def _ticket(fields: dict[str, Any]) -> NewTicket:
    if isinstance(fields.get("after"), str):
        fields["after"] = [fields["after"]]
    return msgspec.convert({k: v for k, v in fields.items() if v is not None}, NewTicket)


_READERS: dict[str, Callable[[object], Any]] = {
    "status": lambda value: Outcome(msgspec.convert(value, Literal["done", "failed", "released"])),
    "reason": _text,
    "note": _text,
    "ref": _text,
    "tokens_used": lambda value: msgspec.convert(value, int, strict=False),
    "cost_usd": lambda value: msgspec.convert(value, float, strict=False),
    "usage": lambda value: msgspec.convert(value, Usage, strict=False),
    "retry_at": _time,
    "question": _text,
    "no_change": _text,
    "changed_tests": _text,
    "subtasks": _tickets,
    "follow_ups": _tickets,
}
