"""Tickets, in the shapes that clients and commands show."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import chain, islice

from msgspec import Struct

from events.attempts import Attempt
from events.errors import Refused
from events.limits import SUBTASKS
from events.replies import Finished
from events.values import Holder, Millis, Note, Status, TicketId, path_of
from projections import lists
from projections.model import LandedWork, Ticket
from projections.queries.attempts import attempts_of
from projections.queries.remarks import remarks_on
from projections.queries.source import Source
from projections.readiness import blockers, obstacle, unfinished_among, waits_for

_FINISHED_IN_A_CLAIM = SUBTASKS
_WAITS_SHOWN = 20  # or a list would grow with waiters times blockers
_LARGEST_PAGE = 2000


class TicketView(Struct, frozen=True, kw_only=True):
    """A ticket as `show` gives it. `not_ready` names what keeps it waiting, if anything.

    `after` is its own blockers, and `waits_for` the first unfinished ones, inherited or not.
    `remark` is what an import noticed that needs a person, and `landed` its latest commit.
    `approval` is the digest of the diff that awaits approval, and `approved` of one that has it.
    """

    id: TicketId
    title: str
    body: str
    status: Status
    parent_id: TicketId | None
    priority: int
    labels: tuple[str, ...]
    epic: bool
    after: tuple[TicketId, ...]
    waits_for: tuple[TicketId, ...]
    created_at: Millis
    claimed_by: str | None
    holder: Holder | None
    held_by: Holder | None
    ready: bool
    not_ready: str | None
    reason: str | None
    attempts: tuple[Attempt, ...]
    notes: tuple[Note, ...]
    note: str
    ref: str
    plan: str
    remark: str
    landed: LandedWork | None
    check: str
    approval: str
    approved: str


def known_ticket(tickets: Mapping[TicketId, Ticket], ticket_id: TicketId) -> Ticket:
    ticket = tickets.get(ticket_id)
    if ticket is None:
        raise Refused("unknown_ticket", f"There is no ticket {ticket_id}.", "See `warp list`.")
    return ticket


def ticket_view(source: Source, ticket_id: TicketId, now: Millis) -> TicketView:
    source.check_whole()
    return next(ticket_views(source, [known_ticket(source.tickets, ticket_id)], now))


def ticket_views(source: Source, tickets: list[Ticket], now: Millis) -> Iterator[TicketView]:
    ids = [ticket.id for ticket in tickets]
    bodies, families = source.fetch_bodies(ids), source.fetch_families(ids)
    attempts, remarks = attempts_of(source, tickets), remarks_on(source, tickets)
    source.preload(ticket.parent for ticket in tickets if ticket.parent is not None)
    source.preload(id for each in tickets if each.waits for id in each.after)

    @cache
    def inherited(parent: TicketId | None) -> tuple[TicketId, ...]:
        """Worked out once for all the siblings."""
        if parent is None:
            return ()
        source.preload(blockers(source.tickets, source.tickets[parent]))
        return tuple(waits_for(source.tickets, source.tickets[parent]))

    for ticket in tickets:
        waits = inherited(ticket.parent) if ticket.waits else ()
        if ticket.waits and ticket.after:
            waits = tuple(dict.fromkeys((*unfinished_among(source.tickets, ticket.after), *waits)))
        found = obstacle(source.tickets, ticket, families.get(ticket.id), now, waits)
        yield TicketView(
            id=ticket.id,
            title=ticket.title,
            body=bodies.get(ticket.id, ""),
            status=ticket.status,
            parent_id=ticket.parent,
            priority=ticket.priority,
            labels=ticket.labels,
            epic=ticket.epic,
            after=ticket.after,
            waits_for=waits[:_WAITS_SHOWN],
            created_at=ticket.created_at,
            claimed_by=ticket.claim.caller.agent if ticket.claim else None,
            holder=ticket.claim.caller.holder if ticket.claim else None,
            held_by=ticket.held_by(now, source.settings),
            ready=found is None,
            not_ready=found.reason if found else None,
            reason=f"{ticket.id} {found.message}" if found else None,
            attempts=tuple(attempts.get(ticket.id, ())),
            notes=ticket.notes,
            note=ticket.note,
            ref=ticket.ref,
            plan=path_of(ticket.plan),
            remark=remarks[ticket.id].text if ticket.remark else "",
            landed=ticket.landed,
            check=ticket.check,
            approval=ticket.approval,
            approved=ticket.approved,
        )


def list_tickets(
    source: Source, status: Status | None, parent: TicketId | None, limit: int | None, now: Millis
) -> list[TicketView]:
    """In the order they were added."""
    counts, name = source.summary.counts, lists.EVERY_TICKET
    if parent is not None:
        name = lists.CHILDREN + known_ticket(source.tickets, parent).id
    elif status is not None and status in lists.LISTED_STATUSES:
        name = lists.with_status(status)
    if status is not None:
        limit = min(counts.get(status, 0), counts.get(status, 0) if limit is None else limit)
    wanted = (ticket for ticket in listed(source, name) if status in (None, ticket.status))
    return list(ticket_views(source, list(islice(wanted, limit)), now))


def listed(source: Source, name: str, newest_first: bool = False) -> Iterator[Ticket]:
    """The tickets of one of `projections.lists`, fetched as far as they are asked for."""
    return chain.from_iterable(listed_in_pages(source, name, newest_first))


def listed_in_pages(
    source: Source, name: str, newest_first: bool = False
) -> Iterator[Iterable[Ticket]]:
    ids, size = source.listed(name, newest_first), 50
    while page := list(islice(ids, size)):
        yield source.fetch_tickets(page).values()
        size = min(size * 4, _LARGEST_PAGE)


def claimed(source: Source) -> list[Ticket]:
    """The tickets that are under way. Each has its `claim`."""
    return [each for each in listed(source, lists.with_status("claimed")) if each.claim]


def stopped(source: Source, most: int | None = None) -> list[Ticket]:
    """Parked, or blocked other than by blockers; the latest to stop first. With `most`, only the
    newest tickets are read."""
    tickets = islice(listed(source, lists.STOPPED, newest_first=True), most)
    return sorted(tickets, key=lambda ticket: ticket.stopped_at, reverse=True)


def resting(source: Source) -> list[Ticket]:
    return [each for each in listed(source, lists.RESTING) if each.rest_until is not None]


def as_finished(ticket: Ticket) -> Finished:
    return Finished(ticket.id, ticket.title, ticket.note, ticket.ref)


def finished_children(source: Source, parent: TicketId) -> tuple[Finished, ...]:
    """The last few to be added, in that order."""
    children = listed(source, lists.CHILDREN + parent, newest_first=True)
    return _first_finished(children)[::-1]


def open_children(source: Source, parent: TicketId, most: int) -> list[Ticket]:
    """The first that agents have, or will get without a person's help."""
    children = (each for each in listed(source, lists.CHILDREN + parent) if not each.finished)
    coming = (each for each in children if each.status in ("open", "claimed") or each.by_blockers)
    return list(islice(coming, most))


def finished_blockers(source: Source, ticket: Ticket) -> tuple[Finished, ...]:
    ids = dict.fromkeys(islice(blockers(source.tickets, ticket), _FINISHED_IN_A_CLAIM))
    return _first_finished(source.fetch_tickets(ids).values()) if ids else ()


def _first_finished(tickets: Iterable[Ticket]) -> tuple[Finished, ...]:
    finished = (each for each in tickets if each.finished)
    return tuple(map(as_finished, islice(finished, _FINISHED_IN_A_CLAIM)))
