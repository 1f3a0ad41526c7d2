"""Which stretch of time the timeline and its figures cover."""

from typing import NamedTuple

from dispatcher.explain.moments import parse_time
from dispatcher.web.query import Query
from dispatcher.web.replay import moment_asked
from dispatcher.web.snapshot import Snapshot
from events.errors import BadInput
from events.values import Millis
from projections.queries.attempts import attempts_in, numbers_between
from projections.queries.work import ended_work, live_work

RECENT = 200
"""The most attempts shown when no span is asked for: a long log opens as fast as a short one."""
_BETWEEN_NIGHTS: Millis = 6 * 3600 * 1000  # longer than a usage limit keeps a run waiting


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
    """The idle hours before and after it are left out."""
    source, moment = snapshot.source, moment_asked(snapshot, query, "around")[1]
    every = range(1, source.summary.attempts + 1)
    last = len(numbers_between(source, None, moment)) if "around" in query else len(every)
    numbers = every[: last + RECENT // 2][-RECENT - 1 :]
    work = list(map(ended_work, attempts_in(source, numbers)))
    floor = (work.pop(0).ended_at or 0) + 1 if len(work) > RECENT else 0
    is_latest = numbers.stop == every.stop
    work += live_work(source) if is_latest else []

    stretches: list[list[Millis]] = []
    for each in sorted(work, key=lambda each: each.started_at):
        start, end = max(floor, each.started_at), each.ended_at or snapshot.now
        if not stretches or start - stretches[-1][1] > _BETWEEN_NIGHTS:
            stretches.append([start, end])
        stretches[-1][1] = max(stretches[-1][1], end)
    begun = [each for each in stretches if each[0] <= moment] or stretches[:1]
    since, until = begun[-1] if begun else (moment, moment)
    if "around" in query:
        since, until = min(since, moment), max(until, moment)
    return Span(since, None if until == snapshot.now else until)
