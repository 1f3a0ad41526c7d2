"""Tickets that wait for a blocker that no amount of work will finish."""

from collections.abc import Iterator
from itertools import islice, pairwise

from msgspec import Struct

from events.values import TicketId
from projections import lists
from projections.cycles import find_cycle, path_shown
from projections.model import Ticket
from projections.queries.source import Source
from projections.queries.tickets import listed
from projections.readiness import lineage, terminal_at_or_above

_MOST_CYCLES = 5


class DeadEnd(Struct, frozen=True):
    """`cause` ends a sentence that starts "It waits for"."""

    ticket: Ticket
    blockers: tuple[TicketId, ...]
    cause: str


def dead_ends(source: Source, most: int | None) -> list[DeadEnd]:
    """Those among the first `most` tickets that wait. Each is named once."""
    waiting = list(islice(listed(source, lists.WAITING), most))
    blockers = dict.fromkeys(id for each in waiting for id in each.after)
    source.preload(blockers)
    known = [ticket for id in blockers if (ticket := source.tickets.get(id))]
    source.preload(each.parent for each in (*waiting, *known) if each.parent)
    waiting = [
        each
        for each in waiting
        if not (each.finished or terminal_at_or_above(source.tickets, each.parent))
    ]
    families = source.fetch_families(each.id for each in known if each.epic)
    causes = dict.fromkeys(blockers, "is not in the queue")
    for each in known:
        family = families.get(each.id)
        causes[each.id] = _cause(source, each, family is not None and family.children > 0)

    found = {each.ticket.id: each for each in _in_cycles(source, [*waiting, *known])}
    for ticket in waiting:
        if dead := tuple(filter(causes.get, ticket.after)):
            found[ticket.id] = DeadEnd(ticket, dead, f"{dead[0]}, which {causes[dead[0]]}")
    return list(found.values())


def _cause(source: Source, blocker: Ticket, has_children: bool) -> str:
    """Why it will never be finished, if that is so."""
    if blocker.finished or blocker.claim is not None:
        return ""
    if closed := terminal_at_or_above(source.tickets, blocker.parent):
        return f"is withheld because {closed.id} is {closed.status}"
    is_empty = blocker.epic and not (has_children or blocker.awaiting)
    return "is an epic with no tickets" if is_empty else ""


def _in_cycles(source: Source, linked: list[Ticket]) -> Iterator[DeadEnd]:
    """One member of each cycle, with the blocker whose removal would break it."""
    parents = dict.fromkeys(each.parent for each in linked)
    above = (each for parent in parents for each in lineage(source.tickets, parent))
    tickets = {each.id: each for each in (*above, *linked) if not each.finished}
    after = {id: each.after for id, each in tickets.items()}
    for _ in range(_MOST_CYCLES):
        if not (path := find_cycle(after, {id: each.parent for id, each in tickets.items()})):
            return
        for id, blocker in pairwise(path if len(path) > 1 else path * 2):
            if blocker in after[id]:
                yield DeadEnd(tickets[id], (blocker,), f"itself: {path_shown(path)}")
                after[id] = tuple(each for each in after[id] if each != blocker)
                break
