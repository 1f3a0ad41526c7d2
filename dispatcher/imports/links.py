"""Follows each ticket's parent and blockers to the tickets that they name."""

from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.imports.backlog import Backlog
from dispatcher.imports.messages import listing, quoted, some
from dispatcher.imports.mistyped import Titles, is_only_a_number
from dispatcher.imports.words import without_after
from dispatcher.rules.blockers import nearest_id
from events.errors import BadInput
from events.limits import PARENT_LEVELS
from events.values import TERMINAL, SourceTicket, TicketId
from projections.model import Ticket
from projections.queries.source import Source

Parents = Mapping[TicketId, TicketId | None]

_LINKS_FOLLOWED = 500  # into the queue, in search of a cycle that leaves the file and returns


class Tree(Struct, kw_only=True):
    """The tickets of an import's backlogs, with every parent before its children.

    `parents` is in that order too, and takes in `outside`: the queued tickets that they refer to.
    """

    backlogs: list[Backlog]
    tickets: dict[TicketId, SourceTicket] = {}
    parents: dict[TicketId, TicketId | None] = {}
    outside: dict[TicketId, Ticket] = {}
    dropped_parents: dict[TicketId, str] = {}
    dropped_blockers: dict[str, None] = {}
    prose: dict[str, None] = {}
    """Each X of an `(after X)` that is no task."""
    missing_blockers: dict[str, None] = {}
    withdrawn: dict[TicketId, SourceTicket] = {}
    """Tickets that came from one of the plans, and are no longer in it."""

    def backlog_of(self, id: TicketId) -> Backlog:
        return next(backlog for backlog in self.backlogs if id in backlog.tickets)

    def mentions(self, id: TicketId) -> bool:
        deleted = any(id in backlog.deleted for backlog in self.backlogs)
        return deleted or id in self.tickets or id in self.withdrawn

    def notes(self) -> list[str]:
        nowhere = "that are in neither the file nor the queue"
        parents = (f"{parent} (of {id})" for id, parent in self.dropped_parents.items())
        waiting = "Their tickets wait until you import them, or pass --ignore-missing-blockers."
        several = len(self.backlogs) > 1
        return [
            *(f"{b.source.name}: " * several + note for b in self.backlogs for note in b.notes),
            *listing(f"Dropped parents {nowhere}", parents),
            *listing(f"Ignored blockers {nowhere}", self.dropped_blockers),
            *listing(
                "No task has these names, so `(after X)` is only words", map(quoted, self.prose)
            ),
            *listing(f"Blockers {nowhere}", self.missing_blockers, waiting),
        ]


def link(backlogs: list[Backlog], queue: Source, ignore_missing_blockers: bool) -> Tree:
    tree = Tree(backlogs=backlogs)
    for backlog in backlogs:
        tree.tickets |= backlog.tickets
    tree.outside = _outside(tree, queue)
    for backlog in backlogs:
        _choose_parents(backlog, tree)
    parents = {id: t.parent for each in (tree.outside, tree.tickets) for id, t in each.items()}
    order = _parents_first(parents, tree)
    tree.parents = parents
    if order != list(parents):
        tree.parents = {id: parents[id] for id in order}
        tree.tickets = {id: tree.tickets[id] for id in order if id in tree.tickets}
    for backlog in backlogs:
        if backlog.format == "Markdown":
            _tell_prose_from_blockers(backlog, tree, ignore_missing_blockers)
        for id in [id for id, ticket in backlog.tickets.items() if ticket.after]:
            ticket = tree.tickets[id]
            after = tuple(dict.fromkeys(_blockers(ticket, backlog, tree, ignore_missing_blockers)))
            if after != ticket.after:
                tree.tickets[id] = replace(ticket, after=after)
    return tree


def lineage(id: TicketId | None, parents: Parents) -> Iterator[TicketId]:
    while id is not None:
        yield id
        id = parents.get(id)


def _outside(tree: Tree, queue: Source) -> dict[TicketId, Ticket]:
    """The queued tickets that the files name, and those that these need, up to the files again."""
    tickets, ids = tree.tickets, set[str]()
    for backlog in tree.backlogs:
        for ticket in backlog.tickets.values():
            may_have_one = ticket.parent is not None or backlog.format == "beads"
            if may_have_one and not (ticket.parent in tickets or ticket.parent in backlog.aliases):
                ids.update(_candidates(backlog, ticket))
            for name in ticket.after:
                if name not in tickets:
                    ids.update((name, backlog.resolve(name)))
    found: dict[TicketId, Ticket] = {}
    depth = 0
    while level := queue.fetch_tickets(id for id in ids if id not in found and id not in tickets):
        found |= level
        ids = {ticket.parent for ticket in level.values() if ticket.parent is not None}
        if (depth := depth + 1) < _LINKS_FOLLOWED:
            ids.update(id for ticket in level.values() if ticket.waits for id in ticket.after)
    return found


def _candidates(backlog: Backlog, ticket: SourceTicket) -> Iterator[str]:
    if ticket.parent is not None:
        for name in (ticket.parent, *backlog.other_parents.get(ticket.id, ())):
            yield name
            yield backlog.resolve(name)
    if backlog.format == "beads" and "." in ticket.id:
        yield ticket.id.rpartition(".")[0]


def _choose_parents(backlog: Backlog, tree: Tree) -> None:
    tickets, dotted = tree.tickets, backlog.format == "beads"
    for id, ticket in backlog.tickets.items():
        parent = ticket.parent
        if parent not in tickets and (parent is not None or (dotted and "." in id)):
            known = (
                name
                for name in _candidates(backlog, ticket)
                if name in tickets or (name in tree.outside and name not in backlog.deleted)
            )
            parent = next(known, None)
            if parent is None and ticket.parent is not None:
                if _must_exist(ticket, backlog):
                    raise _unknown("parent", ticket.parent, ticket, backlog)
                tree.dropped_parents[id] = ticket.parent
            tickets[id] = replace(ticket, parent=parent)


def without_queued_blockers(backlog: Backlog, queue: Source, aliases: Container[str]) -> Backlog:
    """A task is known by its title, which must not change when its blocker leaves the file."""
    tickets = backlog.tickets
    waiting = (t for t in tickets.values() if t.after) if backlog.format == "Markdown" else ()
    outside = {t.id: [name for name in t.after if name not in tickets] for t in waiting}
    queued = queue.fetch_tickets(name for names in outside.values() for name in names)
    retitled = {
        id: replace(tickets[id], title=without_after(tickets[id].title) or tickets[id].title)
        for id, names in outside.items()
        if names and all(name in queued or name in aliases for name in names)
    }
    return replace(backlog, tickets=tickets | retitled)


def _tell_prose_from_blockers(backlog: Backlog, tree: Tree, ignore_missing: bool) -> None:
    """For each `(after X)` whose X is not in the file. It stays in the title if it is prose."""
    titles = cache(lambda: Titles(ticket.title for ticket in backlog.tickets.values()))
    for id in backlog.tickets:
        ticket = tree.tickets[id]
        outside = [name for name in ticket.after if name not in backlog.tickets]
        unknown = [n for n in outside if tree.parents.keys().isdisjoint((n, backlog.resolve(n)))]
        for name in unknown:
            written = name.removeprefix(backlog.prefix)
            meant = titles().close_to(written)
            meant = None if meant == ticket.title else meant
            if not (meant or is_only_a_number(written)):
                tree.prose[written] = None
            elif _must_exist(ticket, backlog) and not ignore_missing:
                raise _unknown("blocker", name, ticket, backlog, meant)
            else:
                tree.dropped_blockers[name] = None
        if outside:
            after = tuple(name for name in ticket.after if name not in unknown)
            title = ticket.title if unknown else without_after(ticket.title) or ticket.title
            tree.tickets[id] = replace(ticket, title=title, after=after)


def _in_another_plan(name: str, backlog: Backlog, tree: Tree) -> TicketId | None:
    """The one task of the import's other files that has this id of its own."""
    key = name.removeprefix(backlog.prefix)
    found = [id for other in tree.backlogs for id, own in other.keys.items() if own == key]
    return found[0] if len(found) == 1 else None


def _blockers(
    ticket: SourceTicket, backlog: Backlog, tree: Tree, ignore_missing: bool
) -> Iterator[TicketId]:
    parents, traits = tree.parents, backlog.traits
    for name in ticket.after:
        blocker = name if name in parents else backlog.resolve(name)
        if blocker not in parents and backlog.format == "GSD":
            blocker = _in_another_plan(name, backlog, tree) or blocker
        if blocker in backlog.deleted:
            continue
        if blocker in parents:
            # A tracker's parent waits for its descendants anyway.
            if traits.typed or ticket.id not in lineage(blocker, parents):
                yield blocker
        elif _must_exist(ticket, backlog) and not ignore_missing:
            raise _unknown("blocker", name, ticket, backlog)
        elif ticket.status in TERMINAL:
            continue
        elif traits.partial and not ignore_missing:
            tree.missing_blockers[blocker] = None
            yield blocker
        else:
            tree.dropped_blockers[blocker] = None


def _must_exist(ticket: SourceTicket, backlog: Backlog) -> bool:
    """Nothing depends on the links of a plan's finished task, and old ones are often stale."""
    return backlog.traits.typed and not (backlog.traits.plan and ticket.status in TERMINAL)


def _unknown(
    what: str, name: str, ticket: SourceTicket, backlog: Backlog, meant: str | None = None
) -> BadInput:
    others = (other for other in backlog.tickets.values() if other.id != ticket.id)
    names = (other.title if "id" in backlog.absent else other.id for other in others)
    hint = f"Did you mean {meant}?" if meant else nearest_id(name, names)
    if what == "blocker":
        hint = hint or "Correct it, or pass --ignore-missing-blockers."
    cause = f"The {what} {quoted(name)} is in neither the file nor the queue."
    return backlog.fault(ticket.id, cause, hint or "Add it, or correct it.", "unknown_ticket")


def _parents_first(parents: Parents, tree: Tree) -> list[TicketId]:
    """Each family in one run, so that few are cut in two where a slice ends."""
    children: dict[TicketId | None, list[TicketId]] = {}
    for id, parent in parents.items():
        children.setdefault(parent, []).append(id)
    order: list[TicketId] = []

    def visit(siblings: list[TicketId], levels: int) -> None:
        if levels > PARENT_LEVELS:
            cause = f"{quoted(siblings[0])} has more than {PARENT_LEVELS} levels of parents."
            raise fault_among(lineage(siblings[0], parents), tree, cause, "", "too_large")
        for id in siblings:
            order.append(id)
            if id in children:
                visit(children[id], levels + 1)

    visit(children.get(None, []), 0)
    if len(order) < len(parents):
        reached = set(order)
        raise _ring(next(id for id in parents if id not in reached), parents, tree)
    return order


def fault_among(ids: Iterable[TicketId], tree: Tree, cause: str, hint: str, code: str) -> BadInput:
    """On the line of the first of these that is in a file."""
    id = next(id for id in ids if id in tree.tickets)
    return tree.backlog_of(id).fault(id, cause, hint, code)


def _ring(start: TicketId, parents: Parents, tree: Tree) -> BadInput:
    steps: dict[TicketId, int] = {}
    for id in lineage(start, parents):
        if id in steps:
            break
        steps[id] = len(steps)
    ring = list(steps)[steps[id] :]
    named = some(map(quoted, ring))
    cause = f"{quoted(id)} would be its own ancestor; the cycle of parents is {named}."
    return fault_among(ring, tree, cause, "Remove one of those parents.", "bad_input")
