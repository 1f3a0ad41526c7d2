"""A run: agents work tickets until a limit is met, the queue is empty or they are stopped."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

from dispatcher.client.async_client import AsyncClient
from dispatcher.client.claim import kept_lease
from dispatcher.client.sync_client import Client
from dispatcher.doctor import examine, require
from dispatcher.run import drivers, results
from dispatcher.run.agent import Agent
from dispatcher.run.attempt import Attempt, EndAttempt
from dispatcher.run.claiming import CALL_TIMEOUT, Claiming, Claims
from dispatcher.run.clock import Clock
from dispatcher.run.drivers.base import DriverFactory
from dispatcher.run.housekeeping import Housekeeping
from dispatcher.run.idle import watch_idleness
from dispatcher.run.options import RunOptions, flag
from dispatcher.run.pipeline import Pipeline
from dispatcher.run.results import Listener, Summary
from dispatcher.run.run import SHUTDOWN_TIMEOUT, Run
from dispatcher.run.tally import Supervision, Tally
from events.attempts import Outcome
from events.errors import Refused, Unreachable, WarpError
from events.replies import Claim
from projections.queries import runs

_TICK = 0.25


class Runner:
    """Call `prepare`, then await `work`. It runs once, in one event loop."""

    def __init__(
        self,
        agents: Sequence[Agent],
        options: RunOptions,
        tell: Listener,
        *,
        supervision: Supervision | None = None,
        clock: Clock | None = None,
        driver_for: DriverFactory = drivers.driver_for,
    ) -> None:
        self.is_fleet = supervision is not None
        self.run = Run(options, agents, tell, clock or Clock(), self.is_fleet)
        self.attempts: dict[Agent, Attempt] = {}
        self.tally = Tally(self.run, supervision)
        self.housekeeping = Housekeeping(self.run)
        self._driver_for = driver_for
        self._held = contextlib.ExitStack()
        self._jobs: dict[asyncio.Task[None], bool] = {}  # and whether each has a claim
        self._loop: asyncio.AbstractEventLoop | None = None

    def prepare(self) -> None:
        """Check the machine and import the backlog. It blocks, and claims nothing."""
        run, options = self.run, self.run.options
        options.check_driver_options(has_driver=any(agent.driver for agent in run.agents))
        with contextlib.ExitStack() as held:
            run.workspace.create()
            held.callback(run.launcher.close)  # first, so commands keep the user's own limits
            folders = [run.workspace.logs]
            checks = examine(options.url, run.queue, options.workers, bool(options.land), folders)
            for warning in require(checks):
                run.notice(warning)
            if not options.land:
                shared = options.worker_dir is not None and Path(options.worker_dir) == Path()
                for directory in {options.directory(each).resolve() for each in run.gate.workers}:
                    held.enter_context(run.workspace.working_in(directory, shared))
            client = held.enter_context(Client(options.url, run.queue, "", "", ""))
            run.backlog.open(client)
            self._lease = client.run(kept_lease(client.session, options.lease))
            self._held = held.pop_all()

    async def work(self) -> Summary:
        """Cancelling it interrupts the run."""
        run = self.run
        self._loop = asyncio.get_running_loop()
        self._clients = {agent: self._connect(agent) for agent in run.agents}
        async with contextlib.AsyncExitStack() as closing:
            closing.enter_context(self._held)
            closing.push_async_callback(self._disconnect)
            self._pipeline = Pipeline(run, self._driver_for)
            closing.push_async_callback(self.housekeeping.finish)
            closing.push_async_callback(run.cancel_background)
            closing.push_async_callback(self._pipeline.close)
            self.housekeeping.start()
            await self._start_stages()
            await self._work_tickets()
            if run.error is not None:
                raise run.error
            left = await self._take_stock()
        return Summary(
            ended=run.ending or "down",
            counts=dict(self.tally.counts),
            results=self.tally.results,
            left=left,
            problems=run.problems,
            logs=str(run.workspace.logs),
            spent=run.budget.spent,
        )

    def interrupt(self) -> None:
        """End the commands now, and release their tickets."""
        self.run.ending = "interrupted"
        self.run.interrupted.set()
        self.run.changed.set()
        ending = EndAttempt(Outcome.RELEASED, "the run was interrupted", label="interrupted")
        for attempt in self.attempts.values():
            attempt.watchdog.halt(ending)

    def from_any_thread(self, action: Callable[[], None]) -> None:
        if self._loop is None:
            action()
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(action)

    async def _start_stages(self) -> None:
        """Their checks may take as long as a test suite, so a stop cuts them short."""
        starting = self.run.background(self._pipeline.start())
        starting.add_done_callback(lambda _: self.run.changed.set())
        while not starting.done() and self.run.ending is None:
            await self._tick()
        starting.cancel()
        await asyncio.wait([starting])

    async def _work_tickets(self) -> None:
        run, options = self.run, self.run.options
        self._claiming = claiming = Claiming(run, self._clients, self._lease)
        self._deadline = None if options.duration is None else run.clock.now() + options.duration
        self._check_limits()
        if run.ending is not None:
            return
        if options.workers > 1 and (limit := run.budget.objection(options.workers - 1)):
            run.notice(f"To keep {flag(limit)}, some jobs wait until a ticket has shown its cost.")
        self._jobs = {run.background(self._job(claims)): False for claims in claiming.sources()}
        self.housekeeping.count_ready(claiming.scheduler.workload)
        watching = run.background(watch_idleness(run, claiming))
        try:
            while run.ending is None:
                await self._tick()
                self._check_limits()
                claiming.assign()
            watching.cancel()
            await self._finish_jobs()
        except asyncio.CancelledError:
            self.interrupt()
            await self._finish_jobs()
            raise

    async def _finish_jobs(self) -> None:
        for job, has_claim in self._jobs.items():
            if not has_claim:
                job.cancel()
        await asyncio.wait(self._jobs)

    async def _job(self, claims: Claims) -> None:
        job = asyncio.current_task()
        assert job is not None
        async with contextlib.aclosing(claims):
            async for agent, claim in claims:
                if self.run.ending is not None:
                    with contextlib.suppress(Refused):
                        await self._clients[agent].hand_back(claim)
                    return
                self._jobs[job] = True
                await self._attempt(agent, claim)
                self._jobs[job] = False
                if self.run.ending is not None:
                    return

    async def _attempt(self, agent: Agent, claim: Claim) -> None:
        run = self.run
        attempt = Attempt(run, agent, self._clients[agent], claim, self._lease)
        self.attempts[agent] = attempt
        self._check_limits()
        run.tell(results.started(agent, claim))
        try:
            result = await self._pipeline.work(attempt)
        finally:
            del self.attempts[agent]
        run.tell(results.ended(result))
        self.tally.add(attempt, result)
        self.housekeeping.check_disk()
        self._claiming.scheduler.workload.record(agent, result.seconds)
        self._check_limits()

    def _check_limits(self) -> None:
        run = self.run
        if not run.gate.tickets_left:
            run.stop("max_tickets")
        if self._deadline is not None and run.clock.now() >= self._deadline:
            if self.attempts and run.ending is None:
                run.notice("Time is up. The tickets under way may finish.")
            run.stop("time")
        if not self._claiming.scheduler.busy and (limit := run.budget.objection(0)):
            run.stop(limit)
        self.tally.give_up_hopeless(working=self.attempts)
        if all(agent.down for agent in run.agents):
            run.stop("down" if self.is_fleet else "gave_up")

    async def _tick(self) -> None:
        """Wait for a change, or for the next moment at which a wait may be over."""
        wait, pause = self.run.gate.wait(), _TICK
        if wait is not None and wait.until is not None:
            pause = min(pause, wait.until - self.run.clock.now())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(pause):
                await self.run.changed.wait()
        self.run.changed.clear()

    async def _take_stock(self) -> list[runs.Leftover]:
        """What is left in an empty queue. Work that failures have left undone is a problem."""
        run, left, undone = self.run, [], list(self.tally.failed)
        if run.ending == "interrupted":
            return []
        with contextlib.suppress(Unreachable):
            if undone:
                undone = await run.client.read(lambda source, _: runs.unfinished(source, undone))
            if run.ending == "empty":
                left = await run.client.read(lambda source, seen: runs.leftovers(source, seen.now))
        self.tally.complain_of(undone)
        # Nobody closes the sections of a plan.
        return [each for each in left if not (run.backlog.is_plan and each.reason == runs.PARENTS)]

    def _connect(self, agent: Agent) -> AsyncClient:
        caller = agent.caller
        identity = (caller.agent, caller.loop or "", caller.scope or "")
        return AsyncClient(self.run.options.url, self.run.queue, *identity, timeout=CALL_TIMEOUT)

    async def _disconnect(self) -> None:
        for client in (self.run.client, *self._clients.values()):
            with contextlib.suppress(TimeoutError, WarpError):
                await asyncio.wait_for(client.close(), SHUTDOWN_TIMEOUT)
