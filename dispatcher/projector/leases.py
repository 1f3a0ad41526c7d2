"""When each live claim lapses. Heartbeats are not events, so this is operational state."""

import math
from collections.abc import Iterable

from events.values import Millis, TicketId
from projections.model import LiveClaim
from projections.redis.layout import Write, hash_writes


def stored_lease(value: bytes) -> tuple[int, Millis]:
    """A claim's number and its deadline. One that cannot be read belongs to no claim."""
    seq, _, deadline = value.partition(b":")
    return (int(seq), int(deadline)) if seq.isdigit() and deadline.isdigit() else (0, 0)


class Leases:
    """A deadline is stored with its claim's number, so that it is never taken for a later one's.

    A fresh claim's deadline is stored only at the next upkeep: most short claims never need it,
    and one that is missing costs no more than one full lease.
    """

    def __init__(
        self, claims: dict[TicketId, LiveClaim], stored: dict[TicketId, bytes], now: Millis
    ) -> None:
        self._claims = claims
        self._deadlines: dict[TicketId, tuple[int, Millis]] = {}
        self._stored = {ticket: stored_lease(value) for ticket, value in stored.items()}
        self._renewed: set[TicketId] = set()
        self.earliest: float = math.inf
        for ticket, claim in claims.items():
            seq_stored, deadline_stored = self._stored.get(ticket, (0, 0))
            self.start(ticket, deadline_stored if seq_stored == claim.seq else now + claim.lease)

    def start(self, ticket: TicketId, deadline: Millis) -> None:
        self._deadlines[ticket] = (self._claims[ticket].seq, deadline)
        self.earliest = min(self.earliest, deadline)

    def deadline(self, ticket: TicketId) -> Millis:
        return self._deadlines[ticket][1]

    def renew(self, ticket: TicketId, beat_at: Millis, lease: Millis | None) -> Millis:
        """Only a heartbeat that names a lease of its own can bring a deadline forward."""
        deadline = beat_at + (lease or self._claims[ticket].lease)
        if lease is None:
            deadline = max(deadline, self.deadline(ticket))
        self.start(ticket, deadline)
        self._renewed.add(ticket)
        return deadline

    def extend_all(self, absence: Millis) -> None:
        self._deadlines = {
            ticket: (seq, deadline + absence) for ticket, (seq, deadline) in self._live().items()
        }
        self._renewed.update(self._deadlines)

    def lapsed(self, horizon: Millis) -> list[TicketId]:
        """The claims that had lapsed by `horizon`, up to which every heartbeat has been read."""
        if horizon < self.earliest:
            return []
        deadlines = {ticket: deadline for ticket, (_, deadline) in self._live().items()}
        self.earliest = min((d for d in deadlines.values() if d > horizon), default=math.inf)
        return [ticket for ticket, deadline in deadlines.items() if deadline <= horizon]

    def writes(self, key: str, upkeep: bool) -> Iterable[Write]:
        if not (upkeep or self._renewed):
            return ()
        due = self._renewed
        if upkeep:
            due = {*self._live(), *self._stored}
        changes: list[tuple[str, str | None]] = []
        for ticket in sorted(due):
            lease = self._deadlines.get(ticket)
            if lease is None:
                if self._stored.pop(ticket, None):
                    changes.append((ticket, None))
            elif lease != self._stored.get(ticket):
                self._stored[ticket] = lease
                changes.append((ticket, f"{lease[0]}:{lease[1]}"))
        self._renewed = set()
        return hash_writes(key, changes)

    def _live(self) -> dict[TicketId, tuple[int, Millis]]:
        claims = self._claims
        self._deadlines = {t: lease for t, lease in self._deadlines.items() if t in claims}
        return self._deadlines
