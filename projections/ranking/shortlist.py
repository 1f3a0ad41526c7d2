"""For a holder that is warm in many parents: which of them has its best ticket, without a look
at each. It is a cache in memory, and no projection."""

from collections.abc import Callable, Iterable, Iterator

from sortedcontainers import SortedList

from events.values import TicketId


class Shortlist:
    """Parents by a bound on their best entry. A claim only makes a family's best worse, so a bound
    stays true until a ticket is added there, and is corrected when it comes to the front."""

    def __init__(self, parents: Iterable[TicketId], best: Callable[[TicketId], str | None]) -> None:
        self._best = best
        self._bound = dict.fromkeys(parents, "")
        self._sorted = SortedList(("", parent) for parent in self._bound)

    def __iter__(self) -> Iterator[str]:
        at = 0
        while at < len(self._sorted):
            bound, parent = self._sorted[at]
            if (best := self._best(parent)) == bound:
                yield bound
                at += 1
            else:
                self.place(parent, best)

    def place(self, parent: TicketId, bound: str | None) -> None:
        """`""` is a bound on anything; None takes the parent out."""
        if (old := self._bound.pop(parent, None)) is not None:
            self._sorted.remove((old, parent))
        if bound is not None:
            self._bound[parent] = bound
            self._sorted.add((bound, parent))
