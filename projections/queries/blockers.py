"""What is held up by a ticket, and what lies under it."""

from collections.abc import Iterator

from events.values import TERMINAL, TicketId
from projections import lists
from projections.model import Ticket
from projections.queries.source import Source
from projections.queries.tickets import listed


def unfinished_under(source: Source, parent: TicketId) -> Iterator[Ticket]:
    """At any depth."""
    parents = [parent]
    while parents:
        children = listed(source, lists.CHILDREN + parents.pop())
        unfinished = {each.id: each for each in children if each.status not in TERMINAL}
        parents += source.fetch_families(unfinished)
        yield from unfinished.values()


def waiting_behind(source: Source, stuck: Ticket) -> Iterator[Ticket]:
    """The work that cannot start until this ticket is finished, however indirectly.

    That is what waits for it or for an epic above it, all that lies under those, and so on.
    """
    seen, ahead = {stuck.id}, [stuck]
    while ahead:
        ticket = ahead.pop()
        held_up = [] if ticket.parent is None else [source.tickets[ticket.parent]]
        if ticket.awaited:
            waiters = [each for each in listed(source, lists.WAITERS + ticket.id) if each.waits]
            held_up += waiters
            for parent in source.fetch_families(each.id for each in waiters if each.id not in seen):
                held_up += unfinished_under(source, parent)
        for each in held_up:
            if each.id not in seen and not each.finished:
                seen.add(each.id)
                ahead.append(each)
                if not each.epic:
                    yield each
