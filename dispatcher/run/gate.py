"""Whether an agent may claim now: limits, pauses, the budget, usage limits and outages. No I/O."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct

from dispatcher.run.agent import Agent, Program
from dispatcher.run.budget import Budget
from dispatcher.run.clock import Clock
from dispatcher.run.options import RunOptions
from dispatcher.run.retry import LONGEST_OUTAGE, Failures, UsageLimit, delay
from events.values import TicketId

_ALONE = 600.0  # the most seconds for which a budget keeps jobs waiting on the first ticket


class Wait(Struct, frozen=True):
    """What keeps a run from claiming, and until when if that is known."""

    reason: str
    until: float | None = None


class Gate:
    """In a fleet, it is for `supervised` agents' supervisors to deal with one that never works."""

    def __init__(
        self, options: RunOptions, agents: Sequence[Agent], clock: Clock, supervised: bool
    ) -> None:
        self.budget = Budget(options.max_cost, options.max_tokens)
        self.tickets_left = math.inf if options.max_tickets is None else options.max_tickets
        self.at_once: int | None = None
        self.pauses: list[str] = []
        self._agents, self._clock, self._supervised = agents, clock, supervised
        self._longest_outage = LONGEST_OUTAGE if options.duration is None else math.inf
        self._began: dict[Agent, float] = {}
        self._limits: dict[Program, UsageLimit] = defaultdict(UsageLimit)
        self._failures: dict[Program, Failures] = defaultdict(Failures)
        self._own_failures: dict[Agent, Failures] = defaultdict(Failures)

    def admits(self, agent: Agent, busy: Collection[Agent]) -> bool:
        """`busy` are the agents that are working, or asking: each of those may get a ticket."""
        now = self._clock.now()
        asking = sum(other.activity == "asking" for other in busy)
        if self.pauses or asking >= self.tickets_left or len(busy) >= (self.at_once or math.inf):
            return False
        alike = [other for other in busy if other.program == agent.program]
        if self.is_in_outage(agent) and (alike or not self._may_probe(agent, now)):
            return False
        if self.is_suspect(agent) and now < self._own_failures[agent].until:
            return False
        began = [self._began[other] if other.activity == "working" else now for other in alike]
        is_limited = not self._limits[agent.program].admits(now, began)
        is_early = now - min(self._began.values(), default=now) < _ALONE
        return not is_limited and self.budget.objection(len(busy), is_early) is None

    def begin(self, agent: Agent) -> None:
        self.tickets_left -= 1
        self._began[agent] = self._clock.now()

    def served(self, agent: Agent) -> None:
        """The provider is answering this agent."""
        self._limits[agent.program].lift(self._began[agent])

    def worked(self, agent: Agent) -> None:
        """The agent's command did its part, whatever the checks will say."""
        self.served(agent)
        self._failures[agent.program].clear()
        self._own_failures[agent].clear()

    def deferred(self, agent: Agent, retry_at: float | None) -> float:
        """Returns when to try again."""
        return self._limits[agent.program].defer(self._began[agent], self._clock.now(), retry_at)

    def failed(self, agent: Agent, ticket: TicketId) -> None:
        """The agent's command failed. A failed check is not reported here."""
        if not self.is_in_outage(agent):
            self._own_failures[agent].add(ticket, self._clock.now())
        self._failures[agent.program].add(ticket, self._clock.now())

    def is_in_outage(self, agent: Agent) -> bool:
        failures = self._failures[agent.program]
        return failures.are_too_many and (failures.has_worked or not self._supervised)

    def hopeless(self, agent: Agent) -> list[TicketId]:
        """The tickets of an outage that is not worth probing, or is no longer."""
        failures = self._failures[agent.program]
        too_long = self._clock.now() - failures.since > self._longest_outage
        is_hopeless = self.is_in_outage(agent) and (too_long or not failures.has_worked)
        return list(failures.tickets) if is_hopeless else []

    def is_suspect(self, agent: Agent) -> bool:
        """Whether one job keeps failing where others do not, as in a broken directory."""
        if self._supervised or not self._own_failures[agent].are_too_many:
            return False
        others = (each for each in self._agents if not each.down)
        return not all(self._own_failures[other].are_too_many for other in others)

    def put_off(self, suspect: Agent) -> None:
        self._own_failures[suspect].until = self._clock.now() + delay(1)

    def wait(self) -> Wait | None:
        """The wait to tell people of. A usage limit comes before an outage."""
        if self.pauses:
            return Wait(self.pauses[0])
        now = self._clock.now()
        if limits := [limit.until for limit in self._limits.values() if limit.until > now]:
            return Wait("a usage limit", min(limits))
        out = [self._failures[a.program] for a in self._agents if self.is_in_outage(a)]
        if probes := [each.until for each in out if each.has_worked and each.until > now]:
            return Wait("an outage", min(probes))
        return None

    def _may_probe(self, agent: Agent, now: float) -> bool:
        return now >= self._failures[agent.program].until and not self.hopeless(agent)
