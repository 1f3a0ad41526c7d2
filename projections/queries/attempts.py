"""Attempts, by ticket and by time, and what they cost."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile

from events.attempts import Attempt, Outcome, Spent
from events.replies import RejectedWork
from events.values import Millis, TicketId
from projections.model import Ticket
from projections.queries.source import Source
from projections.totals import BLOCK, Group, grouped, sum_of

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
    return tuple(attempts_of(source, [ticket], IN_A_CLAIM).get(ticket.id, ()))


def rejected_work(source: Source, ticket: Ticket) -> RejectedWork | None:
    """What the ticket's next agent must know of a rejection, until the ticket is done again."""
    work = ticket.landed
    if work is None or work.rejection is None or work.stage == "dropped":
        return None
    undone = work.stage == "reverted"
    since = takewhile(lambda each: each.number > work.attempt, newest_first(source, ticket))
    if undone and any(a.outcome is Outcome.DONE and a.ended_at >= work.rejection.at for a in since):
        return None
    close = work.rejection.close and not undone
    return RejectedWork(work.rejection.note, work.commit, undone, close)


def attempt_with_token(source: Source, ticket: Ticket, token: str) -> Attempt | None:
    return next((each for each in newest_first(source, ticket) if each.token == token), None)


def attempts_of(
    source: Source, tickets: Iterable[Ticket], most: int | None = None
) -> dict[TicketId, list[Attempt]]:
    """These tickets' attempts, or the last `most` of each, oldest first. A ticket with none is
    left out."""
    found: dict[TicketId, list[Attempt]] = {}
    numbers = [ticket.last_attempt for ticket in tickets if ticket.last_attempt]
    while numbers:
        attempts = source.fetch_attempts(numbers)
        for attempt in attempts:
            found.setdefault(attempt.ticket, []).append(attempt)
        numbers = [
            each.previous for each in attempts if each.previous and len(found[each.ticket]) != most
        ]
    return {ticket: attempts[::-1] for ticket, attempts in found.items()}


def numbers_between(source: Source, since: Millis | None, until: Millis | None = None) -> range:
    """Those of the attempts that ended from `since` to `until`, found without reading them."""
    every = range(1, source.summary.attempts + 1)

    def first_at(time: Millis) -> int:
        return bisect_left(every, time, key=lambda n: source.fetch_attempts([n])[0].ended_at)

    return every[
        None if since is None else first_at(since) : None if until is None else first_at(until + 1)
    ]


def attempts_in(source: Source, numbers: range) -> Iterator[Attempt]:
    for start in range(0, len(numbers), _PAGE):
        yield from source.fetch_attempts(numbers[start : start + _PAGE])


def last_attempts(source: Source, count: int) -> list[Attempt]:
    """The queue's latest, oldest first."""
    return list(attempts_in(source, numbers_between(source, None)[-count:]))


def totals(source: Source, numbers: range) -> list[Group]:
    """The sums over these attempts, reading singly only those outside the whole thousands."""
    blocks = range((numbers.start - 2) // BLOCK + 2, (numbers.stop - 1) // BLOCK + 1)
    if not blocks:
        return grouped(attempts_in(source, numbers))
    before = range(numbers.start, (blocks[0] - 1) * BLOCK + 1)
    after = range(blocks[-1] * BLOCK + 1, numbers.stop)
    edges = chain(attempts_in(source, before), attempts_in(source, after))
    return source.fetch_totals(blocks) + grouped(edges)


def spent_in(groups: list[Group]) -> Spent:
    tokens, cost = sum_of(groups, "tokens").total, sum_of(groups, "cost_usd").total
    return Spent(round(tokens), round(cost, 9))
