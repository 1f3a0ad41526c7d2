"""Turns "these run in order" into blockers, a few for each task."""

from collections.abc import Iterable, Iterator, Mapping

from dispatcher.imports.readers.rows import Steps
from dispatcher.rules.importing import is_newly_reopened
from events.values import TERMINAL, SourceTicket, TicketId
from projections.model import Ticket

_EDGES_FOR_EACH = 16


class WorkLeft:
    """How far each task will be once it is imported. `tickets` has parents first."""

    def __init__(
        self, tickets: Mapping[TicketId, SourceTicket], queued: Mapping[TicketId, Ticket]
    ) -> None:
        self._unfinished: set[TicketId | None] = set()
        self._unstarted: set[TicketId | None] = set()
        parents = {ticket.parent for ticket in tickets.values()}
        for id, ticket in reversed([*tickets.items()]):
            known = queued.get(id)
            unfinished = ticket.status not in TERMINAL or _tick_is_refused(known)
            unstarted = known is None or known.claim is None
            if id in parents:
                unfinished, unstarted = unfinished and id in self._unfinished, id in self._unstarted
            self._unfinished.discard(id)
            self._unstarted.discard(id)
            if unfinished and not (known and known.finished_in_warp):
                self._unfinished.update((id, ticket.parent))
                self._unstarted.update((id, ticket.parent) if unstarted else ())

    def is_unfinished(self, id: TicketId) -> bool:
        return id in self._unfinished

    def is_unstarted(self, id: TicketId) -> bool:
        """Only such a task passes its own waiting on to those behind it."""
        return id in self._unstarted


def _tick_is_refused(ticket: Ticket | None) -> bool:
    """An agent's tick only says that its work is ready to be checked, and a reopened ticket's is
    for its earlier work."""
    if ticket is None or ticket.status in TERMINAL:
        return False
    is_reopened = ticket.source_status in TERMINAL or is_newly_reopened(ticket)
    return ticket.claim is not None or ticket.unchecked or is_reopened


def one_after_another(tickets: Iterable[SourceTicket]) -> list[Steps]:
    families: dict[TicketId | None, Steps] = {}
    for ticket in tickets:
        families.setdefault(ticket.parent, []).append([ticket.id])
    return list(families.values())


def blockers_of(steps: Steps, work_left: WorkLeft) -> Iterator[tuple[TicketId, list[TicketId]]]:
    """Each task waits for the step before it. If that one is ticked or under way, as when a task
    is inserted above it, then also for the nearest work before that."""
    previous: list[TicketId] = []
    passed: list[TicketId] = []  # unfinished, and not yet waited for by an unstarted task
    for group in steps:
        unstarted = list(filter(work_left.is_unstarted, group))
        if not _too_many(previous, group):
            yield from ((id, previous) for id in group)
        passed += filter(work_left.is_unfinished, previous)
        if unstarted and passed:
            # Between two large groups one task goes first, and the rest wait for it alone.
            for_the_rest = unstarted[:1] if _too_many(passed, unstarted) else passed
            yield unstarted[0], passed
            yield from ((id, for_the_rest) for id in unstarted[1:])
        previous, passed = group, [] if unstarted else passed


def _too_many(before: list[TicketId], after: list[TicketId]) -> bool:
    return len(before) * len(after) > _EDGES_FOR_EACH * (len(before) + len(after))
