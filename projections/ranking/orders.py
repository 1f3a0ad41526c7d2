"""Named, sorted collections of text, with a journal of what Redis has yet to learn."""

from bisect import bisect_right, insort
from typing import Union

from sortedcontainers import SortedList

# Most orders are tiny, and a list is a tenth the size of a SortedList and quicker below this.
_LIST_LIMIT = 512

Order = Union[list[str], "SortedList[str]"]


def member(name: str, entry: str) -> str:
    """An entry as it stands in a sorted set that holds many orders."""
    return f"{name}\0{entry}"


class Orders:
    """An order exists while it has an entry."""

    def __init__(self) -> None:
        self.named: dict[str, Order] = {}
        # Members to add (True) or remove; a change that is undone before a commit cancels out.
        self.journal: dict[str, bool] | None = None

    def add(self, name: str, entry: str) -> str | None:
        """Insert an entry. Returns the head that the order had before."""
        if self.journal is not None:
            self._note(self.journal, f"{name}\0{entry}", True)
        order = self.named.get(name)
        if order is None:
            self.named[name] = [entry]
            return None
        head = order[0]
        if isinstance(order, list):
            insort(order, entry)
            if len(order) > _LIST_LIMIT:
                self.named[name] = SortedList(order)
        else:
            order.add(entry)
        return head

    def remove(self, name: str, entry: str) -> str | None:
        """Take an entry out. Returns the head that the order has after."""
        if self.journal is not None:
            self._note(self.journal, f"{name}\0{entry}", False)
        order = self.named[name]
        order.remove(entry)
        if order:
            return order[0]
        del self.named[name]
        return None

    def swap(self, name: str, old: str | None, new: str | None) -> tuple[str | None, str | None]:
        """Replace one entry by another; either may be absent. Returns the head before and after."""
        order = self.named.get(name)
        before = after = order[0] if order else None
        if new is not None:
            self.add(name, new)
            after = new if before is None or new < before else before
        if old is not None:
            after = self.remove(name, old)
        return before, after

    def following(self, name: str, past: str, count: int) -> list[str]:
        """Up to `count` of an order's entries beyond `past`."""
        order = self.named.get(name, [])
        start = bisect_right(order, past) if isinstance(order, list) else order.bisect_right(past)
        return order[start : start + count]

    @staticmethod
    def _note(journal: dict[str, bool], changed: str, present: bool) -> None:
        if journal.pop(changed, None) is None:
            journal[changed] = present
