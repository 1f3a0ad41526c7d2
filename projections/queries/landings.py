"""Landed work: what a run must look for, what is missing, and what was rejected.

Each ticket given here has its latest commit in `Ticket.landed`.
"""

from collections.abc import Callable, Iterable
from itertools import chain

from events.values import Filters, Millis
from projections import lists
from projections.model import Ticket
from projections.queries.source import Source
from projections.queries.tickets import listed
from projections.readiness import lineage


def to_look_for(source: Source, plans: tuple[str, ...]) -> list[Ticket]:
    """What a run of these plans must find on its branch, in the order in which it landed.

    That is what is still in those plans, and what one of the run's unfinished tickets waits for.
    Work that was missed before is looked for again, since it may be back.
    """
    source.check_whole()
    run = Filters(plans=plans)

    def is_the_runs(ticket: Ticket) -> bool:
        return ticket.plan in plans or (
            ticket.landings[-1].is_missed and run.admit_plan(ticket.plan)
        )

    landed = (each for each in listed(source, lists.LANDED) if each.landings[-1].is_sought)
    return sorted(_still_wanted(source, landed, is_the_runs, run), key=_attempt)


def lately_landed(source: Source, branch: str, since: Millis) -> list[Ticket]:
    """What a report of the time since then would say is on this branch, in a plan or not."""
    source.check_whole()
    return [
        each
        for each in listed(source, lists.LANDED)
        if (work := each.landings[-1]).is_sought and work.branch == branch and work.at >= since
    ]


def missing_work(source: Source, plans: tuple[str, ...] = ()) -> list[Ticket]:
    """Work that is missing, unsure or reverted, and that a plan or another ticket still wants."""
    source.check_whole()
    run = Filters(plans=plans)
    missed = (each for each in listed(source, lists.MISSING) if each.landings[-1].is_missed)
    wanted = _still_wanted(source, missed, lambda ticket: run.admit_plan(ticket.plan), run)
    return sorted(wanted, key=_attempt)


def pending_rejections(source: Source, plans: tuple[str, ...] = ()) -> list[Ticket]:
    """What a run of these plans has to revert, in the order to do it: the latest landed first."""
    source.check_whole()
    pending = (each for each in to_undo(source) if each.landings[-1].stage == "pending")
    run = Filters(plans=plans)
    return sorted((t for t in pending if run.admit_plan(t.plan)), key=_attempt, reverse=True)


def to_undo(source: Source) -> list[Ticket]:
    """Rejected work that is still on the branch, for a run to revert or an agent to undo."""
    return [each for each in listed(source, lists.TO_UNDO) if each.landings[-1].is_to_undo]


def in_doubt_under(source: Source, top: Ticket) -> list[Ticket]:
    """The tickets behind the `doubts` of this one, which may be itself."""
    tickets = {each.id: each for each in chain(listed(source, lists.MISSING), to_undo(source))}
    source.preload(tickets)
    return [
        each
        for each in tickets.values()
        if each.in_doubt and any(above.id == top.id for above in lineage(source.tickets, each.id))
    ]


def _attempt(ticket: Ticket) -> int:
    return ticket.landings[-1].attempt


def _still_wanted(
    source: Source, landed: Iterable[Ticket], is_own: Callable[[Ticket], bool], run: Filters
) -> list[Ticket]:
    tickets = list(landed)
    source.preload(id for each in tickets for id in (each.parent, each.filed_from) if id)
    wanted: list[Ticket] = []
    others: list[Ticket] = []
    for ticket in tickets:
        (wanted if is_own(ticket) and not _left_its_plan(source, ticket) else others).append(ticket)
    return wanted + _waited_for(source, others, run)


def _left_its_plan(source: Source, ticket: Ticket) -> bool:
    """What an agent made of a task leaves the plan with that task."""
    seen = set()
    while ticket.plan and ticket.origin is None and ticket.id not in seen:
        seen.add(ticket.id)
        ticket = source.tickets[ticket.filed_from or ticket.parent or ticket.id]
    return ticket.origin is not None and ticket.origin.missed > 0


def _waited_for(source: Source, tickets: list[Ticket], run: Filters) -> list[Ticket]:
    """A ticket waits for its blockers with all under them, and one that is no epic for all under
    itself."""

    def is_open(ticket: Ticket) -> bool:
        return not ticket.finished and run.admit_plan(ticket.plan)

    lines = {each.id: [each, *lineage(source.tickets, each.parent)] for each in tickets}
    awaited = {above.id for line in lines.values() for above in line if above.awaited}
    waiters = source.fetch_waiters(awaited)
    known = source.fetch_tickets(set(chain.from_iterable(waiters.values())))
    holding = {id for id, ids in waiters.items() if any(is_open(known[each]) for each in ids)}
    return [
        each
        for each in tickets
        if any(above.id in holding for above in lines[each.id])
        or any(is_open(above) and not above.epic for above in lines[each.id][1:])
    ]
