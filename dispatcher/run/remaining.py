"""What a queue still holds for a run: work worth waiting for, and what is left when none is."""

from collections.abc import Collection, Iterator
from itertools import islice

from dispatcher.client.views import ticket_views
from dispatcher.run.terms import Leftover
from dispatcher.run.workspace import Pair
from events import facts
from events.values import Filters, Millis, Status, TicketId
from projections.model import Ticket
from projections.ranking.index import id_at
from projections.ranking.rank import rank
from projections.readiness import terminal_at_or_above
from projections.redis import catalog
from projections.redis.stored import Stored

_EXAMPLES = 5
_FILED: dict[Status, str] = {
    "parked": "parked after failing",
    "blocked": "blocked",
    "claimed": "claimed by other agents",
}


class Outlook:
    """Finds a ticket that a run should stay for. Each look reads only the rests begun since."""

    def __init__(self) -> None:
        self._resting: set[TicketId] = set()
        self._read_through = 0

    def awaited(self, stored: Stored, wanted: Collection[Filters], now: Millis) -> str | None:
        """Why to stay, in words that do not change from one second to the next."""
        stored.check_whole()
        # Rests come first: a ticket whose rest ends between the two reads is then still seen.
        resting = self._resting_tickets(stored)
        for filters in wanted:
            for ranked in islice(rank(stored, None, filters, now), 1):
                if stored.summary.paused:
                    return "The queue is paused; waiting for `warp resume`."
                return f"Waiting for {ranked.ticket.id}, which is held." if ranked.held else ""
        for ticket in resting:
            if any(filters.admit(ticket.labels, ticket.parent) for filters in wanted):
                return f"Waiting for {ticket.id}, which is resting after a failure."
        return None

    def _resting_tickets(self, stored: Stored) -> list[Ticket]:
        numbers = list(stored.history_after(catalog.RESTS, self._read_through))
        rests = (record.event for record in stored.log.pick(numbers))
        self._resting |= {rest.ticket for rest in rests if isinstance(rest, facts.RestBegan)}
        self._read_through = max(numbers, default=self._read_through)
        tickets = stored.tickets.fetch(sorted(self._resting)).values()
        resting = [ticket for ticket in tickets if ticket.rest_until is not None]
        self._resting = {ticket.id for ticket in resting}
        return [each for each in resting if not terminal_at_or_above(stored.tickets, each.parent)]


def leftovers(stored: Stored, now: Millis) -> list[Leftover]:
    """The queue's unfinished tickets, for a run that has none left to take."""
    counts = stored.summary.counts
    ready, withheld = counts.get("ready", 0), counts.get("withheld", 0)
    found = [
        Leftover(reason, counts.get(status, 0), list(_examples(stored, status, now)))
        for status, reason in _FILED.items()
    ]
    found += [
        Leftover("ready, but not for this run's agents", ready, []),
        Leftover("withheld under a closed parent", withheld, []),
        Leftover(
            "open but not on offer: epics, parents of unfinished work, or resting",
            counts.get("open", 0) - ready - withheld,
            [],
        ),
    ]
    return [leftover for leftover in found if leftover.count > 0]


def _examples(stored: Stored, status: Status, now: Millis) -> Iterator[str]:
    ids = map(id_at, islice(stored.catalog(catalog.status_order(status)), _EXAMPLES))
    for view in ticket_views(stored, list(stored.tickets.fetch(ids).values()), now):
        last = f": {view.attempts[-1].reason}" if status == "parked" and view.attempts else ""
        yield f"{view.reason}{last}"


def live_pairs(stored: Stored, now: Millis) -> list[Pair]:
    """The contexts that may yet be used: by a claim under way, or by a warm one to come."""
    stored.check_whole()
    # Read on both sides of the claims, since a claim turns into an affinity and back.
    pairs: list[Pair] = [*stored.affinities(stored.affinity_pairs(), now)]
    claimed = stored.claimed()
    pairs += ((each.claim.caller.holder, each.parent) for each in claimed if each.claim)
    return [*pairs, *stored.affinities(stored.affinity_pairs(), now)]
