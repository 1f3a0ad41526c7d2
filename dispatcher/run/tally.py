"""The results of a run so far, and what follows from them for its agents and its exit code."""

from collections import Counter
from collections.abc import Callable, Collection

from dispatcher.presenting import counted
from dispatcher.run.agent import Agent, Program
from dispatcher.run.attempt import Attempt
from dispatcher.run.results import Progress, Result, last_failure, nothing_succeeds
from dispatcher.run.run import Run
from events.values import TicketId

Supervise = Callable[[Agent, Result, bool], str | None]
"""Told whether an agent's command worked. Returns why the agent must stay down, if it must."""

_NAMED = 5


class Tally:
    def __init__(self, run: Run, supervise: Supervise | None) -> None:
        self.results: list[Result] = []
        self.counts = Counter[str](done=0, failed=0)
        self.failed: dict[TicketId, Result] = {}  # those that this run has not finished since
        self._run, self._supervise = run, supervise
        self._last_failure: dict[Program, Result] = {}

    def add(self, attempt: Attempt, result: Result) -> None:
        run, agent = self._run, attempt.agent
        self.results.append(result)
        self.counts[result.outcome] += 1
        if result.outcome == "failed":
            self.failed[result.id] = result
        elif result.outcome == "done":
            self.failed.pop(result.id, None)
        if blind := run.budget.end(attempt, whole=attempt.command_worked):
            run.notice(f"{blind} cannot be kept until the command reports what it spends.", blind)

        if result.outcome == "unstarted":
            why = f"{result.reason.removesuffix('.')}. {result.id} was handed back untouched."
            if attempt.cannot_start:
                self._put_down(agent, why)
            else:
                self._retire(attempt.worker, why)
        elif attempt.command_worked:
            self._tell_supervisor(agent, result, worked=True)
        elif result.outcome == "failed":
            if not run.gate.is_in_outage(agent):  # a probe is expected to fail
                self._tell_supervisor(agent, result, worked=False)
            run.gate.failed(agent, result.id)
            self._last_failure[agent.program] = result
        for each in run.agents:
            each.down |= not (run.workers if each.pin is None else each.pin in run.workers)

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

    def _tell_supervisor(self, agent: Agent, result: Result, worked: bool) -> None:
        if self._supervise and (why := self._supervise(agent, result, worked)):
            self._put_down(agent, why)

    def _retire(self, worker: int, why: str) -> None:
        """Agents that are pinned to it stay down. The others go on without it."""
        self._run.workers.discard(worker)
        self._run.problems.append(f"Worker {worker} is out of use: {why}")
        self._run.tell(Progress("down", self._run.problems[-1], worker=worker))

    def _put_down(self, agent: Agent, why: str) -> None:
        """The others go on."""
        agent.down = True
        if self._supervise or len(self._run.agents) > 1:
            why = f"{agent.name} stays down: {why}"
            self._run.tell(Progress("down", why, agent.name, agent.worker))
        self._run.problems.append(why)


def _some(tickets: list[TicketId]) -> str:
    more = len(tickets) - _NAMED
    return ", ".join(tickets[:_NAMED]) + (f" and {more} more" if more > 0 else "")
