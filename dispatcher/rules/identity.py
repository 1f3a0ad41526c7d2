"""Who is asking, and whether a claim is theirs. Ambiguity is refused, never guessed."""

from events.errors import BadInput, Refused
from events.values import Caller, Millis, TicketId
from projections.model import LiveClaim, Ticket
from projections.state import State


def no_agent() -> BadInput:
    return BadInput("no_agent", "No agent id is set.", "Pass --agent NAME or set WARP_AGENT.")


def check_identity(state: State, caller: Caller, now: Millis) -> None:
    if claims := state.claims_by_agent.get(caller.agent):
        check_same_agent(caller, claims[0].caller)
    known = state.holders.get(caller.holder)
    if (
        known is not None
        and known.is_loop != caller.holds_as_loop
        and (known.claims or any(each.expires_at > now for each in known.affinities.values()))
    ):
        raise name_clash(caller)


def supervised_ticket(state: State, caller: Caller | None) -> Ticket | None:
    """The ticket that a run has this agent working on, which makes the caller its command."""
    for claim in reversed(state.claims_by_agent.get(caller.agent, ()) if caller else ()):
        if claim.supervised:
            return next(state.tickets[id] for id, each in state.claims.items() if each is claim)
    return None


def check_may_finish(state: State, caller: Caller | None, ticket: Ticket) -> Ticket | None:
    """A run's command may close only its own ticket, which is returned, or one that it filed."""
    own = supervised_ticket(state, caller)
    if own is not None and own is not ticket and ticket.filed_from != own.id:
        raise unchecked_work(caller, own, ticket.id)
    return own


def check_is_a_person(state: State, caller: Caller | None, action: str) -> None:
    if (own := supervised_ticket(state, caller)) is not None:
        message = f"{caller} is working on {own.id} for `warp run`, and may not {action}."
        raise Refused("supervised", message, "Ask a person with `warp ask`.")


def unchecked_work(caller: Caller | None, own: Ticket, other: TicketId) -> Refused:
    return Refused(
        "supervised",
        f"{caller} is working on {own.id} for `warp run`, which would not check {other}.",
        f"Work on {own.id} only; the run hands out the next ticket.",
    )


def check_same_agent(caller: Caller, claimant: Caller) -> None:
    """An agent keeps the loop and scope of its live claim."""
    if caller.loop != claimant.loop or caller.holds_as_loop != claimant.holds_as_loop:
        loop = "no loop" if claimant.loop is None else f"--loop {claimant.loop}"
        scope = " and --affinity-scope agent" if claimant.scope == "agent" else ""
        raise Refused(
            "ambiguous_identity",
            f"{caller.agent} has a live claim that was made with {loop}{scope}.",
            "Ask the same way, or use another agent id.",
        )


def name_clash(caller: Caller) -> Refused:
    other = "an agent that holds for itself" if caller.holds_as_loop else "a loop"
    return Refused(
        "ambiguous_identity",
        f"{caller.holder} is in use as the name of {other}.",
        "Give the agent and the loop different names.",
    )


def live_claim(ticket: Ticket, caller: Caller, token: str | None) -> LiveClaim:
    """The caller's claim on a ticket. A loop or scope that is left out means "as claimed"."""
    claim = ticket.claim
    lost_before = caller.agent in ticket.lost_by
    if claim is not None and claim.caller.agent == caller.agent:
        if token == claim.token or (token is None and not lost_before):
            made_as = claim.caller
            if caller != made_as:
                loop = made_as.loop if caller.loop is None else caller.loop
                check_same_agent(Caller(caller.agent, loop, caller.scope or made_as.scope), made_as)
            return claim
        if token is None:
            raise Refused(
                "claim_lost",
                f"{caller.agent} once lost a claim on {ticket.id}, so it must name this one.",
                "Pass the token of the live claim with --claim.",
            )
    now_is = f"claimed by {claim.caller}" if claim else ticket.status
    if lost_before:
        raise Refused(
            "claim_lost",
            f"{caller.agent} lost its claim on {ticket.id}, which is now {now_is}.",
            "Stop working on it, and take another with `warp next`.",
        )
    with_token = "" if token is None else " with that token"
    raise Refused(
        "not_claimant",
        f"{caller.agent} has no claim on {ticket.id}{with_token}: it is {now_is}.",
        "Take a ticket with `warp next`.",
    )
