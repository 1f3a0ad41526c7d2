"""`--verify`: a shell command that the work must pass."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from dispatcher.run.attempt import Attempt, EndAttempt
from dispatcher.run.failing_line import failure_reason
from dispatcher.run.stage import NeedsRepair, Stage
from events.attempts import Outcome


class VerifyStage(Stage):
    name = "verify"

    async def work(self, attempt: Attempt) -> None:
        assert self.run.options.verify is not None
        await check(attempt, "verify", self.run.options.verify)


async def check(
    attempt: Attempt,
    what: Literal["verify", "review"],
    shell_command: str,
    directory: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> None:
    """Raises `NeedsRepair`, with the failing line as its reason, unless the command passes."""
    attempt.log.say(f"running --{what}")
    try:
        ended = await attempt.execute(
            ["/bin/sh", "-c", shell_command], directory=directory, env=env
        )
    except OSError as error:
        raise EndAttempt(Outcome.FAILED, f"--{what} cannot start: {error}") from None
    if ended.status:
        reason = failure_reason(f"--{what} {ended.describe()}", ended.output)
        raise NeedsRepair(what, reason, ended.output)
