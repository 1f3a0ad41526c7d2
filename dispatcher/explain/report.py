"""What a stretch of time produced: what needs a person, what was done, and what it cost."""

from itertools import islice, takewhile
from typing import Literal

from msgspec import Struct

from dispatcher.explain.needs import Need, last_failure, needs_you
from dispatcher.explain.stats import Stats, stats
from dispatcher.presenting import counted
from events.attempts import CONSEQUENCES, Attempt, Outcome, Spent
from events.values import Millis, RunStatus, Status, TicketId
from projections import lists
from projections.model import NOT_THERE, LandedWork, PlanRemark, Ticket, Undoing
from projections.queries.attempts import IN_A_CLAIM, attempts_in, attempts_of, numbers_between
from projections.queries.remarks import remarks_since
from projections.queries.source import Source
from projections.queries.tickets import listed, stopped

DEFAULT_SPAN: Millis = 24 * 3_600_000


class Done(Struct, frozen=True, kw_only=True):
    """A ticket that was finished and still is, or whose commit is still on the branch.

    With a `branch`, `ref` is its commit as it now is there. `status` is the ticket's now.
    """

    id: TicketId
    title: str
    parent_id: TicketId | None
    agent: str
    at: Millis
    note: str
    ref: str
    branch: str
    no_change: str
    on_done_failure: str
    tokens_used: int | None
    cost_usd: float | None
    log_file: str
    status: Status
    flakes: tuple[str, ...]
    kept_both: tuple[str, ...]


class Rejected(Struct, frozen=True, kw_only=True):
    """A commit that a person rejected, and the commit that undid it. `at` is its latest news."""

    id: TicketId
    title: str
    at: Millis
    note: str
    ref: str
    stage: Undoing
    revert: str
    status: Status


class LookFirst(Struct, frozen=True, kw_only=True):
    """Something that stopped no ticket, but deserves a person's eye."""

    id: TicketId
    kind: Literal["kept_both", "denied", "flake"]
    text: str


class Failed(Struct, frozen=True, kw_only=True):
    """One attempt that failed or lost its heartbeat. `status` is the ticket's now."""

    id: TicketId
    title: str
    agent: str
    at: Millis
    reason: str
    log_file: str
    status: Status


class Stopped(Struct, frozen=True, kw_only=True):
    """A ticket that became parked or blocked, and still is. `imported` means at its source."""

    id: TicketId
    title: str
    at: Millis
    reason: str
    log_file: str
    imported: bool


class Filed(Struct, frozen=True, kw_only=True):
    """A ticket that an agent added while it worked on `filed_from`."""

    id: TicketId
    title: str
    status: Status
    filed_from: TicketId


class Epic(Struct, frozen=True, kw_only=True):
    """A parent of work in `done`, and how many of its direct children have no work left."""

    id: TicketId
    title: str
    finished: int
    children: int


class NightReport(Struct, frozen=True, kw_only=True):
    """`needs_you` and `counts` are of the whole queue now, and the rest of the time `since`.

    `whole` is false if the lists hold only their latest entries.
    """

    since: Millis
    needs_you: list[Need]
    needs_count: int
    look_first: list[LookFirst]
    done: list[Done]
    rejected: list[Rejected]
    plan_changes: list[PlanRemark]
    epics: list[Epic]
    added: list[Filed]
    failed: list[Failed]
    parked: list[Stopped]
    blocked: list[Stopped]
    spent: Spent
    stats: Stats
    runs: list[RunStatus]
    counts: dict[str, int]
    last_event_at: Millis | None
    whole: bool


def report(
    source: Source, since: Millis | None, now: Millis, most: int | None = None
) -> NightReport:
    """With `most`, no more attempts than that are read, however long the night was."""
    since = now - DEFAULT_SPAN if since is None else since
    summary, numbers = source.summary, numbers_between(source, since)
    attempts = list(attempts_in(source, numbers if most is None else numbers[-most:]))
    tickets = source.fetch_tickets({attempt.ticket for attempt in attempts})
    standing = [each for each in attempts if _stands(each, tickets[each.ticket])]
    done = [_done(each, tickets[each.ticket]) for each in standing]
    failed = (each for each in attempts if CONSEQUENCES[each.outcome].counts)
    halted = [each for each in reversed(stopped(source, most)) if each.stopped_at >= since]
    halted.sort(key=lambda ticket: ticket.blocked_at_source)
    tried = attempts_of(source, halted, most=IN_A_CLAIM)
    filed = listed(source, lists.FILED_BY_AGENTS, newest_first=True)
    added = list(islice(takewhile(lambda ticket: ticket.created_at >= since, filed), most))
    needs, needs_count = needs_you(source, now, None if most is None else most // 20)
    figures = stats(source, since, now)
    return NightReport(
        since=since,
        needs_you=needs,
        needs_count=needs_count,
        look_first=_look_first(attempts, standing),
        done=done,
        rejected=_rejected(source, since),
        plan_changes=_plan_changes(source, since),
        epics=_epics(source, done),
        added=[_filed(ticket) for ticket in reversed(added)],
        failed=[_failed(each, tickets[each.ticket]) for each in failed],
        parked=[_stopped(each, tried) for each in halted if each.status == "parked"],
        blocked=[_stopped(each, tried) for each in halted if each.given_status == "blocked"],
        spent=figures.spent,
        stats=figures,
        runs=[run for run in summary.runs_at(now) if (run.ended_at or now) >= since],
        counts=summary.counts,
        last_event_at=summary.at or None,
        whole=len(attempts) == len(numbers),
    )


def _work_of(attempt: Attempt, ticket: Ticket) -> LandedWork | None:
    work = ticket.landed
    return work if work and work.attempt == attempt.number else None


def _stands(attempt: Attempt, ticket: Ticket) -> bool:
    if work := _work_of(attempt, ticket):
        return work.state not in NOT_THERE
    latest = attempt.outcome is Outcome.DONE and ticket.last_attempt == attempt.number
    return latest and ticket.status in ("done", "closed", "archived")


def _done(attempt: Attempt, ticket: Ticket) -> Done:
    work = _work_of(attempt, ticket)
    return Done(
        id=ticket.id,
        title=ticket.title,
        parent_id=ticket.parent,
        agent=attempt.who,
        at=attempt.ended_at,
        note=attempt.note,
        ref=work.commit if work else attempt.ref,
        branch=work.branch if work else attempt.branch,
        no_change=attempt.no_change,
        on_done_failure=attempt.on_done_failure,
        tokens_used=attempt.tokens,
        cost_usd=attempt.cost_usd,
        log_file=attempt.log_file,
        status=ticket.status,
        flakes=attempt.flakes,
        kept_both=attempt.kept_both,
    )


def _look_first(attempts: list[Attempt], standing: list[Attempt]) -> list[LookFirst]:
    found = [
        LookFirst(id=each.ticket, kind="kept_both", text=", ".join(each.kept_both))
        for each in standing
        if each.kept_both_in_code
    ]
    for each in (each for each in standing if each.denied):
        text = f"{counted(len(each.denied), 'tool call')}: {', '.join(each.denied)}"
        found.append(LookFirst(id=each.ticket, kind="denied", text=text))
    flakes: dict[str, TicketId] = {}
    for attempt in attempts:
        for line in attempt.flakes:
            flakes.setdefault(line, attempt.ticket)
    return found + [LookFirst(id=id, kind="flake", text=line) for line, id in flakes.items()]


def _rejected(source: Source, since: Millis) -> list[Rejected]:
    found = [
        Rejected(
            id=ticket.id,
            title=ticket.title,
            at=rejection.at,
            note=rejection.note,
            ref=work.commit,
            stage=rejection.stage,
            revert=rejection.revert,
            status=ticket.status,
        )
        for ticket in listed(source, lists.REJECTED)
        for work in ticket.landings
        if (rejection := work.rejection) and rejection.at >= since
    ]
    return sorted(found, key=lambda each: each.at)


def _plan_changes(source: Source, since: Millis) -> list[PlanRemark]:
    """The other kinds of remark are needs."""
    remarks = remarks_since(source, since)
    return [each for each in remarks if each.kind in ("moved", "renamed", "cancelled")]


def _failed(attempt: Attempt, ticket: Ticket) -> Failed:
    return Failed(
        id=ticket.id,
        title=ticket.title,
        agent=attempt.who,
        at=attempt.ended_at,
        reason=attempt.reason or "failed",
        log_file=attempt.log_file,
        status=ticket.status,
    )


def _stopped(ticket: Ticket, attempts: dict[TicketId, list[Attempt]]) -> Stopped:
    failure = last_failure(ticket, attempts.get(ticket.id, ()))
    return Stopped(
        id=ticket.id,
        title=ticket.title,
        at=ticket.stopped_at,
        reason=ticket.reason,
        log_file=failure.log_file if failure else "",
        imported=ticket.blocked_at_source,
    )


def _filed(ticket: Ticket) -> Filed:
    origin = ticket.filed_from or ""
    return Filed(id=ticket.id, title=ticket.title, status=ticket.status, filed_from=origin)


def _epics(source: Source, done: list[Done]) -> list[Epic]:
    parents = source.fetch_tickets({each.parent_id for each in done if each.parent_id})
    families = source.fetch_families(parents)
    return [
        Epic(
            id=parent.id,
            title=parent.title,
            finished=families[parent.id].children - families[parent.id].unsettled,
            children=families[parent.id].children,
        )
        for parent in sorted(parents.values(), key=lambda parent: parent.seq)
    ]
