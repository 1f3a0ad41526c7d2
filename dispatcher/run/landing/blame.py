"""Whose fault a failed check is: the work's, or the branch's."""

import asyncio
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from dispatcher.cancelling import in_thread
from dispatcher.git.work import Work
from dispatcher.run.checks import Checks
from dispatcher.run.config import Config
from dispatcher.run.control import Control
from dispatcher.run.landing.target import Target
from dispatcher.run.verdict import Away, Passed, Unavailable
from dispatcher.run.workspace import Workspace

_CHECK_AGAIN = 300.0  # it may have failed by chance, or for want of a service that is back


class Blame:
    def __init__(
        self, config: Config, target: Target, checks: Checks, workspace: Workspace, control: Control
    ) -> None:
        self._config, self._target, self._checks = config, target, checks
        self._workspace, self._control = workspace, control
        self._slots = asyncio.Semaphore(config.verify_jobs or config.workers)
        self._passed: set[str] = set()
        self._failing: tuple[str, Unavailable, float] | None = None
        self._one_tip_check = asyncio.Lock()

    def checking(self) -> AbstractAsyncContextManager[None]:
        return self._slots

    def note_pass(self, commit: str) -> None:
        self._passed.add(commit)
        self._control.work_singly(False)

    async def excuse(self, work: Work, base: str) -> Unavailable | None:
        """Why work that failed on this tip is not to blame."""
        verdict = await self._shared_check(work, base)
        if verdict and self._config.allow_red:
            self._control.work_singly(True)
            return None
        return verdict

    async def failing_tip(self, work: Work) -> Unavailable | None:
        """Why nothing can land now, if a tip has failed and none has passed since."""
        if self._failing is None or self._config.allow_red:
            return None
        return await self._shared_check(work, self._target.tip)

    async def check_tip(self, tip: str, directory: Path) -> Unavailable | None:
        assert self._config.verify is not None
        command = self._workspace.command(directory, f"tip.{tip[:12]}")
        async with self._slots:
            verifying = command.in_shell(self._config.verify, WARP_BASE=tip)
            verdict = await self._checks.run("--verify", verifying)
        if isinstance(verdict, Passed):
            self.note_pass(tip)
            self._failing = None
            return None
        reason = f"{self._target.describe(tip)} fails: {verdict.reason} (see {command.log.path})"
        self._failing = tip, Unavailable(Away.PASSING_TIP, reason), self._control.clock.now()
        return self._failing[1]

    async def _shared_check(self, work: Work, tip: str) -> Unavailable | None:
        async with self._one_tip_check:
            if tip in self._passed:
                return None
            if self._failing is not None:
                failed, verdict, when = self._failing
                if failed == tip and self._control.clock.now() - when < _CHECK_AGAIN:
                    return verdict
            return await self.check_tip(tip, await in_thread(work.check_out, tip))
