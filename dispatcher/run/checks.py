"""From one of the user's commands to a verdict: a check, a reviewer, a hook or a set-up."""

import os
import shlex

from msgspec.structs import replace

from dispatcher.cancelling import unless
from dispatcher.doctor import low_disk
from dispatcher.run.config import Config
from dispatcher.run.control import Control
from dispatcher.run.policy import undecided
from dispatcher.run.process.command import Command
from dispatcher.run.process.failing_line import failure_reason
from dispatcher.run.process.launcher import Launcher
from dispatcher.run.time_limits import TimeLimits
from dispatcher.run.verdict import Away, Broken, Passed, Rejected, Unavailable, Verdict
from events.attempts import RepairCause
from events.times import roughly

OWN_CHECK = "the ticket's check"
_CANNOT_START = (126, 127)  # as the shell says it

Checked = Passed | Rejected | Unavailable


class Checks:
    """`name` is always a command's flag, or what else it is called in a sentence."""

    def __init__(
        self, config: Config, limits: TimeLimits, launcher: Launcher, control: Control
    ) -> None:
        self.limits = limits
        self._config, self._launcher, self._control = config, launcher, control

    @property
    def are_confined(self) -> bool:
        return self._launcher.sandbox is not None

    async def check(self, name: str, command: Command, cause: RepairCause | None = None) -> Checked:
        """A command that judges work, and so has `--verify-timeout` as its limit."""
        script, began = shlex.join(command.words), self._control.clock.now()
        limit = self.limits.limit(script, command.directory)
        verdict = await self._run(name, command, cause, limit, "--verify-timeout")
        if isinstance(verdict, Passed):
            self.limits.note_pass(script, command.directory, self._control.clock.now() - began)
        return verdict

    async def verify(self, command: Command, script: str | None, own_check: str) -> Checked:
        """`--verify`, and then the ticket's own check. Either may be missing."""
        verdict: Checked = Passed()
        if script:
            command.log.say("running --verify")
            verdict = await self.check("--verify", command.in_shell(script), "verify")
        if not (own_check and isinstance(verdict, Passed)):
            return verdict
        command.log.say(f"running {OWN_CHECK}: {own_check}")
        verdict = await self.check(OWN_CHECK, command.in_shell(own_check), "verify")
        return replace(verdict, is_own_check=True) if isinstance(verdict, Rejected) else verdict

    async def review(self, command: Command) -> Verdict:
        """Nothing has tried a reviewer before the first ticket, so it may be mistyped."""
        verdict = await self.check("--review", command, "review")
        if isinstance(verdict, Rejected) and verdict.status in _CANNOT_START:
            return Broken("run", f"The reviewer cannot start: {verdict.reason}")
        if isinstance(verdict, Rejected) and verdict.status is None:  # it hung
            return undecided(verdict.reason)
        return verdict

    async def chore(self, name: str, command: Command, cause: RepairCause | None = None) -> Checked:
        """A command whose time has nothing to do with its last, such as an install."""
        return await self._run(name, command, cause, self._config.timeout, "--timeout")

    async def _run(
        self, name: str, command: Command, cause: RepairCause | None, limit: float, flag: str
    ) -> Checked:
        try:
            ended = await unless(self._time(name, command, limit), self._launcher.execute(command))
        except OSError as error:
            return unless_disk_is_full(
                Rejected(f"{name} cannot start: {error}", "", cause), command
            )
        if ended is None:
            reason = f"{name} ran past its limit of {_spelled(limit)} ({flag})"
            return Rejected(reason, f"{command.log.end()}\n{reason}", cause)
        if not ended.status:
            return Passed()
        reason = failure_reason(f"{name} {ended.describe()}", ended.output)
        if ended.status == os.EX_TEMPFAIL:
            return Unavailable(Away.SERVICE, reason, ended.output)
        if (sandbox := self._launcher.sandbox) and sandbox.holds(command):
            command.log.say(sandbox.withheld)
        return unless_disk_is_full(Rejected(reason, ended.output, cause, ended.status), command)

    async def _time(self, name: str, command: Command, limit: float) -> None:
        """Wait for the limit, and say so if the command is slow."""
        clock, slow = self._control.clock, self.limits.slow_after(shlex.join(command.words))
        end = clock.now() + limit
        if slow < limit:
            await clock.sleep(slow)
            self._control.notice(
                f"{name} is still running after {_spelled(slow)}, and may take "
                f"{_spelled(limit)}. Its log is {command.log.path}"
            )
        await clock.sleep(end - clock.now())


def unless_disk_is_full(failure: Rejected, command: Command) -> Rejected | Unavailable:
    full = low_disk(command.directory)
    return Unavailable(Away.SERVICE, full, failure.output) if full else failure


def _spelled(seconds: float) -> str:
    return roughly(round(1000 * seconds))
