"""The one ranking: which ready ticket a holder should get first, and why.

Tickets compare by these terms, in turn. `walk.py` finds the best without sorting them all.

| term       | first comes                                     | under                   |
|------------|-------------------------------------------------|-------------------------|
| held       | one that is not held for someone else           | `affinity` and `spread` |
| `urgent`   | a P0 that has waited too long                   | `spread`                |
| `warm`     | one in a parent where the holder is warm        | `affinity` and `spread` |
| `priority` | the lower number                                | every policy            |
| `spread`   | of cold ones, that with the least crowding      | `spread`                |
| `awaited`  | of cold ones, one that others wait for          | `spread`                |
| `age`      | the older, and then by id                       | every policy            |
"""

from collections.abc import Iterator

from events.values import Filters, Holder, Millis, Settings, Term
from projections.ranking.view import View
from projections.ranking.walk import Ranked, TooManyDetours, Walk

__all__ = ["Ranked", "View", "deciding_term", "rank"]


def rank(
    view: View, holder: Holder | None, filters: Filters, now: Millis, warm_only: bool = False
) -> Iterator[Ranked]:
    """The ready tickets that pass the filters, best first, worked out as they are asked for."""
    given = set()
    try:
        for ranked in Walk(view, holder, filters, now).through_lanes(warm_only):
            given.add(ranked.ticket.id)
            yield ranked
    except TooManyDetours:
        for ranked in Walk(view, holder, filters, now).through_families():
            if ranked.ticket.id not in given:
                yield ranked


def deciding_term(settings: Settings, top: Ranked, runner_up: Ranked | None) -> Term:
    if top.urgent:
        return "urgent"
    if top.warm and settings.policy != "cold":
        return "warm"
    if runner_up is None:
        return "age"
    if top.ticket.priority != runner_up.ticket.priority:
        return "priority"
    if top.crowding != runner_up.crowding:
        return "spread"
    return "awaited" if top.awaited != runner_up.awaited else "age"
