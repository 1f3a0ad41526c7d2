"""When agents that share a command may claim again, after a usage limit or failures. No I/O."""

from collections.abc import Collection

from events.values import TicketId

FAILURES_IN_A_ROW = 3
"""So many different tickets, failing with no success between, put the blame on the command."""
LONGEST_OUTAGE = 6 * 3600.0
_TRIAL = 60.0  # an attempt that has run for so long without a deferral is being served
_FIRST_DELAY = 2.0
_LONGEST_DELAY = 600.0


def delay(tries: int) -> float:
    """The wait after so many tries in vain."""
    return float(min(_FIRST_DELAY * 2 ** min(tries - 1, 30), _LONGEST_DELAY))


class UsageLimit:
    """After a deferral nobody claims `until` it is over. Then one tries before the rest."""

    def __init__(self) -> None:
        self.until = 0.0
        self._since: float | None = None
        self._deferrals = 0

    def defer(self, began: float, now: float, retry_at: float | None) -> float:
        """Note the deferral of an attempt that `began` then. Returns when to try it again."""
        if self._is_news(began):
            self._since = now
            self._deferrals += 1
            self.until = now if retry_at and retry_at > now else now + delay(self._deferrals)
        self.until = max(self.until, retry_at or 0)
        return self.until

    def lift(self, began: float) -> None:
        """The provider has served an attempt that `began` then."""
        if self._is_news(began):
            self._since, self._deferrals = None, 0

    def admits(self, now: float, under_way: Collection[float]) -> bool:
        """`under_way` holds the time at which each attempt under way began."""
        trial = min(filter(self._is_news, under_way), default=None)
        is_on_trial = self._since is not None and trial is not None and now < trial + _TRIAL
        return now >= self.until and not is_on_trial

    def _is_news(self, began: float) -> bool:
        """An attempt that began before the last deferral says nothing of what came after."""
        return self._since is None or began > self._since


class Failures:
    """The different tickets on which a command has failed since it last worked."""

    def __init__(self) -> None:
        self.tickets: dict[TicketId, None] = {}
        self.has_worked = False
        self.is_conclusive = False  # there was no other ticket to try
        self.since = 0.0
        self._probes = 0
        self._has_repeat = False
        self.until = 0.0

    @property
    def are_too_many(self) -> bool:
        return len(self.tickets) >= FAILURES_IN_A_ROW

    @property
    def persist(self) -> bool:
        """Too many, or one ticket twice: a third time in the same place would park it."""
        return self.are_too_many or self._has_repeat

    def add(self, ticket: TicketId, began: float, now: float) -> None:
        """Only a probe lengthens the delay: not an attempt that was under way already, nor a
        ticket that fails again, which is the ticket's fault."""
        if ticket in self.tickets:
            self._has_repeat = True
            return
        if not self.are_too_many:
            self.since, self._probes = now, 0
        self._probes += began > self.since
        self.tickets[ticket] = None
        if self.are_too_many:
            self.until = now + delay(self._probes + 1)

    def clear(self) -> None:
        self.tickets.clear()
        self.has_worked, self.until, self._has_repeat = True, 0.0, False
