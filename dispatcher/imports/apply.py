"""Sends the changes, in requests short enough to let other work pass between them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from msgspec.structs import replace

from dispatcher.imports.changes import REST_OF_THE_IMPORT, Changes
from dispatcher.imports.report import ImportReport
from dispatcher.progress import Progress
from events.errors import Refused
from events.limits import BLOCKERS, REQUEST_BYTES
from events.replies import Imported
from events.requests import Import
from events.values import TERMINAL, Millis, SourceTicket, TicketId

Send = Callable[[Import], Imported]

SLICE_TICKETS = 1000  # about 50 ms of the projector and Redis
_SLICE_CHARACTERS = REQUEST_BYTES // 16  # JSON may take six bytes for one, and ids come on top


def apply(
    changes: Changes,
    send: Send,
    report: ImportReport,
    progress: Progress,
    now: Millis,
    slice_tickets: int = SLICE_TICKETS,
    overlap: bool = False,
) -> None:
    """Adds to `report` what the queue answers. With `overlap`, two threads call `send`."""
    batches = list(_batches(_dated(changes, now), slice_tickets))
    if len(batches) > 1:
        for batch in _batches(list(_held_back(changes)), slice_tickets):
            send(Import(batch))
    sent = 0
    slices = _slices(changes, batches)
    only_adds = len(batches) > 1 and not changes.queued
    for answer in _overlapped(slices, send) if overlap and only_adds else map(send, slices):
        report.added += answer.added
        report.faults += answer.faults
        sent += answer.added + answer.updated + answer.unchanged + len(answer.faults)
        progress("Importing", sent, len(changes.tickets))
    report.updated = max(0, sent - report.added - len(report.faults) - len(changes.only_placed))


def _overlapped(slices: Iterable[Import], send: Send) -> Iterator[Imported]:
    """Keeps a second slice on its way, so that the projector works while Redis stores the first."""

    def in_turn(request: Import, earlier: Future[Imported] | None, last: Import) -> Imported:
        if earlier and last.tickets:
            with suppress(Refused):  # it overtook the earlier one
                return send(replace(request, follows=last.tickets[-1].id))
        if earlier:
            earlier.result()
        return send(request)

    with ThreadPoolExecutor(2) as threads:
        earlier, last = None, Import(())
        for request in slices:
            later = threads.submit(in_turn, request, earlier, last)
            if earlier:
                yield earlier.result()
            earlier, last = later, request
        if earlier:
            yield earlier.result()


def _dated(changes: Changes, now: Millis) -> list[SourceTicket]:
    """The oldest goes first among equals, so a plan's new tasks are dated a moment apart."""
    return [
        replace(ticket, created_at=at)
        if ticket.origin and not ticket.origin.exported and ticket.created_at is None
        else ticket
        for at, ticket in enumerate(changes.tickets, now - len(changes.tickets))
    ]


def _held_back(changes: Changes) -> Iterator[SourceTicket]:
    """What makes others wait goes in before anything that opens them. A ticket that is reopened,
    moved or given a blocker waits, with all under it, until its own slice takes the wait away."""
    for source in changes.tickets:
        if (said := changes.said.get(source.id)) is None:
            continue
        reopens = said.status in TERMINAL and source.status not in TERMINAL
        if reopens or said.parent != source.parent or not set(source.after) <= set(said.after):
            # The blockers that an operator has set stay.
            is_ours = changes.queued[source.id].after == said.after or source.after != said.after
            after = (REST_OF_THE_IMPORT, *said.after)[:BLOCKERS] if is_ours else said.after
            yield replace(said, after=after, status=source.status if reopens else said.status)


def _slices(changes: Changes, batches: list[tuple[SourceTicket, ...]]) -> Iterator[Import]:
    """No slice leaves a ticket ready that a later one would withdraw: such a ticket is awaiting
    from the start, or from when it is added, until the last slice that bears on it."""
    last = _last_slices(changes, batches)
    new = {ticket.id for batch in batches for ticket in batch if ticket.id in last} - {
        *changes.queued
    }
    already_there = [id for id, number in last.items() if number and id not in new]
    for ids in _chunks(already_there):
        yield Import((), awaiting=ids)

    arriving: dict[int, list[TicketId]] = {}
    for id in already_there:
        arriving.setdefault(last[id], []).append(id)
    for number, batch in enumerate(batches):
        awaiting = tuple(t.id for t in batch if t.id in new and last[t.id] > number)
        for id in awaiting:
            arriving.setdefault(last[id], []).append(id)
        yield Import(batch, awaiting, tuple(arriving.pop(number, ())))
    for ids in _chunks(changes.stranded):
        yield Import((), arrived=ids)


def _last_slices(changes: Changes, batches: list[tuple[SourceTicket, ...]]) -> dict[TicketId, int]:
    """For each ticket that could be ready too early, the last slice that bears on it."""
    last: dict[TicketId | None, int] = {}
    if len(batches) < 2:
        return {}
    # A change to a parent or a blocker can show other tickets before their own changes are in.
    unveils = any(
        _may_unveil(source, changes) for source in changes.tickets if source.id in changes.queued
    )
    for number, batch in enumerate(batches):
        for source in batch:
            last[source.parent] = number
            if (queued := changes.queued.get(source.id)) is not None:
                last[queued.parent] = number
                if source.id in last or (unveils and queued.given_status == "open"):
                    last[source.id] = number
    # A new epic is never ready, and with none of warp's work in it never counts as finished.
    never_ready = {t.id for t in changes.tickets if t.epic and t.id not in changes.queued}
    return {id: number for id, number in last.items() if id is not None and id not in never_ready}


def _may_unveil(source: SourceTicket, changes: Changes) -> bool:
    queued = changes.queued[source.id]
    reopens = queued.status in TERMINAL and source.status not in TERMINAL
    finishes = queued.status not in TERMINAL and source.status in TERMINAL
    return reopens or finishes or (queued.parent, queued.after) != (source.parent, source.after)


def _batches(tickets: Sequence[SourceTicket], most: int) -> Iterator[tuple[SourceTicket, ...]]:
    start = size = 0
    for at, ticket in enumerate(tickets):
        names = "".join(ticket.labels + ticket.after)
        weight = len(ticket.id + ticket.title + ticket.reason + names) + len(ticket.body)
        size += weight
        if at - start == most or (size > _SLICE_CHARACTERS and at > start):
            yield tuple(tickets[start:at])
            start, size = at, weight
    if start < len(tickets):
        yield tuple(tickets[start:])


def _chunks(ids: Sequence[TicketId]) -> Iterator[tuple[TicketId, ...]]:
    return (tuple(ids[at : at + SLICE_TICKETS]) for at in range(0, len(ids), SLICE_TICKETS))
