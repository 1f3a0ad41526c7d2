"""Landed work: recording where a run found it, rejecting it, and how its revert went."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from dispatcher.rules import Emit
from dispatcher.rules.blockers import check_no_cycle
from dispatcher.rules.identity import check_is_a_person
from dispatcher.rules.tickets import change_status, distinct, reopen_above
from events import facts, requests
from events.errors import Refused
from events.limits import BLOCKERS, NOTE_BYTES
from events.replies import Done, Rejecting, Standing
from events.values import TERMINAL, Millis, TicketId
from projections.model import NOT_THERE, Ticket
from projections.queries.tickets import known_ticket
from projections.readiness import lineage, work_trouble
from projections.state import State

REJECTED = "its work was rejected"


def report_sightings(state: State, ask: requests.ReportSightings, now: Millis, emit: Emit) -> Done:
    tickets = [known_ticket(state.tickets, each.ticket) for each in ask.sightings]
    for ticket, seen in zip(tickets, ask.sightings, strict=True):
        work = ticket.landed
        if work and work.is_sought and work.attempt == seen.attempt:
            found = (seen.state, seen.commit or work.commit, seen.branch or work.branch)
            if found != (work.state, work.commit, work.branch):
                emit(facts.WorkSighted(ticket.id, *found))
    _hold_up(state, tickets, emit)
    return Done()


def reject(state: State, ask: requests.Reject, now: Millis, emit: Emit) -> Rejecting:
    check_is_a_person(state, ask.caller, "reject a ticket")
    named = {each: known_ticket(state.tickets, each) for each in ask.tickets}
    for ticket in named.values():
        _check_has_commit(ticket)
    dependants = {
        each.id: each
        for each in _dependants(state, named.values())
        if _is_being_undone(each) or (each.landed and each.landed.state not in NOT_THERE)
    }
    new = _latest_first(t for t in (dependants | named).values() if not _is_being_undone(t))
    if not ask.with_dependants and (others := [t.id for t in new if t.id not in named]):
        raise Refused(
            "has_dependants",
            f"Landed tickets wait for {', '.join(named)}: {', '.join(others)}.",
            "Add --with-dependants to revert and reopen them too.",
        )
    for ticket in new:
        if ticket.claim is not None:
            message = f"{ticket.id} was reopened, and is claimed by {ticket.claim.caller}."
            raise Refused("already_claimed", message, "End the claim with `warp release --force`.")
    for ticket in new:
        if ticket.id in named:
            emit(facts.Rejected(ticket.id, ask.note, ask.close))
        else:
            emit(facts.Rejected(ticket.id, _note_for_dependants(ask)))
    _hold_up(state, new, emit)
    covered = dependants | named if ask.with_dependants else named
    return Rejecting(tuple(each.id for each in _latest_first(covered.values())))


def settle_rejection(
    state: State, ask: requests.SettleRejection, now: Millis, emit: Emit
) -> Standing:
    ticket = known_ticket(state.tickets, ask.ticket)
    work = next((each for each in ticket.landings if each.attempt == ask.attempt), None)
    if work is None or work.rejection is None:
        message = f"Nobody has rejected the work of {ticket.id} in attempt {ask.attempt}."
        raise Refused("not_rejected", message)
    if work.stage != "pending":
        return Standing(ticket.id, ticket.status)
    # The status changes first, so that the ticket is never finished in between.
    if ask.reverted and work.rejection.close:
        change_status(state, ticket, "closed", REJECTED, now, emit)
    else:
        if work.rejection.note.strip():
            emit(facts.Noted(ticket.id, work.rejection.note))
        change_status(state, ticket, "open", "", now, emit)
        reopen_above(state, ticket, now, emit)
    emit(facts.RevertEnded(ticket.id, ask.reverted, ask.commit, ask.reason))
    return Standing(ticket.id, ticket.status)


def is_only_to_undo(ticket: Ticket) -> bool:
    """Whether the ticket is to be closed once an agent has undone its work."""
    rejection = ticket.landings[-1].rejection
    return rejection is not None and rejection.close and rejection.stage == "left_to_agent"


def _is_being_undone(ticket: Ticket) -> bool:
    stage = ticket.landed.stage if ticket.landed else None
    return stage == "pending" or (stage == "left_to_agent" and ticket.status not in TERMINAL)


def _check_has_commit(ticket: Ticket) -> None:
    if ticket.landed is None:
        cause = "has no commit that a run landed"
    elif ticket.landed.state in NOT_THERE and not _is_being_undone(ticket):
        cause = f"has no commit to revert: its work {work_trouble(ticket.landed)}"
    else:
        return
    hint = "To have it done again, use `warp reopen`." * (ticket.status in TERMINAL)
    raise Refused("not_landed", f"{ticket.id} {cause}.", hint)


def _hold_up(state: State, tickets: Iterable[Ticket], emit: Emit) -> None:
    """A finished ticket passes no waiting on. So whatever waits through one for work in doubt gets
    that work as a blocker of its own, which also holds while the work is done again."""
    wanted: dict[TicketId, list[TicketId]] = {}
    for lost in (each for each in tickets if each.in_doubt):
        held = {each.id for each in _dependants(state, [lost], through=lambda _: False)}
        reached = _dependants(state, [lost], through=lambda each: each.unblocks)
        loose = {each.id: each for each in reached if not (each.unblocks or each.id in held)}
        for waiter in loose.values():
            if waiter.parent not in loose:  # or it inherits the blocker
                wanted.setdefault(waiter.id, []).append(lost.id)
    for waiter_id, more in wanted.items():
        waiter = state.tickets[waiter_id]
        after = distinct((*waiter.after, *more))[:BLOCKERS]
        with suppress(Refused):  # an import may leave a cycle among finished tickets
            check_no_cycle(state, waiter.id, waiter.parent, after)
            emit(facts.Edited(waiter.id, after=after))


def _dependants(
    state: State, tickets: Iterable[Ticket], through: Callable[[Ticket], bool] = lambda _: True
) -> Iterator[Ticket]:
    """All that waits for these, directly or `through` others. A parent that is no epic waits for
    its children, and a ticket waits for whatever its ancestors wait for."""
    ahead = list(tickets)
    found = {each.id for each in ahead}
    passed: set[TicketId] = set()  # those whose waiters are known
    opened: set[TicketId] = set()  # those whose children are known to wait
    while ahead:
        behind: list[TicketId] = []
        for above in lineage(state.tickets, ahead.pop().id):
            if above.id in passed:
                break
            passed.add(above.id)
            behind += () if above.epic else (above.id,)
            waiters = list(state.waiters.get(above.id, ()))
            while waiters:
                if (waiter := waiters.pop()) not in opened:
                    opened.add(waiter)
                    behind.append(waiter)
                    waiters += state.children.get(waiter, ())
        for ticket_id in behind:
            if ticket_id not in found:
                found.add(ticket_id)
                yield (ticket := state.tickets[ticket_id])
                ahead += [ticket] * through(ticket)


def _latest_first(tickets: Iterable[Ticket]) -> list[Ticket]:
    return sorted(tickets, key=lambda each: -each.landings[-1].attempt)


def _note_for_dependants(ask: requests.Reject) -> str:
    note = f"This ticket was built on rejected work ({', '.join(ask.tickets)}). {ask.note}"
    return note.strip().encode()[:NOTE_BYTES].decode(errors="ignore")
