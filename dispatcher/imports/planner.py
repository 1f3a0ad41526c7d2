"""Compares a backlog with the queue, to find the few tickets that are worth sending."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.imports.backlog import Backlog
from dispatcher.imports.blockers import Blockers
from dispatcher.imports.rows import ASSIGNED_TO, WAITS_FOR, fault, quoted
from dispatcher.imports.tree import arrange, outside_names
from dispatcher.rules.importing import changed_fields, last_said, status_changes
from events import facts
from events.values import TERMINAL, SourceTicket, TicketId
from projections.model import Ticket
from projections.redis.stored import Stored

_PAGE = 2000
_NEWS_OF_STATUS = (
    facts.Completed | facts.StatusChanged | facts.Released | facts.Returned | facts.HeartbeatLost
)


class Plan(Struct):
    """What to send, parents first. `queued` has those of them that the queue holds already."""

    tickets: list[SourceTicket] = []
    queued: dict[TicketId, Ticket] = {}
    stranded: list[TicketId] = []
    """Tickets that an interrupted import left waiting for their children."""
    postponed: list[TicketId] = []
    """Claimed tickets whose new status has to wait for the claim to end."""


class Planner:
    """Plans once for the whole backlog, and then only for what the queue's events affect."""

    def __init__(self, backlog: Backlog, stored: Stored) -> None:
        self.backlog = backlog
        self._seen = stored.summary.seq
        self._mentioned = outside_names(backlog)
        outside = _with_ancestors(stored, self._mentioned, backlog)
        self._mentioned.update(outside)
        self._stranded_outside = [id for id, ticket in outside.items() if ticket.awaiting]
        self.tree = arrange(backlog, {id: ticket.parent for id, ticket in outside.items()})
        self.blockers = Blockers(backlog, self.tree)
        self.finished: set[TicketId] = set()
        self._gated: dict[TicketId, SourceTicket] = {}

    def everything(self, stored: Stored) -> Plan:
        self._review_blockers(stored, self.blockers.ids)
        if not self._seen:  # an empty queue has nothing to compare with
            return Plan(list(self.wanted()))
        plan = self._compare(stored, self.wanted(), self.backlog.deleted)
        plan.stranded += self._stranded_outside
        return plan

    def since_last(self, stored: Stored) -> Plan | None:
        """None if the queue has changed in a way that takes a new planner."""
        head, touched = stored.summary.seq, set()
        if head < self._seen:
            return None
        for record in stored.log.records(self._seen, head):
            event = record.event
            if isinstance(event, _NEWS_OF_STATUS):
                touched.add(event.ticket)
            elif isinstance(event, facts.Added | facts.Edited) and event.ticket in self._mentioned:
                return None
        moved = self._review_blockers(stored, touched & self.blockers.ids) if touched else []
        ids = dict.fromkeys([*moved, *(id for id in touched if id in self.tree.tickets)])
        plan = self._compare(stored, self.wanted(ids), touched & self.backlog.deleted)
        self._seen = head
        return plan

    def wanted(self, ids: Iterable[TicketId] | None = None) -> Iterator[SourceTicket]:
        """Tickets as the source has them, with blockers taken into account."""
        gated, tickets = self._gated, self.tree.tickets
        return (gated.get(id) or tickets[id] for id in (tickets if ids is None else ids))

    def _review_blockers(self, stored: Stored, ids: set[TicketId]) -> list[TicketId]:
        """Look these blockers up, and return the tickets whose waiting changes."""
        if not ids:
            return []
        self.finished -= ids
        for id, ticket in stored.tickets.fetch(ids).items():
            # The file overrules a status that an earlier import brought.
            if ticket.finished_in_warp if id in self.tree.tickets else ticket.status in TERMINAL:
                self.finished.add(id)
        gated = self.blockers.apply(self.finished, ids if self._gated else None)
        moved = [id for id, ticket in gated.items() if self._gated.get(id) != ticket]
        self._gated |= gated
        return moved

    def _compare(
        self, stored: Stored, sources: Iterator[SourceTicket], deleted: Iterable[TicketId]
    ) -> Plan:
        plan = Plan()
        while page := list(islice(sources, _PAGE)):
            queued = stored.tickets.fetch(source.id for source in page)
            bodies = stored.bodies.fetch(queued)
            for source in page:
                if (ticket := queued.get(source.id)) is None:
                    plan.tickets.append(source)
                    continue
                said = last_said(ticket, bodies.get(ticket.id, ""))
                if self.backlog.format == "GitHub" and source.title != said.title:
                    self._check_same_issue(stored, ticket, source)
                _consider(plan, ticket, said, self._filled_in(source, said))
        gone = stored.tickets.fetch(deleted)
        bodies = stored.bodies.fetch(gone)
        for id, ticket in gone.items():
            if ticket.source_status is not None and ticket.status not in TERMINAL:
                said = last_said(ticket, bodies.get(id, ""))
                source = replace(said, status="cancelled", reason="deleted at the source")
                _consider(plan, ticket, said, source)
        return plan

    def _filled_in(self, source: SourceTicket, said: SourceTicket) -> SourceTicket:
        """What an export leaves out has not changed."""
        absent = self.backlog.absent
        dropped = self.tree.dropped_parents.get(source.id)
        if dropped and self.backlog.format == "Jira" and not re.search(r"[A-Z\d]-\d+$", dropped):
            absent |= {"parent"}  # only the parent's own row could say whose number it is
        if not absent:
            return source
        kept = {name: getattr(said, name) for name in absent - {"status"}}
        ours = said.status == "open" or said.reason.startswith((WAITS_FOR, ASSIGNED_TO))
        if "status" in absent and not ours:
            kept |= {"status": said.status, "reason": said.reason}
        return replace(source, **kept)

    def _check_same_issue(self, stored: Stored, ticket: Ticket, source: SourceTicket) -> None:
        """Every repository counts from 1, so a second one must not overwrite the first."""
        if source.created_at in (None, ticket.created_at):
            return
        added = stored.log.pick([ticket.seq])[0].event
        if isinstance(added, facts.Added) and added.created_at is not None:
            cause = f"The queue's ticket {quoted(ticket.id)} is another issue with that number."
            hint = "Give each repository a --prefix or a --queue of its own."
            raise fault(self.backlog.lines[source.id], cause, hint, "duplicate_id")


def _consider(plan: Plan, ticket: Ticket, said: SourceTicket, source: SourceTicket) -> None:
    if changed_fields(said, source) or status_changes(ticket, source):
        plan.tickets.append(source)
        plan.queued[ticket.id] = ticket
    if ticket.awaiting:
        plan.stranded.append(ticket.id)
    if ticket.claim is not None and source.status != said.status:
        plan.postponed.append(ticket.id)


def _with_ancestors(stored: Stored, ids: set[TicketId], backlog: Backlog) -> dict[TicketId, Ticket]:
    """These queued tickets and their ancestors, up to where the file takes over."""
    found: dict[TicketId, Ticket] = {}
    while level := stored.tickets.fetch(ids):
        found |= level
        parents = {ticket.parent for ticket in level.values() if ticket.parent is not None}
        ids = {id for id in parents if id not in found and id not in backlog.tickets}
    return found
