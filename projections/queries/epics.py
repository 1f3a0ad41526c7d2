"""How far each epic has come, and what waits for what inside it."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice
from typing import get_args

from msgspec import Struct

from events.values import NO_FILTERS, TERMINAL, Millis, Status, TicketId
from projections import lists
from projections.model import Ticket
from projections.queries.attempts import attempts_of, last_attempts
from projections.queries.source import Source
from projections.queries.tickets import claimed, listed, stopped
from projections.ranking.rank import rank
from projections.readiness import BLOCKERS_NAMED, obstacle, waits_for

_READ_WHOLE = 2000
_LINES_PER_EPIC = 25  # in a queue with more tickets than that


class Line(Struct, frozen=True, kw_only=True):
    """One ticket of an epic. `not_ready` is as in `show`, and `stage` is its live claim's."""

    id: TicketId
    title: str
    status: Status
    finished: bool
    stopped: bool
    not_ready: str | None
    waits_for: list[TicketId]
    more_blockers: int
    agent: str | None
    stage: str | None
    ref: str


class Epic(Struct, frozen=True, kw_only=True):
    """A parent and its children, of which `lines` may be a part. With no `id`, loose tickets.

    `cost_usd` is of all nights, with subtasks. It is None where that is too much to read.
    """

    id: TicketId | None
    title: str
    status: Status | None
    children: int
    finished: int
    lines: list[Line]
    cost_usd: float | None


class Progress(Struct, frozen=True, kw_only=True):
    """`counts` is by status. If the queue is small enough to read `whole`, it leaves out epics and
    the tickets that were `finished_elsewhere`, and `parents` has them all, in the order in which
    each got its first child."""

    counts: dict[str, int]
    whole: bool
    finished_elsewhere: int
    epics: list[Epic]
    more_epics: bool
    parents: list[TicketId]


def progress(source: Source, now: Millis, limit: int) -> Progress:
    """Of a large queue it reads only the newest tickets, the next and those lately worked on.

    Where there are more than `limit` epics, those with the latest work are the ones given. An epic
    is left out if it holds only epics, or only what its tracker had finished.
    """
    counts = {status: source.summary.counts[status] for status in get_args(Status)}
    whole, most = sum(counts.values()) <= _READ_WHOLE, limit * _LINES_PER_EPIC
    every = listed(source, lists.EVERY_TICKET, newest_first=True)
    newest = sorted(every if whole else islice(every, most), key=lambda each: each.finished)
    worked = source.fetch_tickets(each.ticket for each in last_attempts(source, 4 * limit)[::-1])
    ready = (each.ticket for each in islice(rank(source, None, NO_FILTERS, now), limit))
    found = chain(claimed(source), stopped(source, most), worked.values(), ready, newest)
    by_parent: dict[TicketId | None, list[Ticket]] = {}
    for ticket in {each.id: each for each in found}.values():
        if ticket.parent is not None or _is_work(ticket):
            by_parent.setdefault(ticket.parent, []).append(ticket)

    parents = [id for id, children in by_parent.items() if any(map(_is_work, children))]
    shown = parents[:limit]
    source.preload(filter(None, shown))
    shown.sort(key=lambda id: source.tickets[id].seq if id else source.summary.seq + 1)
    if whole:
        counts = dict(Counter(each.status for each in newest if _is_work(each)))
    in_order = sorted(newest, key=lambda each: each.seq) if whole else []
    return Progress(
        counts=counts,
        whole=whole,
        finished_elsewhere=sum(not (each.epic or _is_work(each)) for each in newest) * whole,
        epics=[_epic(source, parent, by_parent[parent], whole, now) for parent in shown],
        more_epics=len(parents) > limit or not whole,
        parents=list(dict.fromkeys(each.parent for each in in_order if each.parent)),
    )


def child_lines(source: Source, parent: TicketId, now: Millis, limit: int) -> list[Line]:
    return _lines(source, islice(listed(source, lists.CHILDREN + parent), limit), now)


def _is_work(ticket: Ticket) -> bool:
    return not ticket.epic and (ticket.status not in TERMINAL or ticket.finished_in_warp)


def _epic(
    source: Source, parent: TicketId | None, found: list[Ticket], whole: bool, now: Millis
) -> Epic:
    if not whole:
        first = islice(listed(source, lists.CHILDREN + parent), _LINES_PER_EPIC) if parent else ()
        found = list({each.id: each for each in chain(found[:_LINES_PER_EPIC], first)}.values())
    lines = _lines(source, found, now)
    if parent is None:
        done = sum(line.finished for line in lines)
        return Epic(
            id=None,
            title="",
            status=None,
            children=len(lines),
            finished=done,
            lines=lines,
            cost_usd=_cost_of_trees(source, found) if whole else None,
        )
    ticket, family = source.tickets[parent], source.fetch_families([parent])[parent]
    return Epic(
        id=parent,
        title=ticket.title,
        status=ticket.status,
        children=family.children,
        finished=family.children - family.unsettled,
        lines=lines,
        cost_usd=_cost_of_trees(source, [ticket]),
    )


def _cost_of_trees(source: Source, tops: list[Ticket]) -> float | None:
    tickets, level = [], tops
    while level:
        tickets += level
        families = source.fetch_families(each.id for each in level)
        if len(tickets) + sum(each.children for each in families.values()) > _READ_WHOLE:
            return None
        level = [child for id in families for child in listed(source, lists.CHILDREN + id)]
    ended = chain.from_iterable(attempts_of(source, tickets).values())
    reports = chain(ended, (each.claim.so_far for each in tickets if each.claim))
    return round(sum(each.cost_usd or 0 for each in reports), 9)


def _lines(source: Source, found: Iterable[Ticket], now: Millis) -> list[Line]:
    tickets = sorted(found, key=lambda each: each.seq)
    families = source.fetch_families(each.id for each in tickets)
    source.preload(id for each in tickets if each.by_blockers for id in each.after)
    lines = []
    for ticket in tickets:
        claim = ticket.claim
        kept_by = obstacle(source.tickets, ticket, families.get(ticket.id), now)
        blockers = list(waits_for(source.tickets, ticket)) if ticket.by_blockers else []
        line = Line(
            id=ticket.id,
            title=ticket.title,
            status=ticket.status,
            finished=ticket.status in TERMINAL or ticket.settled_below,
            stopped=lists.STOPPED in lists.of(ticket, lists.shelf(ticket)),
            not_ready=kept_by.reason if kept_by else None,
            waits_for=blockers[:BLOCKERS_NAMED],
            more_blockers=len(blockers[BLOCKERS_NAMED:]),
            agent=claim.caller.agent if claim else None,
            stage=claim.report.stages[-1].name if claim and claim.report.stages else None,
            ref=ticket.ref if ticket.status == "done" else "",
        )
        lines.append(line)
    return lines
