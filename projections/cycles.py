"""Tickets that wait for each other.

A ticket's start needs its parent's start and its blockers' ends. Its end needs its own start and
its children's ends. A cycle is a step that needs itself.
"""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import groupby

from events.values import TicketId

Step = tuple[bool, TicketId]
START, END = False, True

_LONGEST_PATH_SHOWN = 12


def find_cycle(
    unfinished: Mapping[TicketId, tuple[TicketId, ...]],
    parents: Mapping[TicketId, TicketId | None],
) -> list[TicketId]:
    """A path, if any, on which each waits for the next. `unfinished` gives each one's blockers."""
    needs: TopologicalSorter[Step] = TopologicalSorter()
    for id, after in unfinished.items():
        needs.add((END, id), (START, id))
        needs.add((START, id), *((END, blocker) for blocker in after if blocker in unfinished))
        if (parent := parents[id]) is not None and parent in unfinished:
            needs.add((START, id), (START, parent))
            needs.add((END, parent), (END, id))
    try:
        needs.prepare()
    except CycleError as error:
        return [id for id, _ in groupby(id for _, id in reversed(error.args[1]))]
    return []


def path_shown(ids: list[TicketId]) -> str:
    if len(ids) > _LONGEST_PATH_SHOWN:
        half = _LONGEST_PATH_SHOWN // 2
        ids = [*ids[:half], f"({len(ids) - 2 * half} more)", *ids[-half:]]
    return " -> ".join(ids if len(ids) > 1 else ids * 2)
