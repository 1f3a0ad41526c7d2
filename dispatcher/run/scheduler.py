"""Which agent gets which worker. An agent needs a worker to ask for a ticket. There is no I/O."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from dispatcher.run.agent import Agent
from dispatcher.run.health import Gate
from events.values import Filters


class Scheduler:
    """Agents with the most work ahead go first, which keeps workers busy to the end.

    Nobody starves: an agent may be overtaken only when it has just had a turn, and only until as
    many tickets have begun as there are agents. Otherwise workers go to whoever queued first.
    """

    def __init__(self, agents: Sequence[Agent], gate: Gate) -> None:
        self.busy: dict[int, Agent] = {}
        self.begun = 0
        self.workload = Workload(agents)
        self._agents, self._gate = agents, gate
        self._line: dict[Agent, int] = {}  # how many tickets will have begun when each is due

    def join(self, agent: Agent, after_a_turn: bool = False) -> None:
        agent.activity = "queued"
        self._line[agent] = self.begun + len(self._agents) * after_a_turn

    def assign(self) -> list[Agent]:
        """Give a worker to all who can have one, and return them."""
        assigned: list[Agent] = []
        free = len(self._gate.workers.difference(self.busy)) if self._line else 0
        for agent in sorted(self._line, key=self._precedence) if free else ():
            if len(assigned) == free:
                break
            profile = self._gate.admit(agent, self.busy.values())
            if profile and (worker := self._worker_for(agent)) is not None:
                del self._line[agent]
                self.busy[worker] = agent
                agent.worker, agent.activity, agent.profile = worker, "asking", profile
                assigned.append(agent)
        return assigned

    def begin(self, agent: Agent) -> None:
        """The agent has a ticket."""
        agent.activity, agent.last_worker = "working", agent.worker
        self.begun += 1
        self._gate.begin(agent)

    def leave(self, agent: Agent) -> None:
        self._line.pop(agent, None)
        if agent.worker is not None:
            del self.busy[agent.worker]
        agent.worker, agent.activity = None, "waiting"

    def _precedence(self, agent: Agent) -> float:
        is_due = self._line[agent] <= self.begun
        return -math.inf if is_due else -self.workload.ahead_of(agent)

    def _worker_for(self, agent: Agent) -> int | None:
        gate = self._gate
        fit = {each for each in gate.workers_for(agent) if gate.suits(agent, each)}
        home = agent.last_worker if agent.pin is None else agent.pin
        if home in fit:
            occupant = self.busy.get(home)
            if occupant is None:
                return home
            # One that is only asking may leave in a moment, which is no reason to move.
            if occupant.activity == "asking":
                return None
        free = fit.difference(self.busy)
        return self._least_wanted(free) if free else None

    def _least_wanted(self, workers: set[int]) -> int:
        live = [agent for agent in self._agents if not agent.down]
        pinned = Counter(agent.pin for agent in live)
        last_used = Counter(agent.last_worker for agent in live)
        return min(workers, key=lambda each: (pinned[each], last_used[each], each))


class Workload:
    """How much work each agent has ahead. Agents with the same filters share their tickets."""

    def __init__(self, agents: Sequence[Agent]) -> None:
        self.sharing = Counter(agent.filters for agent in agents)
        self.ready: dict[Filters, int] = {}
        self._tickets: Counter[Filters] = Counter()
        self._seconds: dict[Filters, float] = defaultdict(float)
        self._usual = 1.0

    def record(self, agent: Agent, seconds: float) -> None:
        filters = agent.filters
        self._tickets[filters] += 1
        self._seconds[filters] += seconds
        self._usual = sum(self._seconds.values()) / self._tickets.total()
        self.ready[filters] = max(0, self.ready.get(filters, 0) - 1)

    def ahead_of(self, agent: Agent) -> float:
        """In seconds. One usual ticket is averaged in, so that the first says not too much."""
        filters = agent.filters
        pace = (self._seconds[filters] + self._usual) / (self._tickets[filters] + 1)
        return pace * self.ready.get(filters, 0) / self.sharing[filters]
