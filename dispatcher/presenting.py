"""Turning values into JSON and into text that is safe to show, for every interface."""

import math
import re
import shlex
from contextvars import ContextVar
from datetime import datetime, tzinfo
from functools import cache
from typing import Any

import msgspec

from events.facts import Record
from events.replies import Response
from events.times import as_datetime
from events.values import Millis

# Control codes, line and paragraph separators, direction overrides, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_TIME_FIELD = re.compile("(.+_)?(at|until|since)")

READERS_ZONE: ContextVar[tzinfo | None] = ContextVar("zone", default=None)
"""Where the reader is, when that is not this machine: the dashboard sets it for each request."""


def inline(text: str) -> str:
    """Users' text on one line, with whatever could steer a terminal spelled out."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def quoted(text: str) -> list[str]:
    """Users' text of many lines, each marked so that none can pass for a line of warp's."""
    lines = text.rstrip().replace("\r\n", "\n").expandtabs(4).split("\n")
    return [f"  | {inline(line)}".rstrip() for line in lines] if text.strip() else []


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def rfc3339(time: Millis) -> str:
    return as_datetime(time).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def clock(time: Millis) -> str:
    """Local time, with the date unless it is today's."""
    zone = READERS_ZONE.get()
    local, today = as_datetime(time).astimezone(zone), datetime.now(zone).date()
    return f"{local:%H:%M:%S}" if local.date() == today else f"{local:%F %T}"


def money(dollars: float) -> str:
    """A half rounds up. It counts in whole billionths, as the dashboard's words.js does."""
    billionths = math.floor(dollars * 1e9 + 0.5)
    step = 10**7 if billionths >= 10**8 else 10**5
    whole, rest = divmod((billionths + step // 2) // step * step, 10**9)
    return f"${whole:,}.{f'{rest:09}'.rstrip('0'):0<2}"


def command_line(command: str, ticket: str, *options: str) -> str:
    """A `warp` command to paste into a shell, whatever the ticket's id holds."""
    words = [*options, "--", ticket] if ticket.startswith("-") else [ticket, *options]
    return shlex.join(["warp", command, *words])


def jsonable(value: Any) -> Any:
    """Plain data. A struct declares a time by naming its field `at`, `until` or `since`, or
    ending it so. A dict's keys may be users' text, so they declare nothing."""
    if isinstance(value, Record):
        return _flat_record(value)
    if isinstance(value, msgspec.Struct):
        fields = zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
        tag = None if isinstance(value, Response) else value.__struct_config__.tag
        return ({"type": tag} if tag else {}) | {
            name: rfc3339(item) if type(item) is int and _is_time(name) else jsonable(item)
            for name, item in fields
            if item is not msgspec.UNSET
        }
    if isinstance(value, dict):
        return {name: jsonable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return value


def to_json(value: Any) -> str:
    return safe_json(msgspec.json.encode(jsonable(value)).decode())


def safe_json(text: str) -> str:
    """The same JSON, with whatever could steer a terminal or split a line escaped."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


@cache
def _is_time(name: str) -> bool:
    return _TIME_FIELD.fullmatch(name) is not None


def _flat_record(record: Record) -> dict[str, Any]:
    event = jsonable(record.event)
    head = {"id": record.seq, "type": event.pop("type"), "at": rfc3339(record.at)}
    return {**head, **event, "by": record.by, "request": record.request}
