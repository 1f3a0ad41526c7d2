"""Taking an attempt through the stages, with its repairs, and settling it once."""

import asyncio
import contextlib
import math
import traceback
from collections import Counter
from collections.abc import Awaitable
from typing import TypeVar

from dispatcher.run.attempt import Attempt, EndAttempt
from dispatcher.run.drivers.base import DriverFactory
from dispatcher.run.results import Progress, Result
from dispatcher.run.run import SHUTDOWN_TIMEOUT, Run
from dispatcher.run.stage import NeedsRepair, Stage
from dispatcher.run.stages import stages_for
from dispatcher.run.stages.command import CommandStage
from events.attempts import Outcome, Repair
from events.errors import BadInput, Refused, WarpError
from events.limits import SUBTASKS
from events.replies import Settled
from events.values import TicketId

T = TypeVar("T")

# These cost a ticket no attempt, so without a limit it could come straight back all night.
_MOST_RETURNS = {"released": 3, "split": 5}


class Pipeline:
    def __init__(self, run: Run, driver_for: DriverFactory) -> None:
        self._run = run
        self._hooks = stages_for(run, CommandStage(run, driver_for))
        self._stages = [each for each in self._hooks if isinstance(each, Stage)]
        self._returns: Counter[tuple[TicketId, str]] = Counter()

    async def start(self) -> None:
        for hooks in self._hooks:
            await hooks.start()

    async def close(self) -> None:
        async with contextlib.AsyncExitStack() as closing:
            for hooks in self._hooks:
                closing.push_async_callback(hooks.close)

    async def work(self, attempt: Attempt) -> Result:
        # The context stays locked until the affinity that keeps it from a sweep is granted.
        with contextlib.ExitStack() as context:
            async with attempt.kept():
                ending = await attempt.watchdog.watch(self._try(attempt, context))
                await self._despite_faults(attempt, attempt.cleanup.aclose())
                attempt.record(reason=ending.reason, output=ending.output)
                if ending.outcome is not Outcome.DONE:
                    attempt.record(repair=attempt.repair, no_change="")
                for hooks in self._hooks:
                    await self._despite_faults(
                        attempt, hooks.before_settle(attempt, ending.outcome)
                    )
                # Seen while the claim stands, a row that the command closed makes nothing done.
                backlog, is_done = self._run.backlog, ending.outcome is Outcome.DONE
                importing = backlog.sync() if is_done else backlog.sync_whole()
                await self._unless_interrupted(self._despite_faults(attempt, importing))
            settled = await self._unless_interrupted(self._settle(attempt, ending.outcome))
        if settled is not None:
            for hooks in self._hooks:
                outcome = settled.attempt.outcome
                await self._despite_faults(attempt, hooks.after_settle(attempt, outcome))
        result = _result(attempt, ending, settled)
        if result.outcome in _MOST_RETURNS:
            self._returns[result.id, result.outcome] += 1
        return result

    async def _try(self, attempt: Attempt, context: contextlib.ExitStack) -> EndAttempt:
        claim = attempt.claim
        for outcome, most in _MOST_RETURNS.items():
            if self._returns[claim.id, outcome] >= most:
                attempt.command_worked = True
                return EndAttempt(Outcome.FAILED, f"the command {outcome} it {most} times")
        try:
            folder = self._run.workspace.context(attempt.agent.caller.holder, claim)
            attempt.context_dir = context.enter_context(folder)
            attempt.log.write(b"")
            await self._work_and_repair(attempt)
        except EndAttempt as ending:
            return ending
        except Exception as error:
            attempt.log.write(traceback.format_exc())
            if isinstance(error, OSError) and not attempt.command_worked:
                return EndAttempt(Outcome.RETURNED, _fault(error), label="unstarted")
            return EndAttempt(Outcome.FAILED, _fault(error))
        return EndAttempt(Outcome.DONE)

    async def _work_and_repair(self, attempt: Attempt) -> None:
        stages, limit = self._stages, self._run.options.repair_limit(attempt.agent.driver)
        while True:
            try:
                for stage in stages:
                    with attempt.stage(stage.name):
                        await stage.work(attempt)
            except NeedsRepair as need:
                attempt.repair = None
                if len(attempt.report.repairs) >= limit:
                    raise EndAttempt(Outcome.FAILED, need.reason, need.output) from None
                await self._begin_repair(attempt, need, limit)
                stages = [stage for stage in stages if stage.repeats]
            else:
                return

    async def _begin_repair(self, attempt: Attempt, need: NeedsRepair, limit: int) -> None:
        attempt.repair = Repair(need.cause, attempt.fit(need.output or need.reason))
        attempt.record(repairs=(*attempt.report.repairs, need.cause))
        what = f"repair {len(attempt.report.repairs)} of {limit}: {need.reason}"
        attempt.log.say(what)
        name, ticket = attempt.agent.name, attempt.claim.id
        self._run.tell(Progress("repair", f"{name} {ticket} {what}", name, attempt.worker, ticket))
        for hooks in self._hooks:
            await hooks.before_repair(attempt)
        with attempt.untimed():
            await attempt.publish()  # so the queue forgets what the command said of the old work

    async def _unless_interrupted(self, step: Awaitable[T]) -> T | None:
        async def run_out_of_patience() -> None:
            await self._run.interrupted.wait()
            await asyncio.sleep(SHUTDOWN_TIMEOUT)
            patience.reschedule(0)

        impatient = asyncio.create_task(run_out_of_patience())
        try:
            async with asyncio.timeout(None) as patience:
                return await step
        except TimeoutError:
            return None
        finally:
            impatient.cancel()

    async def _settle(self, attempt: Attempt, outcome: Outcome) -> Settled | None:
        """None if the queue no longer knows the claim."""
        client = attempt.client
        subtasks = attempt.subtasks if outcome is Outcome.SPLIT else ()
        try:
            return await client.run(
                attempt.keeper.settle(
                    client.session,
                    outcome,
                    attempt.report,
                    subtasks=subtasks,
                    follow_ups=attempt.follow_ups[-SUBTASKS:],
                    patience=math.inf,
                )
            )
        except (BadInput, Refused) as refusal:
            if not subtasks:
                attempt.record(reason=refusal.message)
                return None
            attempt.record(reason=f"its subtasks were refused: {refusal}")
        return await self._settle(attempt, Outcome.FAILED)

    async def _despite_faults(self, attempt: Attempt, step: Awaitable[object]) -> None:
        """The claim must still be settled, and the other jobs must go on."""
        try:
            await step
        except Exception as error:
            attempt.log.write(traceback.format_exc())
            self._run.notice(f"{attempt.claim.id}: {_fault(error)}. Log: {attempt.log.path}")


def _fault(error: Exception) -> str:
    return str(error) if isinstance(error, WarpError | OSError) else f"a fault in warp: {error!r}"


def _result(attempt: Attempt, ending: EndAttempt, settled: Settled | None) -> Result:
    report = attempt.report
    if settled is None and attempt.run.interrupted.is_set():
        doubt = f"the queue could not be told that it was {ending.outcome}"
        outcome, reason = "interrupted", f"{doubt}; if the claim stands, its lease will lapse"
    elif settled is None:
        outcome, reason = "lost", report.reason
    elif settled.attempt.forced:
        outcome, reason = "lost", settled.attempt.reason or f"it is now {settled.status}"
    else:
        outcome = ending.label or settled.attempt.outcome.value
        reason = settled.attempt.reason or settled.attempt.question
    return Result(
        id=attempt.claim.id,
        agent=attempt.agent.name,
        worker=attempt.worker,
        warm=attempt.claim.warm,
        outcome=outcome,
        reason=reason,
        seconds=round(attempt.run.clock.now() - attempt.began, 3),
        log_file=str(attempt.log.path),
        ref=report.ref,
        branch=report.branch,
        cost_usd=report.cost_usd,
        tokens_used=report.tokens,
    )
