"""Looking into the past through the history indexes, at a cost that ignores the log's length."""

from collections.abc import Iterator
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from msgspec import UNSET
from msgspec.structs import replace

from events import facts
from events.attempts import Attempt
from events.facts import Record
from events.values import Holder, TicketId
from projections.queries.attempts import newest_first
from projections.queries.tickets import claimed, known_ticket
from projections.redis import catalog
from projections.redis.stored import Stored, damaged

E = TypeVar("E", bound=facts.Fact)

_LARGEST_BATCH = 500
_LATEST = 5


class Found(NamedTuple, Generic[E]):
    """A record whose event is of a known type."""

    record: Record
    event: E


ClaimRecord = Found[facts.Claimed]


def among(records: list[Record], kind: type[E]) -> list[Found[E]]:
    return [Found(record, record.event) for record in records if isinstance(record.event, kind)]


def is_by(claim: ClaimRecord, name: str) -> bool:
    caller = claim.event.caller
    return name in (caller.agent, caller.holder, str(caller))


class History:
    """One look at a queue's past. `before` is always the number of an event."""

    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        self._tickets: dict[TicketId, list[Record]] = {}
        self._attempts: dict[TicketId, dict[int, Attempt]] = {}

    def record(self, seq: int) -> Record:
        return self.stored.log.pick([seq])[0]

    def of_ticket(self, ticket_id: TicketId) -> list[Record]:
        """Everything that happened to a ticket, from the event that added it."""
        if ticket_id not in self._tickets:
            ticket = known_ticket(self.stored.tickets, ticket_id)
            later = list(self.stored.history_after(catalog.ticket_history(ticket_id)))
            if ticket.claimants and not later:
                raise damaged(f"the history of {ticket_id}")
            self._tickets[ticket_id] = self.stored.log.pick([ticket.seq, *later])
        return self._tickets[ticket_id]

    def latest(self, ticket: TicketId, kind: type[E], before: int) -> Found[E] | None:
        earlier = [record for record in self.of_ticket(ticket) if record.seq < before]
        return next(reversed(among(earlier, kind)), None)

    def fields(self, ticket: TicketId, before: int) -> facts.Added:
        """A ticket with the parent, priority and labels that it had then."""
        records = self.of_ticket(ticket)
        then = among(records, facts.Added)[0].event
        for record, edit in among(records, facts.Edited):
            if record.seq < before:
                values = {name: getattr(edit, name) for name in ("parent", "priority", "labels")}
                then = replace(then, **{n: v for n, v in values.items() if v is not UNSET})
        return then

    def attempt(self, claim: ClaimRecord) -> Attempt | None:
        """What became of a claim, unless it is still under way."""
        ticket = claim.event.ticket
        if ticket not in self._attempts:
            found = newest_first(self.stored, self.stored.tickets[ticket])
            self._attempts[ticket] = {attempt.first_event: attempt for attempt in found}
        return self._attempts[ticket].get(claim.record.seq)

    def was_live(self, claim: ClaimRecord, before: int) -> bool:
        attempt = self.attempt(claim)
        return attempt is None or attempt.last_event >= before

    def claimant(self, ticket: TicketId, before: int) -> str:
        """Who had a ticket last."""
        claim = self.latest(ticket, facts.Claimed, before)
        return str(claim.event.caller) if claim else "its claimant"

    def claims(self, name: str, before: int | None = None) -> Iterator[ClaimRecord]:
        """The claims of an agent or a holder, newest first."""
        numbers, size = self.stored.history(catalog.claim_history(name), before), 1
        while batch := list(islice(numbers, size)):
            yield from among(self.stored.log.pick(batch), facts.Claimed)
            size = min(size * 4, _LARGEST_BATCH)

    def claims_by_likelihood(self, holder: Holder, before: int) -> Iterator[ClaimRecord]:
        """A holder's claims, those most likely to have been live first: the latest, then any
        that are live even now, however old, then the rest."""
        claims = self.claims(holder, before)
        yield from (latest := list(islice(claims, _LATEST)))
        if len(latest) < _LATEST:
            return
        live = (ticket.claim for ticket in claimed(self.stored))
        edge = latest[-1].record.seq
        old = {c.seq for c in live if c and c.caller.holder == holder and c.seq < edge}
        yield from among(self.stored.log.pick(sorted(old, reverse=True)), facts.Claimed)
        yield from (claim for claim in claims if claim.record.seq not in old)

    def next_claim(self, name: str, after: int) -> ClaimRecord | None:
        numbers = islice(self.stored.history_after(catalog.claim_history(name), after), 1)
        return next(iter(among(self.stored.log.pick(numbers), facts.Claimed)), None)

    def nearest_claim(self, name: str, before: int) -> ClaimRecord | None:
        """The claim that best shows who a name was then: its last, or else its first."""
        return next(self.claims(name, before), None) or self.next_claim(name, before - 1)

    def known_as(self, name: str) -> str:
        """The name under which claims are filed, also for `loop/agent` as warp prints it."""
        if "/" in name and self.next_claim(name, 0) is None:
            for slash in (at for at, letter in enumerate(name) if letter == "/"):
                agent = name[slash + 1 :]
                if self.next_claim(agent, 0) and self.next_claim(name[:slash], 0):
                    return agent
        return name

    def holder(self, name: str, before: int) -> Holder:
        """Whose affinities a name used then."""
        claim = self.nearest_claim(self.known_as(name), before)
        return claim.event.caller.holder if claim else name

    def of_affinity(self, holder: Holder, parent: TicketId, before: int) -> Record | None:
        """The last grant, shortening or clearing."""
        numbers = islice(self.stored.history(catalog.affinity_history(holder, parent), before), 1)
        return next(iter(self.stored.log.pick(numbers)), None)
