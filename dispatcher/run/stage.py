"""What a stage of an attempt is. `stages` holds them, and `pipeline` calls them."""

from dispatcher.run.attempt import Attempt
from dispatcher.run.attempt import EndAttempt as EndAttempt
from dispatcher.run.run import Run
from events.attempts import Outcome, RepairCause


class NeedsRepair(Exception):
    """The work goes back to its agent. With no repair left, the attempt fails for `reason`."""

    def __init__(self, cause: RepairCause, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.cause, self.reason, self.output = cause, reason, output


class Hooks:
    """The moments at which a part of a run may act. One instance serves every job."""

    def __init__(self, run: Run) -> None:
        self.run = run

    async def start(self) -> None:
        """Before anything is claimed. A `WarpError` ends the run."""

    async def before_repair(self, attempt: Attempt) -> None:
        """`attempt.repair` is about to go to the agent."""

    async def before_settle(self, attempt: Attempt, outcome: Outcome) -> None:
        """However the attempt ends, once its processes have."""

    async def after_settle(self, attempt: Attempt, outcome: Outcome) -> None:
        """`outcome` is the one that the queue recorded."""

    async def close(self) -> None:
        """At the run's end, even if `start` failed or was not reached."""


class Stage(Hooks):
    """One step of every attempt. An attempt that gets past the last stage is done."""

    name: str
    repeats = True  # whether it runs again in a repair

    async def work(self, attempt: Attempt) -> None:
        """May raise `NeedsRepair` or `EndAttempt`. It is cancelled if the attempt is halted."""
        raise NotImplementedError
