"""A run: agents work tickets until a limit is met, the queue is empty or they are stopped."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from dispatcher.client.async_client import AsyncClient
from dispatcher.client.claim import kept_lease
from dispatcher.client.sync_client import Client
from dispatcher.doctor import examine, require
from dispatcher.presenting import counted
from dispatcher.run import drivers, results
from dispatcher.run.agent import Agent, Program
from dispatcher.run.attempt import Attempt, EndAttempt
from dispatcher.run.claiming import CALL_TIMEOUT, Claiming, Claims, patiently
from dispatcher.run.clock import Clock
from dispatcher.run.drivers.base import DriverFactory
from dispatcher.run.housekeeping import Housekeeping
from dispatcher.run.options import RunOptions
from dispatcher.run.pipeline import Pipeline
from dispatcher.run.results import Listener, Progress, Result, Summary
from dispatcher.run.run import Run
from events.attempts import Outcome
from events.errors import Refused, Unreachable, WarpError
from events.replies import Claim
from events.values import Filters, TicketId
from projections.queries import runs

Supervise = Callable[[Agent, Result, bool], str | None]
"""Told whether an agent's command worked. Returns why the agent must stay down, if it must."""

_TICK = 0.25
_FAREWELL = 3.0
_NAMED = 5


class Runner:
    """Call `prepare`, then await `work`. It runs once, in one event loop."""

    def __init__(
        self,
        agents: Sequence[Agent],
        options: RunOptions,
        tell: Listener,
        *,
        supervise: Supervise | None = None,
        clock: Clock | None = None,
        driver_for: DriverFactory = drivers.driver_for,
    ) -> None:
        self.is_fleet = supervise is not None
        self.run = Run(options, agents, tell, clock or Clock(), supervised=self.is_fleet)
        self.attempts: dict[Agent, Attempt] = {}
        self.results: list[Result] = []
        self.counts = Counter[str](done=0, failed=0)
        self.housekeeping = Housekeeping(self.run)
        self._supervise, self._driver_for = supervise, driver_for
        self._failed: dict[TicketId, Result] = {}  # those that this run has not finished since
        self._last_failure: dict[Program, Result] = {}
        self._held = contextlib.ExitStack()
        self._jobs: dict[asyncio.Task[None], bool] = {}  # and whether each has a claim
        self._loop: asyncio.AbstractEventLoop | None = None

    def prepare(self) -> None:
        """Check the machine and import the backlog. It blocks, and claims nothing."""
        run, options = self.run, self.run.options
        with contextlib.ExitStack() as held:
            run.workspace.create()
            held.callback(run.launcher.close)  # first, so commands keep the user's own limits
            folders = [run.workspace.logs]
            checks = examine(options.url, run.queue, options.workers, bool(options.land), folders)
            for warning in require(checks):
                run.notice(warning)
            if not options.land:
                shared = str(options.worker_dir) == "."
                held.enter_context(run.workspace.working_in(options.directory(0), shared))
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
            counts=dict(self.counts),
            results=self.results,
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
        for attempt in self.attempts.values():
            attempt.halt(
                EndAttempt(Outcome.RELEASED, "the run was interrupted", label="interrupted")
            )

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
        sources = (
            [claiming.in_fixed_order()] if options.deterministic else map(claiming.of, run.agents)
        )
        self._jobs = {run.background(self._job(claims)): False for claims in sources}
        self.housekeeping.count_ready(claiming.scheduler.workload)
        watching = run.background(self._watch_for_emptiness())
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
        self.attempts[agent] = attempt = Attempt(
            run, agent, self._clients[agent], claim, self._lease
        )
        self._check_limits()
        run.tell(results.started(agent, claim))
        try:
            result = await self._pipeline.work(attempt)
        finally:
            del self.attempts[agent]
        run.tell(results.ended(result))
        self._learn_from(attempt, result)
        self._check_limits()

    def _learn_from(self, attempt: Attempt, result: Result) -> None:
        run, agent = self.run, attempt.agent
        self.results.append(result)
        self.counts[result.outcome] += 1
        self._claiming.scheduler.workload.record(agent, result.seconds)
        if blind := run.budget.end(attempt, whole=attempt.command_worked):
            run.notice(f"{blind} cannot be kept until the command reports what it spends.", blind)
        if result.outcome == "failed":
            self._failed[result.id] = result
        elif result.outcome == "done":
            self._failed.pop(result.id, None)

        at_fault = result.outcome == "failed" and not attempt.command_worked
        was_probing = run.gate.is_in_outage(agent)
        if at_fault:
            run.gate.failed(agent, result.id)
            self._last_failure[agent.program] = result
        if result.outcome == "unstarted":
            self._put_down(agent, f"{result.reason}. {result.id} was handed back untouched.")
        elif self._supervise and (attempt.command_worked or (at_fault and not was_probing)):
            self._put_down(agent, self._supervise(agent, result, attempt.command_worked))

    def _put_down(self, agent: Agent, why: str | None) -> None:
        """The others go on."""
        if why is None:
            return
        agent.down = True
        is_alone = not self.is_fleet and len(self.run.agents) == 1
        problem = why if is_alone else f"{agent.name} stays down: {why}"
        self.run.problems.append(problem)
        if not is_alone:
            self.run.tell(Progress("down", problem, agent.name, agent.worker))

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
        for program, failure in list(self._last_failure.items()):
            self._give_up_if_hopeless(program, failure)
        if all(agent.down for agent in run.agents):
            run.stop("down" if self.is_fleet else "gave_up")

    def _give_up_if_hopeless(self, program: Program, last: Result) -> None:
        """Not before the tickets under way have ended, since one of them may succeed."""
        agents = [agent for agent in self.run.agents if agent.program == program and not agent.down]
        if not agents or any(agent in self.attempts for agent in agents):
            return
        if tickets := self.run.gate.hopeless(agents[0]):
            blame = results.nothing_succeeds(_some(tickets))
            self.run.problems.append(f"{blame}. {results.last_failure(last)}")
            for agent in agents:
                agent.down = True

    async def _tick(self) -> None:
        """Wait for a change, or for the next moment at which a wait may be over."""
        wait, pause = self.run.gate.wait(), _TICK
        if wait is not None and wait.until is not None:
            pause = min(pause, wait.until - self.run.clock.now())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(pause):
                await self.run.changed.wait()
        self.run.changed.clear()

    async def _watch_for_emptiness(self) -> None:
        """End an idle run that is to end, or else say what it is waiting for."""
        run, claiming = self.run, self._claiming
        ends = run.options.until_empty or (run.backlog.is_plan and run.options.duration is None)
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(2 * _TICK):
                    await claiming.went_idle.wait()
            claiming.went_idle.clear()
            finished = len(self.results)
            if not (wanted := claiming.wanted_while_idle()) or not await self._is_drained(wanted):
                continue
            if not ends:
                await self.housekeeping.say_idle()
                await asyncio.sleep(4 * _TICK)
            elif await claiming.is_truly_idle() and finished == len(self.results):
                run.stop("empty")

    async def _is_drained(self, wanted: Collection[Filters]) -> bool:
        """Whether nothing wanted is ready, held or resting, even after a last import."""
        run = self.run

        async def awaited() -> str | None:
            return await patiently(
                lambda: run.client.read(lambda source, seen: runs.awaited(source, wanted, seen.now))
            )

        if (why := await awaited()) is None and run.options.backlog:
            why = await awaited() if await run.backlog.sync() else ""
        if why and run.gate.wait() is None:
            run.notice(why, "waiting")
        return why is None

    async def _take_stock(self) -> list[runs.Leftover]:
        """What is left in an empty queue. Work that failures have left undone is a problem."""
        run, left = self.run, []
        if run.ending == "interrupted":
            return []
        undone = list(self._failed)
        with contextlib.suppress(Unreachable):
            if undone:
                undone = await run.client.read(lambda source, _: runs.unfinished(source, undone))
            if run.ending == "empty":
                left = await run.client.read(lambda source, seen: runs.leftovers(source, seen.now))
        if undone and not run.problems:
            last = results.last_failure(self._failed[undone[-1]])
            count = counted(len(undone), "ticket")
            run.problems.append(f"Failures left {count} undone: {_some(undone)}. {last}")
        return left

    def _connect(self, agent: Agent) -> AsyncClient:
        caller = agent.caller
        identity = (caller.agent, caller.loop or "", caller.scope or "")
        return AsyncClient(self.run.options.url, self.run.queue, *identity, timeout=CALL_TIMEOUT)

    async def _disconnect(self) -> None:
        for client in (self.run.client, *self._clients.values()):
            with contextlib.suppress(TimeoutError, WarpError):
                await asyncio.wait_for(client.close(), _FAREWELL)


def _some(tickets: list[TicketId]) -> str:
    more = len(tickets) - _NAMED
    return ", ".join(tickets[:_NAMED]) + (f" and {more} more" if more > 0 else "")
