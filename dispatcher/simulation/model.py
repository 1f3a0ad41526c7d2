"""The model of a fleet at work. Its figures are assumptions, not observations."""

import math
from collections.abc import Collection, Iterable
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from events.values import TERMINAL, Millis, SourceTicket, TicketId


class Assumptions(Struct, frozen=True):
    """Work is lognormal around `work`. An agent asks again `gap_min` to `gap_max` after it."""

    agents: int = 6
    work: Millis = 840_000
    sigma: float = 0.6
    priming: Millis = 450_000
    gap_min: Millis = 30_000
    gap_max: Millis = 180_000
    arrive_every: Millis = 0
    seed: int = 0
    ignore_blockers: bool = False


class Job(Struct, frozen=True, gc=False):
    """A ticket and what it costs, the same under every policy. `priming` is saved when warm."""

    ticket: SourceTicket
    work: Millis
    priming: Millis
    gap: Millis
    arrives: Millis = 0

    def effort(self, warm: bool) -> Millis:
        return self.work if warm else self.work + self.priming


class Workload(Struct, frozen=True):
    """Jobs by their ticket's id, and the epics that they belong to."""

    name: str
    epics: list[SourceTicket]
    jobs: dict[TicketId, Job]
    agents: int

    @classmethod
    def of(cls, name: str, jobs: Iterable[Job], agents: int) -> "Workload":
        """Only the direct parent confers warmth, so the tree above it is left out."""
        by_id = {job.ticket.id: job for job in jobs}
        parents = dict.fromkeys(job.ticket.parent for job in by_id.values())
        return cls(name, [SourceTicket(id, id, epic=True) for id in parents if id], by_id, agents)


def modelled(
    name: str, tickets: Collection[SourceTicket], assumed: Assumptions, unfinished: bool = False
) -> Workload:
    """Every ticket that is neither an epic nor a parent is work to do, whatever its status."""
    parents = {ticket.parent for ticket in tickets}
    leaves = [ticket for ticket in tickets if not ticket.epic and ticket.id not in parents]
    if unfinished:
        leaves = [ticket for ticket in leaves if ticket.status not in TERMINAL]
    leaves.sort(key=lambda ticket: ticket.created_at or 0)
    jobs = (drawn(ticket, assumed, n * assumed.arrive_every) for n, ticket in enumerate(leaves))
    return Workload.of(name, jobs, assumed.agents)


def drawn(ticket: SourceTicket, assumed: Assumptions, arrives: Millis = 0) -> Job:
    """Seeded by its id, so a ticket costs the same whatever else is in the backlog."""
    random = Random(f"{assumed.seed} {ticket.id}")
    work = round(assumed.work * math.exp(random.gauss(0, assumed.sigma)))
    gap = random.randint(assumed.gap_min, assumed.gap_max)
    opened = replace(ticket, status="open", reason="", body="")
    return Job(opened, work, assumed.priming, gap, arrives)
