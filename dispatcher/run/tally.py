"""The results of a run so far, and what follows from them for its agents and its exit code."""

from collections import Counter
from collections.abc import Collection
from typing import Protocol

from dispatcher.presenting import counted
from dispatcher.run.agent import Agent, Program
from dispatcher.run.attempt import Attempt
from dispatcher.run.options import flag
from dispatcher.run.results import Progress, Result, last_failure, nothing_succeeds
from dispatcher.run.run import Run
from events.values import TicketId

_NAMED = 5


class Supervision(Protocol):
    """A fleet's supervisors, which hear how each agent's command does."""

    def worked(self, agent: Agent) -> None: ...

    def failed(self, agent: Agent, result: Result) -> str | None:
        """Returns why the agent must stay down, if it must."""

    def excuse(self, agent: Agent) -> None:
        """Its failures since it last worked were the start of an outage."""


class Tally:
    def __init__(self, run: Run, supervision: Supervision | None) -> None:
        self.results: list[Result] = []
        self.counts = Counter[str](done=0, failed=0)
        self.failed: dict[TicketId, Result] = {}  # those that this run has not finished since
        self._run, self._supervision = run, supervision
        self._last_failure: dict[Program, Result] = {}

    def add(self, attempt: Attempt, result: Result) -> None:
        run, agent = self._run, attempt.agent
        self.results.append(result)
        self.counts[result.outcome] += 1
        if result.outcome == "failed":
            self.failed[result.id] = result
        elif result.outcome == "done":
            self.failed.pop(result.id, None)
        was_worked = attempt.tries > 0 and attempt.command_worked
        if blind := run.budget.end(attempt, was_worked and result.outcome in ("done", "failed")):
            text = f"{flag(blind)} cannot be kept until the command reports what it spends."
            run.notice(text, blind)

        if result.outcome == "unstarted":
            why = f"{result.reason.removesuffix('.')}. {result.id} was handed back untouched."
            if attempt.cannot_start:
                self._move_on(agent, attempt.worker, why)
            else:
                self._retire(attempt.worker, why)
        elif attempt.command_worked:
            if self._supervision:
                self._supervision.worked(agent)
        elif result.outcome == "failed":
            self._blame(agent, result)
        for each in run.agents:
            each.down |= not run.gate.workers_for(each)

    def give_up_hopeless(self, working: Collection[Agent]) -> None:
        """Stop a command's agents, once its tickets under way have ended without a success."""
        for program, last in self._last_failure.items():
            agents = [
                each for each in self._run.agents if each.program == program and not each.down
            ]
            if not agents or any(agent in working for agent in agents):
                continue
            if tickets := self._run.gate.hopeless(agents[0]):
                self._run.problems.append(
                    f"{nothing_succeeds(_some(tickets))}. {last_failure(last)}"
                )
                for agent in agents:
                    agent.down = True

    def complain_of(self, undone: list[TicketId]) -> None:
        """These failed tickets are unfinished at the run's end."""
        if undone and not self._run.problems:
            count, last = counted(len(undone), "ticket"), last_failure(self.failed[undone[-1]])
            self._run.problems.append(f"Failures left {count} undone: {_some(undone)}. {last}")

    def _blame(self, agent: Agent, result: Result) -> None:
        """An agent does not answer to its supervisor for an outage, or for a suspect worker."""
        gate, supervision = self._run.gate, self._supervision
        was_suspect = gate.is_suspect(agent, result.worker)
        gate.failed(agent, result.worker, result.id)
        self._last_failure[agent.program] = result
        if supervision and gate.is_in_outage(agent):
            for each in filter(gate.is_in_outage, self._run.agents):
                supervision.excuse(each)
        elif supervision and not was_suspect and (why := supervision.failed(agent, result)):
            self._put_down(agent, why)

    def _move_on(self, agent: Agent, worker: int, why: str) -> None:
        """The fault may be the worker's, so an elastic agent tries each of the others."""
        agent.unfit.add(worker)
        if self._run.gate.workers_for(agent):
            self._run.notice(f"{agent.name} keeps off worker {worker}: {why}")
        else:
            self._put_down(agent, why)

    def _retire(self, worker: int, why: str) -> None:
        """Agents that are pinned to it stay down. The others go on without it."""
        self._run.gate.workers.discard(worker)
        self._run.problems.append(f"Worker {worker} is out of use: {why}")
        self._run.tell(Progress("down", self._run.problems[-1], worker=worker))

    def _put_down(self, agent: Agent, why: str) -> None:
        """The others go on."""
        agent.down = True
        if self._supervision or len(self._run.agents) > 1:
            why = f"{agent.name} stays down: {why}"
            self._run.tell(Progress("down", why, agent.name, agent.worker))
        self._run.problems.append(why)


def _some(tickets: list[TicketId]) -> str:
    more = len(tickets) - _NAMED
    return ", ".join(tickets[:_NAMED]) + (f" and {more} more" if more > 0 else "")
