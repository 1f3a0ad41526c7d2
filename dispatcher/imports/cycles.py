"""Finds tickets that would wait for each other, in a whole backlog at once."""

from dispatcher.imports.links import Tree, fault_among, lineage
from events.values import TERMINAL, TicketId
from projections.cycles import find_cycle, path_shown

_MOST_REPORTED = 5


def check_cycles(tree: Tree) -> list[str]:
    """Refuses a cycle that its author can mend. Returns a note on each in a tracker's export."""
    if not any(ticket.after for each in (tree.tickets, tree.outside) for ticket in each.values()):
        return []
    unfinished = {
        id: ticket.after
        for tickets in (tree.outside, tree.tickets)
        for id, ticket in tickets.items()
        if ticket.status not in TERMINAL
    }
    notes: list[str] = []
    while len(notes) < _MOST_REPORTED and (path := _cycle(unfinished, tree)):
        if any(id in tree.tickets and tree.backlog_of(id).traits.typed for id in path):
            cause = f"Each of these would wait for the next, for ever: {path_shown(path)}."
            hint = "Remove a blocker or move a task. Children inherit a parent's blockers."
            raise fault_among(path, tree, cause, hint, "cycle")
        notes.append(f"These wait for each other, so none of them will open: {path_shown(path)}.")
        unfinished |= dict.fromkeys(path, ())
    return notes


def _cycle(unfinished: dict[TicketId, tuple[TicketId, ...]], tree: Tree) -> list[TicketId]:
    return [] if _all_point_back(unfinished, tree) else find_cycle(unfinished, tree.parents)


def _all_point_back(unfinished: dict[TicketId, tuple[TicketId, ...]], tree: Tree) -> bool:
    """Most backlogs name only blockers that stand above, which proves that there is no cycle."""
    passed: set[TicketId] = set()
    for id in tree.parents:
        for blocker in unfinished.get(id, ()):
            if blocker in unfinished and (
                blocker not in passed or blocker in lineage(id, tree.parents)
            ):
                return False
        passed.add(id)
    return True
