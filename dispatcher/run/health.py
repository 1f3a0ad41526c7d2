"""How each account, agent and worker has been doing, and so who may claim now. There is no I/O."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct

from dispatcher.clock import delay
from dispatcher.run.agent import Agent
from dispatcher.run.budget import Budget
from dispatcher.run.config import Config
from dispatcher.run.control import Control
from dispatcher.run.policy import LONGEST_OUTAGE
from dispatcher.run.profiles import Account, Profile
from dispatcher.run.results import Result
from events.values import TicketId

FAILURES_IN_A_ROW = 3
"""So many different tickets, failing with no success between, put the blame on the command."""
_TRIAL = 60.0  # an attempt that has run for so long without a deferral is being served


class Health:
    """What has gone wrong with an account, an agent or a worker since it last worked."""

    def __init__(self) -> None:
        self.has_worked = False
        self.failures: dict[TicketId, Result] = {}
        self.is_conclusive = False  # there was no other ticket to try
        self.failing_since = self.probe_at = 0.0
        self._probes, self._has_repeat = 0, False
        self.limited_until = 0.0
        self._limited_since: float | None = None
        self._deferrals = 0

    @property
    def is_failing(self) -> bool:
        return len(self.failures) >= FAILURES_IN_A_ROW

    @property
    def persists(self) -> bool:
        """Failing, or one ticket failed twice: a third time in the same place would park it."""
        return self.is_failing or self._has_repeat

    def work(self) -> None:
        self.failures.clear()
        self.has_worked, self.probe_at, self._has_repeat = True, 0.0, False

    def fail(self, result: Result, began: float, now: float) -> None:
        """Only a probe lengthens the delay: not an attempt that was under way already, nor a
        ticket that fails again, which is the ticket's fault."""
        is_repeat, was_failing = result.id in self.failures, self.is_failing
        self.failures[result.id] = result
        self._has_repeat |= is_repeat
        if is_repeat:
            return
        if not was_failing:
            self.failing_since, self._probes = now, 0
        self._probes += began > self.failing_since
        if self.is_failing:
            self.probe_at = now + delay(self._probes + 1)

    def defer(self, began: float, now: float, retry_at: float | None) -> float:
        """Note the deferral of an attempt that `began` then. Returns when to try it again."""
        if self._is_news(began):
            self._limited_since = now
            self._deferrals += 1
            is_told = retry_at and retry_at > now
            self.limited_until = now if is_told else now + delay(self._deferrals)
        self.limited_until = max(self.limited_until, retry_at or 0)
        return self.limited_until

    def serve(self, began: float) -> None:
        """The provider has served an attempt that `began` then."""
        if self._is_news(began):
            self._limited_since, self._deferrals = None, 0

    def is_limited(self, now: float, under_way: Collection[float]) -> bool:
        """After a limit, one tries before the rest. `under_way` has when each attempt began."""
        trial = min(filter(self._is_news, under_way), default=None)
        is_on_trial = self._limited_since is not None and trial is not None and now < trial + _TRIAL
        return now < self.limited_until or is_on_trial

    def _is_news(self, began: float) -> bool:
        """An attempt that began before the last deferral says nothing of what came after."""
        return self._limited_since is None or began > self._limited_since


class Wait(Struct, frozen=True):
    """What keeps a run from claiming, and until when if that is known."""

    reason: str
    until: float | None = None


class Gate:
    """Failures count against the account, for an outage, and against the worker, which is then
    *suspect*. In a fleet, it is for a supervisor to deal with an agent that never works."""

    def __init__(
        self, config: Config, agents: Sequence[Agent], control: Control, is_fleet: bool
    ) -> None:
        self.budget = Budget(config.max_cost, config.max_tokens, config.max_ticket_cost)
        self.tickets_left = math.inf if config.max_tickets is None else config.max_tickets
        self.workers = set(range(config.workers))  # less those that have turned out broken
        self._agents, self._control, self._is_fleet = agents, control, is_fleet
        self._now = control.clock.now
        self._longest_outage = LONGEST_OUTAGE if config.duration is None else math.inf
        self._retired: set[Account] = set()
        self._health: dict[Account | Agent | int, Health] = defaultdict(Health)

    def admit(self, agent: Agent, busy: Collection[Agent]) -> Profile | None:
        """The first of its list that could work now, if it may ask for a ticket.

        `busy` are the agents that are working, or asking: each of those may get a ticket.
        """
        control, asking = self._control, sum(other.activity == "asking" for other in busy)
        is_full = asking >= self.tickets_left or len(busy) >= (control.at_once or math.inf)
        if control.pauses or is_full or self.budget.objection(len(busy)):
            return None
        away = self.away(agent, busy)
        return next((each for each in self.in_use(agent) if each.name not in away), None)

    def in_use(self, agent: Agent) -> list[Profile]:
        return [each for each in agent.profiles if each.account not in self._retired]

    def away(self, agent: Agent, busy: Collection[Agent]) -> dict[str, str]:
        """By name, why those of its list cannot work now."""
        now, found = self._now(), {}
        for profile in agent.profiles:
            account, health = profile.account, self._health[profile.account]
            alike = [other for other in busy if other.account == account and other is not agent]
            began = [other.began if other.activity == "working" else now for other in alike]
            may_probe = not alike and now >= health.probe_at and not self.hopeless(account)
            if self.is_in_outage(account) and not may_probe:
                found[profile.name] = "keeps failing"
            elif health.is_limited(now, began):
                found[profile.name] = "is at a usage limit"
        return found

    def back_at(self, profile: Profile) -> float:
        """When one that is away is next worth asking about. If it is back sooner, the roster
        takes the ticket out of its rest."""
        health, now = self._health[profile.account], self._now()
        known = max(health.limited_until, health.probe_at)
        return known if known > now else now + _TRIAL

    def learn_of_limit(self, account: Account, until: float) -> None:
        health = self._health[account]
        health.limited_until = max(health.limited_until, until)

    def retire(self, account: Account) -> None:
        """An agent stays down once none of its list is left that takes any ticket."""
        self._retired.add(account)
        for agent in self._agents:
            agent.down |= all(each.only_checked for each in self.in_use(agent))

    def workers_for(self, agent: Agent) -> set[int]:
        """Those on which it can ever run."""
        return (self.workers if agent.pin is None else self.workers & {agent.pin}) - agent.unfit

    def suits(self, agent: Agent, worker: int) -> bool:
        """A suspect worker is tried after a delay, and not by an elastic agent that has just
        failed: elsewhere, that one shows whose fault it was."""
        if not self.is_suspect(agent, worker):
            return worker not in agent.unfit
        may_try = agent.pin is not None or not self._health[agent].failures
        return may_try and self._now() >= self._health[worker].probe_at

    def begin(self, agent: Agent) -> None:
        self.tickets_left -= 1
        agent.began = self._now()

    def served(self, agent: Agent) -> None:
        """The provider is answering this agent."""
        self._health[agent.account].serve(agent.began)

    def worked(self, agent: Agent, worker: int) -> None:
        """The agent did its part, whatever the checks will say."""
        self.served(agent)
        for health in (self._health[agent.account], self._health[agent], self._health[worker]):
            health.work()
        self._control.changed.set()

    def deferred(self, agent: Agent, retry_at: float | None) -> float:
        """Returns when to try again."""
        self._control.changed.set()
        return self._health[agent.account].defer(agent.began, self._now(), retry_at)

    def failed(self, agent: Agent, result: Result) -> None:
        """The agent itself failed. A failed check is not reported here."""
        worker = [] if self.is_in_outage(agent.account) else [self._health[result.worker]]
        for health in (self._health[agent.account], self._health[agent], *worker):
            health.fail(result, agent.began, self._now())

    def found_nothing_untried(self, agent: Agent) -> None:
        self._health[agent.account].is_conclusive = True

    def is_in_outage(self, account: Account) -> bool:
        if not self._health[account].is_failing:
            return False
        alike = (self._health[each] for each in self._users_of(account))
        return not self._is_fleet or any(each.has_worked and each.failures for each in alike)

    def wants_untried(self, agent: Agent) -> bool:
        """Whether only a ticket that has not failed can show if the command is to blame."""
        return self._health[agent.account].persists

    def hopeless(self, account: Account) -> list[Result]:
        """The failures of an outage that is not worth probing, or is no longer.

        A fourth job would have been under way with a fourth ticket. If a budget or a blocker held
        it back, it still gets its try.
        """
        if not self.is_in_outage(account):
            return []
        health = self._health[account]
        if health.has_worked:
            is_hopeless = self._now() - health.failing_since > self._longest_outage
        else:
            enough = min(len(self._agents), FAILURES_IN_A_ROW + 1)
            is_hopeless = health.is_conclusive or len(health.failures) >= enough
        return list(health.failures.values()) if is_hopeless else []

    def is_suspect(self, agent: Agent, worker: int) -> bool:
        """Whether commands keep failing there, as in a broken directory, and there is a better."""
        if not self._health[worker].persists or worker in agent.unfit:
            return False
        able = [agent] if self._is_fleet else [each for each in self._agents if not each.down]
        others = (other for each in able for other in self.workers_for(each))
        return not all(self._health[other].persists for other in others)

    def put_off(self, worker: int) -> None:
        self._health[worker].probe_at = self._now() + delay(1)

    def wait(self) -> Wait | None:
        """The wait to tell people of. A usage limit comes before an outage."""
        if self._control.pauses:
            return Wait(self._control.pauses[0])
        now, lists = self._now(), [self.in_use(each) for each in self._agents if not each.down]
        # While one of a list can work, its agent is not waiting.
        accounts = {
            each.account
            for profiles in lists
            if all(self._is_waiting(each.account, now) for each in profiles)
            for each in profiles
        }
        table = [self._health[account] for account in accounts]
        if limits := [each.limited_until for each in table if each.limited_until > now]:
            return Wait("a usage limit", min(limits))
        return Wait("an outage", min(each.probe_at for each in table)) if table else None

    def _is_waiting(self, account: Account, now: float) -> bool:
        health = self._health[account]
        is_out = self.is_in_outage(account) and health.has_worked and health.probe_at > now
        return is_out or health.limited_until > now

    def _users_of(self, account: Account) -> list[Agent]:
        return [it for it in self._agents if any(each.account == account for each in it.profiles)]
