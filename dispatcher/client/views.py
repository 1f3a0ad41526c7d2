"""What the projections say, in the shapes that clients and commands show."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from dispatcher.rules.affinity import may_hold
from dispatcher.rules.identity import check_same_agent, known_ticket, name_clash
from events import facts
from events.replies import Warmth
from events.values import Caller, Filters, Holder, Millis, Status, TicketId
from projections.model import Attempt, Ticket
from projections.ranking.index import id_at
from projections.ranking.rank import Ranked, View, rank
from projections.readiness import obstacle
from projections.redis import catalog
from projections.redis.stored import Stored


class ReadyTicket(Struct, frozen=True):
    """One line of a ready list."""

    id: TicketId
    title: str
    parent_id: TicketId | None
    priority: int
    labels: tuple[str, ...]
    warm: bool
    urgent: bool
    held_by: Holder | None
    held_until: Millis | None


class ReadyList(list[ReadyTicket]):
    """Best first. `unserved` means that no projector answered, so nothing could be held."""

    unserved = False
    paused = False
    hold_due = False


class TicketView(Struct, frozen=True):
    """A ticket as `show` gives it. `not_ready` names what keeps it waiting, if anything."""

    id: TicketId
    title: str
    body: str
    status: Status
    parent_id: TicketId | None
    priority: int
    labels: tuple[str, ...]
    epic: bool
    created_at: Millis
    claimed_by: str | None
    holder: Holder | None
    held_by: Holder | None
    ready: bool
    not_ready: str | None
    reason: str | None
    attempts: tuple[Attempt, ...]
    note: str
    ref: str


def ranked_lines(view: View, ranking: list[Ranked], now: Millis) -> ReadyList:
    lines = ReadyList()
    # A ticket can be met twice while a projector moves it under a reader's eyes.
    for ranked in {ranked.ticket.id: ranked for ranked in ranking}.values():
        ticket = ranked.ticket
        holder = ticket.held_by(now, view.settings)
        until = ticket.hold.until if holder and ticket.hold else None
        fields = (ticket.id, ticket.title, ticket.parent, ticket.priority, ticket.labels)
        lines.append(ReadyTicket(*fields, ranked.warm, ranked.urgent, holder, until))
    return lines


def ready_list(
    stored: Stored, caller: Caller | None, filters: Filters, limit: int | None, now: Millis
) -> ReadyList:
    stored.check_whole()
    holder = caller.holder if caller else None
    if filters.parent is not None:
        known_ticket(stored.tickets, filters.parent)
    if caller is not None:
        _check_identity(stored, caller, now)
    ranking = list(islice(rank(stored, holder, filters, now), limit))
    lines = ranked_lines(stored, ranking, now)
    lines.paused = stored.summary.paused
    if holder is not None and ranking and may_hold(stored.settings, ranking[0]):
        lines.hold_due = stored.holders[holder].hold_earned_by is not None
    return lines


def last_claim(stored: Stored, name: str, before: int | None = None) -> facts.Record | None:
    """The latest claim made by this agent or for this holder."""
    numbers = islice(stored.history(catalog.claim_history(name), before), 1)
    return next(iter(stored.log.pick(numbers)), None)


def holder_named(stored: Stored, name: str) -> Holder:
    """A holder's own name, or the holder that the agent of this name last claimed for."""
    record = None if stored.holders.get(name) else last_claim(stored, name)
    return record.event.caller.holder if record and type(record.event) is facts.Claimed else name


def affinities(stored: Stored, name: str | None, now: Millis) -> list[Warmth]:
    stored.check_whole()
    pairs = stored.affinity_pairs(None if name is None else holder_named(stored, name))
    live = stored.affinities(pairs, now)
    return [Warmth(holder, parent, each.expires_at) for (holder, parent), each in live.items()]


def ticket_view(stored: Stored, ticket_id: TicketId, now: Millis) -> TicketView:
    stored.check_whole()
    return next(ticket_views(stored, [known_ticket(stored.tickets, ticket_id)], now))


def ticket_views(stored: Stored, tickets: list[Ticket], now: Millis) -> Iterator[TicketView]:
    ids = [ticket.id for ticket in tickets]
    bodies, families = stored.bodies.fetch(ids), stored.families.fetch(ids)
    stored.tickets.load({ticket.parent for ticket in tickets if ticket.parent is not None})
    for ticket in tickets:
        found = obstacle(stored.tickets, ticket, families.get(ticket.id), now)
        yield TicketView(
            ticket.id,
            ticket.title,
            bodies.get(ticket.id, ""),
            ticket.status,
            ticket.parent,
            ticket.priority,
            ticket.labels,
            ticket.epic,
            ticket.created_at,
            ticket.claim.caller.agent if ticket.claim else None,
            ticket.claim.caller.holder if ticket.claim else None,
            ticket.held_by(now, stored.settings),
            found is None,
            found.reason if found else None,
            f"{ticket.id} {found.message}" if found else None,
            ticket.attempts,
            ticket.note,
            ticket.ref,
        )


def list_tickets(
    stored: Stored, status: Status | None, parent: TicketId | None, limit: int | None, now: Millis
) -> list[TicketView]:
    """In the order they were added."""
    stored.check_whole()
    order = catalog.EVERY_TICKET
    if parent is not None:
        order = catalog.children_order(known_ticket(stored.tickets, parent).id)
    elif status is not None and status in catalog.FILED_STATUSES:
        order = catalog.status_order(status)
    if status is not None:
        count = stored.summary.counts.get(status, 0)
        limit = count if limit is None else min(limit, count)
    found: list[TicketView] = []
    for page in stored.pages(stored.keys.catalog, order, size=50):
        room = None if limit is None else limit - len(found)
        if room == 0:
            break
        tickets = stored.tickets.fetch(map(id_at, page)).values()
        found += ticket_views(
            stored, [t for t in tickets if status in (None, t.status)][:room], now
        )
    return found


def _check_identity(stored: Stored, caller: Caller, now: Millis) -> None:
    """`ready` refuses what `next` would, as far as each name's latest claim can show."""
    for name in dict.fromkeys((caller.agent, caller.holder)):
        record = last_claim(stored, name)
        if record is None or not isinstance(record.event, facts.Claimed):
            continue
        claim = stored.tickets[record.event.ticket].claim
        if claim is None or claim.seq != record.seq:
            continue
        if claim.caller.agent == caller.agent:
            check_same_agent(caller, claim.caller)
        elif claim.caller.holder == caller.holder and (
            claim.caller.holds_as_loop != caller.holds_as_loop
        ):
            raise name_clash(caller)
    known = stored.holders.get(caller.holder)
    clashes = known is not None and known.is_loop != caller.holds_as_loop
    if clashes and affinities(stored, caller.holder, now):
        raise name_clash(caller)
