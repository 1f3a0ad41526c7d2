"""A run with nothing to do either ends, or says what it is waiting for."""

import asyncio
import contextlib
import re
from collections.abc import Collection, Sequence

from dispatcher.client.async_client import AsyncClient
from dispatcher.run.agent import Agent
from dispatcher.run.attempt import Workplace
from dispatcher.run.backlog import Backlog
from dispatcher.run.claiming import Claiming, patiently
from dispatcher.run.config import Config
from dispatcher.run.control import Control
from dispatcher.run.health import Gate
from events.values import Filters
from projections.queries import runs

_LOOK_EVERY = 0.5


class Idleness:
    def __init__(
        self,
        name: str,
        agents: Sequence[Agent],
        config: Config,
        gate: Gate,
        claiming: Claiming,
        backlog: Backlog,
        workplace: Workplace,
        client: AsyncClient,
        control: Control,
    ) -> None:
        self.is_out_of_work = False
        self._name, self._agents, self._config, self._gate = name, agents, config, gate
        self._claiming, self._backlog, self._workplace = claiming, backlog, workplace
        self._client, self._control = client, control
        self._why, self._begun = "", 0

    @property
    def why(self) -> str:
        """Why it can take none of its tickets, if it has some and has begun none since."""
        return self._why if self._begun == self._claiming.scheduler.begun else ""

    async def watch(self) -> None:
        config, control, claiming = self._config, self._control, self._claiming
        ends = config.until_empty or (self._backlog.is_plan and config.duration is None)
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_EVERY):
                    await claiming.went_idle.wait()
            claiming.went_idle.clear()
            begun, wanted = claiming.scheduler.begun, claiming.wanted_while_idle()
            why = await self._reason_to_stay(wanted, ends) if wanted else ""
            self.is_out_of_work = why is None
            if wanted:
                self._why, self._begun = why or "", begun
            if why == "" or not await claiming.is_truly_idle() or begun != claiming.scheduler.begun:
                continue
            if why is None and ends:
                control.stop("empty")
            elif why is None:
                await self._say_waiting()
                await asyncio.sleep(3 * _LOOK_EVERY)
            elif self._gate.wait() is None:
                control.notice(why, "waiting")

    async def _reason_to_stay(self, wanted: Collection[Filters], ends: bool) -> str | None:
        """Empty if it is not worth telling. None if there is none, even after a last import."""

        async def awaited() -> str | None:
            return await self._client.read(
                lambda at, seen: runs.awaited(at, wanted, self._is_own, seen.now)
            )

        if (why := await patiently(awaited)) is None and ends and self._config.land:
            await self._workplace.catch_up()
            why = await patiently(awaited)
        if why is None and self._config.backlog:
            why = await patiently(awaited) if await self._backlog.sync() else ""
        return why

    async def _say_waiting(self) -> None:
        """A misspelt label would otherwise look like an empty queue all night."""
        counts = await patiently(lambda: self._client.read(lambda at, _: at.summary.counts))
        passed_over = " Some are ready, but none passes this run's filters."
        text = f"Waiting for new tickets.{passed_over if counts.get('ready') else ''}"
        self._control.notice(text, "waiting")

    def _is_own(self, agent: str) -> bool:
        """Whether that is one of its agents, or would be with another number of jobs."""
        return self._name in (agent, re.sub("-[0-9]+$", "", agent)) or any(
            each.name == agent for each in self._agents
        )
