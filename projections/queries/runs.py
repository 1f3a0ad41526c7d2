"""What a queue holds for a run: work worth waiting for, and what is left when there is none."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice

from msgspec import Struct

from events.values import TERMINAL, Caller, Filters, Holder, Millis, Status, TicketId
from projections import lists
from projections.model import Ticket
from projections.queries.source import Source
from projections.queries.tickets import claimed, listed, resting, ticket_views
from projections.ranking.rank import rank
from projections.readiness import terminal_at_or_above

Pair = tuple[Holder, TicketId | None]

PARENTS = "open but not on offer: epics, parents of unfinished work, or resting"
OTHER_PLANS = "in other plans"
LONGEST_WAIT: Millis = 8 * 24 * 3_600_000
"""Longer than a weekly usage limit lasts. A wait beyond it needs a person."""
_EXAMPLES = 5
_HORIZON = 50  # with more tickets than this ahead, the end of a run is too far off to plan for
_SEARCHED = 1000
_LISTED: dict[Status, str] = {
    "parked": "parked after failing",
    "blocked": "blocked",
    "claimed": "claimed by other agents",
}


class Leftover(Struct, frozen=True):
    """Unfinished tickets that stand the same way, and why the first few do."""

    reason: str
    count: int
    examples: list[str]


def awaited(
    source: Source, wanted: Collection[Filters], is_own: Callable[[str], bool], now: Millis
) -> str | None:
    """Why a run should stay: nothing, for a ready ticket. None if it has no reason to."""
    paused = source.summary.paused
    # Claims and rests come first: a ticket that leaves either between the reads is still seen.
    orphans = [
        each
        for each in claimed(source)
        if each.claim
        and each.claim.supervised
        and is_own(each.claim.caller.agent)
        and any(filters.admit_plan(each.plan) for filters in wanted)
    ]
    rests = [
        each
        for each in resting(source)
        if not (
            is_too_far(each.rest_until, now) or terminal_at_or_above(source.tickets, each.parent)
        )
    ]
    for filters in wanted:
        for ranked in islice(rank(source, None, filters, now), 1):
            if paused:
                return "The queue is paused; waiting for `warp resume`."
            return f"Waiting for {ranked.ticket.id}, which is held." if ranked.held else ""
    for ticket in rests:
        if any(filters.admit(ticket.labels, ticket.parent, ticket.plan) for filters in wanted):
            return f"Waiting for {ticket.id}, which is resting before its next attempt."
    for ticket in orphans:
        return f"Waiting for {ticket.id}, which an earlier run claimed, until its lease lapses."
    return None


def resting_for(source: Source, filters: Filters) -> list[Ticket]:
    return [each for each in resting(source) if filters.admit(each.labels, each.parent, each.plan)]


def is_too_far(until: Millis | None, now: Millis) -> bool:
    return until is not None and until - now > LONGEST_WAIT


def untried_ticket(
    source: Source, caller: Caller, filters: Filters, now: Millis
) -> TicketId | None:
    """The best ticket for this agent among those that have not failed yet."""
    ranking = islice(rank(source, caller.holder, filters, now), _SEARCHED)
    return next(
        (each.ticket.id for each in ranking if not (each.held or each.ticket.failures)), None
    )


def unfinished(source: Source, ids: Iterable[TicketId]) -> list[TicketId]:
    return [id for id, ticket in source.fetch_tickets(ids).items() if ticket.status not in TERMINAL]


def unfinished_tasks(source: Source, plans: tuple[str, ...]) -> list[Ticket]:
    """Those that stand in these plans' files. A section is no task."""
    tickets = _unfinished(source) if plans else ()
    return [each for each in tickets if each.origin and each.plan in plans and not each.epic]


def _unfinished(source: Source) -> Iterator[Ticket]:
    left = sum(source.summary.counts.get(status, 0) for status in ("open", *_LISTED))
    every = listed(source, lists.EVERY_TICKET, newest_first=True)
    return islice((each for each in every if each.status not in TERMINAL), left)


def count_ready(source: Source, wanted: Iterable[Filters], now: Millis) -> dict[Filters, int]:
    # A ticket can be met twice while a projector moves it.
    return {
        filters: len(
            {each.ticket.id for each in islice(rank(source, None, filters, now), _HORIZON)}
        )
        for filters in wanted
    }


def leftovers(source: Source, now: Millis, plans: tuple[str, ...] = ()) -> list[Leftover]:
    """The queue's unfinished tickets, for a run of these plans that has none left to take."""
    run = Filters(plans=plans)
    foreign = _of_other_plans(source, run)
    counts = Counter(source.summary.counts)
    counts.subtract(foreign)
    ready, withheld = counts["ready"], counts["withheld"]
    found = [
        Leftover(reason, counts[status], list(_examples(source, status, run, now)))
        for status, reason in _LISTED.items()
    ]
    found += [
        Leftover("ready, but not for this run's agents", ready, []),
        Leftover("withheld under a closed parent", withheld, []),
        Leftover(PARENTS, counts["open"] - ready - withheld, []),
        Leftover(OTHER_PLANS, foreign["work"], []),
    ]
    return [leftover for leftover in found if leftover.count > 0]


def _of_other_plans(source: Source, run: Filters) -> Counter[str]:
    """The counts of the unfinished tickets that the run may not take. `work` leaves epics out."""
    found = Counter[str]()
    for ticket in _unfinished(source) if run.plans else ():
        if not run.admit_plan(ticket.plan):
            found[ticket.status] += 1
            found["work"] += not ticket.epic
            if ticket.ready_since is not None:
                is_withheld = terminal_at_or_above(source.tickets, ticket.parent)
                found["withheld" if is_withheld else "ready"] += 1
    return found


def _examples(source: Source, status: Status, run: Filters, now: Millis) -> Iterator[str]:
    own = (each for each in listed(source, lists.with_status(status)) if run.admit_plan(each.plan))
    for view in ticket_views(source, list(islice(own, _EXAMPLES)), now):
        cause = view.attempts[-1].reason if status == "parked" and view.attempts else ""
        yield f"{view.reason}: {cause}".removesuffix(": ")


def live_pairs(source: Source, now: Millis) -> list[Pair]:
    """The contexts that may yet be used: by a claim under way, or by a warm one to come."""

    def warm() -> list[Pair]:
        return [(each.agent_id, each.parent_id) for each in source.live_affinities(now)]

    source.check_whole()
    # Read on both sides of the claims, since a claim turns into an affinity and back.
    pairs = warm()
    pairs += ((each.claim.caller.holder, each.parent) for each in claimed(source) if each.claim)
    return pairs + warm()
