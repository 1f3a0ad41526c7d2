"""The work that tickets have landed: where it is, and whether it was rejected. Part of the fold.

A ticket whose work is in doubt unblocks nothing, and nor does any ticket above it. What waits for
either is blocked, just as by an unfinished blocker.
"""

from typing import Any

from msgspec.structs import replace

from events import facts
from events.attempts import Attempt
from events.values import TERMINAL, TicketId
from projections.fold import blockers
from projections.fold.tree import refresh
from projections.model import NOT_THERE, LandedWork, Rejection, Ticket
from projections.readiness import lineage
from projections.state import State


def completed(state: State, ticket: Ticket, attempt: Attempt) -> None:
    """The ticket is done, perhaps not for the first time. `review_doubt` must follow."""
    is_landed = bool(attempt.branch and attempt.ref and not attempt.no_change)
    work = ticket.landed
    if work and work.rejection and work.stage == "left_to_agent" and not attempt.no_change:
        _end_rejection(state, ticket, stage="reverted", revert=attempt.ref)
        is_landed = is_landed and not work.rejection.close  # or the commit only undoes
    elif work and not is_landed and work.state not in NOT_THERE and work.stage != "left_to_agent":
        _change(ticket, watched=True)  # it stands on its earlier commit again
    if is_landed:
        ticket.landings += (LandedWork(attempt.number, state.at, attempt.ref, attempt.branch),)


def status_changed(state: State, ticket: Ticket, event: facts.StatusChanged) -> None:
    """`review_doubt` must follow."""
    work = ticket.landings[-1]
    is_closed = event.status in TERMINAL and event.source_status is None
    if event.status not in TERMINAL or (is_closed and work.is_missed):
        _change(ticket, watched=False)
    if is_closed and work.stage == "left_to_agent":
        _end_rejection(state, ticket, stage="dropped")


def sighted(state: State, event: facts.WorkSighted) -> None:
    ticket = state.touch(event.ticket)
    was_in_doubt = ticket.in_doubt
    if ticket.ref == ticket.landings[-1].commit:
        ticket.ref = event.commit
    _change(ticket, at=state.at, state=event.state, commit=event.commit, branch=event.branch)
    review_doubt(state, ticket, was_in_doubt)


def rejected(state: State, event: facts.Rejected) -> None:
    ticket = state.touch(event.ticket)
    was_in_doubt, ticket.remark = ticket.in_doubt, 0
    _change(ticket, rejection=Rejection(state.at, event.note, event.close))
    review_doubt(state, ticket, was_in_doubt)


def revert_ended(state: State, event: facts.RevertEnded) -> None:
    ticket = state.touch(event.ticket)
    was_in_doubt = ticket.in_doubt
    stage = "reverted" if event.reverted else "left_to_agent"
    _end_rejection(state, ticket, stage=stage, revert=event.commit, reason=event.reason)
    review_doubt(state, ticket, was_in_doubt)


def review_doubt(state: State, ticket: Ticket, was_in_doubt: bool) -> None:
    count_doubts(state, ticket.id, ticket.in_doubt - was_in_doubt)


def count_doubts(state: State, lowest: TicketId | None, change: int) -> None:
    """Add to the doubts of a ticket and of all above it."""
    for ticket in lineage(state.tickets, lowest) if change else ():
        before = blockers.progress(ticket)
        state.touch(ticket.id).doubts += change
        refresh(state, ticket)
        blockers.progressed(state, ticket, before)


def _end_rejection(state: State, ticket: Ticket, **changes: Any) -> None:
    work = ticket.landings[-1]
    if work.rejection is None:
        raise ValueError(f"{ticket.id} was not rejected")
    rejection = replace(work.rejection, at=state.at, **changes)
    _change(ticket, rejection=rejection)
    if rejection.stage == "reverted":
        _change(ticket, state="reverted", watched=False)
        if ticket.ref == work.commit:
            ticket.ref = ""  # or what waits for it would be told to build on that commit


def _change(ticket: Ticket, **changes: Any) -> None:
    ticket.landings = (*ticket.landings[:-1], replace(ticket.landings[-1], **changes))
