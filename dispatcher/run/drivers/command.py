"""The driver for a plain command, whose exit status is its outcome."""

import os
from pathlib import Path

from dispatcher.run.attempt import Attempt
from dispatcher.run.drivers.base import Driver, Try
from dispatcher.run.failing_line import failure_reason
from events.attempts import Outcome, Report


class CommandDriver(Driver):
    async def work(self, attempt: Attempt) -> Try:
        try:
            ended = await attempt.execute(self.words)
        except OSError as error:
            return Try(Outcome.RETURNED, Report(reason=cannot_start(self.words[0], error)))
        if not ended.status:
            return Try(Outcome.DONE)
        outcome = Outcome.DEFERRED if ended.status == os.EX_TEMPFAIL else Outcome.FAILED
        reason = failure_reason(f"the command {ended.describe()}", ended.output)
        return Try(outcome, Report(reason=reason, output=ended.output))


def cannot_start(program: str, error: OSError) -> str:
    cause = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if error.filename == program and Path(program).is_file():
        cause = f"{error.strerror}; check its #! line, and that it has no Windows line ends"
    return f"{program} cannot start ({cause})"
