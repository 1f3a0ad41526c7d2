"""The top of the page: what landed, what needs a person, and what it cost. It is never replayed."""

from msgspec import Struct

from dispatcher.explain.needs import MOST_COUNTED, Need, needs_you
from dispatcher.web.actions import version_of
from dispatcher.web.query import Query
from dispatcher.web.snapshot import Snapshot
from events.attempts import Spent
from events.values import TERMINAL, RunStatus
from projections.queries.epics import Progress, progress
from projections.queries.source import Source
from projections.queries.work import live_work


class Card(Struct, frozen=True):
    """A need, with the version of its ticket that an action must name."""

    need: Need
    seen: str = ""
    is_finished: bool = False


class Overview(Struct, frozen=True, kw_only=True):
    """`spent` includes what the attempts under way have reported so far."""

    head: int
    needs: list[Card]
    need_count: int
    most_counted: int
    progress: Progress
    spent: Spent
    attempts: int
    runs: list[RunStatus]


def overview(snapshot: Snapshot, query: Query) -> Overview:
    source, summary = snapshot.source, snapshot.source.summary
    needs, count = needs_you(source, snapshot.now, query.rows("needs"))
    source.preload(need.id for need in needs if need.id)
    spent = summary.spent
    for work in live_work(source):
        spent = spent.plus(work.report)
    return Overview(
        head=summary.seq,
        needs=[_card(source, need) for need in needs],
        need_count=count,
        most_counted=MOST_COUNTED,
        progress=progress(source, snapshot.now, query.rows("epics")),
        spent=spent,
        attempts=summary.attempts,
        runs=summary.runs_at(snapshot.now),
    )


def _card(source: Source, need: Need) -> Card:
    if need.id is None:
        return Card(need)
    ticket = source.tickets[need.id]
    return Card(need, version_of(ticket), ticket.status in TERMINAL)
