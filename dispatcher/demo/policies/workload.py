"""What `warp demo FILE` plays: which tickets, and how fast."""

import math
from collections.abc import Collection

from dispatcher.simulation.model import Assumptions, Workload, modelled
from dispatcher.simulation.scoring import Stint
from dispatcher.simulation.simulator import simulate
from events.errors import BadInput
from events.values import Settings, SourceTicket

_AIM, _LONGEST = 9_000, 25_000  # milliseconds of real time
_LOW_SPEED = 2500
# Any faster, and a slow disk's pause between two requests would outlast an affinity.
_TOP_SPEED = 6000
_TICKETS_PER_AGENT = 100


def from_tickets(name: str, tickets: Collection[SourceTicket], agents: int) -> Workload:
    workload = modelled(name, tickets, Assumptions(agents))
    if not workload.jobs:
        raise BadInput("bad_input", f"{name} has no ticket to work on.")
    return workload


def abridged(workload: Workload) -> Workload:
    """The oldest tickets, as many as the agents can finish in about half a minute."""

    def only(ids: Collection[str]) -> Workload:
        jobs = (job for id, job in workload.jobs.items() if id in ids)
        return Workload.of(workload.name, jobs, workload.agents, workload.ancestors)

    oldest = only(set(list(workload.jobs)[: _TICKETS_PER_AGENT * workload.agents]))
    # Blockers can make even a few tickets take long.
    return only({each.ticket for each in _slowest(oldest) if each.start < _LONGEST * _TOP_SPEED})


def speed_for(workload: Workload) -> int:
    """A round number of times faster than life."""
    makespan = max(stint.end for stint in _slowest(workload))
    return max(_LOW_SPEED, min(_TOP_SPEED, 500 * math.ceil(makespan / _AIM / 500)))


def _slowest(workload: Workload) -> list[Stint]:
    return simulate(workload, Settings(policy="cold"))
