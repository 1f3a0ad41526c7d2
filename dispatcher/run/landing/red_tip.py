"""A tip that fails --verify, which is no ticket's fault."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from dispatcher.git.branches import Obstructed
from dispatcher.run.landing.target import Target
from dispatcher.run.landing.threads import in_thread
from dispatcher.run.landing.waiting import Wait
from dispatcher.run.run import Run
from dispatcher.run.shell_command import failure_of

_PATIENCE = 6 * 3600.0
_CHECK_AGAIN = 300.0  # it may have failed by chance, or for want of a service that is back

CheckOut = Callable[[str], Path]
"""Puts a commit's files in a worktree, and returns where to run a command."""


class TipCheck:
    def __init__(self, run: Run, target: Target, verifying: asyncio.Semaphore) -> None:
        self._run, self._target, self._verifying = run, target, verifying
        self._passed: set[str] = set()
        self._faults: dict[str, tuple[str, float]] = {}
        self._checking = asyncio.Lock()

    async def fault_of(self, tip: str, check_out: CheckOut) -> str | None:
        """Why a tip fails, or None if it passes. Jobs that ask together share one check."""
        async with self._checking:
            if tip in self._passed:
                return None
            fault, when = self._faults.get(tip, (None, 0.0))
            if fault is None or self._run.clock.now() - when >= _CHECK_AGAIN:
                fault = await self._verify(tip, await in_thread(check_out, tip))
                if fault is None:
                    self.note_pass(tip)
                else:
                    self._faults[tip] = fault, self._run.clock.now()
            return fault

    def note_pass(self, commit: str) -> None:
        self._passed.add(commit)
        self._run.at_once = None

    async def excuses(self, base: str, check_out: CheckOut) -> bool:
        """Whether work that failed on this tip is not to blame. If so, wait for one that passes."""
        if base in self._passed or not await self.fault_of(base, check_out):
            return False
        if self._run.options.allow_red:
            self._run.at_once = 1
            return False
        awaited = f"a tip of {self._target.name} that passes"
        with contextlib.closing(Wait(self._run, awaited, _PATIENCE)) as wait:
            while fault := await self.fault_of(self._target.tip, check_out):
                await wait.pause(fault)
                with contextlib.suppress(Obstructed):
                    await self._target.look()
        return True

    async def _verify(self, tip: str, directory: Path) -> str | None:
        command, log_name = self._run.options.verify, f"tip.{tip[:12]}"
        assert command is not None
        async with self._verifying:
            failure = await failure_of(
                self._run,
                "--verify",
                command,
                directory=directory,
                log_name=log_name,
                env={"WARP_BASE": tip},
            )
        return failure and f"{self._target.describe(tip)} fails: {failure}"
