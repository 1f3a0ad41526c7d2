"""What a run does beside its tickets: imports, status, and watching the disk and the queue."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from dispatcher.client.async_client import AsyncClient
from dispatcher.doctor import low_disk
from dispatcher.doctor.awake import Awake
from dispatcher.presenting import clock
from dispatcher.run.attempt import Workplace
from dispatcher.run.backlog import Backlog
from dispatcher.run.config import Config
from dispatcher.run.control import SHUTDOWN_TIMEOUT, Control
from dispatcher.run.health import Gate, Wait
from dispatcher.run.idleness import Idleness
from dispatcher.run.notifying import Notifier
from dispatcher.run.result_file import clipped
from dispatcher.run.scheduler import Workload
from dispatcher.run.workspace import Workspace
from dispatcher.secrets import masked_fields
from events.errors import Unreachable, WarpError
from events.requests import Announce
from events.values import RUN_REPEATS, RunStatus
from projections.queries import runs

_MOST_PROBLEMS = 20
_LOOK_EVERY = 2.0
_ANNOUNCE_EVERY = 0.5
_SPENDING_EVERY = 5.0  # each announcement is an event, and spending may change all the time
_COUNT_EVERY = 5.0
_AWAKE_EVERY = 10.0
_SWEEP_EVERY = 10.0
_OLD_LOGS_EVERY = 600.0


class Housekeeping:
    def __init__(
        self,
        name: str,
        config: Config,
        gate: Gate,
        backlog: Backlog,
        workspace: Workspace,
        workplace: Workplace,
        client: AsyncClient,
        control: Control,
    ) -> None:
        self._name, self._config, self._gate, self._backlog = name, config, gate, backlog
        self._workspace, self._client, self._control = workspace, client, control
        self._workplace = workplace
        self._announced: RunStatus | None = None
        self._announced_at = 0.0
        self._started_at = 0
        self._wait: Wait | None = None
        self._awake = Awake()
        self._disk_pause = contextlib.ExitStack()
        self._low_disk: str | None = None
        self._looks_without_queue = 0

    def start(self, queue_counts: dict[str, int]) -> None:
        """`queue_counts` is kept up to date, for a display."""
        self._started_at = round(self._control.clock.now() * 1000)
        self._repeat(self._remove_old_logs, _OLD_LOGS_EVERY)
        self._repeat(self._sweep, _SWEEP_EVERY)
        self._repeat(self._announce, _ANNOUNCE_EVERY)
        self._repeat(self._watch_disk, _ANNOUNCE_EVERY)
        self._repeat(lambda: self._count_queue(queue_counts), _ANNOUNCE_EVERY)
        self._repeat(self._watch_queue, _LOOK_EVERY)
        self._repeat(self._backlog.sync, _LOOK_EVERY, at_once=False)

    def notify(self, notifier: Notifier, idleness: Idleness) -> None:
        async def note_wait() -> None:
            is_away = self._looks_without_queue > 1
            wait = self._gate.wait() or (Wait("the queue") if is_away else None)
            notifier.note_wait(wait, idleness.why)

        self._repeat(lambda: notifier.look_for_needs(self._client), _LOOK_EVERY)
        self._repeat(note_wait, _ANNOUNCE_EVERY)

    def keep_awake(self, has_work: Callable[[], bool]) -> None:
        async def look() -> None:
            self._awake.keep(has_work())

        self._repeat(look, _AWAKE_EVERY, at_once=False)

    def count_ready(self, workload: Workload) -> None:
        """Who goes first matters only when agents with different work compete for workers."""

        async def count() -> None:
            workload.ready = await self._client.read(
                lambda source, seen: runs.count_ready(source, workload.sharing, seen.now)
            )

        if len(workload.sharing) > 1:
            self._repeat(count, max(_COUNT_EVERY, len(workload.sharing) / 10))

    async def finish(self) -> None:
        self._awake.keep(False)
        ended_at = round(self._control.clock.now() * 1000)
        status = replace(self._status(), ended_at=ended_at, waiting_for="", waiting_until=None)
        status = replace(status, ended=self._control.ending or "")
        with contextlib.suppress(TimeoutError, WarpError, OSError):
            async with asyncio.timeout(SHUTDOWN_TIMEOUT):
                await self._client.send(Announce(status))
            if self._control.ending != "interrupted":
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
                    self._control.notice(f"The run goes on after a fault: {error!r}", "fault")
                await asyncio.sleep(pause)

        self._control.background(repeat())

    def _status(self) -> RunStatus:
        wait = self._gate.wait()
        status = RunStatus(
            name=self._name,
            started_at=self._started_at,
            branch=self._config.land or "",
            max_cost=self._config.max_cost,
            max_tokens=self._config.max_tokens,
            cost_usd=round(self._gate.budget.dollars.spent, 9),
            tokens_used=round(self._gate.budget.tokens.spent),
            unpriced_tokens=self._gate.budget.unpriced_tokens,
            problems=tuple(map(clipped, self._control.problems[:_MOST_PROBLEMS])),
            notes=tuple(map(clipped, self._control.notes[:_MOST_PROBLEMS])),
            branch_failure=clipped(self._control.branch_failure),
            waiting_for=wait.reason if wait else "",
            waiting_until=round(wait.until * 1000) if wait and wait.until else None,
        )
        return masked_fields(status, self._control.secrets, but=("name", "branch"))

    async def _announce(self) -> None:
        status, wait = self._status(), self._gate.wait()
        is_new_wait, self._wait = wait != self._wait, wait
        if is_new_wait and wait is not None and wait.until is not None:
            until = clock(round(wait.until * 1000))
            self._control.notice(
                f"Waiting out {wait.reason} until {until}; then one job tries first."
            )
        now = self._control.clock.now()  # before sending: the machine may sleep until the reply
        silence = now - self._announced_at
        is_news = status != self._announced and (is_new_wait or silence >= _SPENDING_EVERY)
        if is_news or silence * 1000 >= RUN_REPEATS:
            await self._client.send(Announce(status))
            self._announced, self._announced_at = status, now

    async def _count_queue(self, counts: dict[str, int]) -> None:
        latest = await self._client.read(lambda source, _: source.summary.counts)
        counts.update(dict.fromkeys(counts, 0) | latest)

    async def _watch_disk(self) -> None:
        self.check_disk()
        self._workspace.lay_out()

    def check_disk(self) -> None:
        """Also after each attempt: if it has filled the disk, the next could not start."""
        folders = (self._workspace.root, *self._workplace.folders)
        reason = next(filter(None, map(low_disk, folders)), None)
        if reason and not self._low_disk:
            self._disk_pause.enter_context(self._control.paused("room on the disk"))
            self._control.notice(f"{reason} The run claims nothing until there is room.")
        elif self._low_disk and not reason:
            self._disk_pause.close()
            self._control.notice("There is room on the disk again.")
        self._low_disk = reason

    async def _watch_queue(self) -> None:
        link = self._client.session.link
        if link.leader is not None and self._looks_without_queue > 1:
            self._control.notice("The queue is back.")
        self._looks_without_queue = 0 if link.leader else self._looks_without_queue + 1
        if self._looks_without_queue == 2:
            self._control.notice(
                link.unreachable("Commands go on, and the run waits for it.").message
            )

    async def _remove_old_logs(self) -> None:
        await asyncio.to_thread(self._workspace.remove_old_logs, self._control.clock.now())

    async def _sweep(self) -> None:
        workspace = self._workspace
        with contextlib.suppress(OSError):
            if folders := await asyncio.to_thread(workspace.contexts):
                live = await self._client.read(lambda at, seen: runs.live_pairs(at, seen.now))
                await asyncio.to_thread(workspace.sweep, folders, live)
