"""The tasks that an agent added to its copy of a plan."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping

from dispatcher.imports.backlog import Backlog, read_backlog
from dispatcher.imports.files import Input
from dispatcher.imports.options import Options
from dispatcher.imports.titles import plain_title
from events.attempts import NewTicket
from events.errors import BadInput
from events.limits import SUBTASKS
from events.values import TERMINAL, SourceTicket, TicketId

Contents = bytes | Mapping[str, bytes]
"""A file's bytes, or those of a Backlog.md folder's files, by paths like `tasks/task-1.md`."""


def added_tasks(
    name: str, before: Contents, after: Contents, options: Options
) -> tuple[NewTicket, ...]:
    """The unfinished tasks that `after` has and `before` lacks, up to as many as can be filed.

    It reads no file, and gives none if either cannot be understood. Of a folder, the files that
    changed are enough. A task that was only moved, ticked or renumbered was not added.
    """
    try:
        new = _read(name, after, options)
        added = _added(_read(name, before, options), new) if before else dict(new.tickets)
    except (BadInput, MemoryError):
        return ()
    parents = {ticket.parent for ticket in new.tickets.values()}
    work = (t for t in added.values() if not (t.epic or t.id in parents or t.status in TERMINAL))
    titles = {ticket.id: ticket.title for ticket in list(work)[:SUBTASKS]}

    def follow_up(ticket: SourceTicket) -> NewTicket:
        blockers = dict.fromkeys(titles[id] for id in ticket.after if id in titles)
        return NewTicket(ticket.title, ticket.body, tuple(blockers))

    return tuple(follow_up(added[id]) for id in titles)


def _read(name: str, contents: Contents, options: Options) -> Backlog:
    return read_backlog(Input.holding(name, contents), options)


def _added(old: Backlog, new: Backlog) -> dict[TicketId, SourceTicket]:
    """Each task of `old` accounts for one of `new`, ticked ones first."""
    olds = old.tickets
    news = dict(sorted(new.tickets.items(), key=lambda each: each[1].status not in TERMINAL))
    signatures = (_id,) if new.traits.lasting_ids else (_place, _title)
    for signature in signatures:
        olds, news = _less(olds, old, news, new, signature), _less(news, new, olds, old, signature)
    return {id: ticket for id, ticket in new.tickets.items() if id in news}


def _less(
    ours: dict[TicketId, SourceTicket],
    our_plan: Backlog,
    theirs: dict[TicketId, SourceTicket],
    their_plan: Backlog,
    signature: Callable[[SourceTicket, Backlog], Hashable],
) -> dict[TicketId, SourceTicket]:
    spare = Counter(signature(ticket, their_plan) for ticket in theirs.values())
    left = {}
    for id, ticket in ours.items():
        spare[alike := signature(ticket, our_plan)] -= 1
        if spare[alike] < 0:
            left[id] = ticket
    return left


def _id(ticket: SourceTicket, plan: Backlog) -> Hashable:
    """A table without ids makes them of a title and a parent, and a row may only have moved."""
    return _title(ticket, plan) if "id" in plan.absent else ticket.id


def _place(ticket: SourceTicket, plan: Backlog) -> Hashable:
    section = plan.tickets.get(ticket.parent or "")
    return section and plain_title(section.title), plain_title(ticket.title)


def _title(ticket: SourceTicket, _plan: Backlog) -> Hashable:
    return plain_title(ticket.title)
