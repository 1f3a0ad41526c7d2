"""A run: claim a ticket, work it and settle it, until a limit is met or the queue is empty."""

import asyncio
import contextlib
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import cached_property, partial
from typing import TypeVar

from msgspec.structs import replace

from dispatcher.cancelling import unless
from dispatcher.client.async_client import AsyncClient
from dispatcher.client.calls import in_millis
from dispatcher.client.transport.link import queue_keys
from dispatcher.clock import Clock
from dispatcher.files import file_name, readable
from dispatcher.run import attempt, policy, results
from dispatcher.run.agent import Agent
from dispatcher.run.agents.driver import DriverFactory, Setting
from dispatcher.run.agents.drivers import driver_for, reviewer_for
from dispatcher.run.attempt import Checkout, Terms, Workplace
from dispatcher.run.backlog import Backlog
from dispatcher.run.checks import Checks
from dispatcher.run.claiming import CALL_TIMEOUT, Claiming, Claims, patiently
from dispatcher.run.config import Config, flag
from dispatcher.run.control import SHUTDOWN_TIMEOUT, Control
from dispatcher.run.folders import Folders
from dispatcher.run.health import Gate
from dispatcher.run.housekeeping import Housekeeping
from dispatcher.run.idleness import Idleness
from dispatcher.run.journal import Journal
from dispatcher.run.notifying import Notifier, notifying_if_it_fails, on_done_for
from dispatcher.run.preparation import prepare
from dispatcher.run.profiles import Past, Profile, yet_to_try
from dispatcher.run.results import Listener, Progress, Summary
from dispatcher.run.roster import Roster
from dispatcher.run.tally import Supervision, Tally, result_of
from dispatcher.run.time_limits import TimeLimits
from dispatcher.run.verdict import (
    CLAIM_ENDED,
    INTERRUPTED,
    Broken,
    Passed,
    Rejected,
    Unavailable,
    Verdict,
)
from dispatcher.secrets import masked
from events.attempts import Outcome
from events.errors import Refused, Unreachable, WarpError
from events.replies import Claim, Settled
from events.requests import Take
from events.values import TicketId
from projections.queries import runs

T = TypeVar("T")

_TICK = 0.25
_LONGER_REST = 1.0  # so another ticket is tried first, in case this one is the trouble


class Runner:
    """Call `prepare`, then await `work`. It runs once, in one event loop."""

    def __init__(
        self,
        agents: Sequence[Agent],
        config: Config,
        tell: Listener,
        *,
        supervision: Supervision | None = None,
        clock: Clock | None = None,
        driver_for: DriverFactory = driver_for,
    ) -> None:
        self.agents, self.config, self.is_fleet = agents, config, supervision is not None
        self.control = Control(tell, clock or Clock())
        self.gate = Gate(config, agents, self.control, self.is_fleet)
        self.tally = Tally(agents, self.gate, self.control, supervision)
        self.attempts: dict[Agent, Journal] = {}
        self.queue_counts: dict[str, int] = {}
        self._queue = queue_keys(config.queue).queue
        self._backlog = Backlog(config, self.control.notice)
        self._driver_for = driver_for
        self._jobs: dict[asyncio.Task[None], bool] = {}  # and whether each has a claim
        self._loop: asyncio.AbstractEventLoop | None = None

    @cached_property
    def name(self) -> str:
        """Its first agent's, less the number of the job."""
        first = self.agents[0].name if self.agents else "revert"
        return first if len(self.agents) == 1 else first.removesuffix("-0") or first

    def prepare(self) -> None:
        """Check the machine and import the backlog. It blocks, and claims nothing."""
        with notifying_if_it_fails(self.config, self.control):
            self._prepared = prepare(self.config, self.agents, self._backlog, self.control)
        self._workspace, self.launcher = self._prepared.workspace, self._prepared.launcher
        for agent in self.agents:
            agent.filters = replace(agent.filters, plans=self._backlog.plans)

    async def work(self) -> Summary:
        """Cancelling it interrupts the run."""
        try:
            return await self._work_to_the_end()
        except WarpError as error:  # it may quote git, and so a hook
            error.message = masked(error.message, self.control.secrets)
            raise

    async def _work_to_the_end(self) -> Summary:
        control = self.control
        self._loop = asyncio.get_running_loop()
        async with contextlib.AsyncExitStack() as closing:
            closing.enter_context(self._prepared.held)
            self._connect()
            closing.push_async_callback(self._disconnect)
            self._assemble()
            closing.push_async_callback(self._housekeeping.finish)
            notifier = None
            if script := self.config.notify:
                notifier = Notifier(script, self.name, self.launcher, self._workspace, control)
                await closing.enter_async_context(notifier.delivering(self._prepared.at))
                self._housekeeping.notify(notifier, self._idleness)
            closing.push_async_callback(control.cancel_background)
            closing.push_async_callback(self._workplace.close)
            if self._on_done is not None:
                await closing.enter_async_context(self._on_done.delivering(control.interrupted))
            self._housekeeping.start(self.queue_counts)
            idleness = self._idleness
            self._housekeeping.keep_awake(
                lambda: bool(self.attempts) or not idleness.is_out_of_work
            )
            # The first checks may take as long as a test suite, so a stop cuts them short.
            await unless(control.stopping.wait(), self._start())
            await self._work_tickets()
            if control.error is not None:
                raise control.error
            missing = await unless(control.interrupted.wait(), self._workplace.finish()) or []
            left = await self._take_stock()
            summary = Summary(
                ended=control.ending or "down",
                counts=dict(self.tally.counts),
                results=self.tally.results,
                left=left,
                problems=[*control.problems, *missing],  # the report has those by ticket
                logs=str(self._workspace.logs),
                spent=self.gate.budget.spent,
            )
            if notifier is not None:
                await notifier.end(summary, self._client)
        return summary

    async def only_revert(self) -> list[str]:
        """In place of `work`, with no agents. It announces no run, and returns its problems."""
        async with self._starting_no_agent():
            return self.control.problems

    async def only_land(self, ticket: TicketId) -> list[str]:
        """The same, and then one attempt at a ticket whose work is finished."""
        [holder] = self.agents
        async with self._starting_no_agent():
            take = Take(holder.caller, ticket, in_millis(self._prepared.lease), supervised=True)
            journal = self._open_journal(holder, await self._clients[holder].send(take))
            self.control.tell(Progress("notice", f"Checking {ticket}. Log: {journal.log.path}"))
            verdict, _ = await self._work_and_settle(journal)
        return [*self.control.problems, *([verdict.reason] if isinstance(verdict, Broken) else [])]

    @contextlib.asynccontextmanager
    async def _starting_no_agent(self) -> AsyncIterator[None]:
        control = self.control
        control.start_no_agent()
        async with contextlib.AsyncExitStack() as closing:
            closing.enter_context(self._prepared.held)
            self._connect()
            closing.push_async_callback(self._disconnect)
            self._assemble()
            closing.push_async_callback(control.cancel_background)
            closing.push_async_callback(self._workplace.close)
            if self._on_done is not None:
                await closing.enter_async_context(self._on_done.delivering(control.interrupted))
            await self._workplace.start()
            yield

    def from_any_thread(self, action: Callable[[], None]) -> None:
        if self._loop is None:
            action()
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(action)

    # Starting.

    def _connect(self) -> None:
        url, queue = self.config.url, self._queue
        self._client = AsyncClient(url, queue, "", "", "")  # it gives up on an absent queue
        self._clients = {
            agent: AsyncClient(
                url, queue, it.agent, it.loop or "", it.scope or "", timeout=CALL_TIMEOUT
            )
            for agent in self.agents
            for it in [agent.caller]
        }

    def _assemble(self) -> None:
        config, control, workspace = self.config, self.control, self._workspace
        limits = TimeLimits(workspace.root / "checks", config.verify_timeout)
        client, self._checks = self._client, Checks(config, limits, self.launcher, control)
        setting = Setting(config=config, launcher=self.launcher, workspace=workspace, client=client)
        self._roster = Roster(self.gate, client)
        programs = dict.fromkeys(it.program for agent in self.agents for it in agent.profiles)
        self._drivers = {program: self._driver_for(setting, *program) for program in programs}
        self._reviewer = reviewer_for(setting, control.clock)
        self._workplace: Workplace = Folders(config, self._checks, control)
        if config.land:
            from dispatcher.run.landing.landing import Landing  # few other runs need git

            agents = self.agents if control.starts_agents else []
            self._workplace = Landing(
                config,
                agents,
                self._backlog,
                self._checks,
                workspace,
                client,
                control,
                self._reviewer,
            )
        self._on_done = on_done_for(config, self._checks, workspace, client, control)
        self._claiming = Claiming(
            self.gate, self._roster, self._clients, self._prepared.lease, config.deterministic
        )
        self._idleness = Idleness(
            self.name,
            self.agents,
            config,
            self.gate,
            self._claiming,
            self._backlog,
            self._workplace,
            client,
            control,
        )
        self._housekeeping = Housekeeping(
            self.name, config, self.gate, self._backlog, workspace, self._workplace, client, control
        )

    async def _start(self) -> None:
        for driver in self._drivers.values():
            await driver.start()
        if self._reviewer is not None:
            await self._reviewer.start()
        try:
            await self._workplace.start()
        except WarpError as error:
            if self.launcher.sandbox and error.code in ("red_tip", "setup_failed"):
                error.hint = f"{error.hint} {self.launcher.sandbox.withheld}"
            raise

    # Claiming.

    async def _work_tickets(self) -> None:
        config, control, claiming = self.config, self.control, self._claiming
        self._deadline = None if config.duration is None else control.clock.now() + config.duration
        self._check_limits()
        if control.ending is not None:
            return
        if config.workers > 1 and (limit := self.gate.budget.objection(config.workers - 1)):
            control.notice(
                "Starting only some of the jobs until the first ticket's cost is known, "
                f"to stay under {flag(limit)}."
            )
        self._jobs = {control.background(self._job(claims)): False for claims in claiming.sources()}
        if 1 < config.workers < len(self.agents):
            self._housekeeping.count_ready(claiming.scheduler.workload)
        watching = control.background(self._idleness.watch())
        try:
            while control.ending is None:
                await self._tick()
                self._check_limits()
                claiming.assign()
            watching.cancel()
            await self._finish_jobs()
        except asyncio.CancelledError:
            control.interrupt()
            await self._finish_jobs()
            raise

    async def _job(self, claims: Claims) -> None:
        job = asyncio.current_task()
        assert job is not None
        async with contextlib.aclosing(claims):
            async for agent, claim in claims:
                if self.control.ending is not None:
                    with contextlib.suppress(Refused):
                        await self._clients[agent].hand_back(claim)
                    return
                self._jobs[job] = True
                await self._attempt(agent, claim)
                self._housekeeping.check_disk()
                self._jobs[job] = False
                if self.control.ending is not None:
                    return

    async def _tick(self) -> None:
        """Wait for a change, or for the next moment at which a wait may be over."""
        wait, pause = self.gate.wait(), _TICK
        if wait is not None and wait.until is not None:
            pause = min(pause, wait.until - self.control.clock.now())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(pause):
                await self.control.changed.wait()
        self.control.changed.clear()

    # Working and settling.

    def _open_journal(self, agent: Agent, claim: Claim) -> Journal:
        control, client = self.control, self._clients[agent]
        log = self._workspace.open_log(f"{readable(claim.id)}.{claim.claim}")
        receipt = self._prepared.receipts.open(agent.caller, claim.id, claim.claim)
        return Journal(claim, agent, client, self._prepared.lease, log, receipt, self.gate, control)

    async def _attempt(self, agent: Agent, claim: Claim) -> None:
        control, journal = self.control, self._open_journal(agent, claim)
        self.attempts[agent] = journal
        self._check_limits()
        control.tell(results.started(agent, claim))
        try:
            verdict, settled = await self._work_and_settle(journal)
        finally:
            del self.attempts[agent]
        result = result_of(journal, verdict, settled, control)
        control.tell(results.ended(result))
        self.tally.add(journal, verdict, result)
        self._claiming.scheduler.workload.record(agent, result.seconds)
        self._check_limits()

    async def _work_and_settle(self, journal: Journal) -> tuple[Verdict, Settled | None]:
        checkout, interrupted = self._workplace.checkout(journal), self.control.interrupted
        # The context stays locked until the affinity that keeps it from a sweep is granted.
        with contextlib.ExitStack() as held:
            async with journal.kept():
                halted = unless(journal.lost.wait(), interrupted.wait())
                verdict = await unless(halted, self._work(journal, checkout, held))
                verdict = verdict or (INTERRUPTED if interrupted.is_set() else CLAIM_ENDED)
                if isinstance(verdict, Unavailable):
                    verdict = replace(verdict, retry_at=self._defer(journal, verdict.retry_at))
                journal.enter("")
                verdict = await self._despite_faults(journal, checkout.close()) or verdict
                await self._unless_interrupted(
                    self._despite_faults(journal, self._before_settling(journal, verdict))
                )
            settled = await self._unless_interrupted(journal.settle(policy.ending_after(verdict)))
        if settled is not None or not interrupted.is_set():
            journal.receipt.remove()
        if settled is not None:
            checkout.vacate()
            if self._on_done is not None:
                self._on_done.wake()
        return verdict, settled

    async def _work(
        self, journal: Journal, checkout: Checkout, held: contextlib.ExitStack
    ) -> Verdict:
        agent, claim = journal.agent, journal.claim
        if refusal := policy.refusal(self.tally.outcomes.get(claim.id, {})):
            return refusal
        try:
            journal.log.write(b"")
            past = await self._past_of(journal)
            if waiting := self._roster.give(journal, past, self._claiming.scheduler.busy.values()):
                return waiting
            verdict = await self._work_with(agent.profile, journal, checkout, held)
            failed = past.after_failure_of(agent.profile.name)
            if policy.ending_after(verdict).outcome is Outcome.FAILED:
                journal.record(others_to_try=bool(yet_to_try(self.gate.in_use(agent), failed)))
            return verdict
        except Exception as error:
            journal.log.write(traceback.format_exc())
            if isinstance(error, OSError) and not journal.has_worked:
                return Broken("worker", _fault(error))
            if journal.has_worked and not isinstance(error, WarpError | OSError):
                return policy.unjudged(f"{_fault(error)} (see {journal.log.path})")
            return Rejected(_fault(error))

    async def _past_of(self, journal: Journal) -> Past:
        agent, claim = journal.agent, journal.claim
        if len(agent.profiles) == 1:
            return Past()
        command = self._workspace.command(self.config.directory(journal.worker), "")
        check_fails = partial(self._workplace.check_fails, claim, replace(command, log=journal.log))
        return await patiently(lambda: self._roster.past_of(agent, claim, check_fails))

    async def _work_with(
        self, profile: Profile, journal: Journal, checkout: Checkout, held: contextlib.ExitStack
    ) -> Verdict:
        agent, claim, is_warm = journal.agent, journal.claim, journal.claim.warm
        context = held.enter_context(self._workspace.context(agent.caller.holder, claim))
        if len(agent.profiles) > 1:  # one agent's notes mean nothing to another
            context /= file_name(profile.name)
            is_warm = context.exists()
            context.mkdir(exist_ok=True)
        terms = Terms(
            repairs=self.config.repair_limit(profile),
            timeout=agent.timeout or self.config.timeout,
            environment=self._workspace.environment,
            context_dir=context,
            is_warm=is_warm,
        )
        with self._drivers[profile.program].conversation(journal) as conversation:
            return await attempt.work(journal, conversation, checkout, terms, self.control.clock)

    def _defer(self, journal: Journal, retry_at: float | None) -> float:
        """Pause the agent's program. Returns when the ticket is to be tried again."""
        until = self.gate.deferred(journal.agent, retry_at)
        is_again = any(each.outcome is Outcome.DEFERRED for each in journal.claim.attempts[-1:])
        return until + _LONGER_REST * (is_again and not retry_at)

    async def _before_settling(self, journal: Journal, verdict: Verdict) -> None:
        """The backlog is read while the claim stands. Later, a row that the command has closed
        would finish the ticket, whatever became of the work."""
        if not isinstance(verdict, Passed):
            return await self._backlog.sync_whole()
        if self._on_done is not None:
            self._on_done.owe(journal.agent.caller, journal.claim.id, journal.claim.claim)
        await self._backlog.sync()
        return None

    async def _unless_interrupted(self, step: Awaitable[T]) -> T | None:
        async def run_out_of_patience() -> None:
            await self.control.interrupted.wait()
            await asyncio.sleep(SHUTDOWN_TIMEOUT)

        return await unless(run_out_of_patience(), step)

    async def _despite_faults(self, journal: Journal, step: Awaitable[T]) -> T | None:
        """The claim must still be settled, and the other jobs must go on."""
        try:
            return await step
        except Exception as error:
            journal.log.write(traceback.format_exc())
            journal.warn(f"{_fault(error)}. Log: {journal.log.path}")
            return None

    # Stopping.

    def _check_limits(self) -> None:
        control = self.control
        if not self.gate.tickets_left:
            control.stop("max_tickets")
        if self._deadline is not None and control.clock.now() >= self._deadline:
            if self.attempts and control.ending is None:
                control.notice("Time is up. The tickets under way may finish.")
            control.stop("time")
        if not self._claiming.scheduler.busy and (limit := self.gate.budget.objection(0)):
            control.stop(limit)
        self.tally.give_up_hopeless(working=self.attempts)
        if all(agent.down for agent in self.agents):
            control.stop("down" if self.is_fleet else "gave_up")

    async def _finish_jobs(self) -> None:
        for job, has_claim in self._jobs.items():
            if not has_claim:
                job.cancel()
        await asyncio.wait(self._jobs)

    async def _take_stock(self) -> list[runs.Leftover]:
        """What is left in an empty queue. Work that failures have left undone is a problem."""
        client, left, undone = self._client, [], list(self.tally.failed)
        if self.control.ending == "interrupted":
            return []
        with contextlib.suppress(Unreachable):
            if undone:
                undone = await client.read(lambda source, _: runs.unfinished(source, undone))
            if self.control.ending == "empty":
                plans = self._backlog.plans
                left = await client.read(lambda at, seen: runs.leftovers(at, seen.now, plans))
        self.tally.complain_of(undone)
        # Nobody closes the sections of a plan.
        return [it for it in left if not (self._backlog.is_plan and it.reason == runs.PARENTS)]

    async def _disconnect(self) -> None:
        for client in (self._client, *self._clients.values()):
            with contextlib.suppress(TimeoutError, WarpError):
                await asyncio.wait_for(client.close(), SHUTDOWN_TIMEOUT)


def _fault(error: Exception) -> str:
    return str(error) if isinstance(error, WarpError | OSError) else f"a fault in warp: {error!r}"
