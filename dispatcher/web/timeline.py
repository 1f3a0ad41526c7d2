"""One span as a picture: a bar for each attempt, or blocks where there are too many."""

from collections import Counter

from msgspec import Struct

from dispatcher.explain.costs import best_comparison, saving_lines, spending_line
from dispatcher.explain.stats import stats
from dispatcher.web.query import Query
from dispatcher.web.snapshot import Snapshot
from dispatcher.web.spans import choose_span
from events.attempts import CONSEQUENCES, Outcome, RepairCause, StageTime
from events.measures import Context
from events.values import Holder, Millis, TicketId
from projections.queries.attempts import numbers_between
from projections.queries.work import Work, work_between
from projections.totals import Start, start_of

MOST_BARS = 2000
MOST_LANES = 100
_BLOCKS_PER_LANE = 60


class Bar(Struct, frozen=True, kw_only=True):
    """`claim` is the number of the event that began it. It has no outcome while it goes on."""

    claim: int
    ticket: TicketId
    parent: TicketId | None
    holder: Holder
    agent: str
    start: Start
    since: Millis
    until: Millis | None
    outcome: Outcome | None
    stages: tuple[StageTime, ...]
    repairs: tuple[RepairCause, ...]
    context: Context | None
    cost_usd: float | None


class Block(Struct):
    """The attempts that one holder began in one slice of the span."""

    holder: Holder
    since: Millis
    until: Millis
    claims: int = 0
    warm: int = 0
    setbacks: int = 0


class Figures(Struct, frozen=True, kw_only=True):
    """`saved` is the share of the whole cost, and `is_clear` whether the samples bear it out."""

    warm_starts: int
    cold_starts: int
    saved: float | None
    is_clear: bool
    lines: list[str]


class Timeline(Struct, frozen=True, kw_only=True):
    """As of the log's `head`. A `growing` timeline runs on to the present.

    `earlier` counts the attempts that ended before it.
    """

    since: Millis
    until: Millis
    growing: bool
    earlier: int
    head: int
    figures: Figures
    lanes: list[Holder]
    lanes_left_out: int
    bars: list[Bar]
    blocks: list[Block]
    titles: list[tuple[TicketId, str]]


def timeline(snapshot: Snapshot, query: Query) -> Timeline:
    source, span = snapshot.source, choose_span(snapshot, query)
    since, until = span.since, max(span.since + 1, span.until or snapshot.now)
    work = work_between(source, *span)
    busiest = Counter(each.holder for each in work)
    lanes = {holder for holder, _ in busiest.most_common(MOST_LANES)}
    work = [each for each in work if each.holder in lanes]
    blocks = _blocks(work, since, until) if len(work) > MOST_BARS else []
    bars = [] if blocks else list(map(_bar, work))
    named = source.fetch_tickets({id for bar in bars for id in (bar.ticket, bar.parent) if id})
    return Timeline(
        since=since,
        until=until,
        growing=span.until is None,
        earlier=len(numbers_between(source, None, since - 1)),
        head=source.summary.seq,
        figures=_figures(snapshot, *span),
        lanes=sorted(lanes),
        lanes_left_out=len(busiest) - len(lanes),
        bars=bars,
        blocks=blocks,
        titles=[(ticket.id, ticket.title) for ticket in named.values()],
    )


def _bar(work: Work) -> Bar:
    return Bar(
        claim=work.claim,
        ticket=work.ticket,
        parent=work.parent_id,
        holder=work.holder,
        agent=work.agent,
        start=start_of(work.parent_id, work.warm),
        since=work.started_at,
        until=work.ended_at,
        outcome=work.outcome,
        stages=work.report.stages,
        repairs=work.report.repairs,
        context=work.report.context,
        cost_usd=work.report.cost_usd,
    )


def _figures(snapshot: Snapshot, since: Millis, until: Millis | None) -> Figures:
    found = stats(
        snapshot.source,
        since,
        snapshot.now,
        None if until is None or until > snapshot.now else until,
    )
    best = best_comparison(found)
    return Figures(
        warm_starts=found.warm_starts,
        cold_starts=found.cold_starts,
        saved=best.saved if best else None,
        is_clear=best is not None and best.is_clear,
        lines=[f"In this span: {spending_line(found)}", *saving_lines(found)]
        if found.outcomes
        else [],
    )


def _blocks(work: list[Work], since: Millis, until: Millis) -> list[Block]:
    width = (until - since) // _BLOCKS_PER_LANE + 1
    blocks: dict[tuple[Holder, Millis], Block] = {}
    for each in work:
        start = since + max(0, each.started_at - since) // width * width
        if (block := blocks.get((each.holder, start))) is None:
            block = blocks[each.holder, start] = Block(each.holder, start, start + width)
        block.claims += 1
        block.warm += each.warm
        block.setbacks += each.outcome is not None and CONSEQUENCES[each.outcome].counts
    return list(blocks.values())
