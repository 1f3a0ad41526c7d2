"""Tickets that wait for a blocker that no amount of work will finish."""

from collections.abc import Iterator
from itertools import islice, pairwise

from msgspec import Struct

from events.values import TicketId
from projections import lists
from projections.cycles import find_cycle, path_shown
from projections.model import Ticket
from projections.queries.blockers import unfinished_under
from projections.queries.source import Source
from projections.queries.tickets import listed
from projections.readiness import lineage, terminal_at_or_above

_MOST_CYCLES = 5


class DeadEnd(Struct, frozen=True):
    """`cause` ends a sentence that starts "It waits for". The way out is to close the epic
    `to_close`, or failing that to drop the `blocker`."""

    ticket: Ticket
    blocker: TicketId
    cause: str
    to_close: TicketId | None = None


Cause = tuple[str, TicketId | None]
"""Why a blocker will never be finished, and any epic whose closing would change that."""


def dead_ends(source: Source, most: int | None) -> list[DeadEnd]:
    """Those among the first `most` tickets that wait. Each is named once."""
    waiting = list(islice(listed(source, lists.WAITING), most))
    blockers = dict.fromkeys(id for each in waiting for id in each.after)
    source.preload(blockers)
    known = {id: ticket for id in blockers if (ticket := source.tickets.get(id))}
    source.preload(each.parent for each in (*waiting, *known.values()) if each.parent)
    waiting = [
        each
        for each in waiting
        if not (each.finished or terminal_at_or_above(source.tickets, each.parent))
    ]
    causes = _causes(source, list(known.values()), most)
    causes |= {id: ("is not in the queue", None) for id in blockers if id not in known}

    found = {each.ticket.id: each for each in _in_cycles(source, [*waiting, *known.values()])}
    for ticket in waiting:
        for id in islice(filter(causes.get, ticket.after), 1):
            cause, to_close = causes[id]
            found[ticket.id] = DeadEnd(ticket, id, f"{id}, which {cause}", to_close)
    return list(found.values())


def _causes(source: Source, blockers: list[Ticket], most: int | None) -> dict[TicketId, Cause]:
    unfinished = [each for each in blockers if not each.finished and each.claim is None]
    # Only those at the front are looked into: the rest have their own blockers to get past.
    parents = source.fetch_families(each.id for each in unfinished if not each.waits)
    under = ((id, each) for id in parents for each in unfinished_under(source, id))
    nested = [(id, each) for id, each in islice(under, most) if each.epic]
    empty = _empty_epics(source, [*unfinished, *(epic for _, epic in nested)])
    causes: dict[TicketId, Cause] = {}
    for id, epic in nested:
        if epic.id in empty:
            causes[id] = f"holds {epic.id}, an epic with no tickets", epic.id
        # A ticket is offered only once its children are closed, even one that is an epic.
        elif epic.settled_below and not source.tickets[epic.parent or id].epic:
            causes[id] = f"holds {epic.id}, an epic that only needs closing", epic.id
    for each in unfinished:
        if closed := terminal_at_or_above(source.tickets, each.parent):
            causes[each.id] = f"is withheld because {closed.id} is {closed.status}", None
        elif each.id in empty:
            causes[each.id] = "is an epic with no tickets", each.id
    return causes


def _empty_epics(source: Source, tickets: list[Ticket]) -> set[TicketId]:
    epics = {each.id for each in tickets if each.epic and not each.awaiting}
    return epics - {id for id, family in source.fetch_families(epics).items() if family.children}


def _in_cycles(source: Source, linked: list[Ticket]) -> Iterator[DeadEnd]:
    """One member of each cycle, with the blocker whose removal would break it."""
    parents = dict.fromkeys(each.parent for each in linked)
    above = (each for parent in parents for each in lineage(source.tickets, parent))
    tickets = {each.id: each for each in (*above, *linked) if not each.finished}
    after = {id: each.after for id, each in tickets.items()}
    for _ in range(_MOST_CYCLES):
        if not (path := find_cycle(after, {id: each.parent for id, each in tickets.items()})):
            return
        # A path does not show the step from a ticket to itself.
        for id, blocker in (*pairwise(path), *zip(path, path, strict=True)):
            if blocker in after[id]:
                yield DeadEnd(tickets[id], blocker, f"itself: {path_shown(path)}")
                after[id] = tuple(each for each in after[id] if each != blocker)
                break
