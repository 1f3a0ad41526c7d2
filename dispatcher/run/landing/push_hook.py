"""The user's `pre-push` hook, as a check of the commit that is about to be pushed."""

from collections.abc import Callable

from msgspec.structs import replace

from dispatcher.cancelling import in_thread
from dispatcher.git.worktree import Worktree
from dispatcher.run.checks import Checked, Checks
from dispatcher.run.landing.check_slots import CheckSlots
from dispatcher.run.landing.dependencies import Dependencies
from dispatcher.run.landing.target import Target
from dispatcher.run.process.command import Command
from dispatcher.run.process.log import Log
from dispatcher.run.verdict import Passed
from dispatcher.run.workspace import Workspace


class PushHook:
    def __init__(
        self,
        target: Target,
        slots: CheckSlots,
        dependencies: Dependencies,
        checks: Checks,
        workspace: Workspace,
    ) -> None:
        self._target, self._slots, self._dependencies = target, slots, dependencies
        self._checks, self._workspace = checks, workspace

    async def judge(
        self, commit: str, worktree: Worktree, check_out: Callable[[str], object], log: Log
    ) -> Checked:
        """For a push on top of the tip. With no hook, or no push, the commit has passed."""
        if (hook := await self._target.pre_push(commit)) is None:
            return Passed()
        await in_thread(check_out, commit)
        command = Command(
            directory=worktree.folder, environment=self._workspace.environment, log=log
        )
        async with self._slots.one():  # it may run the tests
            ready = await self._dependencies.prepared(worktree, command)
            if not isinstance(ready, Command):
                return ready
            log.say("running the pre-push hook")
            running = replace(
                ready.running(*hook.words), directory=worktree.folder, stdin=hook.stdin
            )
            return await self._checks.check("the pre-push hook", running, "hook")
