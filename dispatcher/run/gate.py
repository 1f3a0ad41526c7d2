"""Whether an agent may claim now: limits, pauses, the budget, usage limits and outages. No I/O."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct

from dispatcher.run.agent import Agent, Program
from dispatcher.run.budget import Budget
from dispatcher.run.clock import Clock
from dispatcher.run.options import RunOptions
from dispatcher.run.retry import FAILURES_IN_A_ROW, LONGEST_OUTAGE, Failures, UsageLimit, delay
from events.values import TicketId


class Wait(Struct, frozen=True):
    """What keeps a run from claiming, and until when if that is known."""

    reason: str
    until: float | None = None


class Gate:
    """Failures count against the command, for an outage, and against the worker, which is then
    *suspect*. In a fleet, it is for a supervisor to deal with an agent that never works."""

    def __init__(
        self, options: RunOptions, agents: Sequence[Agent], clock: Clock, is_fleet: bool
    ) -> None:
        self.budget = Budget(options.max_cost, options.max_tokens)
        self.tickets_left = math.inf if options.max_tickets is None else options.max_tickets
        self.at_once: int | None = None
        self.pauses: list[str] = []
        self.workers = set(range(options.workers))  # less those that have turned out broken
        self._agents, self._clock, self._is_fleet = agents, clock, is_fleet
        self._longest_outage = LONGEST_OUTAGE if options.duration is None else math.inf
        self._began: dict[Agent, float] = {}
        self._limits: dict[Program, UsageLimit] = defaultdict(UsageLimit)
        self._failures: dict[Program, Failures] = defaultdict(Failures)
        self._failures_on: dict[int, Failures] = defaultdict(Failures)
        self._have_worked: set[Agent] = set()
        self._just_failed: set[Agent] = set()

    def admits(self, agent: Agent, busy: Collection[Agent]) -> bool:
        """`busy` are the agents that are working, or asking: each of those may get a ticket."""
        now = self._clock.now()
        asking = sum(other.activity == "asking" for other in busy)
        if self.pauses or asking >= self.tickets_left or len(busy) >= (self.at_once or math.inf):
            return False
        alike = [other for other in busy if other.program == agent.program]
        if self.is_in_outage(agent) and (alike or not self._may_probe(agent, now)):
            return False
        began = [self._began[other] if other.activity == "working" else now for other in alike]
        is_limited = not self._limits[agent.program].admits(now, began)
        return not is_limited and self.budget.objection(len(busy)) is None

    def workers_for(self, agent: Agent) -> set[int]:
        """Those on which it can ever run."""
        return (self.workers if agent.pin is None else self.workers & {agent.pin}) - agent.unfit

    def suits(self, agent: Agent, worker: int) -> bool:
        """A suspect worker is tried after a delay, and not by an elastic agent that has just
        failed: elsewhere, that one shows whose fault it was."""
        if not self.is_suspect(agent, worker):
            return worker not in agent.unfit
        may_try = agent.pin is not None or agent not in self._just_failed
        return may_try and self._clock.now() >= self._failures_on[worker].until

    def begin(self, agent: Agent) -> None:
        self.tickets_left -= 1
        self._began[agent] = self._clock.now()

    def served(self, agent: Agent) -> None:
        """The provider is answering this agent."""
        self._limits[agent.program].lift(self._began[agent])

    def worked(self, agent: Agent, worker: int) -> None:
        """The agent's command did its part, whatever the checks will say."""
        self.served(agent)
        self._failures[agent.program].clear()
        self._failures_on[worker].clear()
        self._have_worked.add(agent)
        self._just_failed.discard(agent)

    def deferred(self, agent: Agent, retry_at: float | None) -> float:
        """Returns when to try again."""
        return self._limits[agent.program].defer(self._began[agent], self._clock.now(), retry_at)

    def failed(self, agent: Agent, worker: int, ticket: TicketId) -> None:
        """The agent's command failed. A failed check is not reported here."""
        began, now = self._began[agent], self._clock.now()
        if not self.is_in_outage(agent):
            self._failures_on[worker].add(ticket, began, now)
        self._failures[agent.program].add(ticket, began, now)
        self._just_failed.add(agent)

    def found_nothing_untried(self, agent: Agent) -> None:
        self._failures[agent.program].is_conclusive = True

    def is_in_outage(self, agent: Agent) -> bool:
        if not self._failures[agent.program].are_too_many:
            return False
        stopped_working = self._just_failed & self._have_worked
        return not self._is_fleet or any(each.program == agent.program for each in stopped_working)

    def wants_untried(self, agent: Agent) -> bool:
        """Whether only a ticket that has not failed can show if the command is to blame."""
        return self._failures[agent.program].persist

    def hopeless(self, agent: Agent) -> list[TicketId]:
        """The tickets of an outage that is not worth probing, or is no longer.

        A fourth job would have been under way with a fourth ticket. If a budget or a blocker held
        it back, it still gets its try.
        """
        failures = self._failures[agent.program]
        if failures.has_worked:
            is_hopeless = self._clock.now() - failures.since > self._longest_outage
        else:
            enough = min(len(self._agents), FAILURES_IN_A_ROW + 1)
            is_hopeless = failures.is_conclusive or len(failures.tickets) >= enough
        return list(failures.tickets) if is_hopeless and self.is_in_outage(agent) else []

    def is_suspect(self, agent: Agent, worker: int) -> bool:
        """Whether commands keep failing there, as in a broken directory, and there is a better."""
        if not self._failures_on[worker].persist or worker in agent.unfit:
            return False
        able = [agent] if self._is_fleet else [each for each in self._agents if not each.down]
        others = (other for each in able for other in self.workers_for(each))
        return not all(self._failures_on[other].persist for other in others)

    def put_off(self, worker: int) -> None:
        self._failures_on[worker].until = self._clock.now() + delay(1)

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
