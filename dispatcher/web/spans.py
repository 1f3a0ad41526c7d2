"""Which stretch of time the timeline and its figures cover."""

from typing import NamedTuple

from dispatcher.explain.moments import parse_time
from dispatcher.web.query import Query
from dispatcher.web.replay import moment_asked
from dispatcher.web.snapshot import Snapshot
from events.errors import BadInput
from events.values import Millis
from projections.queries.attempts import numbers_between
from projections.queries.nights import latest_night, night_up_to
from projections.queries.work import live_work

RECENT = 200
"""The most attempts shown when no span is asked for: a long log opens as fast as a short one."""


class Span(NamedTuple):
    """With no `until`, it runs on to the present."""

    since: Millis
    until: Millis | None


def choose_span(snapshot: Snapshot, query: Query) -> Span:
    """Between two times if either is given; else the latest work, or that `around` a moment."""
    if "since" not in query and "until" not in query:
        return _stretch_of_work(snapshot, query)
    since, until = (
        parse_time(query[n], snapshot.now) if n in query else None for n in Span._fields
    )
    if since is not None and until is not None and until <= since:
        raise BadInput("bad_input", "The span ends before it begins.")
    if since is not None and until is not None:
        return Span(since, until)
    # A span that reaches back beyond the log would be mostly blank.
    first = snapshot.log.pick([1])[0].at if snapshot.source.summary.seq else snapshot.now
    return Span(min(max(since or first, first), until or snapshot.now), until)


def _stretch_of_work(snapshot: Snapshot, query: Query) -> Span:
    """A night, or as much of it as `RECENT` attempts fill."""
    source, moment = snapshot.source, moment_asked(snapshot, query, "around")[1]
    every = range(1, source.summary.attempts + 1)
    last = len(numbers_between(source, None, moment)) if "around" in query else len(every)
    numbers = every[: last + RECENT // 2]
    is_latest = numbers.stop == every.stop
    since, until = (
        latest_night(source, snapshot.now) if is_latest else night_up_to(source, numbers[-1])
    )
    while since > moment and (before := numbers_between(source, None, since - 1)):
        numbers = before
        since, until = night_up_to(source, numbers[-1])
    if len(numbers) > RECENT:
        since = max(since, source.fetch_attempts([numbers[-RECENT - 1]])[0].ended_at + 1)
    if "around" in query:
        since, until = min(since, moment), until and max(until, moment)
    return Span(since if every or live_work(source) else snapshot.now, until)
