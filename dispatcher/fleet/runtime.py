"""The host API: spawn agents with placements, then run them on a queue."""

import asyncio
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dispatcher.client.calls import Labels, filters_of
from dispatcher.fleet.placement import Placement
from dispatcher.fleet.supervision import RestartWindow, Supervisor
from dispatcher.run.crew import Crew
from dispatcher.run.member import Member
from dispatcher.run.narration import last_failure
from dispatcher.run.signals import run_in_foreground
from dispatcher.run.terms import (
    TICKET_TIMEOUT,
    Happening,
    Listener,
    Result,
    Summary,
    Terms,
    check_seconds,
    startable,
)
from events.checks import check_caller
from events.errors import BadInput
from events.values import Caller, TicketId

if TYPE_CHECKING:
    from dispatcher.imports.rows import Options

_ELASTIC = Placement.elastic()
_DEFAULT_SUPERVISOR = Supervisor()


class Runtime:
    """Workers, numbered from 0, and the agents that take turns at them. It runs once.

    The options are those of `warp fleet run`, with `duration` for --for, and durations in
    seconds. `on_event` hears of each placement, steal, restart and ticket.
    """

    def __init__(
        self,
        url: str | None = None,
        queue: str | None = None,
        *,
        workers: int = 1,
        worker_dir: str | Path | None = None,
        deterministic: bool = False,
        loop: str | None = None,
        verify: str | None = None,
        backlog: str | Path | None = None,
        reading: "Options | None" = None,
        timeout: float = TICKET_TIMEOUT,
        lease: float | None = None,
        max_tickets: int | None = None,
        duration: float | None = None,
        until_empty: bool = False,
        on_event: Listener = lambda _: None,
    ) -> None:
        terms = Terms(
            url=url,
            queue=queue,
            workers=workers,
            worker_dir=None if worker_dir is None else os.fspath(worker_dir),
            deterministic=deterministic,
            verify=verify,
            backlog=backlog,
            reading=reading,
            timeout=timeout,
            lease=lease,
            max_tickets=max_tickets,
            duration=duration,
            until_empty=until_empty,
        )
        self._loop_name, self._on_event = loop, on_event
        self._members: list[Member] = []
        self._windows: dict[str, RestartWindow] = {}
        self._ran_on: dict[str, int] = {}
        self._started = False
        self.crew = Crew(self._members, terms, self._supervise, self._tell)

    def spawn(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        placement: Placement = _ELASTIC,
        supervisor: Supervisor = _DEFAULT_SUPERVISOR,
        labels: Labels = (),
        without_labels: Labels = (),
        parent: TicketId | None = None,
        timeout: float | None = None,
    ) -> None:
        """Add an agent, which is its own holder. `command` is started once for each ticket."""
        self._check_not_started()
        caller = Caller(name, self._loop_name, "agent" if self._loop_name else None)
        check_caller(caller)
        if name in self._windows:
            raise BadInput("bad_input", f"There is already an agent {name}.")
        if isinstance(command, str | Path) or not command:
            raise BadInput("bad_input", f"The command of {name} must be a list of words.")
        check_seconds("timeout", timeout, least=1)
        self._check_pin(name, placement)
        self._check_pin(f"{name}, once restarted,", supervisor.placement or placement)
        words = startable([str(word) for word in command])
        filters = filters_of(labels, without_labels, parent)
        self._members.append(Member(caller, words, placement.worker, filters, timeout))
        self._windows[name] = RestartWindow(supervisor)

    def run(self) -> Summary:
        """Work the queue. On the main thread, signals act as they do on `warp fleet run`."""
        self._start()
        return run_in_foreground(self.crew)

    async def run_async(self) -> Summary:
        """The same, leaving signals alone. Cancelling it releases the tickets under way."""
        self._start()
        await asyncio.to_thread(self.crew.prepare)
        return await self.crew.run()

    def stop(self, *, now: bool = False) -> None:
        """Claim no more. With `now`, also end the commands and release. Any thread may call it."""
        self.crew.from_any_thread(self.crew.interrupt if now else self.crew.stop)

    def _start(self) -> None:
        self._check_not_started()
        if not self._members:
            raise BadInput("bad_input", "The fleet has no agents.")
        self._started = True
        for member in self._members:
            self._announce("placed", member, f"is {Placement(member.pin)}")

    def _check_not_started(self) -> None:
        if self._started:
            raise BadInput("bad_usage", "This runtime has been started.", "Make another.")

    def _check_pin(self, who: str, placement: Placement) -> None:
        terms = self.crew.terms
        if placement.fits(terms.workers):
            return
        pinned = f"{who} is pinned to worker {placement.worker}"
        if terms.deterministic:
            message = f"MT2036: {pinned}, but a deterministic run has only worker 0."
            raise BadInput("affinity_conflicts_deterministic", message)
        message = f"MT5021: {pinned}, but the last worker is {terms.workers - 1}."
        raise BadInput("invalid_worker_pin", message)

    def _supervise(self, _: Crew, member: Member, result: Result) -> None:
        window = self._windows[member.name]
        if result.succeeded:
            window.note_success()
        elif result.outcome == "unstarted":
            self._put_down(member, result.reason)
        elif result.outcome == "failed":
            window.note_failure(result.id, time.monotonic())
            if window.objection:
                self._put_down(member, f"{window.objection}. {last_failure(result)}")
            else:
                self._restart(member, window.supervisor.placement)

    def _restart(self, member: Member, override: Placement | None) -> None:
        if override is not None:
            member.pin = override.worker
        self._announce("restarted", member, f"is restarted: {Placement(member.pin)}")

    def _put_down(self, member: Member, why: str) -> None:
        member.down = True
        self.crew.problems.append(f"{member.name} stays down: {why}")
        self._announce("down", member, f"stays down: {why}")

    def _tell(self, happening: Happening) -> None:
        if happening.kind == "started":
            member = next(each for each in self._members if each.name == happening.agent)
            self._note_move(member)
        self._on_event(happening)

    def _note_move(self, member: Member) -> None:
        before, worker = self._ran_on.get(member.name), member.seat
        if worker is None or worker == before:
            return
        self._ran_on[member.name] = worker
        if member.pin is None and before is not None:
            self._announce("stolen", member, f"is stolen from worker {before} by worker {worker}")
        else:
            self._announce("placed", member, f"runs on worker {worker}")

    def _announce(self, kind: str, member: Member, what: str) -> None:
        worker = member.pin if member.seat is None else member.seat
        self._on_event(Happening(kind, f"{member.name} {what}", member.name, worker))
