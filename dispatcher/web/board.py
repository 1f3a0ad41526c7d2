"""The lists under the timeline: how the queue stands now, or stood at a past moment."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

from msgspec import Struct

from dispatcher.client.status import ProjectorLine, projector_line
from dispatcher.explain.describing import describe
from dispatcher.presenting import counted
from dispatcher.web.query import ROWS, Query
from dispatcher.web.replay import Replayer, moment_asked
from dispatcher.web.snapshot import Snapshot
from events.facts import Record
from events.limits import check_name
from events.replies import Warmth
from events.values import NO_FILTERS, TERMINAL, Holder, Millis, Settings, TicketId
from projections.model import Ticket
from projections.queries.holds import LiveHold, live_holds
from projections.queries.ready import ReadyTicket, ready_tickets
from projections.queries.source import Source
from projections.queries.waiting import WAITING
from projections.ranking.rank import rank
from projections.readiness import obstacle, terminal_at_or_above

T = TypeVar("T")


class Page(Struct, Generic[T], frozen=True):
    """The start of a list."""

    rows: list[T]
    more: bool


class WaitingRow(Struct, frozen=True):
    id: TicketId
    title: str
    reason: str


class EventRow(Struct, frozen=True):
    event: int
    at: Millis
    text: str

    @classmethod
    def of(cls, record: Record, text: str) -> "EventRow":
        return cls(record.seq, record.at, text)


class Board(Struct, frozen=True, kw_only=True):
    """After `events` of the log's `head`. `paused_now` and `projector` are never replayed."""

    events: int
    head: int
    at: Millis
    now_at: Millis
    settings: Settings
    paused: bool
    paused_now: bool
    counts: dict[str, int]
    projector: ProjectorLine
    unknown_agent: str | None
    ready: Page[ReadyTicket]
    waiting: dict[str, Page[WaitingRow]]
    affinities: Page[Warmth]
    holds: Page[LiveHold]
    latest: list[EventRow]


def board(snapshot: Snapshot, query: Query, replayer: Replayer) -> Board:
    event, at = moment_asked(snapshot, query)
    holder: Holder | None = None
    unknown = None
    if (agent := query.get("agent")) is not None:
        check_name("agent id", agent)
        holder = snapshot.history.holder(agent, event + 1)
        unknown = (
            None if snapshot.history.next_claim(snapshot.history.known_as(agent), 0) else agent
        )

    def heads(source: Source) -> Iterator[tuple[Iterable[Ticket], int]]:
        yield (
            (each.ticket for each in rank(source, holder, NO_FILTERS, at)),
            query.rows("ready") + 1,
        )
        yield from ((found(source), query.rows(name) + 1) for name, found in WAITING.items())

    with replayer.source(snapshot, query, heads) as source:
        summary = source.summary
        ranking = _page(rank(source, holder, NO_FILTERS, at), query.rows("ready"))
        warm = sorted(source.live_affinities(at), key=lambda each: -each.expires_at)
        latest = snapshot.log.records(max(0, event - ROWS), event)
        return Board(
            events=event,
            head=snapshot.source.summary.seq,
            at=at,
            now_at=snapshot.now,
            settings=summary.settings,
            paused=summary.paused,
            paused_now=snapshot.source.summary.paused,
            counts=dict(summary.counts),
            projector=projector_line(snapshot.history.stored, snapshot.seen),
            unknown_agent=unknown,
            ready=Page(ready_tickets(source, ranking.rows, at), ranking.more),
            waiting={name: _waiting_rows(source, name, query.rows(name), at) for name in WAITING},
            affinities=_page(warm, query.rows("affinities")),
            holds=_page(live_holds(source, at), query.rows("holds")),
            latest=[EventRow.of(each, describe(each)) for each in latest][::-1],
        )


def _page(items: Iterable[T], rows: int) -> Page[T]:
    first = list(islice(items, rows + 1))
    return Page(first[:rows], len(first) > rows)


def _waiting_rows(source: Source, name: str, rows: int, now: Millis) -> Page[WaitingRow]:
    tickets = _page(WAITING[name](source), rows)
    reason = _withholds if name == "withheld" else _obstacle
    lines = [WaitingRow(each.id, each.title, reason(source, each, now)) for each in tickets.rows]
    return Page(lines, tickets.more)


def _obstacle(source: Source, ticket: Ticket, now: Millis) -> str:
    found = obstacle(source.tickets, ticket, None, now)
    return found.message.removeprefix("is ") if found else ""


def _withholds(source: Source, parent: Ticket, now: Millis) -> str:
    closed = terminal_at_or_above(source.tickets, parent.id) or parent
    cause = "it" if parent.status in TERMINAL else closed.id
    children = counted(source.families[parent.id].offered, "ticket")
    return f"{children} withheld because {cause} is {closed.status}"
