"""What the parts of one run share. Stages and drivers know the run by this."""

import asyncio
import contextlib
import os
import re
from collections.abc import Coroutine, Iterator, Sequence
from functools import cached_property
from typing import Any

from dispatcher.client.async_client import AsyncClient
from dispatcher.client.transport.link import locate, queue_keys
from dispatcher.embedded.server import EmbeddedServer
from dispatcher.redis import Server
from dispatcher.run.agent import Agent
from dispatcher.run.backlog import Backlog
from dispatcher.run.clock import Clock
from dispatcher.run.gate import Gate
from dispatcher.run.options import RunOptions
from dispatcher.run.process import Launcher
from dispatcher.run.results import Listener, Progress
from dispatcher.run.workspace import Workspace

SHUTDOWN_TIMEOUT = 3.0
"""The seconds that a run which is ending waits for an absent queue."""


class Run:
    """Nothing is opened or started until it is first used."""

    def __init__(
        self,
        options: RunOptions,
        agents: Sequence[Agent],
        tell: Listener,
        clock: Clock,
        is_fleet: bool = False,
    ) -> None:
        self.options, self.agents, self.tell, self.clock = options, agents, tell, clock
        self.queue = queue_keys(options.queue).queue
        self.gate = Gate(options, agents, clock, is_fleet)
        self.budget = self.gate.budget
        self.backlog = Backlog(options, self.notice)
        self.problems: list[str] = []
        self.ending: str | None = None
        self.changed = asyncio.Event()  # the run is stopping, or the gate may have opened
        self.interrupted = asyncio.Event()
        self.error: BaseException | None = None
        self._background: set[asyncio.Task[None]] = set()
        self._last_notices: dict[str, str] = {}

    @cached_property
    def server(self) -> Server:
        return locate(self.options.url)

    @cached_property
    def client(self) -> AsyncClient:
        """The operator's. It gives up on an absent queue after the usual ten seconds."""
        return AsyncClient(self.options.url, self.queue, "", "", "")

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace(self.server, self.queue)

    @cached_property
    def launcher(self) -> Launcher:
        return Launcher()

    @cached_property
    def environment(self) -> dict[str, str]:
        """Ours, set so that `warp` in any directory reaches this queue."""
        if isinstance(self.server, EmbeddedServer):
            return os.environ | {"WARP_QUEUE": self.queue, "WARP_DIR": str(self.server)}
        return os.environ | {"WARP_QUEUE": self.queue, "WARP_REDIS_URL": self.server.url}

    @property
    def name(self) -> str:
        """Its first agent's, less the number of the job."""
        first = self.agents[0].name
        return first if len(self.agents) == 1 else first.removesuffix("-0") or first

    @property
    def at_once(self) -> int | None:
        """The most attempts that may be under way, if fewer than the workers."""
        return self.gate.at_once

    @at_once.setter
    def at_once(self, most: int | None) -> None:
        self.gate.at_once = most
        self.changed.set()

    def is_own(self, agent: str) -> bool:
        """Whether that is one of its agents, or would be with another number of jobs."""
        return self.name in (agent, re.sub("-[0-9]+$", "", agent)) or any(
            each.name == agent for each in self.agents
        )

    def notice(self, text: str, topic: str | None = None) -> None:
        """Tell the user. On a `topic`, the same is not said twice running."""
        if topic is None or text != self._last_notices.get(topic):
            self.tell(Progress("notice", text))
        if topic is not None:
            self._last_notices[topic] = text

    def stop(self, ending: str = "stopped") -> None:
        """Claim nothing more, and let the tickets under way finish."""
        self.ending = self.ending or ending
        self.changed.set()

    def give_up(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)
        self.stop("gave_up")

    @contextlib.contextmanager
    def paused(self, reason: str) -> Iterator[None]:
        """Claim nothing during the block. `reason` is what the run is waiting for."""
        self.gate.pauses.append(reason)
        self.changed.set()
        try:
            yield
        finally:
            self.gate.pauses.remove(reason)
            self.changed.set()

    def background(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        """Run it until the run's end. If it raises, the run stops and raises the same."""
        task = asyncio.create_task(work)
        task.add_done_callback(self._note_end)
        self._background.add(task)
        return task

    async def cancel_background(self) -> None:
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)

    def _note_end(self, task: "asyncio.Task[None]") -> None:
        self._background.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            self.error = self.error or error
            self.stop()
