"""What the agents did in one run, and how good that was."""

from collections.abc import Collection, Sequence
from statistics import fmean
from typing import TypeVar

from msgspec import Struct

from dispatcher.simulation.model import Workload
from events.measures import Context
from events.values import Millis, Policy, TicketId

POLICIES: tuple[Policy, ...] = ("cold", "affinity", "spread")


class Stint(Struct, frozen=True, gc=False):
    """One agent's time on one ticket, counted from the start of the run."""

    agent: int
    ticket: TicketId
    parent: TicketId | None
    warm: bool
    start: Millis
    end: Millis
    context: Context | None = None
    cost_usd: float = 0.0

    @property
    def cold_start(self) -> bool:
        return self.parent is not None and not self.warm


Runs = dict[Policy, list[Stint]]


class Score(Struct, frozen=True):
    """Times are in seconds. `urgent_finish` is the mean time from arrival to done of P0 and P1."""

    cold_starts: float
    floor: float
    makespan: float
    urgent_finish: float
    work: float


def score(workload: Workload, stints: Collection[Stint]) -> Score:
    done = ((workload.jobs[stint.ticket], stint.end) for stint in stints)
    urgent = [end - job.arrives for job, end in done if job.ticket.priority <= 1]
    return Score(
        cold_starts=sum(stint.cold_start for stint in stints),
        floor=len(workload.epics),
        makespan=_makespan(stints),
        urgent_finish=fmean(urgent or [0]) / 1000,
        work=_work(stints),
    )


class Bill(Struct, frozen=True, kw_only=True):
    """What a run cost, and its times in seconds. Only a ticket in an epic can start warm."""

    cost_usd: float
    cost_usd_in_epics: float
    work: float
    work_in_epics: float
    makespan: float
    forks: float
    resumes: float


def bill(stints: Collection[Stint]) -> Bill:
    in_epics = [stint for stint in stints if stint.parent is not None]
    return Bill(
        cost_usd=sum(stint.cost_usd for stint in stints),
        cost_usd_in_epics=sum(stint.cost_usd for stint in in_epics),
        work=_work(stints),
        work_in_epics=_work(in_epics),
        makespan=_makespan(stints),
        forks=sum(stint.context == "fork" for stint in stints),
        resumes=sum(stint.context == "resume" for stint in stints),
    )


_Figures = TypeVar("_Figures", Score, Bill)


def total(figures: Sequence[_Figures], runs: int = 1) -> _Figures:
    """The sum over backlogs, as a mean of the runs that each had."""
    kind = type(figures[0])
    sums = {name: sum(getattr(each, name) for each in figures) for name in kind.__struct_fields__}
    return kind(**{name: round(it if runs == 1 else it / runs, 4) for name, it in sums.items()})


def _makespan(stints: Collection[Stint]) -> float:
    return max((stint.end for stint in stints), default=0) / 1000


def _work(stints: Collection[Stint]) -> float:
    return sum(stint.end - stint.start for stint in stints) / 1000
