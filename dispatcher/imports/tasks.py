"""The rules that every plan shares: epics, order, and tasks that have gone from it."""

from collections.abc import Iterator

from msgspec.structs import replace

from dispatcher.imports.identity import Identified
from dispatcher.imports.matching import GONE
from dispatcher.imports.order import WorkLeft
from events.values import TERMINAL, SourceTicket, TicketId

_MISSING = "missing from its plan; it is cancelled if that lasts"
_GONE = "removed from its plan"


def withdrawn(plan: Identified, settled: bool) -> Iterator[SourceTicket]:
    """The plan's tickets that this reading lacks. The file may be half-saved, so the first such
    reading only holds them back, and it takes a `settled` one to cancel them."""
    for id, said in plan.said.items():
        if id in plan.backlog.tickets or said.origin is None:
            continue
        missed = min(GONE, said.origin.missed + (settled or not said.origin.missed))
        ticket = replace(said, origin=replace(said.origin, missed=missed))
        if plan.queued[id].status in TERMINAL:
            yield ticket
        elif missed == GONE:
            yield replace(ticket, status="cancelled", reason=_GONE)
        elif said.status == "open" and not said.epic:
            yield replace(ticket, status="blocked", reason=_MISSING)
        else:
            yield ticket


def as_epics(
    plan: Identified, tickets: dict[TicketId, SourceTicket], work_left: WorkLeft
) -> Iterator[SourceTicket]:
    """A task with subtasks is an epic. It is done if they all are, and never merely under way."""
    ticked: dict[TicketId | None, bool] = {}
    dropped = {t.parent for t in tickets.values() if t.reason == _GONE}
    for id, ticket in reversed(tickets.items()):
        if id in ticked and id in plan.backlog.tickets:
            if ticket.status not in TERMINAL and (ticked[id] or id not in plan.backlog.deferred):
                ticket = replace(ticket, status="done" if ticked[id] else "open", reason="")
            yield (ticket := replace(ticket, epic=True))
        over = not work_left.is_unfinished(id)
        if id in plan.backlog.tickets:
            over = over and ticket.status in TERMINAL
        elif ticket.parent in dropped and ticket.origin and ticket.origin.missed == GONE:
            continue  # if all its subtasks are gone, and some undone, a task is work again
        ticked[ticket.parent] = over and ticked.get(ticket.parent, True)


def uncut(last: SourceTicket, said: SourceTicket, settled: bool) -> SourceTicket:
    """A file's last task with no line break after it. What it has lost may be still to come."""
    shortened = last.title.startswith(said.title + " (") or (
        last.body != said.body and said.body.startswith(last.body)
    )
    if last.origin is None or said.origin is None or (settled and said.origin.missed):
        return last
    if not shortened and set(said.after) <= set(last.after):
        return last
    kept = replace(last, title=said.title, body=said.body) if shortened else last
    after = tuple(dict.fromkeys(said.after + last.after))
    return replace(kept, after=after, origin=replace(last.origin, missed=1))
