"""One attempt at one ticket: what its stages are given, and the report that they build."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dispatcher.client.async_client import AsyncClient
from dispatcher.client.claim import Keeper, keep_awaiting
from dispatcher.files import readable
from dispatcher.presenting import jsonable, to_json
from dispatcher.run.agent import Agent
from dispatcher.run.log import masked
from dispatcher.run.process import Exit, Process
from dispatcher.run.result_file import clipped
from dispatcher.run.run import Run
from dispatcher.run.watchdog import Watchdog
from events.attempts import (
    NO_REPORT,
    NewTicket,
    Outcome,
    Repair,
    Report,
    StageTime,
    Usage,
    reported,
)
from events.checks import MOST_STAGES
from events.errors import WarpError
from events.replies import Claim
from events.times import spell_duration

_PUBLISH_DELAY = 0.25  # so that a quick attempt publishes nothing
_PUBLISH_EVERY = 1.0
_UNSET_IF_EMPTY = ("WARP_LOOP", "WARP_AFFINITY_SCOPE", "WARP_REPAIR")


class EndAttempt(Exception):
    """End the attempt now. `label` is what the run calls it, if not by its outcome.

    The label `unstarted` takes the worker out of use: for this agent only, if `cannot_start`.
    """

    def __init__(
        self, outcome: Outcome, reason: str = "", output: str = "", label: str = ""
    ) -> None:
        super().__init__(reason)
        self.outcome, self.reason, self.output, self.label = outcome, reason, output, label


class Attempt:
    """Stages may assign `directory`, `result_file`, `repair` and `skip_command`."""

    context_dir: Path

    def __init__(
        self, run: Run, agent: Agent, client: AsyncClient, claim: Claim, lease: float
    ) -> None:
        assert agent.worker is not None
        self.run, self.agent, self.client, self.claim = run, agent, client, claim
        self.worker = agent.worker
        self.keeper = Keeper(claim.id, claim.claim, lease)
        self.began = run.clock.now()
        self.directory = run.options.directory(self.worker)
        self.log = run.workspace.open_log(f"{readable(claim.id)}.{claim.claim}")
        self.result_file = self.log.path.with_suffix(".result.json")
        self.environment = run.environment | self._variables()
        self.cleanup = contextlib.AsyncExitStack()

        self.report = Report(log_file=clipped(str(self.log.path)))
        self.published = NO_REPORT
        self.repair: Repair | None = None
        self.skip_command = False
        self.tries = 0  # how often its command was started
        self.command_worked = False  # its last try was not at fault, whatever the checks said
        self.cannot_start = False  # its agent's program
        self.subtasks: tuple[NewTicket, ...] = ()
        self.follow_ups: tuple[NewTicket, ...] = ()
        self.stage_name = ""

        self._resumed = False
        self._earlier_tries = NO_REPORT
        self._unpublished = asyncio.Event()
        self._timeout = agent.timeout or run.options.timeout
        self.watchdog = Watchdog(run.clock, self._timeout, self._timed_out)
        self.untimed, self.uninterrupted = self.watchdog.untimed, self.watchdog.uninterrupted

    # The report.

    def record(self, **fields: Any) -> None:
        """Replace these fields of the report."""
        texts = {name: self.fit(text) for name, text in fields.items() if type(text) is str}
        self.report = replace(self.report, **fields | texts)
        self._unpublished.set()

    def spending(
        self,
        cost_usd: float | None = None,
        tokens_used: int | None = None,
        usage: Usage | None = None,
    ) -> None:
        """What this try has spent so far. The report holds the sum over all tries."""
        earlier = self._earlier_tries
        tokens = Report(tokens_used=tokens_used, usage=usage).tokens
        if usage and earlier.usage:
            usage += earlier.usage
        sums = Report(
            cost_usd=None if cost_usd is None else round(cost_usd + (earlier.cost_usd or 0), 9),
            tokens_used=None if tokens is None else tokens + (earlier.tokens or 0),
            usage=usage,
        )
        self.record(**reported(sums))
        self.run.budget.dollars.update(self, self.report.cost_usd)
        self.run.budget.tokens.update(self, self.report.tokens)

    def next_try(self) -> None:
        """What is spent from here on adds to what has been."""
        self._earlier_tries = self.report
        self.tries += 1

    async def publish(self) -> None:
        """Put the report so far on record. Its end does so too, so a failure here is no loss."""
        report, known = self.report, reported(self.published)
        news = {name: value for name, value in reported(report).items() if value != known.get(name)}
        for name in ("no_change", "kept"):  # may yet be taken back, which the queue cannot do
            news.pop(name, None)
        with contextlib.suppress(WarpError):
            await self.client.run(self.keeper.report(self.client.session, Report(**news)))
            self.published = report

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Name and time a part of the attempt. An inner one takes over from the outer."""
        outer = self.stage_name
        self._enter(name)
        try:
            yield
        finally:
            self._enter(outer, resumed=True)

    # Processes.

    async def execute(
        self,
        command: Sequence[str],
        *,
        directory: Path | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes | None = None,
        on_line: Callable[[bytes], object] | None = None,
    ) -> Exit:
        """Run a command to its end, by default on the ticket. Raises OSError if it cannot start."""
        if stdin is None:
            stdin = to_json(jsonable(self.claim) | {"repair": self.repair}).encode() + b"\n"
        return await self.run.launcher.execute(
            command,
            directory=directory or self.directory,
            environment=self._environment(env),
            log=self.log,
            stdin=stdin,
            on_line=on_line,
        )

    def spawn(
        self, command: Sequence[str], env: Mapping[str, str] | None = None
    ) -> contextlib.AbstractAsyncContextManager[Process]:
        """Start a command to talk to, over its stdin and stdout."""
        return self.run.launcher.spawn(command, self.directory, self._environment(env), self.log)

    # The claim.

    @contextlib.asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """Send heartbeats and publish the report during the block."""
        self._unpublished.set()
        tasks = [self.run.background(each) for each in (self._beat(), self._keep_publishing())]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()

    async def is_claimed(self) -> bool:
        """Whether the claim stands, even after a fresh look at the backlog. If not, it halts."""
        await self.run.backlog.sync()
        if await self.client.run(self.keeper.beat(self.client.session)) is None:
            self._lose()
        return self.keeper.ended is None

    def _timed_out(self) -> EndAttempt:
        reason = f"timed out after {spell_duration(round(1000 * self._timeout))}"
        return EndAttempt(Outcome.FAILED, reason, self.log.end())

    async def _beat(self) -> None:
        await keep_awaiting(self.client, self.keeper)
        self._lose()

    def _lose(self) -> None:
        self.watchdog.halt(EndAttempt(Outcome.RELEASED))

    async def _keep_publishing(self) -> None:
        while await self._unpublished.wait():
            await asyncio.sleep(_PUBLISH_DELAY)
            self._unpublished.clear()
            await self.publish()
            await asyncio.sleep(_PUBLISH_EVERY)

    def _enter(self, name: str, resumed: bool = False) -> None:
        if name == self.stage_name:
            return
        now, stages = self.client.session.link.now(), list(self.report.stages)
        if self.stage_name:
            last = stages.pop()
            # Between two inner stages, the outer one comes back for no time at all.
            if last.started_at < now or not self._resumed:
                stages.append(replace(last, ended_at=now))
        self._resumed = resumed
        if name:
            stages.append(StageTime(name, now))
        self.stage_name = name
        self.record(stages=tuple(stages[-MOST_STAGES:]))

    def fit(self, text: str) -> str:
        """As much of a text as a report can hold, with no password in it."""
        return clipped(masked(text.encode(errors="replace"), self.log.secrets).decode())

    def _variables(self) -> dict[str, str]:
        claim, caller = self.claim, self.agent.caller
        return {
            "WARP_AGENT": caller.agent,
            "WARP_LOOP": caller.loop or "",
            "WARP_AFFINITY_SCOPE": caller.scope or "",
            "WARP_TICKET": claim.id,
            "WARP_CLAIM": claim.claim,
            "WARP_PARENT": claim.parent_id or "",
            "WARP_WARM": "1" if claim.warm else "0",
            "WARP_PREVIOUS_TICKET": claim.previous.id if claim.previous else "",
            "WARP_WORKER": str(self.worker),
        }

    def _environment(self, extra: Mapping[str, str] | None) -> dict[str, str]:
        changing = {
            "WARP_CONTEXT_DIR": str(self.context_dir),
            "WARP_RESULT": str(self.result_file),
            "WARP_REPAIR": self.repair.cause if self.repair else "",
        }
        variables = {**self.environment, **changing, **(extra or {})}
        return {
            name: text for name, text in variables.items() if text or name not in _UNSET_IF_EMPTY
        }
