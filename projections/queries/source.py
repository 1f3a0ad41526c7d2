"""What a query reads: the `State` in memory, or its projections in Redis."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from events.attempts import Attempt
from events.replies import Warmth
from events.values import Millis, TicketId
from projections.model import Family, HoldMark, PlanRemark, Summary, Ticket
from projections.ranking.rank import View
from projections.totals import Group


class Source(View, Protocol):
    """A fetch is in bulk, and leaves out what does not exist."""

    @property
    def summary(self) -> Summary: ...
    def check_whole(self) -> None:
        """Refuse projections that no summary vouches for: an empty answer could be a lie."""

    def fetch_tickets(self, ids: Iterable[TicketId]) -> dict[TicketId, Ticket]: ...
    def fetch_bodies(self, ids: Iterable[TicketId]) -> dict[TicketId, str]: ...
    def fetch_families(self, ids: Iterable[TicketId]) -> dict[TicketId, Family]: ...
    def fetch_attempts(self, numbers: Iterable[int]) -> list[Attempt]: ...
    def fetch_totals(self, blocks: Iterable[int]) -> list[Group]:
        """The sums of these whole thousands of attempts, which are numbered from 1."""

    def fetch_waiters(self, blockers: Iterable[TicketId]) -> dict[TicketId, list[TicketId]]: ...
    def fetch_remarks(self, numbers: Iterable[int]) -> list[PlanRemark]: ...
    def hold_mark(self, number: int) -> HoldMark: ...
    def preload(self, ids: Iterable[TicketId]) -> None:
        """These tickets are about to be looked up one by one."""

    def listed(self, name: str, newest_first: bool = False) -> Iterator[TicketId]:
        """One of the lists of `projections.lists`."""

    def last_held(self) -> list[TicketId]:
        """The ticket of each holder's latest hold, which may have ended since."""

    def live_affinities(self, now: Millis) -> list[Warmth]: ...
    def withheld_parents(self) -> list[TicketId]:
        """Those whose children would be ready but for a terminal ancestor."""
