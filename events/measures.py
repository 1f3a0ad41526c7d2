"""What an attempt measured of its conversation. The choice of context learns from these."""

from typing import Literal

from events.values import Millis, Value

Context = Literal["fresh", "fork", "resume"]
"""What a conversation starts from: nothing, the epic's priming turn, or the last ticket's end."""


class Phase(Value, frozen=True):
    """A stretch of a conversation. `tokens` is the growth of its context, `output` included."""

    turns: int = 0
    tokens: int = 0
    output: int = 0
    took: Millis = 0

    def part(self, turns: float, tokens: float) -> "Phase":
        """These shares of it. Time goes with the turns."""
        return Phase(
            turns=round(self.turns * turns),
            tokens=round(self.tokens * tokens),
            output=round(self.output * tokens),
            took=round(self.took * turns),
        )


class Measures(Value, frozen=True):
    """One conversation's sizes, in tokens. Repairs are left out."""

    program: str = ""
    """Which agent program it was. What one has shown says nothing about another."""
    context: Context = "fresh"
    sent: int = 0
    """The whole context of the first turn."""
    cached: int | None = None
    """How much of that the provider had in its cache, if the program says."""
    carried: int = 0
    """How much of that was the earlier conversation, as `Point.tokens` had it."""
    idle: Millis = 0
    """How long the earlier conversation had lain unused."""
    reading: Phase = Phase()
    """What the earlier conversation began with: a priming turn, or all before its first edit."""
    priming: Phase = Phase()
    """Everything before the first edit. Against `reading`, it shows how much was read again."""
    work: Phase = Phase()
    """The first edit and everything after it."""

    @property
    def last_size(self) -> int:
        """The context at the conversation's end."""
        return self.sent + self.priming.tokens + self.work.tokens
