"""Workloads from a queue's own log: its tickets, or what its agents really did."""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.simulation.model import Assumptions, Job, Workload, drawn
from dispatcher.simulation.scoring import Stint
from events import facts
from events.facts import Record
from events.values import TERMINAL, Holder, Millis, SourceTicket, TicketId
from projections.fold import fold
from projections.model import LiveClaim, Ticket
from projections.state import State


class Shipped(Struct):
    """A claim that ended in a completion. `gap` lasted until its holder's next claim."""

    ticket: SourceTicket
    ready_at: Millis
    claim: LiveClaim
    done: Record
    gap: Millis | None = None
    waited: bool = False  # the gap may have been for want of work


def as_source(ticket: Ticket) -> SourceTicket:
    return SourceTicket(
        ticket.id,
        ticket.title,
        parent=ticket.parent,
        priority=ticket.priority,
        epic=ticket.epic,
        status="done" if ticket.status in TERMINAL else "open",
        created_at=ticket.created_at,
        after=ticket.after,
    )


def shipped_since(records: Iterable[Record], since: Millis) -> list[Shipped]:
    """The last completion of each ticket, parents aside, in the order of the claims."""
    state = State(indexed=False)
    ready_at: dict[TicketId, Millis] = {}
    shipped: dict[TicketId, Shipped] = {}
    resting: dict[Holder, deque[Shipped]] = defaultdict(deque)
    for record in records:
        event = record.event
        if isinstance(event, facts.Claimed):
            ready_at[event.ticket] = state.tickets[event.ticket].ready_since or record.at
            if earlier := resting[event.caller.holder]:
                last = earlier.popleft()
                last.gap = record.at - last.done.at
                last.waited = ready_at[event.ticket] > last.done.at
        elif isinstance(event, facts.Completed):
            ticket, claim = as_source(state.tickets[event.ticket]), state.claims[event.ticket]
            shipped[ticket.id] = Shipped(ticket, ready_at.pop(ticket.id), claim, record)
            resting[event.holder].append(shipped[ticket.id])
        fold(state, record)
    parents = {each.ticket.parent for each in shipped.values()}
    kept = (it for id, it in shipped.items() if it.claim.at >= since and id not in parents)
    return sorted(kept, key=lambda each: each.claim.seq)


def relived(name: str, shipped: list[Shipped], assumed: Assumptions) -> Workload:
    """The same arrivals, durations and gaps, counted from the first claim."""
    began = shipped[0].claim.at
    return Workload.of(name, (_job(each, began, assumed) for each in shipped), assumed.agents)


def as_it_went(shipped: list[Shipped]) -> list[Stint]:
    began = shipped[0].claim.at
    agents: dict[Holder, int] = {}
    return [
        Stint(
            agents.setdefault(each.claim.caller.holder, len(agents)),
            each.ticket.id,
            each.ticket.parent,
            each.claim.warm,
            each.claim.at - began,
            each.done.at - began,
        )
        for each in shipped
    ]


def fleet_size(shipped: list[Shipped]) -> int:
    """The most holders that were around at once, or the most claims if that is more."""
    claims = [(each.claim.seq, each.done.seq) for each in shipped]
    around: dict[Holder, tuple[int, int]] = {}
    for each, (start, end) in zip(shipped, claims, strict=True):
        first, last = around.get(each.claim.caller.holder, (start, end))
        around[each.claim.caller.holder] = first, max(last, end)
    return max(_peak(claims), _peak(around.values()))


def _peak(spans: Iterable[tuple[int, int]]) -> int:
    edges = sorted(edge for start, end in spans for edge in ((start, 1), (end, -1)))
    return max(accumulate(change for _, change in edges))


def _job(shipped: Shipped, began: Millis, assumed: Assumptions) -> Job:
    """The log does not say how much of a claim was priming: the assumed time is taken, but never
    more than the rest of the work."""
    took, warm = shipped.done.at - shipped.claim.at, shipped.claim.warm
    priming = min(assumed.priming, took if warm else took // 2)
    arrives = max(0, shipped.ready_at - began)  # which its blockers have had their say in
    job = drawn(replace(shipped.ticket, after=()), assumed, arrives)
    gap = job.gap if shipped.gap is None else shipped.gap
    return replace(
        job,
        work=took if warm else took - priming,
        priming=priming,
        gap=min(gap, job.gap) if shipped.waited else gap,
    )
