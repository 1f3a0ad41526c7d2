"""What `warp run` would spend on a simulation's subject, under each `--context`."""

from collections.abc import Callable, Collection
from statistics import quantiles

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.run.config import Strategy
from dispatcher.simulation.conversations import STRATEGIES, Conversations
from dispatcher.simulation.model import Assumptions
from dispatcher.simulation.scoring import Bill, bill, total
from dispatcher.simulation.simulator import simulate
from dispatcher.simulation.study import Subject

_MOST_RUNS = 30
_TICKETS_IN_ALL_RUNS = 2000
_RUNS_FOR_A_RANGE = 10

Bills = dict[Strategy, list[Bill]]
"""For each seed, the sum over the workloads."""


class Estimate(Struct, frozen=True, kw_only=True):
    """What the unfinished tickets will cost under `auto`. Eight runs in ten lay in the range."""

    tickets: int
    cost_usd: float
    cost_usd_range: tuple[float, float] | None
    makespan: float


def enough_runs(tickets: int) -> int:
    """A small plan's cost turns on a few draws, so it gets more seeds, in about a second."""
    return max(1, min(_MOST_RUNS, _TICKETS_IN_ALL_RUNS // (tickets or 1)))


def bills(
    subject: Subject,
    assumed: Assumptions,
    runs: int = 1,
    strategies: Collection[Strategy] = STRATEGIES,
    advance: Callable[[], object] = lambda: None,
) -> Bills:
    """Each workload is a new queue. `advance` is called for each run, source and strategy."""
    found: Bills = {strategy: [] for strategy in strategies}
    for seed in range(assumed.seed, assumed.seed + runs):
        workloads = [source(replace(assumed, seed=seed)) for source in subject.sources]
        for strategy in strategies:
            parts = []
            for workload in workloads:
                conversations = Conversations(subject.world, strategy, seed)
                parts.append(bill(simulate(workload, subject.settings, conversations)))
                advance()
            found[strategy].append(total(parts))
    return found


def mean(runs: list[Bill]) -> Bill:
    return total(runs, len(runs))


def estimate(
    subject: Subject, assumed: Assumptions, whole: Bills, tickets: int, runs: int | None
) -> Estimate:
    """`whole` is for all the `tickets`, and serves if none of them is finished."""
    assumed, costed = replace(assumed, unfinished=True), whole["auto"]
    left = sum(len(source(assumed).jobs) for source in subject.sources)
    if left < tickets:
        costed = bills(subject, assumed, runs or enough_runs(left), ["auto"])["auto"]
    usual = None
    if len(costed) >= _RUNS_FOR_A_RANGE:
        tenths = quantiles([each.cost_usd for each in costed], n=10, method="inclusive")
        usual = round(tenths[0], 4), round(tenths[-1], 4)
    average = mean(costed)
    return Estimate(
        tickets=left, cost_usd=average.cost_usd, cost_usd_range=usual, makespan=average.makespan
    )
