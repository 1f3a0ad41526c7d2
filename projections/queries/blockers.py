"""What is held up by a ticket, and what lies under it."""

from collections.abc import Iterator
from itertools import islice

from events.values import TERMINAL, TicketId
from projections import lists
from projections.model import Ticket
from projections.queries.source import Source
from projections.queries.tickets import listed_in_pages


def unfinished_under(source: Source, parent: TicketId) -> Iterator[Ticket]:
    """At any depth."""
    parents = [parent]
    while parents:
        for children in listed_in_pages(source, lists.CHILDREN + parents.pop()):
            unfinished = {each.id: each for each in children if each.status not in TERMINAL}
            parents += source.fetch_families(unfinished)
            yield from unfinished.values()


class WaitingBehind:
    """Counts, up to `most`, the work that cannot start until a ticket is finished.

    That is what waits for it or for an epic above it, all that lies under those, and so on.
    Stuck tickets often hold up the same work, which is read only once.
    """

    def __init__(self, source: Source, most: int) -> None:
        self._source, self._most = source, most
        self._direct: dict[TicketId, list[Ticket]] = {}
        self._counts: dict[tuple[TicketId | None, TicketId | None], int] = {}

    def count(self, stuck: Ticket) -> int:
        # Siblings that nothing waits for by name hold up the same.
        key = (stuck.id if stuck.awaited or stuck.epic else None, stuck.parent)
        if key not in self._counts:
            self._counts[key] = sum(1 for _ in islice(self._behind(stuck), self._most))
        return self._counts[key]

    def _behind(self, stuck: Ticket) -> Iterator[Ticket]:
        seen, ahead = {stuck.id}, [stuck]
        while ahead:
            ticket = ahead.pop()
            held_up = [] if ticket.parent is None else [self._source.tickets[ticket.parent]]
            if ticket is stuck and stuck.epic and stuck.waits:
                held_up += islice(unfinished_under(self._source, stuck.id), 2 * self._most)
            held_up += (each for each in self._directly_behind(ticket) if not each.finished)
            for each in held_up:
                if each.id not in seen and not each.unblocks:
                    seen.add(each.id)
                    ahead.append(each)
                    if not (each.epic or each.finished):
                        yield each

    def _directly_behind(self, blocker: Ticket) -> list[Ticket]:
        if blocker.awaited and blocker.id not in self._direct:
            found, work = self._direct.setdefault(blocker.id, []), set()
            for each in self._waiters_and_their_children(blocker.id):
                found.append(each)
                if not (each.epic or each.finished):
                    work.add(each.id)
                if len(work) > self._most:
                    break
        return self._direct.get(blocker.id, [])

    def _waiters_and_their_children(self, blocker: TicketId) -> Iterator[Ticket]:
        for page in listed_in_pages(self._source, lists.WAITERS + blocker):
            waiters = [each for each in page if each.waits]
            yield from waiters
            for parent in self._source.fetch_families(each.id for each in waiters):
                yield from unfinished_under(self._source, parent)
