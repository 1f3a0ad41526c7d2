"""How much work each agent has ahead of it, so that the busiest are not left to finish alone."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from dispatcher.run.member import Member
from events.values import Filters, Millis
from projections.ranking.rank import Ranked, rank
from projections.redis.stored import Stored

_HORIZON = 50  # with more tickets than this ahead, the end of the run is too far off to plan for


class Workload:
    """Agents with the same filters share a lane: its ready tickets, and how long those take."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.lanes = Counter(member.filters for member in members)
        self.ready: dict[Filters, int] = {}
        self._tickets: Counter[Filters] = Counter()
        self._seconds: dict[Filters, float] = defaultdict(float)
        self._usual = 1.0

    def record(self, member: Member, seconds: float) -> None:
        lane = member.filters
        self._tickets[lane] += 1
        self._seconds[lane] += seconds
        self._usual = sum(self._seconds.values()) / self._tickets.total()
        self.ready[lane] = max(0, self.ready.get(lane, 0) - 1)

    def ahead_of(self, member: Member) -> float:
        """In seconds. One usual ticket is averaged in, so that a lane's first says not too much."""
        lane = member.filters
        pace = (self._seconds[lane] + self._usual) / (self._tickets[lane] + 1)
        return pace * self.ready.get(lane, 0) / self.lanes[lane]


def count_ready(stored: Stored, lanes: Collection[Filters], now: Millis) -> dict[Filters, int]:
    return {lane: _count(rank(stored, None, lane, now)) for lane in lanes}


def _count(ranking: Iterator[Ranked]) -> int:
    """A ticket can be met twice while a projector moves it."""
    return len({ranked.ticket.id for ranked in islice(ranking, _HORIZON)})
