"""Restarting an agent whose command failed, until it has failed too often."""

from collections import deque
from collections.abc import Callable

from msgspec import Struct

from dispatcher.client.calls import in_millis
from dispatcher.clock import Clock
from dispatcher.fleet.placement import Placement
from dispatcher.run.agent import Agent
from dispatcher.run.config import check_seconds
from dispatcher.run.health import FAILURES_IN_A_ROW
from dispatcher.run.results import Result, last_failure, nothing_succeeds
from events.errors import BadInput
from events.times import spell_duration
from events.values import TicketId


class Supervisor(Struct, frozen=True):
    """Each of its agents is restarted up to `restart` times `within` so many seconds.

    However slowly it fails, it gets no more than that, or three, without a success between.
    A restarted agent keeps its placement, unless `placement` sets another.
    """

    restart: int = 3
    within: float = 60.0
    placement: Placement | None = None

    def __post_init__(self) -> None:
        if self.restart < 0:
            raise BadInput("bad_input", f"restart is {self.restart}; it must be 0 or more.")
        check_seconds("restart window", self.within)


class RestartWindow:
    """One agent's recent restarts, and its failures since it last succeeded."""

    def __init__(self, supervisor: Supervisor) -> None:
        self.supervisor = supervisor
        self._restarts: deque[float] = deque()
        self._counted: set[TicketId] = set()
        self._in_a_row = 0

    def note_success(self) -> None:
        self._in_a_row = 0

    def excuse(self) -> None:
        """Forget the failures since the last success."""
        for _ in range(min(self._in_a_row, len(self._restarts))):
            self._restarts.pop()
        self._in_a_row = 0

    def note_failure(self, ticket: TicketId, now: float) -> None:
        """A ticket that fails again is the ticket's fault, so it counts only once."""
        if ticket not in self._counted:
            self._counted.add(ticket)
            self._in_a_row += 1
            while self._restarts and now - self._restarts[0] >= self.supervisor.within:
                self._restarts.popleft()
            self._restarts.append(now)

    @property
    def objection(self) -> str | None:
        """Why the agent may not be restarted, if it may not."""
        restart, within = self.supervisor.restart, in_millis(self.supervisor.within)
        if len(self._restarts) > restart:
            return f"it has had its restarts ({restart} within {spell_duration(within)})"
        # Failures that are slower than the window never fill it, and would park every ticket.
        if self._in_a_row > max(restart, FAILURES_IN_A_ROW):
            return nothing_succeeds(f"{self._in_a_row} different tickets")
        return None


class Supervisors:
    """The `Supervision` of a fleet's run. `announce` takes a kind of progress and its words."""

    def __init__(self, clock: Clock, announce: Callable[[str, Agent, str], None]) -> None:
        self._clock, self._announce = clock, announce
        self._windows: dict[Agent, RestartWindow] = {}

    def add(self, agent: Agent, supervisor: Supervisor) -> None:
        self._windows[agent] = RestartWindow(supervisor)

    def worked(self, agent: Agent) -> None:
        self._windows[agent].note_success()

    def excuse(self, agent: Agent) -> None:
        self._windows[agent].excuse()

    def failed(self, agent: Agent, result: Result) -> str | None:
        window = self._windows[agent]
        window.note_failure(result.id, self._clock.now())
        if window.objection:
            return f"{window.objection}. {last_failure(result)}"
        if (override := window.supervisor.placement) is not None:
            agent.pin = override.worker
        self._announce("restarted", agent, f"is restarted: {Placement(agent.pin)}")
        return None
