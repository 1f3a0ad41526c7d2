"""Folding a log up to any moment, writing nothing, and showing how things stood then."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import IO

from msgspec import Struct

from dispatcher.explain.history import History
from dispatcher.explain.moments import PRESENT, Moment
from dispatcher.export_file import read_header, read_records
from dispatcher.progress import Progress, unseen
from events import facts
from events.errors import BadInput
from events.facts import Record
from events.replies import Warmth
from events.values import NO_FILTERS, Holder, Millis, Policy, TicketId
from projections.fold import fold
from projections.queries.holds import LiveHold, live_holds
from projections.queries.ready import ReadyTicket, ready_tickets
from projections.ranking.rank import rank
from projections.redis.stored import Stored
from projections.state import State, Touched

Fold = Callable[[State, Record], None]

_PAGE = 2000


class ClaimLine(Struct, frozen=True):
    id: TicketId
    agent: str
    holder: Holder
    claimed_at: Millis
    warm: bool


class Snapshot(Struct, frozen=True):
    """A queue after `events` events. `ready` is the list of `holder`, or of a cold agent."""

    events: int
    at: Millis
    policy: Policy
    paused: bool
    counts: dict[str, int]
    affinities: list[Warmth]
    holds: list[LiveHold]
    claims: list[ClaimLine]
    holder: Holder | None
    ready: list[ReadyTicket]


def replay_queue(
    stored: Stored,
    now: Millis,
    moment: Moment = PRESENT,
    agent: str | None = None,
    limit: int | None = None,
    step: Fold = fold,
    progress: Progress = unseen,
) -> Snapshot:
    """A live queue as it stood. `step` stands in for the fold, to watch it at work."""
    log = stored.log
    last = log.head()
    _check_reached(moment, last)
    if moment.event is not None:
        last = moment.event
    elif moment.time is not None:
        last = log.count_before(moment.time + 1)
    state = State(indexed=False)
    for page in log.pages(0, last):
        fold_page(state, page, step)
        progress("Replaying", state.seq, last)
    holder = None if agent is None else History(stored).holder(agent, last + 1)
    at = max(now, state.at) if moment == PRESENT else moment.time or state.at
    return snapshot(state, at, holder, limit)


def replay_export(
    file: IO[bytes],
    moment: Moment = PRESENT,
    agent: str | None = None,
    limit: int | None = None,
    step: Fold = fold,
    progress: Progress = unseen,
) -> Snapshot:
    """An exported log as it stood. All of it is read, so that a fault anywhere is refused."""
    header, state = read_header(file), State(indexed=False)
    holder: Holder | None = None
    for page in _pages(read_records(file, header)):
        due = _up_to(page, moment)
        fold_page(state, due, step)
        if agent is not None:
            # As on a live queue: the name's last claim until then, or else its first.
            known = [holder] if holder else []
            nearest = chain(_holders(reversed(due), agent), known, _holders(page, agent))
            holder = next(nearest, None)
        progress("Replaying", page[-1].seq, header.events)
    _check_reached(moment, header.events)
    return snapshot(state, moment.time or state.at, holder or agent, limit)


def fold_page(state: State, page: list[Record], step: Fold = fold) -> None:
    try:
        for record in page:
            step(state, record)
    except (LookupError, TypeError, ValueError):
        message = f"Event {record.seq} does not follow from the events before it."
        raise BadInput("log_corrupt", message, "Use another copy of the log.") from None
    state.touched = Touched()  # nothing will be written, so nothing need be remembered


def snapshot(state: State, now: Millis, holder: Holder | None, limit: int | None) -> Snapshot:
    claims = [
        ClaimLine(ticket, claim.caller.agent, claim.caller.holder, claim.at, claim.warm)
        for ticket, claim in state.claims.items()
    ]
    ranking = [] if limit == 0 else list(islice(rank(state, holder, NO_FILTERS, now), limit))
    return Snapshot(
        state.seq,
        now,
        state.settings.policy,
        state.paused,
        dict(state.counts),
        state.live_affinities(now),
        live_holds(state, now),
        claims,
        holder,
        ready_tickets(state, ranking, now),
    )


def _pages(records: Iterator[Record]) -> Iterator[list[Record]]:
    while page := list(islice(records, _PAGE)):
        yield page


def _up_to(page: list[Record], moment: Moment) -> list[Record]:
    if moment.event is not None:
        return page[: max(0, moment.event - page[0].seq + 1)]
    if moment.time is not None:
        return [record for record in page if record.at <= moment.time]
    return page


def _holders(records: Iterable[Record], name: str) -> Iterator[Holder]:
    for record in records:
        if type(event := record.event) is facts.Claimed:
            caller = event.caller
            if name in (caller.agent, caller.holder, str(caller)):
                yield caller.holder


def _check_reached(moment: Moment, last: int) -> None:
    if moment.event is not None and moment.event > last:
        message = f"There is no event {moment.event}: the log ends at {last}."
        raise BadInput("bad_input", message, "See `warp log`.")
