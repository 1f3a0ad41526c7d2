"""A dry run: the projector's own rules, applied to a copy of the queue in memory."""

from collections.abc import Iterable, Iterator
from typing import cast

from msgspec import Struct

from dispatcher.imports.apply import apply
from dispatcher.imports.changes import Changes
from dispatcher.imports.cycles import check_cycles
from dispatcher.imports.links import Tree
from dispatcher.imports.messages import within_memory
from dispatcher.imports.options import Options
from dispatcher.imports.paths import Paths
from dispatcher.imports.readers.rows import Role
from dispatcher.imports.report import ImportReport, report_of
from dispatcher.imports.resolve import read_tree
from dispatcher.progress import Progress, unseen
from dispatcher.rules.ledger import Ledger, folded
from events.facts import Record
from events.replies import Imported
from events.requests import Import
from events.values import Millis, Status, TicketId
from projections.model import Ticket
from projections.readiness import obstacle


class Previewed(Struct, frozen=True, kw_only=True, gc=False):
    """A ticket as it would stand. `waits_for` has those of its own blockers that are unfinished."""

    id: TicketId
    title: str
    parent_id: TicketId | None
    priority: int
    epic: bool
    status: Status
    reason: str
    ready: bool
    after: tuple[TicketId, ...]
    waits_for: tuple[TicketId, ...]
    check: str
    file: str
    line: int


class NotATicket(Struct, frozen=True, kw_only=True, gc=False):
    """A box or a row that became something else. `ticket_id` has it in its body."""

    file: str
    line: int
    title: str
    role: Role
    why: str
    ticket_id: TicketId | None


class Preview(Struct, frozen=True, kw_only=True):
    report: ImportReport
    tickets: list[Previewed]
    """Those of the files, parents first."""
    ready: list[Previewed]
    """Those that the import would make ready: most urgent first, then oldest."""
    not_tickets: list[NotATicket]
    """The boxes that became steps, criteria or text, and whatever was skipped."""


def preview_without_queue(paths: Paths, options: Options, progress: Progress = unseen) -> Preview:
    with within_memory():
        tree = read_tree(paths, options)
        changes = Changes(list(tree.tickets.values()))
        report = report_of(tree, changes, check_cycles(tree))
        return Rehearsal((), options.now).preview(tree, changes, report, progress)


class Rehearsal:
    def __init__(self, log: Iterable[Record], now: Millis) -> None:
        self._ledger = Ledger(folded(log))
        self._state = self._ledger.state
        self._now = max(now, self._state.at)

    def preview(
        self, tree: Tree, changes: Changes, report: ImportReport, progress: Progress
    ) -> Preview:
        ready_before = {ticket.id for ticket in self._ready()}
        apply(changes, self._send, report, progress, self._now)
        while self._state.cascading:
            self._ledger.catch_up(self._now)
        ready = {ticket.id: ticket for ticket in self._ready()}
        newly = [ticket for id, ticket in ready.items() if id not in ready_before]
        newly.sort(key=lambda ticket: (ticket.priority, ticket.created_at))
        tickets = self._state.fetch_tickets(tree.tickets).values()
        shown = {t.id: self._previewed(t, t.id in ready, tree) for t in tickets}
        return Preview(
            report=report,
            tickets=list(shown.values()),
            ready=[shown.get(t.id) or self._previewed(t, True, tree) for t in newly],
            not_tickets=[
                NotATicket(
                    file=backlog.source.name,
                    line=aside.line,
                    title=aside.title,
                    role=aside.role,
                    why=aside.why,
                    ticket_id=aside.ticket_id,
                )
                for backlog in tree.backlogs
                for aside in backlog.asides
            ],
        )

    def _send(self, request: Import) -> Imported:
        answer = self._ledger.submit(request, self._now)
        self._ledger.take_records()
        return cast(Imported, answer)

    def _ready(self) -> Iterator[Ticket]:
        state = self._state
        for id, ticket in state.tickets.items():
            offered = ticket.ready_since is not None
            if offered and not obstacle(state.tickets, ticket, state.families.get(id), self._now):
                yield ticket

    def _previewed(self, ticket: Ticket, ready: bool, tree: Tree) -> Previewed:
        backlog = tree.backlog_of(ticket.id) if ticket.id in tree.tickets else None
        unmet = self._state.unmet.get(ticket.id, ())
        return Previewed(
            id=ticket.id,
            title=ticket.title,
            parent_id=ticket.parent,
            priority=ticket.priority,
            epic=ticket.epic,
            status=ticket.status,
            reason=ticket.reason,
            ready=ready,
            after=ticket.after,
            waits_for=tuple(id for id in ticket.after if id in unmet),
            check=ticket.check,
            file=backlog.source.name if backlog else "",
            line=backlog.lines[ticket.id] if backlog else 0,
        )
