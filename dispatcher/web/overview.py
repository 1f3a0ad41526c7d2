"""The top of the page: the same report as `warp report` gives. It is never replayed."""

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.explain import report_outline as words
from dispatcher.explain.describing import short_ref
from dispatcher.explain.needs import MOST_COUNTED, Need
from dispatcher.explain.report import Done, LookFirst, NightReport, report
from dispatcher.explain.run_status import budget_of
from dispatcher.web.actions import version_of
from dispatcher.web.logs import readable
from dispatcher.web.query import Query
from dispatcher.web.snapshot import Snapshot
from events.attempts import Evidence, Spent
from events.values import TERMINAL, Millis, RunStatus, TicketId
from projections.queries.epics import Progress, progress
from projections.queries.source import Source

_ROWS_OF_DONE = 3  # for each row of another list


class Card(Struct, frozen=True):
    """A need, with the version of its ticket that an action must name."""

    need: Need
    seen: str = ""
    is_finished: bool = False


class Look(Struct, frozen=True):
    look: LookFirst
    title: str


class DoneRow(Struct, frozen=True, kw_only=True):
    id: TicketId
    title: str
    commit: str
    evidence: Evidence | None
    state: str
    cost: str
    lines: list[str]


class Remark(Struct, frozen=True):
    """A line of the report that is neither a need nor a finished ticket."""

    text: str
    id: TicketId | None = None
    is_trouble: bool = False


class Run(Struct, frozen=True):
    status: RunStatus
    budget: list[str]


class Overview(Struct, frozen=True, kw_only=True):
    """The lists hold as many rows as were asked for, and `done` has the latest first."""

    head: int
    period: str
    since: Millis
    warning: str
    needs: list[Card]
    need_count: int
    most_counted: int
    looks: list[Look]
    look_count: int
    done_title: str
    done: list[DoneRow]
    done_count: int
    failed_count: int
    remarks: list[Remark]
    remark_count: int
    spent: Spent
    spent_under_way: Spent
    attempts: int
    runs: list[Run]
    branches: list[str]
    merge_warning: str
    progress: Progress


def overview(snapshot: Snapshot, query: Query) -> Overview:
    source = snapshot.source
    found = report(source, None, snapshot.now, query.rows("needs"))
    looks, remarks = found.look_first[: query.rows("looks")], _remarks(found)
    source.preload([*(each.id for each in found.needs_you if each.id), *(e.id for e in looks)])
    return Overview(
        head=source.summary.seq,
        period=found.period,
        since=found.since,
        warning=words.partial_warning(found),
        needs=[_card(source, need) for need in found.needs_you],
        need_count=found.needs_count,
        most_counted=MOST_COUNTED,
        looks=[Look(each, source.tickets[each.id].title) for each in looks],
        look_count=len(found.look_first),
        done_title=words.done_title(found),
        done=[_row(each) for each in found.done[::-1][: _ROWS_OF_DONE * query.rows("done")]],
        done_count=found.done_count,
        failed_count=found.failed_count,
        remarks=remarks[: query.rows("remarks")],
        remark_count=len(remarks),
        spent=found.spent,
        spent_under_way=found.spent_under_way,
        attempts=sum(found.stats.outcomes.values()),
        runs=[Run(run, list(budget_of(run))) for run in found.runs],
        branches=found.branches,
        merge_warning=words.merge_warning(found),
        progress=progress(source, snapshot.now, query.rows("epics")),
    )


def _card(source: Source, need: Need) -> Card:
    if need.id is None:
        return Card(need)
    ticket = source.tickets[need.id]
    return Card(
        replace(need, output=readable(need.output)), version_of(ticket), ticket.status in TERMINAL
    )


def _row(done: Done) -> DoneRow:
    return DoneRow(
        id=done.id,
        title=done.title,
        commit="" if done.no_change else short_ref(done.ref),
        evidence=done.evidence,
        state=words.state_of(done),
        cost=words.cost_of(done),
        lines=list(words.about_done(done)),
    )


def _remarks(found: NightReport) -> list[Remark]:
    owed = (each for each in found.done if each.on_done_failure)
    return [
        *(Remark(f"{e.on_done_failure} The next run tries again.", e.id, True) for e in owed),
        *(Remark(f"Rejected: {words.about_rejected(e)}.", e.id) for e in found.rejected),
        *(Remark(note) for note in words.notes(found)),
        *(Remark(each.text) for each in found.plan_changes),
    ]
