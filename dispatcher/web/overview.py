"""The top of the page: what landed, what needs a person, and what it cost. It is never replayed."""

from msgspec import Struct

from dispatcher.explain.needs import MOST_COUNTED, Need, needs_you
from dispatcher.web.query import Query
from dispatcher.web.snapshot import Snapshot
from events.attempts import Spent
from events.values import RunStatus, Status
from projections.queries.epics import Progress, progress
from projections.queries.work import live_work


class Overview(Struct, frozen=True, kw_only=True):
    """`spent` includes what the attempts under way have reported so far."""

    head: int
    needs: list[tuple[Need, Status | None]]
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
        needs=[(need, source.tickets[need.id].status if need.id else None) for need in needs],
        need_count=count,
        most_counted=MOST_COUNTED,
        progress=progress(source, snapshot.now, query.rows("epics")),
        spent=spent,
        attempts=summary.attempts,
        runs=summary.runs_at(snapshot.now),
    )
