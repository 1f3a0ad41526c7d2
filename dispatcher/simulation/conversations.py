"""Modelled conversations with a provider: how each ticket starts, and what it costs.

It does what the drivers do. An epic keeps one fork point, where its priming turn ended, and one
resume point, where its latest conversation ended. Any agent may start from either.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from random import Random
from statistics import fmean
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.run.agents.context import REMEMBERED, Choice, Offer, Point, Turn, choose, measure
from dispatcher.run.config import Strategy
from dispatcher.simulation.model import Job
from dispatcher.simulation.shapes import Shapes
from events.attempts import CACHE_READ, CACHE_WRITE, OUTPUT, Report, Usage
from events.measures import Context, Measures, Phase
from events.values import Millis, TicketId

STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
Cache = Literal["prefix", "end", "none"]
"""What stays cached between tickets: every part of a conversation, only its end, or nothing."""

_ENOUGH_TO_DRAW_FROM = 5
_LONGEST = 160_000  # tokens; a longer conversation has no room for another ticket
# Figures of real tasks, whose source is in docs/cost.md.
_BASE, _PROMPT = 13_000, 1_000
_REREAD, _REREAD_TURNS = 0.2, 0.56


class Prices(Struct, frozen=True, kw_only=True):
    """What a token costs, in input tokens."""

    cache_read: float = CACHE_READ
    cache_write: float = CACHE_WRITE
    output: float = OUTPUT


class World(Struct, frozen=True, kw_only=True):
    """The provider, the agent program and the tickets. The choice of context is told none of it."""

    input_price: float = 3.0
    """In dollars for a million tokens."""
    prices: Prices = Prices()
    cache: Cache = "prefix"
    cache_ttl: Millis = 300_000
    base_tokens: int = _BASE
    """What the program sends before the prompt: its instructions and tools."""
    cached_base: int = 10_000
    """How much of that is the same in every conversation, and so is always cached."""
    reread: float = _REREAD
    forks: bool = True
    shapes: Shapes = Shapes()
    shapes_give_times: bool = True
    """Otherwise each job takes as long as it says itself."""

    @classmethod
    def measured(cls, history: Iterable[Measures]) -> "World":
        """With the shapes and the base of these fresh starts, if there are enough of them."""
        fresh = [each for each in history if each.context == "fresh" and each.work.turns]
        if len(fresh) < _ENOUGH_TO_DRAW_FROM:
            return cls()
        name = f"this queue's last {len(fresh)} fresh starts"
        return cls(
            base_tokens=max(0, round(fmean(each.sent for each in fresh)) - _PROMPT),
            cached_base=round(fmean(each.cached or 0 for each in fresh)),
            shapes=Shapes(name, [each.priming for each in fresh], [each.work for each in fresh]),
        )

    def cost_usd(self, usage: Usage) -> float:
        prices = self.prices
        cache = usage.cache_read * prices.cache_read + usage.cache_write * prices.cache_write
        return (usage.input + cache + usage.output * prices.output) * self.input_price / 1e6


class Conversation(Struct, kw_only=True):
    """One ticket's conversation. `holds` are the points that it keeps cached while it runs.

    It begins after a `delay`, in which its epic is primed. If it did that, it has paid for that.
    """

    job: Job
    choice: Choice
    measures: Measures
    usage: Usage
    cost_usd: float
    holds: list["_CachedPoint"]
    delay: Millis
    begins: Millis

    @property
    def took(self) -> Millis:
        return self.delay + self.measures.priming.took + self.measures.work.took

    def shown_by(self, now: Millis) -> Measures:
        """Its first turn is known at once, since the jobs that wait for a priming wait for that."""
        has_edited = now >= self.begins + self.measures.priming.took
        return self.measures if has_edited else replace(self.measures, work=Phase())

    @property
    def report(self) -> Report:
        return Report(
            cost_usd=round(self.cost_usd, 4),
            usage=self.usage,
            context=self.choice.context,
            context_reason=self.choice.reason,
            measures=self.measures,
        )


class _CachedPoint(Struct, kw_only=True, eq=False):
    """A point, and what the provider's cache knows of it."""

    tokens: int
    reading: Phase
    last_sent: Millis
    ready_at: Millis = 0
    users: int = 0
    is_end: bool = False
    after: "_CachedPoint | None" = None
    """The fork point that its conversation passed through."""

    def idle(self, now: Millis) -> Millis:
        return 0 if self.users else max(0, now - self.last_sent)


class Conversations:
    """The conversations of one run, on a new queue."""

    def __init__(self, world: World, strategy: Strategy, seed: int) -> None:
        self._world, self._strategy, self._seed = world, strategy, seed
        self._points: dict[tuple[TicketId | None, Context], _CachedPoint] = {}
        self._history: deque[Measures] = deque(maxlen=REMEMBERED)
        self._under_way: dict[TicketId, Conversation] = {}
        self._primings: dict[TicketId, Phase] = {}

    def begin(self, job: Job, now: Millis, open_tickets: int) -> Conversation:
        """`open_tickets` counts those of its epic, itself included."""
        epic = job.ticket.parent
        offer = Offer(
            fork=self._point(epic, "fork", now),
            resume=self._point(epic, "resume", now),
            open_tickets=open_tickets,
            obstacle=self._obstacle(job),
        )
        shown = (each.shown_by(now) for each in self._under_way.values())
        choice, usage = choose(offer, [*self._history, *shown], self._strategy), Usage()
        if choice.context == "fork" and offer.fork is None:
            usage = self.prime(job, now)
            offer = replace(offer, fork=self._point(epic, "fork", now))
        point = self._points.get((epic, choice.context))
        priming, work = self._phases(job)
        if point is not None:
            reread = self._world.reread
            priming = priming.part(turns=max(reread, _REREAD_TURNS), tokens=reread)
        turns = list(self._turns(priming, work, point, now))
        measures = measure(turns, offer, choice.context)
        assert measures is not None
        usage += _usage(turns)
        holds = [each for each in (point, point and point.after) if each]
        for each in holds:
            each.users += 1
            each.is_end = False
        begins = max(now, point.ready_at if point else 0)
        self._under_way[job.ticket.id] = conversation = Conversation(
            job=job,
            choice=choice,
            measures=measures,
            usage=usage,
            cost_usd=self._world.cost_usd(usage),
            holds=holds,
            delay=begins - now,
            begins=begins,
        )
        return conversation

    def end(self, conversation: Conversation, now: Millis) -> None:
        ticket, measures = conversation.job.ticket, conversation.measures
        del self._under_way[ticket.id]
        self._history.append(measures)
        for point in conversation.holds:
            point.users -= 1
            point.last_sent = now
        if ticket.parent is not None:
            fork = self._points.get((ticket.parent, "fork"))
            self._points[ticket.parent, "resume"] = _CachedPoint(
                tokens=measures.last_size,
                reading=measures.priming if measures.context == "fresh" else measures.reading,
                last_sent=now,
                is_end=True,
                after=fork if fork in conversation.holds else None,
            )

    def at_once(self, job: Job, open_tickets: int) -> Conversation:
        """A whole conversation with no time passing, so that nothing leaves the cache."""
        if primed := self._points.get((job.ticket.parent, "fork")):
            primed.ready_at = 0
        conversation = self.begin(job, 0, open_tickets)
        self.end(conversation, 0)
        return conversation

    def _obstacle(self, job: Job) -> str:
        if job.ticket.parent is None:
            return "It belongs to no epic."
        if not self._world.forks:
            return "The agent cannot fork a conversation."
        if self._world.base_tokens + _PROMPT + self._phases(job)[0].tokens > _LONGEST:
            return "Its epic's priming would be too long."
        return ""

    def prime(self, job: Job, now: Millis) -> Usage:
        """It reads all that a fresh start would, and takes one more turn to say so."""
        reading, _ = self._phases(job)
        ready_at = now + reading.took
        self._points[job.ticket.parent, "fork"] = _CachedPoint(
            tokens=self._world.base_tokens + _PROMPT + reading.tokens,
            reading=reading,
            last_sent=ready_at,
            ready_at=ready_at,
            is_end=True,
        )
        return _usage(list(self._turns(reading, Phase(turns=1), None, now)))

    def _point(self, epic: TicketId | None, context: Context, now: Millis) -> Point | None:
        point = self._points.get((epic, context))
        if point is None or point.tokens > _LONGEST:
            return None
        return Point(tokens=point.tokens, reading=point.reading, idle=point.idle(now))

    def _turns(
        self, priming: Phase, work: Phase, point: _CachedPoint | None, now: Millis
    ) -> Iterator[Turn]:
        """Each turn finds the one before it in the cache."""
        size = (point.tokens if point else self._world.base_tokens) + _PROMPT
        cached, began = self._cached(point, now), 0
        for phase in (priming, work):
            for n in range(phase.turns):
                sent = size + phase.tokens * n // phase.turns
                yield Turn(
                    sent=sent,
                    cached=cached,
                    output=phase.output // phase.turns,
                    edits=phase is work,
                    ended=began + phase.took * (n + 1) // phase.turns,
                )
                cached = sent
            size, began = size + phase.tokens, began + phase.took

    def _phases(self, job: Job) -> tuple[Phase, Phase]:
        """An epic draws its priming, and each ticket its work, the same under every strategy."""
        ticket, shapes = job.ticket, self._world.shapes
        epic = ticket.parent or ticket.id
        if (priming := self._primings.get(epic)) is None:
            priming = self._primings[epic] = shapes.priming(Random(f"{self._seed} priming {epic}"))
        work = shapes.work(Random(f"{self._seed} work {ticket.id}"))
        if self._world.shapes_give_times:
            return priming, work
        return replace(priming, took=job.priming), replace(work, took=job.work)

    def _cached(self, point: _CachedPoint | None, now: Millis) -> int:
        world = self._world
        for each in (point, point and point.after):
            if each is None or each.idle(now) >= world.cache_ttl:
                continue
            if world.cache == "prefix" or (world.cache == "end" and each.is_end):
                return each.tokens
        return min(world.base_tokens, world.cached_base)


def _usage(turns: list[Turn]) -> Usage:
    read = sum(turn.cached or 0 for turn in turns)
    return Usage(
        cache_read=read,
        cache_write=sum(turn.sent for turn in turns) - read,
        output=sum(turn.output for turn in turns),
    )
