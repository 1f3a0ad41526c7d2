"""The model of a fleet at work. Its figures are assumptions, not observations."""

import math
from collections.abc import Collection, Iterable
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.simulation.blockers import blockers_to_keep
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
    unfinished: bool = False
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
    """Jobs by their ticket's id, and the tickets above them, parents first."""

    name: str
    ancestors: list[SourceTicket]
    jobs: dict[TicketId, Job]
    agents: int
    blockers_in_cycles: int = 0

    @classmethod
    def of(
        cls, name: str, jobs: Iterable[Job], agents: int, tree: Iterable[SourceTicket] = ()
    ) -> "Workload":
        """`tree` says what the jobs' ancestors are under and wait for. Nothing waits for a ticket
        that is left out."""
        by_id = {job.ticket.id: job for job in jobs}
        ancestors = _ancestors((job.ticket for job in by_id.values()), tree)
        kept, cyclic = blockers_to_keep(ancestors | {id: job.ticket for id, job in by_id.items()})

        def pruned(ticket: SourceTicket) -> SourceTicket:
            return replace(ticket, after=kept.get(ticket.id, ()))

        by_id = {id: replace(job, ticket=pruned(job.ticket)) for id, job in by_id.items()}
        return cls(name, list(map(pruned, ancestors.values())), by_id, agents, cyclic)

    @property
    def epics(self) -> list[TicketId]:
        """The jobs' direct parents, which alone confer warmth."""
        parents = dict.fromkeys(job.ticket.parent for job in self.jobs.values())
        return [parent for parent in parents if parent is not None]

    @property
    def tickets(self) -> tuple[SourceTicket, ...]:
        return (*self.ancestors, *(job.ticket for job in self.jobs.values()))


def _ancestors(
    leaves: Iterable[SourceTicket], tree: Iterable[SourceTicket]
) -> dict[TicketId, SourceTicket]:
    """Each is made an open epic, so that it is finished when all under it are."""
    known = {ticket.id: ticket for ticket in tree}
    found: dict[TicketId, SourceTicket] = {}
    for ticket in leaves:
        new = []
        while (id := ticket.parent) is not None and id not in found:
            ticket = known.get(id) or SourceTicket(id, id)
            new.append(replace(_opened(ticket), epic=True))
        found |= {each.id: each for each in reversed(new)}
    return found


def modelled(name: str, tickets: Collection[SourceTicket], assumed: Assumptions) -> Workload:
    """Every ticket that is neither an epic nor a parent is work to do, whatever its status."""
    if assumed.ignore_blockers:
        tickets = [replace(ticket, after=()) for ticket in tickets]
    parents = {ticket.parent for ticket in tickets}
    leaves = [ticket for ticket in tickets if not ticket.epic and ticket.id not in parents]
    if assumed.unfinished:
        leaves = [ticket for ticket in leaves if ticket.status not in TERMINAL]
    leaves.sort(key=lambda ticket: ticket.created_at or 0)
    jobs = (drawn(ticket, assumed, n * assumed.arrive_every) for n, ticket in enumerate(leaves))
    return Workload.of(name, jobs, assumed.agents, tickets)


def drawn(ticket: SourceTicket, assumed: Assumptions, arrives: Millis = 0) -> Job:
    """Seeded by its id, so a ticket costs the same whatever else is in the backlog."""
    random = Random(f"{assumed.seed} {ticket.id}")
    work = round(assumed.work * math.exp(random.gauss(0, assumed.sigma)))
    gap = random.randint(assumed.gap_min, assumed.gap_max)
    return Job(_opened(ticket), work, assumed.priming, gap, arrives)


def _opened(ticket: SourceTicket) -> SourceTicket:
    return replace(ticket, status="open", reason="", body="")
