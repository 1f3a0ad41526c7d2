"""`fold(state, record)`: the one way in which an event changes the state."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from events import facts
from events.facts import Record
from projections.fold import affinity, approval, blockers, claims, landings, plans, tickets, tree
from projections.state import State

_RUNS_KEPT = 8


def fold(state: State, record: Record) -> None:
    state.seq = record.seq
    state.at = now = record.at
    if state.expiries and state.expiries[0][0] <= now:
        affinity.forget_expired(state)
    event = record.event
    _FOLDS[type(event)](state, event)


def _setting_changed(state: State, event: facts.SettingChanged) -> None:
    state.settings = replace(state.settings, **{event.key: event.value})


def _run_announced(state: State, event: facts.RunAnnounced) -> None:
    others = [run for run in state.runs if run.name != event.run.name]
    state.runs = (*others, replace(event.run, heard_at=state.at))[-_RUNS_KEPT:]


def _cascade_continued(state: State, _: facts.CascadeContinued) -> None:
    tree.continue_cascade(state)
    blockers.continue_rechecks(state)


def _paused_or_resumed(state: State, event: facts.Paused | facts.Resumed) -> None:
    state.paused = isinstance(event, facts.Paused)


_FOLDS: dict[type, Callable[[State, Any], None]] = {
    facts.Added: tickets.added,
    facts.Edited: tickets.edited,
    facts.StatusChanged: tickets.status_changed,
    facts.ChildrenAwaited: tickets.children_awaited_or_arrived,
    facts.ChildrenArrived: tickets.children_awaited_or_arrived,
    facts.Ticked: tickets.ticked,
    facts.Noted: tickets.noted,
    facts.RestBegan: tickets.rest_began,
    facts.RestEnded: tickets.rest_ended,
    facts.Claimed: claims.claimed,
    **dict.fromkeys(facts.ENDINGS.values(), claims.ended),
    facts.Reported: claims.report_added,
    facts.AffinityGranted: affinity.granted,
    facts.AffinityCleared: affinity.cleared,
    facts.AffinityShortened: affinity.shortened,
    facts.Held: affinity.held,
    facts.HoldDropped: affinity.hold_dropped,
    facts.CascadeContinued: _cascade_continued,
    facts.RunAnnounced: _run_announced,
    facts.SettingChanged: _setting_changed,
    facts.Paused: _paused_or_resumed,
    facts.Resumed: _paused_or_resumed,
    facts.PlanRemarked: plans.remarked,
    facts.RemarkCleared: plans.remark_cleared,
    facts.WorkSighted: landings.sighted,
    facts.Rejected: landings.rejected,
    facts.RevertEnded: landings.revert_ended,
    facts.Approved: approval.approved,
    facts.DriftRepaired: lambda *_: None,
}
