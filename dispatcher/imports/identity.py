"""Finds the tickets that have come from a plan, and gives each of its tasks a ticket's id."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.imports.backlog import Backlog
from dispatcher.imports.files import Input
from dispatcher.imports.links import without_queued_blockers
from dispatcher.imports.matching import (
    FORGOTTEN,
    LEFT,
    Matching,
    is_renaming,
    match_by_id,
    match_by_title,
    origin_of,
)
from dispatcher.imports.titles import plain_title, short_digest, title_digest
from dispatcher.imports.words import slug
from dispatcher.rules.importing import last_said
from events.errors import BadInput
from events.values import TERMINAL, Origin, SourceTicket, TicketId, path_of
from projections import lists
from projections.model import Ticket
from projections.queries.source import Source

REMOVED = "removed from its plan"
PIPED = "-"
"""The name of a plan that was piped in begins so."""
READING = 1
"""`Origin.reading` under today's rules. Under 0, only boxes were tickets."""

_HEADING = re.compile(r"^ {0,3}#{1,6} +(.+)", re.MULTILINE)


class Identified(Struct, frozen=True, kw_only=True):
    """A plan whose tasks have their tickets' ids, and every ticket that has come from it.

    `earlier` is the name that the queue knew it by. `moved` and `renamed` are as in `Matching`.
    """

    name: str
    earlier: str
    backlog: Backlog
    queued: dict[TicketId, Ticket]
    said: dict[TicketId, SourceTicket]
    moved: list[TicketId]
    renamed: list[tuple[TicketId, TicketId]]


def plan_name(backlog: Backlog, prefix: str) -> str:
    """Its path in the repository. One file is several plans under several tags or prefixes."""
    source = backlog.source
    variant = f"\n{backlog.part}\n{prefix}" if backlog.part or prefix else ""
    return (source.plan_name or PIPED + short_digest(source.contents[""])) + variant


def identify(
    backlog: Backlog, queue: Source, prefix: str, taken: set[TicketId], alone: bool
) -> Identified:
    """`taken` has the ids of the import's other files, and gains this one's."""
    source, name = backlog.source, plan_name(backlog, prefix)
    earlier, queued = name, _tickets_of(name, queue)
    if queued:
        _check_same_file(source, queued)
    else:
        earlier, queued = _under_another_name(backlog, name, queue, taken)
        name = earlier if source.is_stream else name
    bodies = queue.fetch_bodies(queued)
    said = {id: last_said(ticket, bodies.get(id, "")) for id, ticket in queued.items()}
    # A finished task may be deleted from the plan while others still name it.
    finished = (ticket for ticket in queued.values() if ticket.finished)
    aliases = {prefix + n: t.id for t in finished for n in (t.title, origin_of(t).key)}
    backlog = without_queued_blockers(backlog, queue, aliases)
    worktree = _worktree_of(queued) if source.is_stream else source.checkout.worktree
    tasks = dict(_with_origins(backlog, Origin(name, worktree=worktree, reading=READING)))
    matching = _match(backlog, tasks, said, queued) if said else Matching()
    for id, old in matching.replaces.items():
        tasks[id] = replace(tasks[id], note=_may_be_a_mended_typo(said[old]))

    bases = {id: _base(backlog, id) for id in tasks if id not in matching.ids}
    folder = slug(source.short_name) + "/"
    if said:
        folder = "".join(next(iter(said)).removeprefix(prefix).rpartition("/")[:2])
    elif alone and not queue.fetch_tickets(prefix + base for base in bases.values()):
        folder = ""
    taken.update(said)
    wanted = {id: prefix + folder + base for id, base in bases.items()}
    ids = matching.ids | _unused(wanted, queue, taken)
    backlog = replace(backlog, tickets=tasks).renamed(ids)
    backlog.aliases = aliases
    return Identified(
        name=name,
        earlier=earlier,
        backlog=backlog,
        queued=queued,
        said=said,
        moved=[ids[id] for id in matching.moved],
        renamed=[(old, ids[new]) for old, new in matching.renamed],
    )


def withdrawn(plan: Identified, forget: bool) -> Iterator[SourceTicket]:
    """The tickets whose tasks the plan no longer has. The unfinished ones are cancelled."""
    for id, said in plan.said.items():
        if id not in plan.backlog.tickets:
            missed = max(origin_of(said).missed, FORGOTTEN if forget else LEFT)
            gone = replace(said, origin=replace(origin_of(said), plan=plan.name, missed=missed))
            is_over = plan.queued[id].status in TERMINAL
            yield gone if is_over else replace(gone, status="cancelled", reason=REMOVED)


def _match(
    backlog: Backlog,
    tasks: dict[TicketId, SourceTicket],
    said: dict[TicketId, SourceTicket],
    queued: dict[TicketId, Ticket],
) -> Matching:
    if backlog.traits.lasting_ids:
        return match_by_id(tasks, said)
    headings = (
        found for text in backlog.source.texts().values() for found in _HEADING.findall(text)
    )
    return match_by_title(tasks, said, queued, headings)


def _may_be_a_mended_typo(finished: SourceTicket) -> str:
    return (
        f"In the plan, this task stands where {finished.title!r} stood, which is finished "
        f"(ticket {finished.id}). The new title may only mend a typo. "
        "If so, and the work is done already, change nothing and answer no_change."
    )


def _base(backlog: Backlog, id: TicketId) -> str:
    return backlog.keys.get(id) or slug(backlog.tickets[id].title)


def _tickets_of(plan: str, queue: Source) -> dict[TicketId, Ticket]:
    return queue.fetch_tickets(queue.listed(lists.FROM_PLAN + plan))


def _worktree_of(tickets: dict[TicketId, Ticket]) -> str:
    origins = map(origin_of, tickets.values())
    return next((origin.worktree for origin in origins if not origin.missed), "")


def _check_same_file(source: Input, queued: dict[TicketId, Ticket]) -> None:
    """Worktrees share a queue, and two plans of one path would cancel each other's tickets."""
    if (root := source.checkout.other_worktree(_worktree_of(queued))) is None:
        return
    theirs = Input(root / source.plan_name)
    try:
        theirs.reload(time.time())
    except BadInput:  # it may only be on another branch for now
        is_free = all(ticket.finished for ticket in queued.values())
    else:
        is_free = theirs.contents == source.contents
    if not is_free:
        cause = f"{source.name} is not the plan that this queue has from {theirs.name}."
        hint = "Give this worktree a queue of its own with --queue NAME."
        raise BadInput("other_worktree", cause, hint)


def _under_another_name(
    backlog: Backlog, name: str, queue: Source, taken: set[TicketId]
) -> tuple[str, dict[TicketId, Ticket]]:
    """The plan that a new file is a renaming of. What is piped in has no name to go by at all, so
    it is the plan that has most of its titles."""
    source, variant = backlog.source, name.partition("\n")[2]
    titles = _titles(backlog.tickets.values())
    found: tuple[str, dict[TicketId, Ticket]] = name, {}
    most = len(titles) // 2 if source.is_stream else 0
    heads = queue.fetch_tickets(queue.listed(lists.PLAN_HEADS, newest_first=True)).values()
    origins = (origin_of(head) for head in heads if not origin_of(head).missed)
    for other, worktree in {origin.plan: origin.worktree for origin in origins}.items():
        if other.partition("\n")[2] != variant:
            continue
        root = source.checkout.other_worktree(worktree) or source.root
        if source.is_stream or not os.path.exists(root / path_of(other)):
            known = _tickets_of(other, queue)
            theirs = _titles([ticket for ticket in known.values() if not origin_of(ticket).missed])
            fits = source.is_stream or is_renaming(theirs, titles)
            if fits and len(titles & theirs) > most and taken.isdisjoint(known):
                found, most = (other, known), len(titles & theirs)
    return found


def _titles(tickets: Iterable[Ticket | SourceTicket]) -> set[str]:
    """Those of the tasks. Plans from one tool share their headings."""
    listed = list(tickets)
    parents = {ticket.parent for ticket in listed}
    return {plain_title(ticket.title) for ticket in listed if ticket.id not in parents}


def _with_origins(backlog: Backlog, plan: Origin) -> Iterator[tuple[TicketId, SourceTicket]]:
    last: dict[TicketId | None, str] = {}
    for id, ticket in backlog.tickets.items():
        key, follows = backlog.keys.get(id, ""), last.get(ticket.parent, "")
        last[ticket.parent] = title_digest(ticket.title)
        origin = replace(plan, key=key, follows=follows, ticked=ticket.status in TERMINAL)
        yield id, replace(ticket, origin=origin)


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
