"""The tickets that are kept from the ready list, by what keeps them. Each list is newest first."""

from collections.abc import Callable, Iterable, Iterator

from projections import lists
from projections.model import Ticket
from projections.queries.source import Source
from projections.queries.tickets import listed, resting, stopped


def parked(source: Source) -> list[Ticket]:
    tickets = listed(source, lists.with_status("parked"), newest_first=True)
    return sorted(tickets, key=lambda each: each.stopped_at, reverse=True)


def blocked(source: Source) -> Iterator[Ticket]:
    """Those that wait for a person come before those that wait for their blockers."""
    yield from (each for each in stopped(source) if each.status == "blocked")
    every = listed(source, lists.with_status("blocked"), newest_first=True)
    yield from (each for each in every if each.by_blockers)


def at_rest(source: Source) -> list[Ticket]:
    return sorted(resting(source), key=lambda each: (each.rest_until, each.seq), reverse=True)


def withholding(source: Source) -> list[Ticket]:
    """The parents whose children would be ready, were they or an ancestor not closed."""
    parents = source.fetch_tickets(source.withheld_parents()).values()
    return sorted(parents, key=lambda each: each.seq, reverse=True)


WAITING: dict[str, Callable[[Source], Iterable[Ticket]]] = {
    "parked": parked,
    "blocked": blocked,
    "resting": at_rest,
    "withheld": withholding,
}
