"""Compares what the files hold with the queue, to find the few tickets that are worth sending."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.imports.backlog import Backlog
from dispatcher.imports.files import Input
from dispatcher.imports.links import Tree
from dispatcher.imports.messages import ASSIGNED_TO, WAITS_FOR, quoted
from dispatcher.rules.importing import (
    TICKS,
    changed_fields,
    is_newly_reopened,
    last_said,
    status_changes,
)
from events import facts
from events.values import TERMINAL, Origin, SourceTicket, TicketId
from projections.model import Ticket
from projections.redis.stored import Stored

REST_OF_THE_IMPORT = "the rest of an import"
"""A blocker that never arrives, which a long import gives a ticket until it reaches it."""
_PAGE = 2000


class Changes(Struct):
    """What to send, parents first. `queued` and `said` have those that the queue holds already."""

    tickets: list[SourceTicket] = []
    queued: dict[TicketId, Ticket] = {}
    said: dict[TicketId, SourceTicket] = {}
    stranded: list[TicketId] = []
    """Tickets that an interrupted import left waiting for their children."""
    postponed: list[TicketId] = []
    """Claimed tickets whose new status has to wait for the claim to end."""
    stay_finished: list[TicketId] = []
    """Tickets that warp finished, and that the source has just unticked or put back."""
    stay_open: list[TicketId] = []
    """Tickets that are to be done again, and that the source has as done."""
    only_placed: set[TicketId] = set()
    """Tickets of which nothing changes but their place in a plan."""
    finished: set[TicketId] = set()
    """Those of the tickets to send, and of their blockers, that the queue has as finished."""


def changed_ids(tree: Tree, before: Tree | None) -> list[TicketId]:
    """The tickets that read differently from last time. Only these are looked up in the queue."""
    deleted = {id for backlog in tree.backlogs for id in backlog.deleted}
    if before is None or [b.absent for b in before.backlogs] != [b.absent for b in tree.backlogs]:
        return [*tree.tickets, *tree.withdrawn, *deleted]
    return [
        *(id for id, ticket in tree.tickets.items() if ticket != before.tickets.get(id)),
        *(id for id, ticket in tree.withdrawn.items() if ticket != before.withdrawn.get(id)),
        *deleted.difference(*(backlog.deleted for backlog in before.backlogs)),
    ]


def compare(
    tree: Tree, names: Mapping[Input, str], ids: Iterable[TicketId], stored: Stored
) -> Changes:
    """`names` has the name of each file's plan."""

    def placed(source: SourceTicket) -> SourceTicket:
        """A tracker's row belongs to the file that listed it last, or to none if it was piped."""
        if source.origin or (file := tree.backlog_of(source.id).source).is_stream:
            return source
        return replace(source, origin=row_of(names[file], source.status in TERMINAL))

    row_of = cache(lambda plan, ticked: Origin(plan, ticked=ticked, exported=True))
    if not stored.summary.seq:  # an empty queue has nothing to compare with
        return Changes(list(map(placed, tree.tickets.values())))
    changes = Changes(stranded=[id for id, ticket in tree.outside.items() if ticket.awaiting])
    for id, ticket, said in _as_queued(iter(ids), stored):
        source = tree.tickets.get(id)
        if ticket is None or said is None:
            changes.tickets += [placed(source)] if source else []
        elif source is not None:
            backlog = tree.backlog_of(id)
            if backlog.format == "GitHub" and source.title != said.title:
                _check_same_issue(backlog, stored, ticket, source)
            source = placed(_filled_in(tree, backlog, source, said))
            _consider(changes, ticket, said, source)
            if ticket.finished_in_warp and _is_renewed(said, source):
                changes.stay_finished.append(id)
            elif source.status in TICKS and is_newly_reopened(ticket):
                changes.stay_open.append(id)
        elif id in tree.withdrawn:
            _consider(changes, ticket, said, tree.withdrawn[id])
        elif ticket.source_status is not None and ticket.status not in TERMINAL:
            deleted = replace(said, status="cancelled", reason="deleted at the source")
            _consider(changes, ticket, said, deleted)
    blockers = stored.fetch_tickets({id for ticket in changes.tickets for id in ticket.after})
    changes.finished = {id for id, ticket in (blockers | changes.queued).items() if ticket.finished}
    return changes


def _as_queued(
    ids: Iterator[TicketId], stored: Stored
) -> Iterator[tuple[TicketId, Ticket | None, SourceTicket | None]]:
    while page := list(islice(ids, _PAGE)):
        queued = stored.fetch_tickets(page)
        bodies = stored.fetch_bodies(queued)
        for id in page:
            ticket = queued.get(id)
            yield id, ticket, last_said(ticket, bodies.get(id, "")) if ticket else None


def _consider(changes: Changes, ticket: Ticket, said: SourceTicket, source: SourceTicket) -> None:
    news = status_changes(ticket, source)
    if (fields := changed_fields(said, source)) or news:
        if not news and fields.keys() == {"origin"}:
            changes.only_placed.add(ticket.id)
        changes.tickets.append(source)
        changes.queued[ticket.id], changes.said[ticket.id] = ticket, said
    if ticket.awaiting:
        changes.stranded.append(ticket.id)
    if ticket.claim is not None and source.status != said.status and not news:
        changes.postponed.append(ticket.id)


def _filled_in(
    tree: Tree, backlog: Backlog, source: SourceTicket, said: SourceTicket
) -> SourceTicket:
    """What an export leaves out has not changed."""
    absent = backlog.absent - {"after"} if source.after else backlog.absent
    dropped = tree.dropped_parents.get(source.id)
    if dropped and backlog.format == "Jira" and not re.search(r"[A-Z\d]-\d+$", dropped):
        absent |= {"parent"}  # only the parent's own row could say whose number it is
    if not absent:
        return source
    kept = {name: getattr(said, name) for name in absent - {"status"}}
    ours = said.status == "open" or said.reason.startswith((WAITS_FOR, ASSIGNED_TO))
    if "status" in absent and not ours:
        kept |= {"status": said.status, "reason": said.reason}
    if "after" in absent and REST_OF_THE_IMPORT in said.after:
        kept["after"] = tuple(id for id in said.after if id != REST_OF_THE_IMPORT)
    if "epic" in absent and source.epic:
        del kept["epic"]
    return replace(source, **kept)


def _is_renewed(said: SourceTicket, source: SourceTicket) -> bool:
    """Whether its author may expect it to run again. A run's plan need never be ticked at all."""
    if source.origin is None:  # nothing is kept of what was piped in before
        return source.status not in TERMINAL
    was_over = said.origin is not None and (said.origin.ticked or said.origin.missed > 0)
    return was_over and not source.origin.ticked


def _check_same_issue(
    backlog: Backlog, stored: Stored, ticket: Ticket, source: SourceTicket
) -> None:
    """Every repository counts from 1, so a second one must not overwrite the first."""
    if source.created_at in (None, ticket.created_at):
        return
    added = stored.log.pick([ticket.seq])[0].event
    if isinstance(added, facts.Added) and added.created_at is not None:
        cause = f"The queue's ticket {quoted(ticket.id)} is another issue with that number."
        hint = "Give each repository a --prefix or a --queue of its own."
        raise backlog.fault(source.id, cause, hint, "duplicate_id")
