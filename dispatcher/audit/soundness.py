"""Whether a log is whole, and whether its events could have happened in that order."""

from typing import Any

from dispatcher.rules.tickets import check_parent
from events import facts, limits, requests
from events.attempts import Report
from events.checks import check, check_report
from events.encoding import check_time, gap, impossible
from events.errors import BadInput, WarpError
from events.facts import Record
from events.values import SourceTicket
from projections.fold import fold
from projections.redis.stored import Stored
from projections.state import State


def whole_length(stored: Stored) -> int:
    """The number of the last event ever appended: a reader alone cannot miss a deleted end."""
    redis, key = stored.redis, stored.keys.events
    if not redis.exists(key):
        return 0
    stream: Any = redis.xinfo_stream(key)
    last = int(stream["last-generated-id"].partition(b"-")[0])
    if stream["length"] < last:
        read = sum(map(len, stored.log.pages()))  # raises at a gap that has events after it
        raise gap(read + 1, None)
    return last


def fold_checked(state: State, record: Record) -> None:
    """`fold`, for a record that something other than a projector may have written."""
    check_time(record, state.at)
    try:
        _check(state, record)
        fold(state, record)
    except WarpError as error:
        raise impossible(record, error.message) from None
    except (LookupError, ValueError, AttributeError):
        raise impossible(record, "It does not follow from the events before it.") from None


def _check(state: State, record: Record) -> None:
    """What the fold takes on trust."""
    event = record.event
    if type(event) is facts.Added:
        if event.ticket in state.tickets:
            raise BadInput("bad_input", f"There is already a ticket {event.ticket}.")
        fields = (event.title, event.body, event.parent, event.priority, event.labels)
        row = SourceTicket(event.ticket, *fields, created_at=event.created_at, after=event.after)
        limits.check_ticket(row)
        if event.parent == event.ticket:
            check_parent(state, event.ticket, event.parent)
    elif type(event) is facts.Edited:
        fields_set = (event.title, event.body, event.parent, event.priority, event.labels)
        check(requests.Edit(event.ticket, *fields_set, after=event.after))
        if isinstance(event.parent, str):
            check_parent(state, event.ticket, event.parent)
    elif type(event) is facts.Claimed and event.ticket in state.claims:
        raise BadInput("bad_input", f"{event.ticket} is claimed already.")
    elif isinstance(event, Report):
        check_report(event)
    elif type(event) is facts.RunAnnounced:
        check(requests.Announce(event.run))
    elif type(event) is facts.SettingChanged:
        check(requests.Configure(event.key, event.value))
