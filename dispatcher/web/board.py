"""How a queue stands, now or at a past moment: everything on the page but the timeline."""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct

from dispatcher.client.status import ProjectorLine, projector_line
from dispatcher.client.views import affinities
from dispatcher.explain.describing import describe
from dispatcher.explain.history import History
from dispatcher.explain.moments import Moment
from dispatcher.explain.replay import snapshot
from dispatcher.redis import Probe
from dispatcher.web.rewind import Rewinder
from dispatcher.web.spans import events_by
from events.replies import Warmth
from events.values import NO_FILTERS, Holder, Millis, Settings, TicketId
from projections import lists as listings
from projections.model import Summary, Ticket
from projections.queries.attempts import newest_first
from projections.queries.holds import LiveHold, live_holds
from projections.queries.ready import ReadyTicket, ready_tickets
from projections.ranking.index import bucket_order, family_order, id_at
from projections.ranking.rank import rank
from projections.readiness import obstacle
from projections.redis import catalog
from projections.redis.stored import Stored
from projections.state import State

ROWS = 10
_MOST_AFFINITIES = 50


class Stuck(Struct, frozen=True):
    id: TicketId
    title: str
    reason: str


class Happening(Struct, frozen=True):
    event: int
    at: Millis
    text: str


class Board(Struct, frozen=True):
    """`warm` counts the affinities, of which only the freshest are listed."""

    queue: str
    events: int
    head: int
    at: Millis
    settings: Settings
    paused: bool
    counts: dict[str, int]
    projector: ProjectorLine
    warm: int
    affinities: list[Warmth]
    holds: list[LiveHold]
    holder: Holder | None
    ready: list[ReadyTicket]
    parked: list[Stuck]
    withheld: list[Stuck]
    latest: list[Happening]


class _Lists(Struct, frozen=True):
    affinities: list[Warmth]
    holds: list[LiveHold]
    ready: list[ReadyTicket]
    parked: list[Stuck]
    withheld: list[Stuck]


def present_board(stored: Stored, seen: Probe, agent: str | None) -> Board:
    """From the projections, at a cost that ignores the log's length."""
    now, summary = seen.now, stored.summary
    holder = _holder(stored, agent, summary.seq)
    ranking = list(islice(rank(stored, holder, NO_FILTERS, now), ROWS))
    parked = _filed(stored, listings.with_status("parked"))
    lists = _Lists(
        affinities(stored, None, now),
        live_holds(stored, now),
        ready_tickets(stored, ranking, now),
        _stuck(stored, parked, now),
        _stuck(stored, _withheld(stored), now),
    )
    return _board(stored, seen, summary, now, holder, lists)


def past_board(
    stored: Stored, seen: Probe, agent: str | None, moment: Moment, rewinder: Rewinder
) -> Board:
    event = events_by(stored, moment)
    holder = _holder(stored, agent, event)
    with rewinder.at(stored.log, event) as state:
        at = state.at if moment.time is None else moment.time
        then = snapshot(state, at, holder, ROWS)
        tickets = state.tickets.values()
        parked = (each for each in tickets if each.status == "parked")
        withheld = (t for t in tickets if t.ready_since is not None and state.is_hidden(t))
        lists = _Lists(
            then.affinities,
            then.holds,
            then.ready,
            _stuck(state, parked if then.counts["parked"] else (), at),
            _stuck(state, withheld if then.counts["withheld"] else (), at),
        )
        return _board(stored, seen, state.summary, at, holder, lists)


def _board(
    stored: Stored, seen: Probe, summary: Summary, at: Millis, holder: Holder | None, lists: _Lists
) -> Board:
    latest = list(stored.log.records(max(0, summary.seq - ROWS), summary.seq))
    return Board(
        stored.keys.queue,
        summary.seq,
        stored.summary.seq,
        at,
        summary.settings,
        summary.paused,
        dict(summary.counts),
        projector_line(stored, seen),
        len(lists.affinities),
        sorted(lists.affinities, key=lambda warmth: -warmth.expires_at)[:_MOST_AFFINITIES],
        lists.holds,
        holder,
        lists.ready,
        lists.parked,
        lists.withheld,
        [Happening(record.seq, record.at, describe(record)) for record in reversed(latest)],
    )


def _holder(stored: Stored, agent: str | None, event: int) -> Holder | None:
    return None if agent is None else History(stored).holder(agent, event + 1)


def _filed(stored: Stored, order: str) -> Iterator[Ticket]:
    for page in stored.pages(stored.keys.catalog, order):
        yield from stored.tickets.fetch(map(id_at, page)).values()


def _withheld(stored: Stored) -> Iterator[Ticket]:
    for parent in stored.catalog(catalog.WITHHELD):
        for head in stored.entries(family_order(parent)):
            bucket = stored.entries(bucket_order(stored.tickets[id_at(head)]))
            yield from (stored.tickets[id_at(entry)] for entry in bucket)


def _stuck(view: Stored | State, tickets: Iterable[Ticket], now: Millis) -> list[Stuck]:
    rows = []
    for ticket in islice(tickets, ROWS):
        if found := obstacle(view.tickets, ticket, None, now):
            parked = ticket.status == "parked"
            last = f"; last attempt: {next(newest_first(view, ticket)).reason}" if parked else ""
            rows.append(Stuck(ticket.id, ticket.title, found.message.removeprefix("is ") + last))
    return rows
