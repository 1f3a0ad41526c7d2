"""One span of the log as a picture: a bar for each claim, or blocks where there are too many."""

from collections import Counter

from msgspec import Struct

from dispatcher.explain.history import History
from dispatcher.explain.stats import Stats, Tally
from dispatcher.web.bars import Bar, Bars
from dispatcher.web.spans import Span
from events.values import Holder, Millis, TicketId
from projections.queries.tickets import claimed
from projections.redis.stored import Stored

MOST_BARS = 2000
MOST_LANES = 100
_BLOCKS_PER_LANE = 60


class Block(Struct):
    """The claims that one holder began in one slice of the span."""

    holder: Holder
    since: Millis
    until: Millis
    claims: int = 0
    warm: int = 0
    setbacks: int = 0


class Timeline(Struct, frozen=True):
    """`events` of the log's `head` are covered. A `growing` timeline runs on to the present."""

    since: Millis
    until: Millis
    growing: bool
    events: int
    through: int
    head: int
    stats: Stats
    lanes: list[Holder]
    lanes_left_out: int
    bars: list[Bar]
    blocks: list[Block]
    titles: list[tuple[TicketId, str]]


def timeline(stored: Stored, span: Span, now: Millis) -> Timeline:
    tally, finder = Tally(), Bars(History(stored), span.after, span.through)
    live = claimed(stored)
    for record in stored.log.records(span.after, span.head):
        finder.add(record)
        if record.seq <= span.through:
            tally.add(record)
    bars = finder.finish([ticket.claim.seq for ticket in live if ticket.claim])

    at_work = span.through == span.head and any(bar.until is None for bar in bars)
    growing = span.until is None and (at_work or span.since is not None)
    since, until = _edges(stored, span, bars, now, growing)
    busiest = Counter(bar.holder for bar in bars)
    lanes = {holder for holder, _ in busiest.most_common(MOST_LANES)}
    bars = [bar for bar in bars if bar.holder in lanes]
    blocks = _blocks(bars, since, until) if len(bars) > MOST_BARS else []
    bars = [] if blocks else bars
    named = stored.tickets.fetch({id for bar in bars for id in (bar.ticket, bar.parent) if id})
    return Timeline(
        since,
        until,
        growing,
        span.through - span.after,
        span.through,
        span.head,
        tally.stats(now),
        sorted(lanes),
        len(busiest) - len(lanes),
        bars,
        blocks,
        [(ticket.id, ticket.title) for ticket in named.values()],
    )


def _edges(
    stored: Stored, span: Span, bars: list[Bar], now: Millis, growing: bool
) -> tuple[Millis, Millis]:
    """Where no time was asked for, the idle hours before and after the work are left out."""
    first = last = now
    if span.through > span.after:
        first, last = (record.at for record in stored.log.pick([span.after + 1, span.through]))
    if bars:
        first = max(first, bars[0].since)
        last = min(last, max(bar.until or last for bar in bars))
    since = first if span.since is None else span.since
    until = span.until or (now if growing else last)
    return since, max(until, since + 1)


def _blocks(bars: list[Bar], since: Millis, until: Millis) -> list[Block]:
    width = (until - since) // _BLOCKS_PER_LANE + 1
    blocks: dict[tuple[Holder, Millis], Block] = {}
    for bar in bars:
        start = since + max(0, bar.since - since) // width * width
        if (block := blocks.get((bar.holder, start))) is None:
            block = blocks[bar.holder, start] = Block(bar.holder, start, start + width)
        block.claims += 1
        block.warm += bar.warm
        block.setbacks += bar.outcome in ("released", "failed", "lost")
    return list(blocks.values())
