"""The host API: spawn agents with placements, then run them on a queue."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dispatcher.client.calls import Labels, filters_of
from dispatcher.clock import Clock
from dispatcher.fleet.placement import Placement
from dispatcher.fleet.supervision import Supervisor, Supervisors
from dispatcher.run.agent import Agent, profile_for, with_programs_found
from dispatcher.run.config import Config, check_driver, check_seconds
from dispatcher.run.results import Listener, Progress, Summary
from dispatcher.run.runner import Runner
from dispatcher.run.signals import run_in_foreground
from events.checks import check_caller
from events.errors import BadInput
from events.values import Caller, TicketId

_ELASTIC = Placement.elastic()
_DEFAULT_SUPERVISOR = Supervisor()


class Runtime:
    """Workers, numbered from 0, and the agents that take turns at them. It runs once.

    `options` are those of `warp fleet run`, as `Config` names them. `on_event` hears of each
    placement, steal, restart and ticket.
    """

    def __init__(
        self,
        url: str | None = None,
        queue: str | None = None,
        *,
        loop: str | None = None,
        on_event: Listener = lambda _: None,
        clock: Clock | None = None,
        **options: Any,
    ) -> None:
        self._config = Config.from_keywords(url=url, queue=queue, **options)
        self._loop_name, self._on_event = loop, on_event
        self._agents: list[Agent] = []
        clock = clock or Clock()
        self._supervisors = Supervisors(clock, self._announce)
        self._ran_on: dict[str, int] = {}
        self._started = False
        self.runner = Runner(
            self._agents, self._config, self._tell, supervision=self._supervisors, clock=clock
        )

    def spawn(
        self,
        name: str,
        command: Sequence[str | Path] = (),
        *,
        driver: str | None = None,
        placement: Placement = _ELASTIC,
        supervisor: Supervisor = _DEFAULT_SUPERVISOR,
        labels: Labels = (),
        without_labels: Labels = (),
        parent: TicketId | None = None,
        timeout: float | None = None,
    ) -> None:
        """Add an agent, which is its own holder. `command` is started once for each ticket.

        With a `driver`, its own or the runtime's, `command` holds words for the driver's program.
        With neither, it uses the runtime's list of `agents`.
        """
        self._check_not_started()
        caller = Caller(name, self._loop_name, "agent" if self._loop_name else None)
        driver = driver or self._config.driver
        check_caller(caller)
        check_driver(driver)
        if any(agent.name == name for agent in self._agents):
            raise BadInput("bad_input", f"There is already an agent {name}.")
        if isinstance(command, str | Path) or not (command or driver or self._config.agents):
            raise BadInput("bad_input", f"The command of {name} must be a list of words.")
        check_seconds("timeout", timeout, least=1)
        self._check_pin(name, placement)
        self._check_pin(f"{name}, once restarted,", supervisor.placement or placement)
        words, listed = tuple(map(str, command)), with_programs_found(self._config.agents)
        agent = Agent(
            caller=caller,
            profiles=[profile_for(driver, words, name)] if driver or words else listed,
            pin=placement.worker,
            filters=filters_of(labels, without_labels, parent),
            timeout=timeout,
        )
        self._agents.append(agent)
        self._supervisors.add(agent, supervisor)

    def run(self) -> Summary:
        """Work the queue. On the main thread, signals act as they do on `warp fleet run`."""
        self._start()
        return run_in_foreground(self.runner)

    async def run_async(self) -> Summary:
        """The same, leaving signals alone. Cancelling it releases the tickets under way."""
        self._start()
        await asyncio.to_thread(self.runner.prepare)
        return await self.runner.work()

    def stop(self, *, now: bool = False) -> None:
        """Claim no more. With `now`, also end the commands and release. Any thread may call it."""
        control = self.runner.control
        self.runner.from_any_thread(control.interrupt if now else control.stop)

    def _start(self) -> None:
        self._check_not_started()
        if not self._agents:
            raise BadInput("bad_input", "The fleet has no agents.")
        self._started = True
        for agent in self._agents:
            self._announce("placed", agent, f"is {Placement(agent.pin)}")

    def _check_not_started(self) -> None:
        if self._started:
            raise BadInput("bad_usage", "This runtime has been started.", "Make another.")

    def _check_pin(self, who: str, placement: Placement) -> None:
        if placement.fits(self._config.workers):
            return
        pinned = f"{who} is pinned to worker {placement.worker}"
        if self._config.deterministic:
            message = f"MT2036: {pinned}, but a deterministic run has only worker 0."
            raise BadInput("affinity_conflicts_deterministic", message)
        message = f"MT5021: {pinned}, but the last worker is {self._config.workers - 1}."
        raise BadInput("invalid_worker_pin", message)

    def _tell(self, progress: Progress) -> None:
        if progress.kind == "started":
            self._note_move(next(each for each in self._agents if each.name == progress.agent))
        self._on_event(progress)

    def _note_move(self, agent: Agent) -> None:
        before, worker = self._ran_on.get(agent.name), agent.worker
        if worker is None or worker == before:
            return
        self._ran_on[agent.name] = worker
        if agent.pin is None and before is not None:
            self._announce("stolen", agent, f"is stolen from worker {before} by worker {worker}")
        else:
            self._announce("placed", agent, f"runs on worker {worker}")

    def _announce(self, kind: str, agent: Agent, what: str) -> None:
        worker = agent.pin if agent.worker is None else agent.worker
        self._on_event(Progress(kind, f"{agent.name} {what}", agent.name, worker))
