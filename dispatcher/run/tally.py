"""The results of a run so far, and what follows from them for its agents and its exit code."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Protocol

from dispatcher.presenting import counted
from dispatcher.run.agent import Agent
from dispatcher.run.config import flag
from dispatcher.run.control import Control
from dispatcher.run.health import Gate
from dispatcher.run.journal import Journal
from dispatcher.run.policy import ending_after
from dispatcher.run.profiles import Profile
from dispatcher.run.results import Progress, Result, last_failure, nothing_succeeds
from dispatcher.run.verdict import INTERRUPTED, Broken, Rejected, Verdict
from events.replies import Settled
from events.values import TicketId

_NAMED = 5
_UNKNOWN_COST = (
    "What {name} spent on {id} is not known, so --max-cost cannot be kept, and it gets "
    "no more tickets. A command can give cost_usd in its result file. For a model with no "
    "known price, add --max-tokens."
)


class Supervision(Protocol):
    """A fleet's supervisors, which hear how each agent's command does."""

    def worked(self, agent: Agent) -> None: ...

    def failed(self, agent: Agent, result: Result) -> str | None:
        """Returns why the agent must stay down, if it must."""

    def excuse(self, agent: Agent) -> None:
        """Its failures since it last worked were the start of an outage."""


class Tally:
    def __init__(
        self, agents: Sequence[Agent], gate: Gate, control: Control, supervision: Supervision | None
    ) -> None:
        self.results: list[Result] = []
        self.counts = Counter[str](done=0, failed=0)
        self.outcomes: dict[TicketId, Counter[str]] = defaultdict(Counter)
        self.failed: dict[TicketId, Result] = {}  # those that have got no further since
        self._agents, self._gate, self._control = agents, gate, control
        self._supervision = supervision

    def add(self, journal: Journal, verdict: Verdict, result: Result) -> None:
        agent = journal.agent
        self.results.append(result)
        self.counts[result.outcome] += 1
        self.outcomes[result.id][result.outcome] += 1
        if result.outcome == "failed":
            self.failed[result.id] = result
        elif result.outcome in ("done", "asked", "split") or journal.report.stopped_by:
            self.failed.pop(result.id, None)
        is_whole = journal.has_worked and result.outcome in ("done", "failed")
        blind = self._gate.budget.close(journal.tab, is_whole)
        if blind == "max_cost":
            self._retire(agent.profile, _UNKNOWN_COST.format(name=agent.profile.name, id=result.id))
        elif blind not in (None, "max_cost"):
            text = f"{flag(blind)} cannot be kept until the command reports what it spends."
            self._control.notice(text, blind)

        if isinstance(verdict, Broken):
            self._stop_using(verdict, agent, result)
        elif journal.has_worked and self._supervision:
            self._supervision.worked(agent)
        elif not journal.has_worked and _is_the_agents_own(verdict) and result.outcome == "failed":
            self._blame(agent, result)
        for each in self._agents:
            each.down |= not self._gate.workers_for(each)

    def give_up_hopeless(self, working: Collection[Agent]) -> None:
        """Stop an account's agents, once its tickets under way have ended without a success."""
        gate = self._gate
        for profile in {it for each in self._agents if not each.down for it in gate.in_use(each)}:
            failures = gate.hopeless(profile.account)
            if failures and not any(each.account == profile.account for each in working):
                tickets = _some([each.id for each in failures])
                self._retire(profile, f"{nothing_succeeds(tickets)}. {last_failure(failures[-1])}")

    def complain_of(self, undone: list[TicketId]) -> None:
        """These failed tickets are unfinished at the run's end."""
        if undone and not self._control.problems:
            count, last = counted(len(undone), "ticket"), last_failure(self.failed[undone[-1]])
            self._control.complain(f"Failures left {count} undone: {_some(undone)}. {last}")

    def _blame(self, agent: Agent, result: Result) -> None:
        """An agent does not answer to its supervisor for an outage, or for a suspect worker."""
        gate, supervision = self._gate, self._supervision
        was_suspect = gate.is_suspect(agent, result.worker)
        gate.failed(agent, result)
        if supervision and gate.is_in_outage(agent.account):
            for each in self._agents:
                if gate.is_in_outage(each.account):
                    supervision.excuse(each)
        elif supervision and not was_suspect and (why := supervision.failed(agent, result)):
            self._put_down(agent, why)

    def _stop_using(self, broken: Broken, agent: Agent, result: Result) -> None:
        control, worker, reason = self._control, result.worker, broken.reason.rstrip(".")
        why = f"{reason}. {result.id} was handed back untouched."
        match broken.part:
            case "run":
                control.give_up(f"{reason}. The work is kept, and the next run goes on from it.")
            case "worker":  # agents that are pinned to it stay down
                self._gate.workers.discard(worker)
                control.complain(problem := f"Worker {worker} is out of use: {why}")
                control.tell(Progress("down", problem, worker=worker))
            case "agent" if len(agent.profiles) > 1:
                self._retire(agent.profile, f"{agent.profile.name} is out of use: {why}")
            case "agent":  # the fault may be the worker's, so an elastic agent tries the others
                agent.unfit.add(worker)
                if self._gate.workers_for(agent):
                    control.notice(f"{agent.name} keeps off worker {worker}: {why}")
                else:
                    self._put_down(agent, why)

    def _put_down(self, agent: Agent, why: str) -> None:
        """The others go on."""
        agent.down = True
        if self._supervision or len(self._agents) > 1:
            why = f"{agent.name} stays down: {why}"
            self._control.tell(Progress("down", why, agent.name, agent.worker))
        self._control.complain(why)

    def _retire(self, profile: Profile, why: str) -> None:
        """No job uses its account again. Those that have others go on with them."""
        users = [each for each in self._agents if profile in self._gate.in_use(each)]
        self._gate.retire(profile.account)
        if users:
            self._control.complain(why)
        if not all(each.down for each in users):
            self._control.tell(Progress("down", why))


def result_of(
    journal: Journal, verdict: Verdict, settled: Settled | None, control: Control
) -> Result:
    report = journal.report
    if settled is None and control.interrupted.is_set():
        doubt = f"the queue could not be told that it was {ending_after(verdict).outcome}"
        outcome, reason = "interrupted", f"{doubt}; if the claim stands, its lease will lapse"
    elif settled is None:
        outcome, reason = "lost", report.reason
    elif settled.attempt.forced:
        outcome, reason = "lost", settled.attempt.reason or f"it is now {settled.status}"
    else:
        outcome, reason = settled.attempt.outcome, settled.attempt.reason or report.question
        if verdict is INTERRUPTED:
            outcome = "interrupted"
        elif isinstance(verdict, Broken) and verdict.part != "run":
            outcome = "unstarted"
    return Result(
        id=journal.claim.id,
        agent=journal.agent.name,
        worker=journal.worker,
        warm=journal.claim.warm,
        outcome=str(outcome),
        reason=reason,
        seconds=round(control.clock.now() - journal.began, 3),
        log_file=str(journal.log.path),
        ref=report.ref,
        branch="" if report.approval else report.branch,
        cost_usd=report.cost_usd,
        tokens_used=report.tokens,
    )


def _is_the_agents_own(verdict: Verdict) -> bool:
    return isinstance(verdict, Rejected) and verdict.cause is None


def _some(tickets: list[TicketId]) -> str:
    more = len(tickets) - _NAMED
    return ", ".join(tickets[:_NAMED]) + (f" and {more} more" if more > 0 else "")
