"""One readable line for each event."""

import re
from collections.abc import Callable
from typing import Any

from msgspec import UNSET

from dispatcher.presenting import clock, counted, inline, money
from events import facts
from events.attempts import Report, reported
from events.facts import Cause, Record
from events.times import roughly, spell_duration
from events.values import Filters, path_of

_COMMIT = re.compile("[0-9a-f]{40,64}")
_CAUSES: dict[Cause, str] = {
    "released": "a claim was released",
    "heartbeat_lost": "a heartbeat was lost",
    "parent_closed": "the epic was closed",
    "operator": "an operator's override",
}


def describe(record: Record) -> str:
    """What happened, on one line that is safe for a terminal. A page must still escape it."""
    return inline(_LINES[type(record.event)](record.event, record))


def excerpt(text: str, most: int = 100) -> str:
    """The start of a title, note or reason."""
    words = " ".join(text.split())
    return words if len(words) <= most else f"{words[: most - 1]}…"


def short_ref(ref: str) -> str:
    return ref[:8] if _COMMIT.fullmatch(ref) else excerpt(ref)


def spell_filters(filters: Filters) -> str:
    words = [f"--label {label}" for label in filters.labels]
    words += [f"--without-label {label}" for label in filters.without_labels]
    words += [f"--backlog {path_of(plan)}" for plan in filters.plans]
    return " ".join([*words, f"--parent {filters.parent}"] if filters.parent else words)


def _who(record: Record) -> str:
    return record.by or "someone"


def _saying(text: str) -> str:
    return f": {excerpt(text)}" if text.strip() else ""


def _aside(*notes: object) -> str:
    given = [str(note) for note in notes if note]
    return f" ({', '.join(given)})" if given else ""


def _added(event: facts.Added, record: Record) -> str:
    notes = _aside(
        "epic" if event.epic else f"P{event.priority}",
        event.parent and f"in {event.parent}",
        event.status != "open" and event.status,
        event.after and f"after {excerpt(' '.join(event.after))}",
    )
    verb = "imported" if event.imported else "added"
    return f"{_who(record)} {verb} {event.ticket}{notes}{_saying(event.title)}"


def _edited(event: facts.Edited, record: Record) -> str:
    changes = [
        event.title is not UNSET and f'title "{excerpt(event.title)}"',
        event.body is not UNSET and "new body",
        event.parent is not UNSET and f"parent {event.parent or 'none'}",
        event.priority is not UNSET and f"P{event.priority}",
        event.labels is not UNSET and f"labels {excerpt(' '.join(event.labels)) or 'none'}",
        event.after is not UNSET and f"after {excerpt(' '.join(event.after)) or 'nothing'}",
        event.epic is not UNSET and ("now an epic" if event.epic else "no longer an epic"),
        event.origin is not UNSET and "its place in the plan",
        event.check is not UNSET and f"check {excerpt(event.check) or 'none'}",
    ]
    who = "an import" if event.imported else _who(record)
    return f"{who} edited {event.ticket}{_aside(*changes)}"


def _status_changed(event: facts.StatusChanged, record: Record) -> str:
    ousted = f", ending the claim of {event.ousted}" if event.ousted else ""
    if event.status == "parked":
        return f"{event.ticket} was parked{_saying(event.reason)}"
    who = "an import" if event.source_status else _who(record)
    return f"{who} marked {event.ticket} {event.status}{ousted}{_saying(event.reason)}"


def _claimed(event: facts.Claimed, record: Record) -> str:
    notes = _aside(
        event.parent and f"{'warm' if event.warm else 'cold'} in {event.parent}",
        event.held and "held for it",
        event.term != "warm" and f"reason: {event.term}",
        spell_filters(event.filters),
    )
    return f"{event.caller} claimed {event.ticket}{notes}"


def spending(report: Report) -> str:
    """Money where it is known, and else tokens."""
    if report.cost_usd is not None:
        return money(report.cost_usd)
    return "" if report.tokens is None else counted(report.tokens, "token")


def _completed(event: facts.Completed, record: Record) -> str:
    notes = _aside(excerpt(event.ref), spending(event))
    return f"{_who(record)} completed {event.ticket}{notes}{_saying(event.note)}"


def _deferred(event: facts.Deferred, record: Record) -> str:
    until = f" until {clock(event.retry_at)}" if event.retry_at else ""
    return f"{_who(record)} deferred {event.ticket}{until}{_saying(event.reason)}"


def _reported(event: facts.Reported, record: Record) -> str:
    if event.said is not None:
        return (
            f"{_who(record)} told its run that {event.ticket} is {event.said}{_saying(event.note)}"
        )
    if event.stages and event.attempt is None:
        return f"{event.ticket} is at the stage {event.stages[-1].name}{_aside(spending(event))}"
    return f"{_who(record)} reported on {event.ticket}{_aside(*reported(event))}"


def _run_announced(event: facts.RunAnnounced, record: Record) -> str:
    run = event.run
    until = f" until {clock(run.waiting_until)}" if run.waiting_until else ""
    state = f"waits{until}{_saying(run.waiting_for)}" if run.waiting_for else "is at work"
    spent = _aside(run.cost_usd and f"{money(run.cost_usd)} spent")
    return f"the run {run.name} {'has ended' if run.ended_at else state}{spent}"


def _released(event: facts.Released, record: Record) -> str:
    what = f"ended the claim of {event.holder} on" if event.forced else "released"
    return f"{_who(record)} {what} {event.ticket}{' as failed' * event.failed}" + _saying(
        event.reason
    )


def _cleared(event: facts.AffinityCleared, record: Record) -> str:
    cause = _CAUSES[event.cause]
    return f"{event.holder} went cold in {event.parent}: {cause}{_aside(event.ticket)}"


def _held(event: facts.Held, record: Record) -> str:
    shown = ", from when `ready` showed it" * event.shown
    return (
        f"{event.ticket} is held for {event.holder} for {roughly(event.until - record.at)}{shown}"
    )


def _setting_changed(event: facts.SettingChanged, record: Record) -> str:
    value = event.value
    if isinstance(value, int) and event.key != "max_attempts":
        value = spell_duration(value)
    return f"{_who(record)} set {event.key.replace('_', '-')} to {value}"


def _plan_remarked(event: facts.PlanRemarked, record: Record) -> str:
    notes = _aside(event.kind.replace("_", " "), event.ticket)
    return f"an import remarked on {path_of(event.plan)}{notes}{_saying(event.text)}"


def _work_sighted(event: facts.WorkSighted, record: Record) -> str:
    where = _aside(short_ref(event.commit), f"on {event.branch}")
    return f"a run took the work of {event.ticket} to be {event.state}{where}"


def _rejected(event: facts.Rejected, record: Record) -> str:
    return f"{_who(record)} rejected {event.ticket}{' for good' * event.close}{_saying(event.note)}"


def _revert_ended(event: facts.RevertEnded, record: Record) -> str:
    if event.reverted:
        return f"a run reverted the work of {event.ticket}{_aside(short_ref(event.commit))}"
    return f"a run could not revert the work of {event.ticket}{_saying(event.reason)}"


def _drift_repaired(event: facts.DriftRepaired, record: Record) -> str:
    kinds = _aside(*(f"{count} {kind}" for kind, count in event.found.items()))
    return f"{_who(record)} repaired the drift found by event {event.through}{kinds}"


_LINES: dict[type, Callable[[Any, Record], str]] = {
    facts.Added: _added,
    facts.Edited: _edited,
    facts.StatusChanged: _status_changed,
    facts.ChildrenAwaited: lambda e, _: f"{e.ticket} awaits more children from an import",
    facts.ChildrenArrived: lambda e, _: f"{e.ticket} has all its children from the import",
    facts.Claimed: _claimed,
    facts.Completed: _completed,
    facts.Released: _released,
    facts.Returned: lambda e, _: (
        f"{e.holder} handed {e.ticket} back{_saying(e.reason) or ' unstarted'}"
    ),
    facts.HeartbeatLost: lambda e, _: f"{e.holder} lost its heartbeat on {e.ticket}",
    facts.Split: lambda e, record: f"{_who(record)} split {e.ticket} into subtasks",
    facts.Deferred: _deferred,
    facts.Asked: lambda e, record: f"{_who(record)} asked about {e.ticket}{_saying(e.question)}",
    facts.Reported: _reported,
    facts.Ticked: lambda e, _: f"the source calls {e.ticket} {e.source_status}, but it stays open",
    facts.Noted: lambda e, record: f"{_who(record)} left a note on {e.ticket}{_saying(e.text)}",
    facts.RunAnnounced: _run_announced,
    facts.RestBegan: lambda e, _: f"{e.ticket} rests until {clock(e.until)}",
    facts.RestEnded: lambda e, _: f"{e.ticket} has rested, and may be tried again",
    facts.AffinityGranted: lambda e, _: (
        f"{e.holder} is warm in {e.parent} until {clock(e.expires_at)}, for completing {e.ticket}"
    ),
    facts.AffinityCleared: _cleared,
    facts.AffinityShortened: lambda e, record: (
        f"{_who(record)} made the affinity of {e.holder} in {e.parent} end at {clock(e.expires_at)}"
    ),
    facts.Held: _held,
    facts.HoldDropped: lambda e, _: (
        f"{e.ticket} is no longer held for {e.holder}: {_CAUSES[e.cause]}"
    ),
    facts.CascadeContinued: lambda *_: (
        "more tickets caught up with a change to their epic or blocker"
    ),
    facts.SettingChanged: _setting_changed,
    facts.Paused: lambda _, record: f"{_who(record)} paused the queue",
    facts.Resumed: lambda _, record: f"{_who(record)} resumed the queue",
    facts.PlanRemarked: _plan_remarked,
    facts.RemarkCleared: lambda e, record: (
        f"{_who(record)} cleared the remark on {e.ticket or path_of(e.plan)}"
    ),
    facts.WorkSighted: _work_sighted,
    facts.Rejected: _rejected,
    facts.RevertEnded: _revert_ended,
    facts.Approved: lambda e, record: f"{_who(record)} approved the work of {e.ticket}",
    facts.DriftRepaired: _drift_repaired,
}
