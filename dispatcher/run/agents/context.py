"""The choice among fresh, fork and resume, by lowest expected cost. No I/O.

A warm start is spared most of the epic's reading, but pays for what it carries on every turn, and
at the full price if the provider's cache has lost it. So three things decide, and each is learnt
from the queue's attempts: how many turns the work takes, how much a warm start reads again, and
whether it hits the cache.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, median_high

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.run.config import Strategy
from events.attempts import CACHE_READ, CACHE_WRITE, OUTPUT
from events.measures import Context, Measures, Phase
from events.values import Millis

HISTORY = 100
"""How many of the latest attempts the choice looks at."""
STALE = 0.5
"""A point is not used once more than this share of what it read has changed."""

# Until the queue has shown otherwise: figures of real tasks, whose source is in docs/cost.md.
USUAL_BASE = 13_000
USUAL_PROMPT = 1_000
USUAL_REREAD = 0.2
USUAL_REREAD_TURNS = 0.56
_USUAL_WORK = Phase(turns=25, tokens=21_000, output=7_400)

_HALF_LIFE = 15  # attempts after which a measure counts half
_WEIGHTS = [0.5 ** (age / _HALF_LIFE) for age in range(HISTORY)]
_HOPE = 0.1  # what the usual figures count, against 1 for the latest measure
_FIRST_TRIES = 2  # warm starts that a new queue risks before any has paid
_WORTH_A_TRY = 0.97  # what a try must promise to cost, in fresh starts
_RETRY_AFTER = 20  # attempts, at the least
_RETRY_BUDGET = 0.003  # the share of a run's cost that trying again is expected to lose
# Providers keep a cache for five minutes or an hour. For each: the longest idle time, and the
# chance that what was still cached in the band before is cached in this one.
_CACHE_BANDS = ((300_000, 1.0), (3_600_000, 0.5), (math.inf, 0.0))
_NOUNS = {"fork": "a fork", "resume": "a resumed conversation"}

_Starts = list[tuple[float, Measures]]
"""Warm starts, newest first, each with how much it counts."""


class Prices(Struct, frozen=True, kw_only=True):
    """What a token costs, in input tokens."""

    cache_read: float = CACHE_READ
    cache_write: float = CACHE_WRITE
    output: float = OUTPUT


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


def measure(turns: Sequence[Turn], offer: Offer, context: Context) -> Measures | None:
    """What a conversation showed, given how it really started. None if it had no turn."""
    if not turns:
        return None
    point = offer.point(context)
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


def choose(offer: Offer, history: Sequence[Measures], strategy: Strategy = "auto") -> Choice:
    """`history` is what the queue's attempts measured, oldest first."""
    if strategy == "fresh":
        return Choice("fresh", "The run was given --context fresh.")
    warm: tuple[Context, ...] = ("fork", "resume") if strategy == "auto" else (strategy,)
    offered = {context: point for context in warm if (point := offer.point(context))}
    if not offered:
        return Choice("fresh", "There is no earlier conversation in its epic to start from.")
    usable = {context: point for context, point in offered.items() if point.changed <= STALE}
    if not usable:
        return Choice("fresh", "Most of what the epic's conversation read has changed since.")
    if strategy != "auto":
        return Choice(strategy, f"The run was given --context {strategy}.")

    past = [each for each in reversed(history[-HISTORY:]) if each.program == offer.program]
    fresh = _usual_fresh_start(offer.fork, past)
    evidence = _Evidence.of(
        [(_WEIGHTS[n], it) for n, it in enumerate(past) if it.context != "fresh"]
    )
    options = [_weigh(*each, offer, past, fresh, evidence) for each in usable.items()]
    options.sort(key=lambda option: option.expected.cost)
    begun = [*(each.context for each in past), *offer.under_way]
    may_experiment = len(begun) - begun.count("fresh") < _FIRST_TRIES
    for option in options:
        if option.pays and (option.tries or may_experiment):
            return Choice(option.context, option.why())
    for option in options:
        if option.worth_another_try:
            return Choice(option.context, option.why_again())
    return Choice("fresh", options[0].why_not())


class _Evidence(Struct, frozen=True, kw_only=True):
    """Warm starts, the shares of the reading that they repeated, and the size of their prompts."""

    starts: _Starts
    reread: float
    reread_turns: float
    prompt: float

    @classmethod
    def of(cls, starts: _Starts) -> "_Evidence":
        tokens = [(weight, it.priming.tokens, it.reading.tokens) for weight, it in starts]
        turns = [(weight, it.priming.turns, it.reading.turns) for weight, it in starts]
        prompts = [(weight, it.sent - it.carried, 1) for weight, it in starts]
        return cls(
            starts=starts,
            reread=_share(tokens, USUAL_REREAD),
            reread_turns=_share(turns, USUAL_REREAD_TURNS),
            prompt=_share(prompts, USUAL_PROMPT),
        )


class _Estimate(Struct, frozen=True, kw_only=True):
    """A warm start's cost in fresh starts, and the shares that it rests on."""

    cost: float
    cached: float
    reread: float


class _Option(Struct, frozen=True, kw_only=True):
    """One way to start warm. `tries` counts the measured attempts that started so."""

    context: Context
    expected: _Estimate
    tries: int
    worth_another_try: bool

    @property
    def pays(self) -> bool:
        return self.expected.cost < (1 if self.tries else _WORTH_A_TRY)

    def why(self) -> str:
        grounds = f"going by {self.tries} earlier" if self.tries else "but none is measured yet"
        return f"{_NOUNS[self.context].capitalize()} should cost {self._ratio}, {grounds}."

    def why_again(self) -> str:
        return f"Trying {_NOUNS[self.context]} again, to see whether it has begun to pay."

    def why_not(self) -> str:
        noun, expected = _NOUNS[self.context], self.expected
        if self.pays:
            return (
                f"{noun.capitalize()} might pay, but enough warm starts have been risked for now."
            )
        cause = "it carries about as much as it saves in reading, or more"
        if expected.cached < 0.5:
            cause = "the provider is unlikely to have it cached"
        elif expected.reread > 2 * USUAL_REREAD:
            cause = f"it would read {expected.reread:.0%} as much again"
        return f"{noun.capitalize()} would cost {self._ratio}: {cause}."

    @property
    def _ratio(self) -> str:
        return f"{self.expected.cost:.2f} times as much as a fresh start"


def _weigh(
    context: Context,
    point: Point,
    offer: Offer,
    past: list[Measures],
    fresh: Measures,
    warm: _Evidence,
) -> _Option:
    """`past` is newest first, so a measure's place in it is its age."""
    fresh = replace(fresh, priming=point.reading)
    ages = [age for age, each in enumerate(past) if each.context == context]

    def estimate(evidence: _Evidence) -> _Estimate:
        return _estimate(context, point, fresh, offer.prices, evidence)

    def promising(starts: _Starts) -> bool:
        return context not in offer.under_way and estimate(_Evidence.of(starts)).cost < _WORTH_A_TRY

    expected = estimate(warm)
    if min(ages, default=len(past)) >= max(_RETRY_AFTER, (expected.cost - 1) / _RETRY_BUDGET):
        again = promising([])
    else:  # a try that went well is followed up at once, so that old misses do not hide a change
        again = bool(ages) and promising([(1.0, past[ages[0]])])
    return _Option(
        context=context,
        expected=expected,
        tries=len(ages),
        worth_another_try=again,
    )


def _usual_fresh_start(fork: Point | None, past: list[Measures]) -> Measures:
    """What the ticket would measure if it started fresh, leaving out its reading."""
    fresh = [each for each in past if each.context == "fresh"]
    sent, cached = fork.tokens - fork.reading.tokens if fork else USUAL_BASE + USUAL_PROMPT, 0
    if fresh:
        sent = round(fmean([each.sent for each in fresh]))
        cached = median_high([each.cached or 0 for each in fresh])
    if not cached:  # a night's first start finds nothing cached; a later one would find this
        warm = (each.cached or 0 for each in past if each.context != "fresh")
        cached = min(sent, min(warm, default=0))
    work = _USUAL_WORK
    if past:
        work = Phase(
            turns=round(fmean([each.work.turns for each in past])),
            tokens=round(fmean([each.work.tokens for each in past])),
            output=round(fmean([each.work.output for each in past])),
        )
    return Measures(sent=sent, cached=cached, work=work)


def _estimate(
    context: Context, point: Point, fresh: Measures, prices: Prices, evidence: _Evidence
) -> _Estimate:
    reading, always_cached = point.reading, fresh.cached or 0
    reread = max(evidence.reread, point.changed)
    reread_turns = max(evidence.reread_turns, point.changed)
    # A cache changes its ways all at once, so old hits are forgotten three times as fast.
    alike = [(weight**3, it) for weight, it in evidence.starts if it.context == context]
    cached = _cached_share(point.idle, always_cached, alike)
    warm = Measures(
        sent=point.tokens + max(0, round(evidence.prompt)),
        cached=always_cached + round(cached * max(0, point.tokens - always_cached)),
        priming=reading.part(turns=reread_turns, tokens=reread),
        work=fresh.work,
    )
    cost = _cost(warm, prices) / (_cost(fresh, prices) or 1)
    return _Estimate(cost=cost, cached=cached, reread=reread)


def _cached_share(idle: Millis, always_cached: int, starts: _Starts) -> float:
    """How much of a carried conversation the cache still holds after this long. A program that
    does not say is taken to have missed."""
    share, shortest = 1.0, 0.0
    for longest, survives in _CACHE_BANDS:
        hits = [
            (weight, max(0, (it.cached or 0) - always_cached), it.carried - always_cached)
            for weight, it in starts
            if shortest <= it.idle < longest
        ]
        share, shortest = min(1.0, _share(hits, share * survives)), longest
        if idle < longest:
            break
    return share


def _share(samples: Iterable[tuple[float, int, int]], usual: float) -> float:
    """The weighted sum of the parts over that of the wholes, drawn a little toward `usual`."""
    weights = parts = wholes = hope = 0.0
    for weight, part, whole in samples:
        if whole > 0:
            hope = hope or _HOPE * weight  # the newest counts most
            weights += weight
            parts += weight * part
            wholes += weight * whole
    return (weights * parts / wholes + hope * usual) / (weights + hope) if weights else usual


def _cost(measures: Measures, prices: Prices) -> float:
    """In input tokens. Each turn reads the whole context, and each token is written once."""
    size, read, output = measures.sent, 0.0, 0
    for phase in (measures.priming, measures.work):
        read += phase.turns * size + phase.tokens * max(0, phase.turns - 1) / 2
        size += phase.tokens
        output += phase.output
    written = size - (measures.cached or 0)
    extra_for_writing = prices.cache_write - prices.cache_read
    return read * prices.cache_read + written * extra_for_writing + output * prices.output
