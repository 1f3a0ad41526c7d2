"""Whose fault a failed check is: the work's, the branch's, or nobody's."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from dispatcher.cancelling import in_thread
from dispatcher.clock import delay
from dispatcher.git.work import Work
from dispatcher.git.worktree import Worktree
from dispatcher.run.checks import Checked, Checks
from dispatcher.run.config import Config
from dispatcher.run.control import Control
from dispatcher.run.landing import flakes
from dispatcher.run.landing.check_slots import CheckSlots
from dispatcher.run.landing.dependencies import Dependencies
from dispatcher.run.landing.target import Target
from dispatcher.run.process.command import Command
from dispatcher.run.verdict import Away, Passed, Rejected, Unavailable
from dispatcher.run.workspace import Workspace
from events.attempts import Report


class Blame:
    """A check that decides blame runs alone, since another might hold a port that it needs."""

    def __init__(
        self,
        config: Config,
        target: Target,
        dependencies: Dependencies,
        checks: Checks,
        workspace: Workspace,
        control: Control,
    ) -> None:
        self.slots = CheckSlots(config.workers, config.verify_jobs)
        self._config, self._target, self._checks = config, target, checks
        self._dependencies, self._workspace, self._control = dependencies, workspace, control
        self._has_seen_a_flake = False
        self._chance_lines: set[str] = set()  # the failing lines of flakes and outages
        self._passed: set[str] = set()
        self._allowed_to_fail: dict[str, str] = {}
        self._failing: tuple[str, Unavailable] | None = None  # the tip that holds up landing
        self._rechecks = 0

    def note_pass(self, commit: str) -> None:
        self._passed.add(commit)
        self._control.work_singly(False)

    async def judge(
        self,
        failure: Rejected,
        work: Work,
        commit: str,
        tip: str,
        again: Callable[[], Awaitable[Checked]],
    ) -> Checked:
        """For a commit that failed on this tip. If it passes after all, the report has `flakes`."""

        async def retry() -> Checked:
            await in_thread(work.check_out, commit)
            return await again()

        changed = await in_thread(work.worktree.repository.changed_between, tip, commit)
        return await self.confirm(failure, work, changed, retry, tip)

    async def confirm(
        self,
        failure: Rejected,
        work: Work,
        changed: list[str],
        again: Callable[[], Awaitable[Checked]],
        tip: str | None = None,
    ) -> Checked:
        """For any check that has failed. The tip is checked in the work's worktree."""
        async with self.slots.all():
            tip = tip or self._target.tip
            if not failure.is_own_check and (excuse := await self._excuse(work, tip)):
                return excuse
            verdict = await self._retrying(failure, again, changed)
            if isinstance(verdict, Rejected) and flakes.line_of(verdict) != flakes.line_of(failure):
                return await self._excuse(work, tip) or verdict  # an outage may have just begun
            return verdict

    async def retrying(self, check: Callable[[], Awaitable[Checked]]) -> Checked:
        """A check of the tip, with its retries."""
        verdict = await check()
        return (
            await self._retrying(verdict, check, []) if isinstance(verdict, Rejected) else verdict
        )

    def may_be_chance(self, failure: Rejected) -> bool:
        """Whether a flake or an outage of this run has failed with the same line."""
        return flakes.line_of(failure) in self._chance_lines

    def allowed_failure(self, tip: str) -> str | None:
        """The failing line of a tip that is known to fail, under --allow-red."""
        return self._allowed_to_fail.get(tip)

    async def excuse(self, work: Work, tip: str) -> Unavailable | None:
        """Why work that failed on this tip is not to blame."""
        async with self.slots.all():
            return await self._excuse(work, tip)

    async def failing_tip(self, work: Work) -> Unavailable | None:
        """Why nothing can land now, if a tip has failed and none has passed since."""
        if self._failing is None:
            return None
        async with self.slots.all():
            return self._failing and await self._excuse(work, self._target.tip)

    async def check_first_tip(self, tip: str, worktree: Worktree, is_new: bool) -> Checked:
        """Under --allow-red, one that fails has passed."""
        async with self.slots.measuring():
            return await self._check_tip(tip, worktree, worktree.reset, is_new)

    async def _excuse(self, work: Work, tip: str) -> Unavailable | None:
        if tip in self._allowed_to_fail:
            return None
        if self._failing is not None and self._failing[0] == tip:
            if self._control.clock.now() < (self._failing[1].retry_at or 0):
                return self._failing[1]
        else:
            self._rechecks = 0
        verdict = await self._check_tip(tip, work.worktree, work.check_out)
        if isinstance(verdict, Passed):
            self._failing = None
            return None
        self._rechecks += 1
        if isinstance(verdict, Rejected):
            verdict = Unavailable(Away.PASSING_TIP, verdict.reason)
        retry_at = self._control.clock.now() + delay(self._rechecks)
        self._failing = tip, replace(verdict, retry_at=retry_at)
        return self._failing[1]

    async def _check_tip(
        self, tip: str, worktree: Worktree, check_out: Callable[[str], object], is_new: bool = False
    ) -> Checked:
        config, control, log = self._config, self._control, f"tip.{tip[:12]}"

        async def check() -> Checked:
            assert config.verify is not None
            await in_thread(check_out, tip)
            command = await self._dependencies.prepared(
                worktree, self._workspace.command(worktree.directory(), log)
            )
            if not isinstance(command, Command):
                return command
            return await self._checks.check(
                "--verify", command.in_shell(config.verify, WARP_BASE=tip)
            )

        verdict = await check()
        if isinstance(verdict, Rejected) and not self._rechecks:  # a recheck is itself a retry
            verdict = await self._retrying(verdict, check, [])
            if isinstance(verdict, Rejected) and verdict.cause != "setup" and not is_new:
                self._dependencies.start_afresh(worktree)  # something left there may be the cause
                verdict = await check()
        control.branch_failure = ""
        if isinstance(verdict, Passed):
            self.note_pass(tip)
        if not isinstance(verdict, Rejected):
            return verdict
        reason = f"{self._target.describe(tip)} fails: {verdict.reason}"
        if verdict.cause != "setup":  # which has a log of its own
            reason += f" (see {self._workspace.open_log(log).path})"
        control.branch_failure = reason
        is_outage = tip in self._passed or verdict.cause == "setup"  # which no ticket can mend
        if is_outage:
            self._chance_lines.add(flakes.line_of(verdict))
        if is_outage or not config.allow_red:
            return replace(verdict, reason=reason)
        self._allowed_to_fail[tip] = flakes.line_of(verdict)
        control.work_singly(True)
        control.notice(f"{reason}. One ticket is worked at a time until it passes.")
        return Passed()

    async def _retrying(
        self, failure: Rejected, check: Callable[[], Awaitable[Checked]], changed: list[str]
    ) -> Checked:
        failures, passes = [failure], 0
        retries = flakes.retries(self._config.retries, self._has_seen_a_flake)
        while (is_flake := flakes.is_flake(failures, passes, retries, changed)) is None:
            match verdict := await check():
                case Passed():
                    passes += 1
                case Rejected():
                    failures, passes = [*failures, verdict], 0
                case Unavailable():
                    return verdict
        if not is_flake:
            return flakes.steadiest(failures)
        self._has_seen_a_flake = True
        self._chance_lines.update(map(flakes.line_of, failures))
        return Passed(Report(flakes=tuple(dict.fromkeys(map(flakes.line_of, failures)))))
