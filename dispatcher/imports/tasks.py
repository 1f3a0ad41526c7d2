"""The rule that every plan shares for a task with subtasks."""

from collections.abc import Iterator

from msgspec.structs import replace

from dispatcher.imports.identity import REMOVED, Identified
from dispatcher.imports.order import WorkLeft
from events.values import TERMINAL, SourceTicket, TicketId


def as_epics(
    plan: Identified, tickets: dict[TicketId, SourceTicket], work_left: WorkLeft
) -> Iterator[SourceTicket]:
    """A task with subtasks is an epic. It is done if they all are, and never merely under way."""
    ticked: dict[TicketId | None, bool] = {}
    dropped: set[TicketId | None] = set()
    for ticket in tickets.values():
        above = ticket if ticket.reason == REMOVED and not ticket.epic else None
        while above and above.id not in plan.backlog.tickets and above.parent not in dropped:
            dropped.add(above.parent)
            above = tickets.get(above.parent or "")
    for id, ticket in reversed(tickets.items()):
        if id in ticked and id in plan.backlog.tickets:
            if ticket.status not in TERMINAL and (ticked[id] or id not in plan.backlog.deferred):
                ticket = replace(ticket, status="done" if ticked[id] else "open", reason="")
            yield (ticket := replace(ticket, epic=True))
        over = not work_left.is_unfinished(id)
        if id in plan.backlog.tickets:
            over = over and ticket.status in TERMINAL
        elif ticket.parent in dropped:
            continue  # if all its subtasks are gone, and some undone, a task is work again
        ticked[ticket.parent] = over and ticked.get(ticket.parent, True)
