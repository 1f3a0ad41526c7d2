"""How a ticket's conversation starts: it forks, unless forks have measured dearer. No I/O."""

from collections.abc import Sequence

from msgspec import Struct

from dispatcher.run.config import Strategy
from events.measures import Context, Measures, Phase
from events.values import Millis

HISTORY = 100
"""How many of the queue's latest attempts are read, of all its agents together."""
REMEMBERED = 20
"""For how many of an agent's attempts a fork that did not pay is held against forking."""
WORTH_PRIMING = 3
"""The fewest open tickets whose forks win back what priming costs."""

_CACHE_LASTS: Millis = 300_000  # at the least
_FEW_TOKENS = 2_000  # a provider may cache in blocks of about a thousand


class Point(Struct, frozen=True, kw_only=True):
    """The end of an earlier conversation of the epic."""

    tokens: int
    """The size of the context there."""
    reading: Phase
    """What that conversation began with: a priming turn, or all before its first edit."""
    idle: Millis = 0
    """How long ago a conversation that holds it was last sent to the provider."""


class Offer(Struct, frozen=True, kw_only=True):
    """The ways in which one ticket could start. `fork` is None until its epic is primed."""

    program: str = ""
    fork: Point | None = None
    resume: Point | None = None
    open_tickets: int = 0
    """In its epic, itself included."""
    obstacle: str = ""
    """Why it cannot prime its epic, if it cannot."""

    def point(self, context: Context) -> Point | None:
        return {"fresh": None, "fork": self.fork, "resume": self.resume}[context]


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


def phase_of(turns: Sequence[Turn], start: int, stop: int) -> Phase:
    """The stretch `turns[start:stop]` of a conversation that has at least one turn."""
    sizes = [*(turn.sent for turn in turns), turns[-1].sent + turns[-1].output]
    times = [0, *(turn.ended for turn in turns)]
    return Phase(
        turns=stop - start,
        tokens=max(0, sizes[stop] - sizes[start]),
        output=sum(turn.output for turn in turns[start:stop]),
        took=times[stop] - times[start],
    )


def first_edit(turns: Sequence[Turn]) -> int:
    """How many turns came before it. Only the use of an editing tool is seen."""
    return next((n for n, turn in enumerate(turns) if turn.edits), len(turns))


def measure(turns: Sequence[Turn], offer: Offer, context: Context) -> Measures | None:
    """What a conversation showed, given how it really started. None if it had no turn."""
    if not turns:
        return None
    point, edit = offer.point(context), first_edit(turns)
    return Measures(
        program=offer.program,
        context=context,
        sent=turns[0].sent,
        cached=turns[0].cached,
        carried=point.tokens if point else 0,
        idle=point.idle if point else 0,
        reading=point.reading if point else Phase(),
        priming=phase_of(turns, 0, edit),
        work=phase_of(turns, edit, len(turns)),
    )


def choose(offer: Offer, history: Sequence[Measures], strategy: Strategy = "auto") -> Choice:
    """`history` is what attempts measured, oldest first, and ends with those under way.

    If the choice is a fork and the offer has none, the epic is to be primed first.
    """
    given = f"The run was given --context {strategy}."
    if strategy == "fresh" or (strategy == "resume" and offer.resume):
        return Choice(strategy, given)
    if strategy == "resume":
        return Choice("fresh", "There is no earlier conversation in its epic to start from.")
    if offer.fork is None and offer.obstacle:
        return Choice("fresh", offer.obstacle)
    if strategy == "fork":
        return Choice("fork", given)
    if offer.fork is None and offer.open_tickets < WORTH_PRIMING:
        return Choice(
            "fresh", f"Its epic has fewer than {WORTH_PRIMING} open tickets to prime for."
        )
    own = [each for each in history if each.program == offer.program]
    if loss := _latest_loss([each for each in own[-REMEMBERED:] if each.context == "fork"]):
        return Choice("fresh", f"A recent fork did not pay: {loss}.")
    return Choice("fork", "No recent fork has shown that forking costs more.")


def _latest_loss(forks: list[Measures]) -> str | None:
    """Why the latest fork that showed whether it paid did not."""
    for n, fork in reversed(list(enumerate(forks))):
        # After a pause a miss is to be expected, and that fork fills the cache for the next.
        is_excused = fork.idle >= _CACHE_LASTS and not (n and _missed(forks[n - 1]))
        if _missed(fork) and not is_excused:
            return "the provider did not have the priming in its cache"
        if not fork.work.turns:  # it has not been seen to edit, so its reading has no known end
            continue
        if _is_much(fork.priming.tokens, fork.reading):
            return (
                f"it read {fork.priming.tokens:,} tokens before its first edit, "
                f"after a priming of {fork.reading.tokens:,}"
            )
        if not _missed(fork):
            return None
    return None


def _missed(fork: Measures) -> bool:
    return fork.cached is not None and _is_much(fork.carried - fork.cached, fork.reading)


def _is_much(tokens: int, priming: Phase) -> bool:
    return tokens > max(priming.tokens / 2, _FEW_TOKENS)
