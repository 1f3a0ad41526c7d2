"""How much of a conversation's reading its forks carry. No I/O.

The first ticket of an epic reads for the epic and for itself, and every turn of every fork would
pay for both. The first fork shows how much a ticket reads for itself, so that much is left off
the end, if it took about as many turns there. If a later fork then reads a file that was left off,
the cut moves back past that file.
"""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from events.measures import Phase


class Stop(Struct, frozen=True, kw_only=True):
    """A place where the conversation can be forked, with the size of the context there."""

    mark: str
    tokens: int
    files: frozenset[str]
    """Those read since the stop before."""


class Reading(Struct, frozen=True):
    stops: tuple[Stop, ...]
    cut: int | None = None
    """How many stops a fork carries. Until a fork has shown how many it needs, all of them."""

    @property
    def carried(self) -> tuple[Stop, ...]:
        return self.stops[: self.cut]

    def after_a_fork(self, priming: Phase, files_read: Collection[str]) -> "Reading":
        if self.cut is None:
            shared = self.stops[-1].tokens - priming.tokens
            distances = [abs(stop.tokens - shared) for stop in self.stops]
            cut = 1 + distances.index(min(distances))
            alike = 2 * (len(self.stops) - cut) >= priming.turns
            return replace(self, cut=cut if alike else len(self.stops))
        missed = [
            n for n, stop in enumerate(self.stops, 1) if not stop.files.isdisjoint(files_read)
        ]
        return replace(self, cut=max([self.cut, *missed]))
