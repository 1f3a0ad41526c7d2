"""Setting one kind of attempt against another, with an interval."""

from math import sqrt
from statistics import median

from msgspec import Struct

from projections.totals import Sum

_FEWEST = 3  # samples on each side, below which no interval means anything


class Sample(Struct, frozen=True):
    """The completions that reported a figure."""

    samples: int
    mean: float | None
    median: float | None


class Comparison(Struct, frozen=True):
    """`saving` is the share by which the warm mean is below the cold, and `interval` its 95% range.

    `saved` is the share of the whole that this comes to, against every start being cold.
    """

    warm: Sample
    cold: Sample
    saving: float | None
    interval: tuple[float, float] | None
    saved: float | None

    @property
    def is_clear(self) -> bool:
        """Whether the samples show which side is cheaper."""
        return self.interval is not None and self.interval[0] * self.interval[1] > 0


def sample(total: Sum, latest: list[float], digits: int | None) -> Sample:
    if not total.count:
        return Sample(0, None, None)
    middle = round(median(latest), digits) if latest else None
    return Sample(total.count, round(total.total / total.count, digits), middle)


def compare(warm: Sum, cold: Sum, samples: tuple[Sample, Sample]) -> Comparison:
    if not (warm.count and cold.total):
        return Comparison(*samples, None, None, None)
    cold_mean = cold.total / cold.count
    ratio = warm.total / warm.count / cold_mean
    saving, interval = 1 - ratio, None
    if (fewest := min(warm.count, cold.count)) >= _FEWEST:
        error = sqrt(_variance_of_mean(warm) + ratio**2 * _variance_of_mean(cold)) / cold_mean
        margin = _student(fewest - 1) * error
        interval = (round(saving - margin, 3), round(min(1, saving + margin), 3))
    saved = saving * warm.count / (warm.count + cold.count)
    return Comparison(*samples, round(saving, 3), interval, round(saved, 3))


def _variance_of_mean(each: Sum) -> float:
    return max(0, each.squares - each.total**2 / each.count) / (each.count - 1) / each.count


def _student(freedom: int) -> float:
    """Student's t for 95%, at most 3% too wide from 2 degrees of freedom on."""
    return 1.96 + 2.4 / freedom + 4.6 / freedom**2
