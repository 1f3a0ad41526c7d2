"""A plan that was finished when only its boxes were tickets, and that is now read differently.

A heading, a todo or a parent's own work was then only background for the agents, who may or may
not have done it. So such a task is neither run nor called done: the user is asked.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from dispatcher.imports.identity import READING, Identified
from dispatcher.imports.matching import origin_of
from events.values import SourceTicket, TicketId

IN_DOUBT = "may be done already, since an earlier warp read this plan differently"
ADVICE = "`warp reopen` does one, and `warp close` takes it as finished."

_BOX = re.compile(r"[\W\d]*?\[.?\]")


def in_doubt(plan: Identified, tickets: dict[TicketId, SourceTicket]) -> Iterator[SourceTicket]:
    """Those of the plan's open tasks that are to be blocked, until the user has decided."""
    doubtful = {id for id, ticket in plan.queued.items() if ticket.reason == IN_DOUBT}
    if plan.backlog.format in ("Markdown", "Kiro", "GSD"):
        doubtful.update(_once_background(plan))
    for id, ticket in tickets.items():
        if id in doubtful and ticket.status == "open" and not ticket.epic:
            yield replace(ticket, status="blocked", reason=IN_DOUBT)


def _once_background(plan: Identified) -> Iterator[TicketId]:
    origins = {id: origin_of(said) for id, said in plan.said.items()}
    earlier = [plan.said[id] for id, o in origins.items() if o.reading < READING and not o.missed]
    unfinished: set[TicketId | None] = set()
    for task in earlier:
        above = None if task.epic or plan.queued[task.id].finished else task
        while above and above.id not in unfinished:
            unfinished.add(above.id)
            above = plan.said.get(above.parent or "")
    yield from (task.id for task in earlier if task.epic and task.id not in unfinished)
    if earlier and not unfinished:
        lines = plan.backlog.source.texts()[""].split("\n")
        for id, line in plan.backlog.lines.items():
            if id not in plan.said and not _BOX.match(lines[line - 1]):
                yield id
