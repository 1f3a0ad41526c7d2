"""One run of the tests on a made-up commit, which is made once however often it is asked for."""

import asyncio
from collections.abc import Awaitable, Callable

from dispatcher.cancelling import uninterrupted
from dispatcher.run.checks import Checked
from dispatcher.run.landing.check_slots import CheckSlots
from dispatcher.run.process.log import Log
from dispatcher.run.verdict import Passed, Rejected, Unavailable

Run = Callable[[], Awaitable[Checked]]


class Postponed(Exception):
    """The experiment showed nothing, and is made again when it is next asked for."""

    def __init__(self, verdict: Unavailable) -> None:
        self.verdict = verdict


class Experiment:
    def __init__(self, run: Run, slots: CheckSlots, log: Log) -> None:
        self.log = log
        self._run, self._slots = run, slots
        self._task: asyncio.Future[Checked] | None = None
        self._confirmed: Passed | Rejected | None = None

    def start(self) -> "asyncio.Future[Checked]":
        self._task = self._task or asyncio.ensure_future(self._in_a_slot())
        return self._task

    async def outcome(self) -> Passed | Rejected:
        await asyncio.wait([task := self.start()])
        if task.exception() or isinstance(task.result(), Unavailable):
            self._task = None
        return _definite(task.result())

    async def confirmed(
        self, confirm: Callable[[Rejected, Run], Awaitable[Checked]]
    ) -> Passed | Rejected:
        """The same, but a failure must be neither a flake nor an outage."""
        if self._confirmed is None:
            verdict: Checked = await self.outcome()
            if isinstance(verdict, Rejected):
                verdict = await confirm(verdict, self._run)
            if isinstance(verdict, Unavailable):
                self._task = None
            self._confirmed = _definite(verdict)
        return self._confirmed

    async def cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await uninterrupted(asyncio.gather(self._task, return_exceptions=True))

    async def _in_a_slot(self) -> Checked:
        async with self._slots.one():
            return await self._run()


def _definite(verdict: Checked) -> Passed | Rejected:
    if isinstance(verdict, Unavailable):
        raise Postponed(verdict)
    return verdict
