"""One question put to the simulator: which workloads, under which settings, and the answers."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.imports import read_tickets
from dispatcher.rules.ledger import folded
from dispatcher.simulation import history
from dispatcher.simulation.conversations import World
from dispatcher.simulation.model import Assumptions, Workload, modelled
from dispatcher.simulation.scoring import Runs, Score, score, total
from dispatcher.simulation.simulator import simulate
from events.errors import BadInput
from events.values import Millis, Policy, Settings, SourceTicket
from projections.queries.attempts import last_attempts
from projections.redis.stored import Stored

Source = Callable[[Assumptions], Workload]

_ATTEMPTS_TO_LEARN_FROM = 1000


class Subject(Struct, frozen=True):
    """What to simulate, with the settings and the fleet that it has unless told otherwise."""

    sources: list[Source]
    settings: Settings = Settings()
    agents: int = Assumptions().agents
    shipped: list[history.Shipped] | None = None
    world: World = World()


class Findings(Struct, frozen=True):
    """Scores summed over the workloads and averaged over the seeds, and the first seed's runs."""

    scores: dict[Policy, Score]
    first: list[tuple[Workload, Runs]]
    actual: Score | None

    @property
    def tickets(self) -> int:
        return sum(len(workload.jobs) for workload, _ in self.first)

    @property
    def blockers_in_cycles(self) -> int:
        return sum(workload.blockers_in_cycles for workload, _ in self.first)


def of_files(
    paths: Sequence[Path],
    read: Callable[[Path], list[SourceTicket]] = read_tickets,
) -> Subject:
    backlogs = ((path.name, read(path)) for path in paths)
    return Subject([partial(modelled, *backlog) for backlog in backlogs])


def of_queue(stored: Stored) -> Subject:
    state = folded(stored.log.records())
    tickets = list(map(history.as_source, state.tickets.values()))
    source = partial(modelled, f"queue {stored.keys.queue}", tickets)
    return Subject([source], state.settings, world=_measured(stored))


def of_log(stored: Stored, since: Millis) -> Subject:
    shipped = history.shipped_since(stored.log.records(), since)
    if not shipped:
        message = f"The log has no completed ticket{' since then' if since else ''}."
        raise BadInput("bad_input", message, "Leave out --from-log to simulate the backlog.")
    source = partial(history.relived, f"queue {stored.keys.queue}", shipped)
    agents = history.fleet_size(shipped)
    return Subject([source], stored.settings, agents, shipped, _measured(stored))


def _measured(stored: Stored) -> World:
    attempts = last_attempts(stored, _ATTEMPTS_TO_LEARN_FROM)
    return World.measured(each.measures for each in attempts if each.measures)


def study(
    subject: Subject,
    assumed: Assumptions,
    policies: Collection[Policy],
    runs: int = 1,
    advance: Callable[[], object] = lambda: None,
) -> Findings:
    """`advance` is called after each simulation: one for each run, source and policy."""
    scores: dict[Policy, list[Score]] = {policy: [] for policy in policies}
    first = []
    for seed in range(assumed.seed, assumed.seed + runs):
        for source in subject.sources:
            workload = source(replace(assumed, seed=seed))
            done: Runs = {}
            for policy in policies:
                done[policy] = simulate(workload, replace(subject.settings, policy=policy))
                scores[policy].append(score(workload, done[policy]))
                advance()
            if seed == assumed.seed:
                first.append((workload, done))
    if not any(workload.jobs for workload, _ in first):
        raise BadInput("bad_input", "There is no ticket to work on, so nothing to simulate.")
    actual = score(first[0][0], history.as_it_went(subject.shipped)) if subject.shipped else None
    return Findings({policy: total(each, runs) for policy, each in scores.items()}, first, actual)
