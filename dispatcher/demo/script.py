"""What the demo plays: which tickets, and how fast."""

import math
from pathlib import Path

from dispatcher.simulation.model import Assumptions, Workload, modelled
from dispatcher.simulation.reading import QUIETLY, Reader
from events.errors import BadInput

SAMPLE = Path(__file__).with_name("backlog.csv")
SLOWER_TO_WATCH = 10
"""On the dashboard, an affinity should last long enough to be seen counting down."""

_AIM = 9_000  # milliseconds of real time
_LOW_SPEED = 2500
# Any faster, and a slow disk's pause between two requests would outlast an affinity.
_TOP_SPEED = 6000
_TICKETS_PER_AGENT = 100


def cast(path: Path, agents: int, reader: Reader = QUIETLY) -> Workload:
    workload = modelled(path.name, reader.tickets(path), Assumptions(agents))
    if not workload.jobs:
        raise BadInput("bad_input", f"{path} has no ticket to work on.")
    return workload


def abridged(workload: Workload) -> Workload:
    """The oldest tickets, as many as the agents can finish in about half a minute."""
    jobs = list(workload.jobs.values())[: _TICKETS_PER_AGENT * workload.agents]
    return Workload.of(workload.name, jobs, workload.agents, workload.ancestors)


def speed_for(workload: Workload) -> int:
    """A round number of times faster than life."""
    spans = [job.effort(warm=False) + job.gap for job in workload.jobs.values()]
    makespan = sum(spans) / workload.agents + max(spans)
    return max(_LOW_SPEED, min(_TOP_SPEED, 500 * math.ceil(makespan / _AIM / 500)))
