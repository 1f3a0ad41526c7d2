"""From the files as they were read to the tickets that the queue should hold."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.imports import order, rereading, tasks
from dispatcher.imports.backlog import Backlog, read_backlog
from dispatcher.imports.cycles import check_cycles
from dispatcher.imports.files import Input
from dispatcher.imports.identity import Identified, identify, plan_name, withdrawn
from dispatcher.imports.links import Tree, link
from dispatcher.imports.messages import listing, within_memory
from dispatcher.imports.options import Options
from dispatcher.imports.paths import Paths, inputs_at
from dispatcher.imports.words import slug
from events.errors import BadInput
from events.limits import check_blockers
from events.values import SourceTicket, TicketId
from projections.queries.source import Source
from projections.state import State


class Resolved(Struct, frozen=True, kw_only=True):
    """`names` has the plan's name for each of the files, whether a plan or a tracker's export."""

    tree: Tree
    plans: list[Identified]
    names: dict[Input, str]


def read_tickets(
    paths: Paths, options: Options | None = None, warn: Callable[[str], None] = lambda _: None
) -> list[SourceTicket]:
    """What importing into an empty queue would add: checked, and parents first.

    `warn` hears each note that the import would give.
    """
    with within_memory():
        tree = read_tree(paths, options or Options())
        for note in (*tree.notes(), *check_cycles(tree)):
            warn(note)
    return list(tree.tickets.values())


def read_tree(paths: Paths, options: Options) -> Tree:
    """As for an empty queue."""
    backlogs = []
    for source in inputs_at(paths):
        source.reload(options.now / 1000)
        backlogs.append(read_backlog(source, options))
    return resolve(backlogs, State(indexed=False), options, forget=False).tree


def resolve(backlogs: list[Backlog], queue: Source, options: Options, forget: bool) -> Resolved:
    """With `forget`, a finished task that a plan lacks is a new task if it ever comes back."""
    exports = _kept_apart([backlog for backlog in backlogs if not backlog.traits.plan], options)
    taken = {id for backlog in exports for id in backlog.tickets} if len(backlogs) > 1 else set()
    plans = [
        identify(backlog, queue, options.prefix, taken, alone=len(backlogs) == 1)
        for backlog in backlogs
        if backlog.traits.plan
    ]
    tree = link(exports + [plan.backlog for plan in plans], queue, options.ignore_missing_blockers)
    for plan in plans:
        _apply_plan_rules(plan, tree, options, forget)
    for backlog in exports if options.in_order else ():
        own = _own_tickets(backlog, tree)
        _add_order(backlog, tree, options, order.WorkLeft(own, queue.fetch_tickets(own)))
    _defer_descendants(tree)
    names = {backlog.source: plan_name(backlog, options.prefix) for backlog in backlogs}
    names |= {plan.backlog.source: plan.name for plan in plans}
    return Resolved(tree=tree, plans=plans, names=names)


def _kept_apart(exports: list[Backlog], options: Options) -> list[Backlog]:
    """Where an earlier file has the same id for another ticket, the file's name goes in front."""
    if len(exports) < 2:
        return exports
    titles: dict[TicketId, str] = {}
    apart = []
    for backlog in exports:
        ids, front = {}, options.prefix + slug(backlog.source.short_name) + "/"
        for id, ticket in backlog.tickets.items():
            name = id
            while titles.setdefault(name, ticket.title) != ticket.title:
                ids[id] = name = front + name.removeprefix(options.prefix)
        apart.append(backlog.renamed(ids) if ids else backlog)
    return apart


def _own_tickets(backlog: Backlog, tree: Tree) -> dict[TicketId, SourceTicket]:
    return {id: ticket for id, ticket in tree.tickets.items() if id in backlog.tickets}


def _apply_plan_rules(plan: Identified, tree: Tree, options: Options, forget: bool) -> None:
    gone = {ticket.id: ticket for ticket in withdrawn(plan, forget)}
    tree.withdrawn |= gone
    tickets = _own_tickets(plan.backlog, tree) | gone
    work_left = order.WorkLeft(tickets, plan.queued)
    tree.tickets |= {epic.id: epic for epic in tasks.as_epics(plan, tickets, work_left)}
    doubtful = {t.id: t for t in rereading.in_doubt(plan, _own_tickets(plan.backlog, tree))}
    tree.tickets |= doubtful
    plan.backlog.notes += listing(f"These {rereading.IN_DOUBT}", doubtful, rereading.ADVICE)
    _add_order(plan.backlog, tree, options, work_left)


def _add_order(backlog: Backlog, tree: Tree, options: Options, work_left: order.WorkLeft) -> None:
    if options.in_order is False:
        return
    sequences = order.one_after_another(backlog.tickets.values()) if options.in_order else None
    for steps in sequences or backlog.order:
        present = ([id for id in group if id in tree.tickets] for group in steps)
        for id, blockers in order.blockers_of([group for group in present if group], work_left):
            if blockers:
                after = tuple(dict.fromkeys((*tree.tickets[id].after, *blockers)))
                tree.tickets[id] = replace(tree.tickets[id], after=after)
                try:
                    check_blockers(after)
                except BadInput as error:
                    raise backlog.fault(id, error.message, error.hint, error.code) from None


def _defer_descendants(tree: Tree) -> None:
    deferred = {id: id for backlog in tree.backlogs for id in backlog.deferred}
    for id, ticket in tree.tickets.items() if deferred else ():
        if ticket.parent in deferred:
            deferred[id] = top = deferred[ticket.parent]
            if ticket.status == "open":
                reason = f"{top} is held back: {tree.tickets[top].reason or 'deferred'}"
                tree.tickets[id] = replace(ticket, status="blocked", reason=reason)
