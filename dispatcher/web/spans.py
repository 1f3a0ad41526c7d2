"""Which stretch of the log the timeline and its figures cover."""

from msgspec import Struct

from dispatcher.explain.moments import Moment, parse_moment, parse_time
from events.errors import BadInput
from events.values import Millis
from projections.redis.stored import Stored

RECENT = 1000
"""The events read when no span is asked for, so that a long log opens as fast as a short one."""


class Span(Struct, frozen=True):
    """The events above `after` and up to `through`, of `head`. Unset times fit the claims."""

    after: int
    through: int
    head: int
    since: Millis | None = None
    until: Millis | None = None


def choose_span(
    stored: Stored, now: Millis, since: str | None, until: str | None, at: str | None
) -> Span:
    """Between two times if either is given; else the latest events, or those around `at`."""
    head = stored.summary.seq
    if since is None and until is None:
        middle = head if at is None else events_by(stored, parse_moment(at, now))
        through = head if middle > head - RECENT else middle + RECENT // 2
        return Span(max(0, through - RECENT), through, head)
    start, end = (None if text is None else parse_time(text, now) for text in (since, until))
    if start is not None and end is not None and end <= start:
        raise BadInput("bad_input", "The span ends before it begins.")
    through = head if end is None else events_by(stored, Moment(time=end))
    after = 0 if start is None else min(through, stored.log.count_before(start))
    # A span that reaches back beyond the log would be mostly blank.
    return Span(after, through, head, start if after or end is not None else None, end)


def events_by(stored: Stored, moment: Moment) -> int:
    """How many events had happened by a moment."""
    head = stored.summary.seq
    if moment.time is not None:
        return min(head, stored.log.count_before(moment.time + 1))
    if moment.event is not None and moment.event > head:
        raise BadInput("bad_input", f"There is no event {moment.event}: the log ends at {head}.")
    return head if moment.event is None else moment.event
