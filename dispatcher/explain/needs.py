"""What is stuck until a person acts, each with the command that deals with it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.presenting import clock, command_line, counted
from events.attempts import CONSEQUENCES, Attempt, Outcome
from events.values import TERMINAL, Millis, RunStatus, TicketId, path_of
from projections import lists
from projections.model import Ticket
from projections.queries.attempts import IN_A_CLAIM, attempts_of
from projections.queries.blockers import WaitingBehind
from projections.queries.dead_ends import DeadEnd, dead_ends
from projections.queries.landings import missing_work, to_undo
from projections.queries.remarks import refusals, remarks_on
from projections.queries.runs import is_too_far
from projections.queries.source import Source
from projections.queries.tickets import listed, resting
from projections.readiness import terminal_at_or_above, work_trouble

Kind = Literal[
    "branch",
    "run",
    "budget",
    "approval",
    "question",
    "parked",
    "missing",
    "rejected",
    "close",
    "stuck",
    "blocked",
    "plan",
    "follow_up",
]
"""The first three hold up everything. Of the rest, the order only settles a tie. A stuck ticket
waits for a blocker that will never be finished, or rests for longer than any usage limit lasts."""

MOST_COUNTED = 1000
"""Counting what waits behind a ticket stops here."""
_WAITERS_SEARCHED = 2000  # for stuck ones, unless every need is asked for
# Or a branch that is used no more would need you for ever.
_RUNS_MATTER: Millis = 7 * 24 * 3_600_000
_ORDER = get_args(Kind)
_OF_A_RUN = _ORDER[:3]


class Need(Struct, frozen=True, kw_only=True):
    """`text` is the question or the cause, and `output` the end of the last failure's.

    `id` is None for a run, a branch or a whole plan, which `title` then names. `command` deals
    with it, if one command can, and `alternative` is another way on. `body` is a follow-up's.
    """

    kind: Kind
    id: TicketId | None
    title: str
    at: Millis
    text: str
    output: str = ""
    log_file: str = ""
    kept: str = ""
    body: str = ""
    waiting: int = 0
    command: str = ""
    alternative: str = ""


_Found = tuple[Need, Ticket | None]


def needs_you(source: Source, now: Millis, limit: int | None = None) -> tuple[list[Need], int]:
    """What holds up most comes first. Also how many there are in all."""
    runs = source.summary.runs_at(now)
    is_running = any(run.ended_at is None for run in runs)
    found: list[_Found] = [
        *((need, None) for need in _of_runs(source, runs, now)),
        *_of_stopped(source, None if limit is None else _WAITERS_SEARCHED),
        *_of_rests(source, now),
        *_of_landed_work(source, is_running),
        *_of_plans(source),
    ]
    if limit == 0:
        return [], len(found)
    behind = WaitingBehind(source, MOST_COUNTED)
    found = [
        (replace(need, waiting=behind.count(t)) if t and need.kind != "plan" else need, t)
        for need, t in found
    ]
    shown = sorted(found, key=lambda each: _urgency(each[0]))[:limit]
    attempts = attempts_of(source, {t.id: t for _, t in shown if t}.values(), most=IN_A_CLAIM)
    bodies = source.fetch_bodies(t.id for need, t in shown if t and need.kind == "follow_up")
    needs = [
        _in_full(need, t, attempts.get(t.id, ()), bodies.get(t.id, "")) if t else need
        for need, t in shown
    ]
    return needs, len(found)


def _urgency(need: Need) -> tuple[bool, int, int, Millis]:
    return need.kind not in _OF_A_RUN, -need.waiting, _ORDER.index(need.kind), -need.at


def last_failure(ticket: Ticket, attempts: Sequence[Attempt]) -> Attempt | None:
    """The latest that says why, since a lapsed lease does not. `attempts` is oldest first."""
    counted = [each for each in reversed(attempts) if CONSEQUENCES[each.outcome].counts]
    counted = counted[: ticket.failures + ticket.lapses]
    return min(counted, key=lambda each: each.outcome is Outcome.LOST, default=None)


def _in_full(need: Need, ticket: Ticket, attempts: Sequence[Attempt], body: str) -> Need:
    """With what is worth reading only for the needs that are shown."""
    is_parked = need.kind == "parked"
    last = last_failure(ticket, attempts) if is_parked else next(reversed(attempts), None)
    if is_parked and attempts and attempts[-1].stopped_by == "max_ticket_cost":
        last, is_parked = attempts[-1], False  # the ticket's own reason says it all
    return replace(
        need,
        text=f"{need.text}: {last.reason}" if is_parked and last and last.reason else need.text,
        output=last.output if last else "",
        log_file=last.log_file if last else "",
        kept=last.kept if last else "",
        body=body,
    )


def _about(
    ticket: Ticket, kind: Kind, at: Millis, text: str, command: str, alternative: str = ""
) -> _Found:
    need = Need(kind=kind, id=ticket.id, title=ticket.title, at=at, text=text)
    return replace(need, command=command, alternative=alternative), ticket


def _of_stopped(source: Source, searched: int | None) -> Iterator[_Found]:
    tickets = list(listed(source, lists.NEEDS_A_PERSON, newest_first=True))
    source.preload(ticket.parent for ticket in tickets if ticket.parent)
    tickets = [each for each in tickets if not terminal_at_or_above(source.tickets, each.parent)]
    last = attempts_of(source, (each for each in tickets if each.status == "blocked"), most=1)
    for ticket in tickets:
        yield _stopped(ticket, last.get(ticket.id, ()))
    stopped = {each.id for each in tickets}
    for dead in dead_ends(source, searched):
        if (ticket := dead.ticket).id not in stopped:
            at = ticket.stopped_at or ticket.created_at
            yield _about(ticket, "stuck", at, f"it waits for {dead.cause}", _way_out(dead))


def _stopped(ticket: Ticket, last: Sequence[Attempt]) -> _Found:
    at, reason = ticket.stopped_at or ticket.created_at, ticket.reason
    reopen = partial(command_line, "reopen", ticket.id)
    if ticket.status == "parked":
        return _about(ticket, "parked", at, reason, reopen("--note", "HINT"))
    if ticket.needs_closing:
        text = "all its tickets are finished, and it only needs closing"
        return _about(ticket, "close", at, text, command_line("close", ticket.id))
    if ticket.approval:
        approve = command_line("approve", ticket.id)
        return _about(ticket, "approval", at, reason, approve, reopen("--note", "WHY"))
    if any(each.outcome is Outcome.ASKED and each.question == reason for each in last):
        return _about(ticket, "question", at, reason, reopen("--note", "ANSWER"))
    kind: Kind = "follow_up" if ticket.filed_from and not last else "blocked"
    return _about(ticket, kind, at, reason, reopen())


def _way_out(dead_end: DeadEnd) -> str:
    if dead_end.to_close is not None:
        return command_line("close", dead_end.to_close)
    kept = [each for each in dead_end.ticket.after if each != dead_end.blocker] or [""]
    options = (word for each in kept for word in ("--after", each))
    return command_line("edit", dead_end.ticket.id, *options)


def _of_rests(source: Source, now: Millis) -> Iterator[_Found]:
    tickets = [each for each in resting(source) if is_too_far(each.rest_until, now)]
    attempts = attempts_of(source, tickets, most=1)
    for ticket in tickets:
        if not terminal_at_or_above(source.tickets, ticket.parent):
            [last] = attempts[ticket.id]
            text = f"it was put off until {clock(last.retry_at or ticket.rest_until or now)}"
            yield _about(ticket, "stuck", last.ended_at, text, command_line("reopen", ticket.id))


def _of_landed_work(source: Source, is_running: bool) -> Iterator[_Found]:
    for ticket in missing_work(source):
        if (work := ticket.landings[-1]).is_to_undo:
            continue
        ways: tuple[str, ...] = ("warp run --redo-missing", "warp run --accept-missing")
        if work.state == "reverted":
            ways = (command_line("reopen", ticket.id),)
        yield _about(ticket, "missing", work.at, f"its work {work_trouble(work)}", *ways)
    for ticket in to_undo(source):
        work = ticket.landings[-1]
        if work.rejection is None or (work.stage == "pending" and is_running):
            continue
        text = f"the next run reverts its work, which is still on {work.branch}"
        if work.stage == "left_to_agent":
            text = f"its work is still on {work.branch}, for its next agent to undo. "
            text += f"The revert failed: {work.rejection.reason}"
        is_shut = work.stage == "left_to_agent" and ticket.status in TERMINAL
        command = command_line("reopen", ticket.id) if is_shut else ""
        if work.stage == "pending":  # with no run going, the command does the revert itself
            command = command_line("reject", ticket.id)
        yield _about(ticket, "rejected", work.rejection.at, text, command)


def _of_plans(source: Source) -> Iterator[_Found]:
    for remark in refusals(source):
        path = path_of(remark.plan)
        need = Need(kind="plan", id=None, title=path, at=remark.at, text=remark.text)
        yield replace(need, command=command_line("dismiss", path)), None
    tickets = [each for each in listed(source, lists.REMARKED) if each.remark]
    remarks = remarks_on(source, tickets)
    for ticket in tickets:
        commands = ["reopen", "dismiss"] if ticket.status in TERMINAL else ["dismiss"]
        ways = (command_line(each, ticket.id) for each in commands)
        yield _about(ticket, "plan", remarks[ticket.id].at, remarks[ticket.id].text, *ways)


def _of_runs(source: Source, runs: list[RunStatus], now: Millis) -> Iterator[Need]:
    """How a run ended matters until another has started on its branch."""
    summary = source.summary
    for run, announced in zip(runs, summary.runs, strict=True):
        at = run.ended_at or run.heard_at or now
        later = (each for each in runs if each.branch == run.branch and each is not run)
        if run.ended_at and (now - at > _RUNS_MATTER or any(e.started_at >= at for e in later)):
            continue
        need = partial(Need, id=None, title=run.name, at=at)
        if run.branch_failure:
            yield need(kind="branch", title=run.branch, text=run.branch_failure)
        if run.ended_at and announced.ended_at is None:
            yield need(kind="run", text=f"it died: nothing was heard of it after {clock(at)}")
        if run.waiting_until and run.ended_at is None and is_too_far(run.waiting_until, now):
            yield need(
                kind="run", text=f"it waits until {clock(run.waiting_until)}: {run.waiting_for}"
            )
        yield from (need(kind="run", text=problem) for problem in run.problems)
        if run.ended in ("max_cost", "max_tokens") and (ready := summary.counts.get("ready")):
            limit, left = f"--{run.ended.replace('_', '-')}", counted(ready, "ticket")
            yield need(
                kind="budget", text=f"it stopped at {limit}, with {left} ready for another run"
            )
