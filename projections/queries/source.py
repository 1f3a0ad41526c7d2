"""What a query reads: the `State` in memory, or its projections in Redis."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from events.attempts import Attempt
from events.values import TicketId
from projections.model import Family, Summary, Ticket
from projections.ranking.rank import View


class Source(View, Protocol):
    """A fetch is in bulk, and leaves out what does not exist."""

    @property
    def summary(self) -> Summary: ...
    def fetch_tickets(self, ids: Iterable[TicketId]) -> dict[TicketId, Ticket]: ...
    def fetch_bodies(self, ids: Iterable[TicketId]) -> dict[TicketId, str]: ...
    def fetch_families(self, ids: Iterable[TicketId]) -> dict[TicketId, Family]: ...
    def fetch_attempts(self, numbers: Iterable[int]) -> list[Attempt]: ...
    def preload(self, ids: Iterable[TicketId]) -> None:
        """These tickets are about to be looked up one by one."""

    def listed(self, name: str, newest_first: bool = False) -> Iterator[TicketId]:
        """One of the lists of `projections.lists`."""

    def last_held(self) -> list[TicketId]:
        """The ticket of each holder's latest hold, which may have ended since."""
