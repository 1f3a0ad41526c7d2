"""What a stretch of time produced: what needs a person, what was done, and what it cost."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.explain import landed
from dispatcher.explain.needs import Need, last_failure, needs_you
from dispatcher.explain.stats import Stats, stats
from dispatcher.presenting import clock
from events.attempts import CONSEQUENCES, Attempt, Evidence, Outcome, RepairCause, Size, Spent
from events.values import Millis, RunStatus, Status, TicketId
from projections import lists
from projections.model import NOT_THERE, LandedWork, PlanRemark, Ticket, Undoing
from projections.queries.attempts import IN_A_CLAIM, attempts_in, attempts_of, numbers_between
from projections.queries.nights import GAP, latest_night
from projections.queries.remarks import remarks_since
from projections.queries.source import Source
from projections.queries.tickets import listed, stopped
from projections.queries.work import live_work

_READ_WHOLE = 5000
LATEST_READ = 1000
"""How many attempts a short report reads of a night that has more than `_READ_WHOLE`."""


class Done(Struct, frozen=True, kw_only=True):
    """A ticket that was finished and still is, or whose commit is still on the branch.

    With a `branch`, `ref` is its commit as it now is there. `status` is the ticket's now.
    `earlier_attempts` led up to the one that finished it, and `cost_usd` leaves them out.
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
    evidence: Evidence | None
    evidence_line: str
    changed_tests: str
    size: Size | None
    repairs: tuple[RepairCause, ...]
    profile: str
    model: str
    earlier_attempts: int
    earlier_cost_usd: float
    is_rejected: bool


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


LookKind = Literal[
    "check_weakened", "tests_changed", "tests_removed", "kept_both", "denied", "flake"
]
"""The most telling first."""


class LookFirst(Struct, frozen=True, kw_only=True):
    """Something that stopped no ticket, but deserves a person's eye."""

    id: TicketId
    kind: LookKind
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


class Step(Struct, frozen=True):
    """Something to do with a branch, and the commands that do it."""

    text: str
    commands: tuple[str, ...] = ()


class Unmerged(Struct, frozen=True, kw_only=True):
    """What `branch` has, and `into` lacks. `commits` are tickets', by their attempts' numbers.
    Each of the `others` has its subject."""

    branch: str
    into: str
    commits: dict[int, str]
    others: list[tuple[str, str]]


class NightReport(Struct, frozen=True, kw_only=True):
    """`needs_you` and `counts` are of the whole queue now, and the rest of the named `period`.

    `whole` is false if the lists hold only their latest entries. `spent` is that of the attempts
    that ended. `merge` comes from git, so the caller fills it in.
    """

    period: str
    since: Millis
    until: Millis | None
    needs_you: list[Need]
    needs_count: int
    look_first: list[LookFirst]
    done: list[Done]
    done_count: int
    rejected: list[Rejected]
    plan_changes: list[PlanRemark]
    epics: list[Epic]
    added: list[Filed]
    failed: list[Failed]
    failed_count: int
    parked: list[Stopped]
    blocked: list[Stopped]
    denied_count: int
    spent: Spent
    spent_under_way: Spent
    stats: Stats
    runs: list[RunStatus]
    branches: list[str]  # the one that was worked on last comes last
    counts: dict[str, int]
    last_event_at: Millis | None
    whole: bool
    merge: list[Step] = []


def report(
    source: Source, since: Millis | None, now: Millis, most_needs: int | None = None
) -> NightReport:
    """Of the latest night, unless `since` is given. With `most_needs` it is a short report, which
    takes about the same time however long the night was."""
    period, until, prepared = f"Since {clock(since or 0)}", None, since
    if since is None:
        since, until = latest_night(source, now)
        period = f"The latest night, {clock(since)} to {clock(until) if until else 'now'}"
    # A run reads its plan, and reverts what was rejected, before its first attempt.
    prepared = since - GAP if prepared is None else prepared
    summary, numbers = source.summary, numbers_between(source, since)
    most = LATEST_READ if most_needs is not None and len(numbers) > _READ_WHOLE else None
    attempts = list(attempts_in(source, numbers if most is None else numbers[-most:]))
    tickets = source.fetch_tickets({attempt.ticket for attempt in attempts})
    standing = [each for each in attempts if _stands(each, tickets[each.ticket])]
    done = _all_done(source, standing, tickets)
    failed = (each for each in attempts if CONSEQUENCES[each.outcome].counts)
    halted = stopped(source, None if most_needs is None else LATEST_READ)
    halted = [each for each in reversed(halted) if each.stopped_at >= since]
    halted.sort(key=lambda ticket: ticket.blocked_at_source)
    tried = attempts_of(source, halted, most=IN_A_CLAIM)
    filed = listed(source, lists.FILED_BY_AGENTS, newest_first=True)
    added = list(islice(takewhile(lambda ticket: ticket.created_at >= since, filed), most))
    needs, needs_count = needs_you(source, now, most_needs)
    figures, under_way = stats(source, since, now), Spent()
    for work in live_work(source):
        under_way = under_way.plus(work.report)
    unread = figures.completed - sum(each.outcome is Outcome.DONE for each in attempts)
    runs = [run for run in summary.runs_at(now) if (run.ended_at or now) >= since]
    branches = [each.branch for each in done] + [run.branch for run in runs]
    return NightReport(
        period=period,
        since=since,
        until=until,
        needs_you=needs,
        needs_count=needs_count,
        look_first=_look_first(attempts, standing),
        done=done,
        done_count=len(done) + unread,
        rejected=_rejected(source, prepared),
        plan_changes=_plan_changes(source, prepared),
        epics=_epics(source, done),
        added=[_filed(ticket) for ticket in reversed(added)],
        failed=[_failed(each, tickets[each.ticket]) for each in failed],
        failed_count=sum(n for o, n in figures.outcomes.items() if CONSEQUENCES[Outcome(o)].counts),
        parked=[_stopped(each, tried) for each in halted if each.status == "parked"],
        blocked=[_stopped(each, tried) for each in halted if each.given_status == "blocked"],
        denied_count=sum(len(each.denied) for each in attempts),
        spent=figures.spent,
        spent_under_way=under_way,
        stats=figures,
        runs=runs,
        branches=list(dict.fromkeys(filter(None, reversed(branches))))[::-1],
        counts=summary.counts,
        last_event_at=summary.at or None,
        whole=len(attempts) == len(numbers),
    )


def report_on(source: Source, work: Unmerged, now: Millis) -> NightReport:
    """`done`, `epics` and `look_first` are of this work, in whichever night it landed."""
    attempts = source.fetch_attempts(sorted(work.commits))
    tickets = source.fetch_tickets({attempt.ticket for attempt in attempts})
    done = [
        replace(each, ref=work.commits[attempt.number])
        for attempt, each in zip(attempts, _all_done(source, attempts, tickets), strict=True)
    ]
    return replace(
        report(source, now, now),
        look_first=_look_first(attempts, attempts),
        done=done,
        done_count=len(done),
        epics=_epics(source, done),
    )


def _work_of(attempt: Attempt, ticket: Ticket) -> LandedWork | None:
    work = ticket.landed
    return work if work and work.attempt == attempt.number else None


def _stands(attempt: Attempt, ticket: Ticket) -> bool:
    if work := _work_of(attempt, ticket):
        return work.state not in NOT_THERE
    latest = attempt.outcome is Outcome.DONE and ticket.last_attempt == attempt.number
    return latest and ticket.status in ("done", "closed", "archived")


def _all_done(source: Source, attempts: list[Attempt], tickets: dict[str, Ticket]) -> list[Done]:
    tried = attempts_of(
        source, {e.ticket: tickets[e.ticket] for e in attempts if e.previous}.values()
    )
    return [_done(each, tickets[each.ticket], tried.get(each.ticket, ())) for each in attempts]


def _done(attempt: Attempt, ticket: Ticket, tried: Sequence[Attempt]) -> Done:
    work = _work_of(attempt, ticket)
    before = (each for each in reversed(tried) if each.number < attempt.number)
    earlier = list(takewhile(lambda each: each.outcome is not Outcome.DONE, before))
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
        evidence=attempt.evidence,
        evidence_line=attempt.evidence_line,
        changed_tests=attempt.changed_tests,
        size=attempt.size,
        repairs=attempt.repairs,
        profile=attempt.profile,
        model=attempt.model,
        earlier_attempts=len(earlier),
        earlier_cost_usd=round(sum(each.cost_usd or 0 for each in earlier), 9),
        is_rejected=work is not None and work.is_to_undo,
    )


def _look_first(attempts: list[Attempt], standing: list[Attempt]) -> list[LookFirst]:
    found = [
        LookFirst(id=each.ticket, kind=kind, text=text)
        for each in standing
        for kind, text in _worth_a_look(each)
    ]
    flakes: dict[str, TicketId] = {}
    for attempt in attempts:
        for line in attempt.flakes:
            flakes.setdefault(line, attempt.ticket)
    found += (
        LookFirst(id=id, kind="flake", text=landed.flake_sentence(line))
        for line, id in flakes.items()
    )
    return sorted(found, key=lambda each: get_args(LookKind).index(each.kind))


def _worth_a_look(attempt: Attempt) -> Iterator[tuple[LookKind, str]]:
    if attempt.evidence in ("check_weakened", "tests_changed"):
        yield attempt.evidence, "\n".join(landed.evidence_of(attempt))
    if attempt.evidence == "no_code" and attempt.size and attempt.size.removed_from_checks:
        yield "tests_removed", "\n".join(landed.evidence_of(attempt))
    if attempt.kept_both_in_code:
        yield "kept_both", landed.kept_both_sentence(attempt.kept_both)
    if attempt.denied:
        yield "denied", landed.denied_sentence(attempt.denied)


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
