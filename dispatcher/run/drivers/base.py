"""What a driver is."""

from collections.abc import Callable

from msgspec import Struct

from dispatcher.run.attempt import Attempt
from dispatcher.run.run import Run
from events.attempts import NO_REPORT, NewTicket, Outcome, Report


class Try(Struct, frozen=True):
    """How one start of an agent ended, with the spending of that start alone.

    `done` means ready for the checks, and `returned` that the program cannot start.
    """

    outcome: Outcome
    report: Report = NO_REPORT
    subtasks: tuple[NewTicket, ...] = ()
    follow_ups: tuple[NewTicket, ...] = ()


class Driver:
    """One instance serves every job that has the same `words`."""

    def __init__(self, run: Run, words: tuple[str, ...]) -> None:
        self.run, self.words = run, words

    async def start(self) -> None:
        """Before anything is claimed. A `WarpError` ends the run."""

    async def work(self, attempt: Attempt) -> Try:
        """One try at the ticket, or one repair if `attempt.repair` is set."""
        raise NotImplementedError


DriverFactory = Callable[[Run, str | None, tuple[str, ...]], Driver]
"""Makes the driver of this name, or of a plain command if it is None, for these words."""
