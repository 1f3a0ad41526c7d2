"""Records of older formats in, today's out. Nothing else knows of the old formats."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from events import facts
from events.facts import FORMAT, Event, Record

# Format 1 had no blockers. An import blocked a ticket instead, and named up to five in the reason.
_WAITS_FOR = re.compile("waits for (.+)")
_SOME_UNNAMED = re.compile(" and [0-9]+ more$")


def upgraded(record: Record) -> Record:
    """One record for one, so that the log can be read from any event."""
    event = record.event
    for version in range(record.v, FORMAT):
        event = _STEPS[version](event)
    return replace(record, v=FORMAT, event=event)


def _from_format_1(event: Event) -> Event:
    match event:
        case facts.Added(status="blocked", imported=True) if after := _blockers(event.reason):
            return replace(event, status="open", reason="", after=after)
        case facts.StatusChanged(source_status="blocked") if after := _blockers(event.reason):
            return replace(event, status="open", source_status="open", reason="", after=after)
        case facts.StatusChanged(status="open"):
            return replace(event, after=())
        case facts.HeartbeatLost():
            return replace(event, reason="heartbeat lost")
    return event


def _blockers(reason: str) -> tuple[str, ...]:
    """A ticket whose blockers are not all named stays blocked until its next import."""
    found = _WAITS_FOR.fullmatch(reason)
    return tuple(found[1].split(", ")) if found and not _SOME_UNNAMED.search(reason) else ()


# Format 3 only added events and fields.
_STEPS: dict[int, Callable[[Event], Event]] = {1: _from_format_1, 2: lambda event: event}
