"""How claims begin and end in the state."""

from events import facts
from projections.fold.affinity import drop_hold, retire_if_idle
from projections.fold.tree import set_status
from projections.model import Attempt, HolderState, LiveClaim, Ticket
from projections.state import State


def claimed(state: State, event: facts.Claimed) -> None:
    ticket = state.touch(event.ticket)
    caller, parent = event.caller, ticket.parent
    agent, holder = caller.agent, caller.holder
    warm = event.grant is not None
    ticket.claim = state.claims[ticket.id] = claim = LiveClaim(
        caller, event.token, event.lease, state.seq, state.at, parent, warm, event.filters
    )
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

    set_status(state, ticket, "claimed")
    if known.held is not None:
        hold = state.tickets[known.held].hold
        if hold is not None and hold.earned_by == agent:
            drop_hold(state, state.touch(known.held))


def completed(state: State, event: facts.Completed) -> None:
    ticket = state.touch(event.ticket)
    known = state.holders[event.holder]
    known.hold_earned_by = end_claim(state, ticket).caller.agent
    if known.affinities:
        state.touched.holders.add(event.holder)
    ticket.note = event.note
    ticket.ref = event.ref
    ticket.source_status = None
    set_status(state, ticket, "done")


def released(state: State, event: facts.Released) -> None:
    ticket = state.touch(event.ticket)
    claim = end_claim(state, ticket, unwillingly=event.forced)
    if event.failed:
        ticket.attempts += (Attempt(claim.caller.agent, state.at, event.reason or "failed"),)
    set_status(state, ticket, "open")


def returned(state: State, event: facts.Returned) -> None:
    ticket = state.touch(event.ticket)
    end_claim(state, ticket)
    set_status(state, ticket, "open")


def heartbeat_lost(state: State, event: facts.HeartbeatLost) -> None:
    ticket = state.touch(event.ticket)
    claim = end_claim(state, ticket, unwillingly=True)
    ticket.attempts += (Attempt(claim.caller.agent, state.at, "heartbeat lost", lost=True),)
    set_status(state, ticket, "open")


def end_claim(state: State, ticket: Ticket, unwillingly: bool = False) -> LiveClaim:
    claim = state.claims.pop(ticket.id)
    ticket.claim = None
    agent, holder = claim.caller.agent, claim.caller.holder
    if unwillingly and agent not in ticket.lost_by:
        ticket.lost_by += (agent,)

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
