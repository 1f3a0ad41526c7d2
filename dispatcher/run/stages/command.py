"""The agent's stage: one try by its driver, read together with what the agent itself reported."""

import contextlib

from msgspec.structs import replace

from dispatcher.run.attempt import Attempt, EndAttempt
from dispatcher.run.drivers.base import DriverFactory, Try
from dispatcher.run.result_file import ResultFile, read_result
from dispatcher.run.run import Run
from dispatcher.run.stage import Stage
from events.attempts import NO_REPORT, Outcome, Report, reported
from events.errors import Unreachable

_LONGER_REST = 1.0  # so another ticket is tried first, in case this one is the trouble
_REASONS = {
    Outcome.FAILED: "the command released it as failed",
    Outcome.RELEASED: "the command released it",
    Outcome.SPLIT: "split into subtasks; it is offered again when they are finished",
    Outcome.DEFERRED: "the command asked to try again later",
}


class CommandStage(Stage):
    name = "command"

    def __init__(self, run: Run, driver_for: DriverFactory) -> None:
        super().__init__(run)
        programs = dict.fromkeys(agent.program for agent in run.agents)
        self._drivers = {program: driver_for(run, *program) for program in programs}

    async def start(self) -> None:
        for driver in self._drivers.values():
            await driver.start()

    async def work(self, attempt: Attempt) -> None:
        if attempt.skip_command:
            attempt.skip_command, attempt.command_worked = False, True
            return
        attempt.command_worked = False
        attempt.directory.mkdir(parents=True, exist_ok=True)
        attempt.next_try()
        attempt.record(no_change="")
        try:
            tried = await self._drivers[attempt.agent.program].work(attempt)
        except BaseException:
            self._record(attempt, self._take_result(attempt).report)  # it may have said its cost
            raise
        written = self._take_result(attempt)
        self._record(attempt, Report(**reported(tried.report, written.report)))
        said, saying = await self._what_it_said(attempt)
        report = Report(**reported(tried.report, saying, written.report))
        self._record(attempt, report)
        if said is Outcome.RETURNED:  # the claim is over, so there is nothing to check
            raise EndAttempt(said)
        attempt.subtasks = tried.subtasks + written.subtasks
        follow_ups = (*attempt.follow_ups, *tried.follow_ups, *written.follow_ups)
        attempt.follow_ups = tuple({each.title: each for each in follow_ups}.values())
        self._conclude(attempt, _outcome(tried, said, written, report), report, written)

    def _conclude(
        self, attempt: Attempt, outcome: Outcome, report: Report, written: ResultFile
    ) -> None:
        gate, agent = self.run.gate, attempt.agent
        if outcome is Outcome.DONE and (lost := _essential_fault(written)):
            raise EndAttempt(Outcome.FAILED, f"its result file cannot be used: {lost}")
        if outcome is Outcome.RETURNED:
            attempt.cannot_start = True
            raise EndAttempt(outcome, report.reason, label="unstarted")
        if outcome is Outcome.DEFERRED:
            until = gate.deferred(agent, report.retry_at and report.retry_at / 1000)
            if not report.retry_at and _was_deferred(attempt):
                until += _LONGER_REST
            attempt.record(retry_at=round(until * 1000))
        elif outcome is not Outcome.FAILED:
            attempt.command_worked = True
            gate.worked(agent, attempt.worker)
        self.run.changed.set()
        if outcome is Outcome.ASKED:
            attempt.record(question=report.question)
            raise EndAttempt(outcome)
        if outcome is not Outcome.DONE:
            raise EndAttempt(outcome, report.reason or _REASONS[outcome], report.output)

    def _record(self, attempt: Attempt, report: Report) -> None:
        """All of it but what depends on the outcome."""
        attempt.spending(report.cost_usd, report.tokens_used, report.usage)
        rest = replace(report, cost_usd=None, tokens_used=None, usage=None)
        attempt.record(**reported(replace(rest, reason="", output="", question="", retry_at=None)))

    async def _what_it_said(self, attempt: Attempt) -> tuple[Outcome | None, Report]:
        """Through `warp complete` and the like."""
        client = attempt.client
        try:
            with attempt.untimed():
                return await client.run(attempt.keeper.said(client.session))
        except Unreachable:  # the projections are damaged; settling still finds a split
            return None, NO_REPORT

    def _take_result(self, attempt: Attempt) -> ResultFile:
        path = attempt.result_file
        written = read_result(path)
        if written.faults:
            faults = "; ".join(f"{name}: {fault}" for name, fault in written.faults.items())
            attempt.log.say(f"ignored in the result file: {faults}\n{written.text}".rstrip())
            self.run.notice(f"{attempt.claim.id}: ignored in its result file: {faults}")
        with contextlib.suppress(OSError):
            path.unlink()
        return written


def _outcome(tried: Try, said: Outcome | None, written: ResultFile, report: Report) -> Outcome:
    """What the agent says outright counts for more than how its program ended."""
    outcome = tried.outcome
    if outcome is Outcome.RETURNED:
        return outcome
    if report.question:
        return Outcome.ASKED
    if written.report.retry_at is not None:
        return Outcome.DEFERRED
    if said is not None and (said is not Outcome.SPLIT or outcome is Outcome.DONE):
        outcome = said
    has_subtasks = tried.subtasks or written.subtasks
    return Outcome.SPLIT if outcome is Outcome.DONE and has_subtasks else outcome


def _was_deferred(attempt: Attempt) -> bool:
    return any(each.outcome is Outcome.DEFERRED for each in attempt.claim.attempts[-1:])


def _essential_fault(written: ResultFile) -> str | None:
    """Work is not done if its agent tried to split it, or to ask, in words that were not read."""
    for name in ("subtasks", "question", "retry_at"):
        if name in written.faults:
            return f"{name}: {written.faults[name]}"
        if "the file" in written.faults and f'"{name}"' in written.text:
            return written.faults["the file"]
    return None
