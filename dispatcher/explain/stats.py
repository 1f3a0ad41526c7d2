"""Warm and cold starts, what became of holds, and the tokens that each kind of start used."""

from collections import Counter
from statistics import fmean, median
from typing import Literal

from msgspec import UNSET, Struct

from dispatcher.explain.selection import events_before
from events import facts
from events.facts import Record
from events.values import TERMINAL, Holder, Millis, TicketId
from projections.redis.stored import Stored

Start = Literal["warm", "cold", "no_parent"]


class Holds(Struct, frozen=True):
    """`passed_over` means that the holder took or earned another; `dropped`, any other end."""

    given: int = 0
    taken: int = 0
    lapsed: int = 0
    passed_over: int = 0
    dropped: int = 0
    open: int = 0


class Sample(Struct, frozen=True):
    """The completions that reported their tokens."""

    samples: int
    mean: int | None
    median: int | None


class Tokens(Struct, frozen=True):
    """`saving` is the share by which the warm mean is below the cold, if both are known."""

    warm: Sample
    cold: Sample
    saving: float | None


class Stats(Struct, frozen=True):
    since: Millis | None
    claims: int
    warm_starts: int
    cold_starts: int
    without_parent: int
    completed: int
    reasons: dict[str, int]
    holds: Holds
    tokens: Tokens


def stats(stored: Stored, since: Millis | None, now: Millis) -> Stats:
    tally = Tally(since)
    for record in stored.log.records(events_before(stored, since), stored.log.head()):
        tally.add(record)
    return tally.stats(now)


class Tally:
    """Counts the claims and holds that begin in the records it is given, as they come."""

    def __init__(self, since: Millis | None = None) -> None:
        self._since = since
        self._starts: Counter[Start] = Counter()
        self._reasons: Counter[str] = Counter()
        self._completed = 0
        self._tokens: dict[Start, list[int]] = {"warm": [], "cold": [], "no_parent": []}
        self._claims: dict[TicketId, facts.Claimed] = {}
        self._holds = _HoldTally()

    def add(self, record: Record) -> None:
        event = record.event
        self._holds.add(event, record.at)
        if type(event) is facts.Claimed:
            self._claims[event.ticket] = event
            self._count(event, 1)
        elif type(event) is facts.Completed:
            self._completed += 1
            claim = self._claims.pop(event.ticket, None)
            if claim is not None and event.tokens_used is not None:
                self._tokens[_start(claim)].append(event.tokens_used)
        elif type(event) is facts.Returned and event.ticket in self._claims:
            self._count(self._claims.pop(event.ticket), -1)  # no work began, so it was no start

    def stats(self, now: Millis) -> Stats:
        starts, warm, cold = self._starts, self._tokens["warm"], self._tokens["cold"]
        saving = round(1 - fmean(warm) / fmean(cold), 3) if warm and any(cold) else None
        return Stats(
            self._since,
            starts.total(),
            starts["warm"],
            starts["cold"],
            starts["no_parent"],
            self._completed,
            dict((+self._reasons).most_common()),
            self._holds.outcomes(now),
            Tokens(_sample(warm), _sample(cold), saving),
        )

    def _count(self, claim: facts.Claimed, change: int) -> None:
        self._starts[_start(claim)] += change
        self._reasons[claim.term] += change


class _HoldTally:
    def __init__(self) -> None:
        self._open: dict[TicketId, facts.Held] = {}
        self._of_holder: dict[Holder, TicketId] = {}
        self._ended: Counter[str] = Counter()

    def add(self, event: facts.Event, now: Millis) -> None:
        if type(event) is facts.Held:
            self._begin(event, now)
        elif not self._open:
            return
        elif type(event) is facts.Claimed:
            self._end(event.ticket, "taken" if event.held else "dropped", now)
            other = self._of_holder.get(event.caller.holder)
            if other is not None and self._open[other].earned_by == event.caller.agent:
                self._end(other, "passed_over", now)
        elif (ticket := _withdrawn(event)) is not None:
            self._end(ticket, "dropped", now)

    def outcomes(self, now: Millis) -> Holds:
        waiting = Counter("open" if hold.until > now else "lapsed" for hold in self._open.values())
        outcomes = self._ended + waiting
        return Holds(outcomes.total(), **outcomes)

    def _begin(self, hold: facts.Held, now: Millis) -> None:
        earlier = self._of_holder.get(hold.holder)
        renewed = earlier == hold.ticket and self._open[hold.ticket].until > now
        if not renewed:
            self._end(earlier, "passed_over", now)
            self._end(hold.ticket, "dropped", now)
        self._open[hold.ticket] = hold
        self._of_holder[hold.holder] = hold.ticket

    def _end(self, ticket: TicketId | None, outcome: str, now: Millis) -> None:
        if ticket is not None and (hold := self._open.pop(ticket, None)) is not None:
            del self._of_holder[hold.holder]
            self._ended[outcome if hold.until > now else "lapsed"] += 1


def _withdrawn(event: facts.Event) -> TicketId | None:
    """The ticket that an event takes out of any holder's reach."""
    if type(event) is facts.Added:
        return None if event.status in TERMINAL else event.parent
    if type(event) is facts.Edited:
        return event.ticket if event.parent is not UNSET or event.epic is True else None
    if type(event) is facts.StatusChanged:
        return None if event.status == "open" else event.ticket
    return event.ticket if type(event) is facts.HoldDropped else None


def _start(claim: facts.Claimed) -> Start:
    return "no_parent" if claim.parent is None else "warm" if claim.warm else "cold"


def _sample(counts: list[int]) -> Sample:
    if not counts:
        return Sample(0, None, None)
    return Sample(len(counts), round(fmean(counts)), round(median(counts)))
