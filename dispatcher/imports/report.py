"""What an import did, or would do, and what its user should know about the files."""

from collections import Counter

from msgspec import Struct

from dispatcher.imports.changes import Changes
from dispatcher.imports.formats import Format
from dispatcher.imports.links import Tree
from dispatcher.imports.messages import ASSIGNED_TO, listing
from events.values import TERMINAL, SourceTicket, TicketId


class ImportReport(Struct, kw_only=True):
    """`faults` are rows that the projector refused, because the queue was edited meanwhile."""

    added: int = 0
    updated: int = 0
    unchanged: int
    skipped: int
    format: Format
    """That of the first file, if they differ."""
    blocked: dict[str, int] = {}
    """How many of the tickets added or updated are blocked, by cause."""
    unknown_statuses: dict[str, int] = {}
    dropped_parents: dict[TicketId, str] = {}
    notes: list[str] = []
    faults: list[str] = []


def report_of(tree: Tree, changes: Changes, cycles: list[str]) -> ImportReport:
    """All but what the projector counts."""
    changed = [
        t for t in changes.tickets if t.id in tree.tickets and t.id not in changes.only_placed
    ]
    waiting = _waiting(tree, changes)
    causes = (_cause(t) for t in changed if t.status == "blocked" or t.id in waiting)
    return ImportReport(
        unchanged=len(tree.tickets) - len(changed),
        skipped=sum(backlog.skipped for backlog in tree.backlogs),
        format=tree.backlogs[0].format,
        blocked=dict(Counter(causes)),
        unknown_statuses=dict(sum((Counter(b.unknown_statuses) for b in tree.backlogs), Counter())),
        dropped_parents=tree.dropped_parents,
        notes=[*tree.notes(), *cycles, *_notes(tree, changes)],
    )


def _waiting(tree: Tree, changes: Changes) -> set[TicketId]:
    """The open tickets that have an unfinished blocker, or an ancestor with one."""

    def is_finished(id: TicketId) -> bool:
        ticket = tree.tickets.get(id)
        return id in changes.finished or (ticket is not None and ticket.status in TERMINAL)

    held: set[TicketId] = set()
    for id, ticket in tree.tickets.items():
        if ticket.parent in held or (ticket.after and not all(map(is_finished, ticket.after))):
            held.add(id)
    return {id for id in held if not is_finished(id)}


def _cause(ticket: SourceTicket) -> str:
    if ticket.status == "open":
        return "blocker"
    return "assigned" if ticket.reason.startswith(ASSIGNED_TO) else "status"


def _notes(tree: Tree, changes: Changes) -> list[str]:
    claimed = (id for id in changes.postponed if id not in tree.withdrawn)
    return [
        *listing("These are claimed, so their new status waits for a later import", claimed),
        *listing(
            "These stay finished, as warp finished them, though the source has them open",
            changes.stay_finished,
            "`warp reopen ID` runs one again.",
        ),
        *listing(
            "These stay open, as they are to be done again, though the source has them done",
            changes.stay_open,
            "`warp close ID` takes one as finished.",
        ),
    ]
