"""How much of a conversation's reading its forks carry. No I/O.

The first ticket of an epic reads for the epic and for itself, and every turn of every fork would
pay for both. The first fork shows how much a ticket reads for itself, so that much is left off
the end, if the end is like it in turns and tokens, and more so than the beginning is. If a later
fork then reads a file that was left off, the cut moves back past that file.
"""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from events.measures import Phase

_ALIKE = 0.5  # the most that turns and tokens may differ, as shares, added together


class Stop(Struct, frozen=True, kw_only=True):
    """A place where the conversation can be forked, with the size of the context there."""

    mark: str
    tokens: int
    files: frozenset[str]
    """Those read since the stop before."""


class Reading(Struct, frozen=True):
    start: int
    """The size of the context before it."""
    stops: tuple[Stop, ...]
    cut: int | None = None
    """How many stops a fork carries. Until a fork has shown how many it needs, all of them."""

    @property
    def carried(self) -> tuple[Stop, ...]:
        return self.stops[: self.cut]

    def after_a_fork(self, priming: Phase, files_read: Collection[str]) -> "Reading":
        if self.cut is None:
            return replace(self, cut=self._first_cut(priming))
        missed = [
            n for n, stop in enumerate(self.stops, 1) if not stop.files.isdisjoint(files_read)
        ]
        return replace(self, cut=max([self.cut, *missed]))

    def _first_cut(self, own: Phase) -> int:
        def unlikeness(turns: int, tokens: int) -> float:
            return abs(turns / (own.turns or 1) - 1) + abs(tokens / (own.tokens or 1) - 1)

        count, end = len(self.stops), self.stops[-1].tokens
        places = list(enumerate(self.stops, 1))
        as_beginning = min(unlikeness(n, stop.tokens - self.start) for n, stop in places)
        as_end, cut = min((unlikeness(count - n, end - stop.tokens), n) for n, stop in places)
        return cut if as_end < min(as_beginning, _ALIKE) else count
