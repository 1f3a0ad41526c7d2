"""The order in which commits land, and whose failure counts. There is no I/O here.

Each candidate is made on top of the one ahead, so all can be verified at once. With the tip at T:

    T <- a <- b <- c    three are being verified
    T <- a              b fails and leaves; c held b's change, so it is stale
    T <- a <- c'        c is made again. b waits, since the fault may be a's
    a <- c'             a lands, and now b's failure counts. Had a failed, b would be made again
"""

from enum import Enum, auto

from msgspec import Struct


class Candidate(Struct, frozen=True, eq=False, kw_only=True):
    """A commit that the branch could move to, from `onto`."""

    commit: str
    onto: str


class Turn(Enum):
    NOW = auto()
    """All that was ahead has landed."""
    LATER = auto()
    STALE = auto()
    """Something ahead will not land, or the branch was moved by somebody else."""


class MergeQueue:
    def __init__(self, tip: str) -> None:
        self.tip = tip
        self._line: list[Candidate] = []
        self._tips = {tip}

    @property
    def top(self) -> str:
        """What the next candidate must be made on."""
        return self._line[-1].commit if self._line else self.tip

    def join(self, candidate: Candidate) -> None:
        """One that was made on what is no longer the top is stale from the start."""
        if candidate.onto == self.top:
            self._line.append(candidate)

    def leave(self, candidate: Candidate) -> None:
        """It will not land, so neither can those behind it."""
        if candidate in self._line:
            del self._line[self._line.index(candidate) :]

    def moved(self, tip: str) -> None:
        """The branch is seen to point here."""
        if tip != self.tip:
            landed = bool(self._line) and self._line[0].commit == tip
            self._line = self._line[1:] if landed else []
            self.tip = tip
            self._tips.add(tip)

    def turn_to_land(self, candidate: Candidate) -> Turn:
        if candidate not in self._line:
            return Turn.STALE
        return Turn.NOW if candidate is self._line[0] else Turn.LATER

    def turn_to_fail(self, onto: str) -> Turn:
        """Whether a conflict or a failed check on top of this commit counts."""
        if onto in self._tips:
            return Turn.NOW
        return Turn.LATER if any(each.commit == onto for each in self._line) else Turn.STALE
