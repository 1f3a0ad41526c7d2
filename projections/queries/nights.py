"""A night is a stretch of attempts with no long gap in it. The report shows the latest."""

from typing import NamedTuple

from events.attempts import Outcome
from events.values import Millis
from projections.queries.attempts import attempts_in, numbers_between
from projections.queries.source import Source
from projections.queries.work import live_work

GAP: Millis = 6 * 3_600_000
"""Longer than a usage limit keeps a run waiting."""
LONGEST: Millis = 24 * 3_600_000
_AT_ONCE = 100  # attempts are stored by their ends, and so many may have been under way together


class Night(NamedTuple):
    """It has no `until` while an attempt is under way, or if there has been none."""

    since: Millis
    until: Millis | None


def latest_night(source: Source, now: Millis) -> Night:
    starts = [each.started_at for each in live_work(source)]
    if not starts and source.summary.attempts:
        return night_up_to(source, source.summary.attempts)
    every = range(1, source.summary.attempts + 1)
    return Night(_beginning(source, every, min(starts, default=0), now - LONGEST), None)


def night_up_to(source: Source, number: int) -> Night:
    """The night that ends with the attempt of this number."""
    numbers = range(1, number + 1)
    last = list(attempts_in(source, numbers[-_AT_ONCE:]))
    # An attempt may be found lost days after its run died.
    end = max(each.started_at if each.outcome is Outcome.LOST else each.ended_at for each in last)
    since = _beginning(source, numbers, last[-1].started_at, end - LONGEST)
    return Night(since, last[-1].ended_at)


def _beginning(source: Source, numbers: range, since: Millis, floor: Millis) -> Millis:
    """Each step goes back by up to a whole gap, so the size of the night does not matter."""
    while since > floor:
        near = range(numbers_between(source, since - GAP + 1).start, numbers.stop)
        starts = (each.started_at for each in attempts_in(source, near[:_AT_ONCE]))
        if (earlier := min(starts, default=since)) >= since:
            return since
        since = earlier
    return floor
