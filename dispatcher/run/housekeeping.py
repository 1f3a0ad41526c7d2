"""What a run does beside its tickets: imports, status, and watching the disk and the queue."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from dispatcher.doctor import low_disk
from dispatcher.presenting import clock
from dispatcher.run.gate import Wait
from dispatcher.run.run import SHUTDOWN_TIMEOUT, Run
from dispatcher.run.scheduler import Workload
from events.errors import Unreachable, WarpError
from events.requests import Announce
from events.values import RUN_REPEATS, RunStatus
from projections.queries import runs

_LOOK_EVERY = 2.0
_ANNOUNCE_EVERY = 0.5
_SPENDING_EVERY = 5.0  # each announcement is an event, and spending may change all the time
_COUNT_EVERY = 5.0
_SWEEP_EVERY = 10.0
_OLD_LOGS_EVERY = 600.0


class Housekeeping:
    def __init__(self, run: Run) -> None:
        self.queue_counts: dict[str, int] = {}
        self._run = run
        self._announced: RunStatus | None = None
        self._announced_at = 0.0
        self._started_at = 0
        self._wait: Wait | None = None
        self._disk_pause = contextlib.ExitStack()
        self._low_disk: str | None = None
        self._looks_without_queue = 0

    def start(self) -> None:
        run = self._run
        self._started_at = round(run.clock.now() * 1000)
        self._repeat(self._remove_old_logs, _OLD_LOGS_EVERY)
        self._repeat(self._sweep, _SWEEP_EVERY)
        self._repeat(self._announce, _ANNOUNCE_EVERY)
        self._repeat(self._watch_disk, _ANNOUNCE_EVERY)
        self._repeat(self._count_queue, _ANNOUNCE_EVERY)
        self._repeat(self._watch_queue, _LOOK_EVERY)
        self._repeat(run.backlog.sync, _LOOK_EVERY, at_once=False)

    def count_ready(self, workload: Workload) -> None:
        """Who goes first matters only when agents with different work compete for workers."""

        async def count() -> None:
            workload.ready = await self._run.client.read(
                lambda source, seen: runs.count_ready(source, workload.sharing, seen.now)
            )

        if 1 < self._run.options.workers < len(self._run.agents) and len(workload.sharing) > 1:
            self._repeat(count, max(_COUNT_EVERY, len(workload.sharing) / 10))

    async def finish(self) -> None:
        ended_at = round(self._run.clock.now() * 1000)
        status = replace(self._status(), ended_at=ended_at, waiting_for="", waiting_until=None)
        with contextlib.suppress(TimeoutError, WarpError, OSError):
            async with asyncio.timeout(SHUTDOWN_TIMEOUT):
                await self._run.client.send(Announce(status))
            if self._run.ending != "interrupted":
                await self._sweep()

    def _repeat(
        self, chore: Callable[[], Awaitable[object]], pause: float, at_once: bool = True
    ) -> None:
        """Tickets do not depend on a chore, so no fault in one may end the run."""

        async def repeat() -> None:
            await asyncio.sleep(0 if at_once else pause)
            while True:
                try:
                    await chore()
                except Unreachable:
                    pass
                except Exception as error:
                    self._run.notice(f"The run goes on after a fault: {error!r}", "fault")
                await asyncio.sleep(pause)

        self._run.background(repeat())

    def _status(self) -> RunStatus:
        run, wait = self._run, self._run.gate.wait()
        return RunStatus(
            name=run.name,
            started_at=self._started_at,
            branch=run.options.land or "",
            max_cost=run.options.max_cost,
            max_tokens=run.options.max_tokens,
            cost_usd=round(run.budget.dollars.spent, 9),
            tokens_used=round(run.budget.tokens.spent),
            waiting_for=wait.reason if wait else "",
            waiting_until=round(wait.until * 1000) if wait and wait.until else None,
        )

    async def _announce(self) -> None:
        run, status, wait = self._run, self._status(), self._run.gate.wait()
        is_new_wait, self._wait = wait != self._wait, wait
        if is_new_wait and wait is not None and wait.until is not None:
            until = clock(round(wait.until * 1000))
            run.notice(f"Waiting out {wait.reason} until {until}; then one job tries first.")
        silence = run.clock.now() - self._announced_at
        is_news = status != self._announced and (is_new_wait or silence >= _SPENDING_EVERY)
        if is_news or silence * 1000 >= RUN_REPEATS:
            await run.client.send(Announce(status))
            self._announced, self._announced_at = status, run.clock.now()

    async def _count_queue(self) -> None:
        self.queue_counts = await self._run.client.read(lambda source, _: source.summary.counts)

    async def _watch_disk(self) -> None:
        self.check_disk()
        self._run.workspace.lay_out()

    def check_disk(self) -> None:
        """Also after each attempt: if it has filled the disk, the next could not start."""
        run = self._run
        reason = low_disk(run.workspace.root)
        if reason and not self._low_disk:
            self._disk_pause.enter_context(run.paused("room on the disk"))
            run.notice(f"{reason} The run claims nothing until there is room.")
        elif self._low_disk and not reason:
            self._disk_pause.close()
            run.notice("There is room on the disk again.")
        self._low_disk = reason

    async def _watch_queue(self) -> None:
        link = self._run.client.session.link
        if link.leader is not None and self._looks_without_queue > 1:
            self._run.notice("The queue is back.")
        self._looks_without_queue = 0 if link.leader else self._looks_without_queue + 1
        if self._looks_without_queue == 2:
            self._run.notice(link.unreachable("Commands go on, and the run waits for it.").message)

    async def _remove_old_logs(self) -> None:
        await asyncio.to_thread(self._run.workspace.remove_old_logs, self._run.clock.now())

    async def _sweep(self) -> None:
        workspace = self._run.workspace
        with contextlib.suppress(OSError):
            if folders := await asyncio.to_thread(workspace.contexts):
                live = await self._run.client.read(lambda at, seen: runs.live_pairs(at, seen.now))
                await asyncio.to_thread(workspace.sweep, folders, live)
