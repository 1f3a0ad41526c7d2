"""Finds the tickets that have come from a plan, and gives each of its tasks a ticket's id."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.imports.backlog import Backlog
from dispatcher.imports.links import without_queued_blockers
from dispatcher.imports.matching import Matcher, origin_of
from dispatcher.imports.words import slug
from dispatcher.rules.importing import last_said
from events.values import Origin, SourceTicket, TicketId
from projections import lists
from projections.model import Ticket
from projections.queries.source import Source


class Identified(Struct, frozen=True, kw_only=True):
    """A plan whose tasks have their tickets' ids, and every ticket that has come from it."""

    backlog: Backlog
    queued: dict[TicketId, Ticket]
    said: dict[TicketId, SourceTicket]


def identify(
    backlog: Backlog, queue: Source, prefix: str, taken: set[TicketId], alone: bool, settled: bool
) -> Identified:
    """`taken` has the ids of the import's other files, and gains this one's."""
    folder = slug(backlog.source.short_name) + "/"
    plan, earlier = _plan_name(backlog, queue, prefix, taken)
    queued = queue.fetch_tickets(queue.listed(lists.FROM_PLAN + earlier))
    bodies = queue.fetch_bodies(queued)
    said = {id: last_said(ticket, bodies.get(id, "")) for id, ticket in queued.items()}
    # A finished task may be deleted from the plan while others still name it.
    finished = (ticket for ticket in queued.values() if ticket.finished and ticket.origin)
    names = {prefix + name: t.id for t in finished for name in (t.title, origin_of(t).key)}
    backlog = without_queued_blockers(backlog, queue, names)
    backlog = replace(backlog, tickets=dict(_with_origins(backlog, plan)))
    ids: dict[TicketId, TicketId] = {}
    if said:
        matcher = Matcher(backlog, said, queued)
        matcher.match_by_title()
        stump = matcher.drop_stump(settled)
        ids = matcher.match_the_rest()
        backlog = _without(backlog, stump) if stump else backlog

    bases = {id: _base(backlog, id) for id in backlog.tickets if id not in ids}
    if said:
        folder = "".join(next(iter(said)).removeprefix(prefix).rpartition("/")[:2])
    elif alone and not queue.fetch_tickets(prefix + base for base in bases.values()):
        folder = ""
    taken.update(said)
    ids |= _unused({id: prefix + folder + base for id, base in bases.items()}, queue, taken)
    renamed = backlog.renamed(ids)
    renamed.aliases = names
    return Identified(backlog=renamed, queued=queued, said=said)


def _base(backlog: Backlog, id: TicketId) -> str:
    return backlog.keys.get(id) or slug(backlog.tickets[id].title)


def _digest(text: bytes) -> str:
    return hashlib.blake2b(text, digest_size=4).hexdigest()


def _plan_name(backlog: Backlog, queue: Source, prefix: str, taken: set[str]) -> tuple[str, str]:
    """Its name, and the name that the queue knows it by if it was moved or is piped in."""
    source = backlog.source
    variant = f"\n{backlog.part}\n{prefix}" if backlog.part or prefix else ""
    name = (source.plan_name or "-" + _digest(source.contents[""])) + variant
    if next(queue.listed(lists.FROM_PLAN + name), None) is not None:
        return name, name
    titles = {ticket.title for ticket in backlog.tickets.values()}
    earlier, most = name, len(titles) // 2
    heads = queue.fetch_tickets(queue.listed(lists.PLAN_HEADS, newest_first=True)).values()
    for other in dict.fromkeys(origin_of(head).plan for head in heads):
        path, _sign, its_variant = other.partition("\n")
        could_be = source.is_stream or not os.path.exists(source.root / path)
        if could_be and its_variant == variant[1:]:
            known = queue.fetch_tickets(queue.listed(lists.FROM_PLAN + other))
            shared = len(titles.intersection(ticket.title for ticket in known.values()))
            if shared > most and taken.isdisjoint(known):
                earlier, most = other, shared
    return earlier if source.is_stream else name, earlier


def _with_origins(backlog: Backlog, plan: str) -> Iterator[tuple[TicketId, SourceTicket]]:
    last: dict[TicketId | None, str] = {}
    for id, ticket in backlog.tickets.items():
        follows = last.get(ticket.parent, "")
        last[ticket.parent] = _digest(ticket.title.casefold().encode())
        yield id, replace(ticket, origin=Origin(plan, backlog.keys.get(id, ""), follows))


def _without(backlog: Backlog, id: TicketId) -> Backlog:
    """A task, and the sections that held nothing else."""
    tickets = dict(backlog.tickets)
    parent = tickets.pop(id).parent
    while parent in tickets and all(ticket.parent != parent for ticket in tickets.values()):
        parent = tickets.pop(parent).parent
    return replace(backlog, tickets=tickets, unterminated=None)


def _unused(bases: dict[TicketId, str], queue: Source, taken: set[TicketId]) -> dict[str, TicketId]:
    """An id for each that nothing has yet: its base, or else that and a number."""
    ids: dict[str, TicketId] = {}
    tries: Counter[str] = Counter()
    while bases:
        for handle, base in bases.items():
            id = base
            while id in taken:
                tries[base] += 1
                id = f"{base}-{tries[base] + 1}"
            taken.add(id)
            ids[handle] = id
        clashes = queue.fetch_tickets(ids[handle] for handle in bases)
        bases = {handle: base for handle, base in bases.items() if ids[handle] in clashes}
    return ids
