"""How attempts begin and end in the state."""

from msgspec.structs import replace

from events import facts
from events.attempts import (
    CONSEQUENCES,
    NO_REPORT,
    NOTHING_SPENT,
    SPENDING,
    Attempt,
    Outcome,
    Report,
    reported,
)
from projections.fold import approval, blockers, landings
from projections.fold.affinity import drop_hold, retire_if_idle
from projections.fold.source import remember_source
from projections.fold.tree import set_status
from projections.model import HoldEnd, HolderState, LiveClaim, Ticket
from projections.state import State


def claimed(state: State, event: facts.Claimed) -> None:
    ticket = state.touch(event.ticket)
    caller, parent = event.caller, ticket.parent
    agent, holder = caller.agent, caller.holder
    warm = event.grant is not None
    ticket.claim = state.claims[ticket.id] = claim = LiveClaim(
        caller,
        event.token,
        event.lease,
        state.seq,
        state.at,
        parent,
        warm,
        event.filters,
        event.supervised,
        event.term,
    )
    if event.supervised or ticket.unchecked:
        set_unchecked(state, ticket, event.supervised)
    ticket.approval = ""
    if parent in state.claims:
        _note_delegation(state, ticket, agent)
    state.claims_by_agent.setdefault(agent, []).append(claim)
    if agent not in ticket.claimants:
        ticket.claimants += (agent,)

    known = state.holders.get(holder)
    if known is None:
        known = state.holders[holder] = HolderState(caller.holds_as_loop)
    known.is_loop = caller.holds_as_loop
    known.claims += 1
    claimants = state.loose_claimants if parent is None else state.families[parent].claimants
    claimants[holder] = claimants.get(holder, 0) + 1

    if ticket.hold is not None:
        drop_hold(state, ticket, HoldEnd.TAKEN)
    set_status(state, ticket, "claimed")
    if known.held is not None:
        hold = state.tickets[known.held].hold
        if hold is not None and hold.earned_by == agent:
            drop_hold(state, state.touch(known.held), HoldEnd.PASSED_OVER)


def ended(state: State, event: facts.Ending) -> None:
    ticket = state.touch(event.ticket)
    outcome = facts.outcome_of(event)
    consequence = CONSEQUENCES[outcome]
    forced = outcome is Outcome.LOST or (type(event) is facts.Released and event.forced)
    known = state.holders[event.holder]
    attempt = end_attempt(state, ticket, outcome, event, forced)
    if consequence.status == "done":
        known.hold_earned_by = attempt.agent
        if known.affinities or known.held:
            state.touched.holders.add(event.holder)
        before, was_in_doubt = blockers.progress(ticket), bool(ticket.landings) and ticket.in_doubt
        ticket.note, ticket.ref, ticket.source_status = event.note, event.ref, None
        set_status(state, ticket, "done")
        blockers.progressed(state, ticket, before)
        if attempt.branch or ticket.landings:
            landings.completed(state, ticket, attempt)
            landings.review_doubt(state, ticket, was_in_doubt)
        return
    if consequence.counts and consequence.rests:
        ticket.failures += 1
    elif consequence.counts:
        ticket.lapses += 1
    if consequence.status == "blocked":
        remember_source(state, ticket, ["reason"], imported=False)
        ticket.reason, ticket.stopped_at = event.question, state.at
    set_status(state, ticket, consequence.status)


def report_added(state: State, event: facts.Reported) -> None:
    if event.attempt is None:
        state.touch(event.ticket)
        claim = state.claims[event.ticket]
        if event.said is not None:
            claim.said, claim.told = event.said, Report(**reported(claim.told, event))
            return
        starts_repair = len(event.repairs) > len(claim.report.repairs)
        claim.report = Report(**reported(claim.report, event))
        if starts_repair:  # the command spoke of the work before it, and the run has read that
            claim.said, claim.told = None, NO_REPORT
            claim.before_repair = Report(**{name: getattr(claim.report, name) for name in SPENDING})
        return
    old = state.attempts[event.attempt - 1]
    state.attempts[event.attempt - 1] = new = replace(old, **reported(event))
    _count_spending(state, old, -1)
    _count_spending(state, new)
    state.touched.attempts.append(event.attempt)


def end_attempt(
    state: State, ticket: Ticket, outcome: Outcome, report: Report, forced: bool
) -> Attempt:
    """The one place where a claim becomes an attempt's record."""
    claim = _end_claim(state, ticket)
    caller, fields = claim.caller, reported(claim.so_far, report)
    attempt = Attempt(
        number=len(state.attempts) + 1,
        ticket=ticket.id,
        outcome=outcome,
        agent=caller.agent,
        loop=caller.loop,
        holder=caller.holder,
        started_at=claim.at,
        ended_at=state.at,
        token=claim.token,
        first_event=claim.seq,
        last_event=state.seq,
        term=claim.term,
        parent_id=claim.parent,
        warm=claim.warm,
        forced=forced,
        previous=ticket.last_attempt,
        **fields,
    )
    state.attempts.append(attempt)
    state.touched.attempts.append(attempt.number)
    ticket.last_attempt = attempt.number
    if fields:
        _count_spending(state, attempt)
    if ticket.approved or attempt.approval:
        approval.attempt_ended(ticket, attempt)
    if forced and caller.agent not in ticket.lost_by:
        ticket.lost_by += (caller.agent,)
    if ticket.unchecked and not forced:
        set_unchecked(state, ticket, False)
    return attempt


def set_unchecked(state: State, ticket: Ticket, unchecked: bool) -> None:
    ticket.unchecked = unchecked
    if unchecked:
        state.unchecked.add(ticket.id)
    else:
        state.unchecked.discard(ticket.id)


def _count_spending(state: State, attempt: Attempt, times: int = 1) -> None:
    if not (attempt.tokens or attempt.cost_usd):
        return
    state.spent = state.spent.plus(attempt, times)
    if attempt.number > state.tickets[attempt.ticket].reopened_after:
        so_far = state.spent_since_reopened.get(attempt.ticket, NOTHING_SPENT)
        state.spent_since_reopened[attempt.ticket] = so_far.plus(attempt, times)


def _note_delegation(state: State, subtask: Ticket, agent: str) -> None:
    """Other agents can finish new subtasks before the agent that filed them has settled."""
    above = state.claims[subtask.parent or ""]
    if subtask.seq > above.seq and agent != above.caller.agent:
        state.touch(subtask.parent or "")
        above.delegated = True


def _end_claim(state: State, ticket: Ticket) -> LiveClaim:
    claim = state.claims.pop(ticket.id)
    ticket.claim = None
    agent, holder = claim.caller.agent, claim.caller.holder
    claims = state.claims_by_agent[agent]
    claims.remove(claim)
    if not claims:
        del state.claims_by_agent[agent]
    if claim.parent is None:
        claimants = state.loose_claimants
    else:
        claimants = state.families[claim.parent].claimants
        state.touched.families.add(claim.parent)
    claimants[holder] -= 1
    if not claimants[holder]:
        del claimants[holder]
    known = state.holders[holder]
    known.claims -= 1
    retire_if_idle(state, holder, known)
    return claim
