"""From one of the user's commands to a verdict: a check, a reviewer, a hook or a set-up."""

from dispatcher.cancelling import unless
from dispatcher.run.config import Config
from dispatcher.run.control import Control
from dispatcher.run.process.command import Command
from dispatcher.run.process.failing_line import failure_reason
from dispatcher.run.process.launcher import Launcher
from dispatcher.run.verdict import Passed, Rejected
from events.attempts import RepairCause


class Checks:
    def __init__(self, config: Config, launcher: Launcher, control: Control) -> None:
        self._config, self._launcher, self._control = config, launcher, control

    async def run(
        self, name: str, command: Command, cause: RepairCause | None = None
    ) -> Passed | Rejected:
        """`name` is the command's flag, or what else it is called in a sentence."""
        limit = self._control.clock.sleep(self._config.timeout)
        try:
            ended = await unless(limit, self._launcher.execute(command))
        except OSError as error:
            return Rejected(f"{name} cannot start: {error}", cause=cause)
        if ended is None:
            return Rejected(f"{name} ran past the --timeout", command.log.end(), cause)
        if not ended.status:
            return Passed()
        reason = failure_reason(f"{name} {ended.describe()}", ended.output)
        return Rejected(reason, ended.output, cause)
