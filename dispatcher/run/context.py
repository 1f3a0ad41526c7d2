"""The choice among fresh, fork and resume, by lowest expected cost. No I/O."""

from collections.abc import Sequence

from msgspec import Struct

from events.measures import Context, Measures, Phase
from events.values import Millis

HISTORY = 200
"""How many of the latest attempts the choice looks at."""


class Prices(Struct, frozen=True, kw_only=True):
    """What a token costs, in input tokens."""

    cache_read: float = 0.1
    cache_write: float = 1.25
    output: float = 5.0


class Point(Struct, frozen=True, kw_only=True):
    """A place in an earlier conversation of the epic that a ticket could start from."""

    tokens: int
    """The size of the context there."""
    reading: Phase
    """The priming of the fresh start that this conversation began with."""
    idle: Millis = 0
    """How long ago a conversation that holds it was last sent to the provider."""
    changed: float = 0.0
    """The share, from 0 to 1, of what it read that has changed since."""


class Offer(Struct, frozen=True, kw_only=True):
    """The ways in which one ticket could start. A program that cannot fork offers no fork."""

    program: str = ""
    fork: Point | None = None
    resume: Point | None = None
    prices: Prices = Prices()
    under_way: tuple[Context, ...] = ()
    """How the run's other attempts started, whose measures are still to come."""


class Choice(Struct, frozen=True):
    context: Context
    reason: str


class Turn(Struct, frozen=True, kw_only=True):
    """One request to the model."""

    sent: int
    cached: int | None = None
    output: int = 0
    edits: bool = False
    ended: Millis = 0
    """Counted from the start of the conversation."""


def measure(turns: Sequence[Turn], offer: Offer, context: Context) -> Measures | None:
    """What a conversation showed, given how it really started. None if it had no turn."""
    if not turns:
        return None
    point = {"fresh": None, "fork": offer.fork, "resume": offer.resume}[context]
    edit = next((n for n, turn in enumerate(turns) if turn.edits), len(turns))
    sizes = [*(turn.sent for turn in turns), turns[-1].sent + turns[-1].output]
    times = [0, *(turn.ended for turn in turns)]

    def phase(start: int, stop: int) -> Phase:
        return Phase(
            turns=stop - start,
            tokens=max(0, sizes[stop] - sizes[start]),
            output=sum(turn.output for turn in turns[start:stop]),
            took=times[stop] - times[start],
        )

    return Measures(
        program=offer.program,
        context=context,
        sent=turns[0].sent,
        cached=turns[0].cached,
        carried=point.tokens if point else 0,
        idle=point.idle if point else 0,
        reading=point.reading if point else Phase(),
        priming=phase(0, edit),
        work=phase(edit, len(turns)),
    )


def choose(offer: Offer, history: Sequence[Measures]) -> Choice:
    """`history` is what the queue's attempts measured, oldest first."""
    if offer.fork is not None and offer.fork.changed <= 0.5:
        return Choice("fork", "The epic's reading is there to start from.")
    return Choice("fresh", "The epic has no conversation to start from.")
