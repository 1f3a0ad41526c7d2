"""Attempts, by ticket and by time, and what they cost."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import islice

from events.attempts import Attempt, Report, Spent
from events.values import Millis, TicketId
from projections.model import Ticket
from projections.queries.source import Source

IN_A_CLAIM = 20
"""How many of its ticket's attempts a claim carries."""
_PAGE = 2000


def newest_first(source: Source, ticket: Ticket) -> Iterator[Attempt]:
    number = ticket.last_attempt
    while number:
        [attempt] = source.fetch_attempts([number])
        yield attempt
        number = attempt.previous


def latest_attempts(source: Source, ticket: Ticket) -> tuple[Attempt, ...]:
    """Oldest first."""
    return tuple(islice(newest_first(source, ticket), IN_A_CLAIM))[::-1]


def attempt_with_token(source: Source, ticket: Ticket, token: str) -> Attempt | None:
    return next((each for each in newest_first(source, ticket) if each.token == token), None)


def attempts_of(source: Source, tickets: Iterable[Ticket]) -> dict[TicketId, list[Attempt]]:
    """All of these tickets' attempts, oldest first. A ticket with none is left out."""
    found: dict[TicketId, list[Attempt]] = {}
    numbers = [ticket.last_attempt for ticket in tickets if ticket.last_attempt]
    while numbers:
        attempts = source.fetch_attempts(numbers)
        for attempt in attempts:
            found.setdefault(attempt.ticket, []).append(attempt)
        numbers = [attempt.previous for attempt in attempts if attempt.previous]
    return {ticket: attempts[::-1] for ticket, attempts in found.items()}


def count_before(source: Source, time: Millis) -> int:
    """How many attempts had ended before `time`, found without reading them."""
    numbers = range(1, source.summary.attempts + 1)
    return bisect_left(numbers, time, key=lambda n: source.fetch_attempts([n])[0].ended_at)


def attempts_after(source: Source, number: int) -> Iterator[Attempt]:
    """Those numbered above `number`, in the order of their ends."""
    last = source.summary.attempts
    for first in range(number + 1, last + 1, _PAGE):
        yield from source.fetch_attempts(range(first, min(first + _PAGE, last + 1)))


def attempts_since(source: Source, time: Millis | None) -> Iterator[Attempt]:
    """Those that ended at `time` or later; with None, all."""
    return attempts_after(source, 0 if time is None else count_before(source, time))


def last_attempts(source: Source, count: int) -> list[Attempt]:
    """The queue's latest, oldest first."""
    return list(attempts_after(source, max(0, source.summary.attempts - count)))


def spent_by(reports: Iterable[Report]) -> Spent:
    return reduce(Spent.plus, reports, Spent())
