"""The driver for a plain command, whose exit status is its verdict."""

import contextlib
import os
from pathlib import Path

from msgspec.structs import replace

from dispatcher.run.agents.driver import Reply, Request
from dispatcher.run.journal import Journal
from dispatcher.run.metering import metered
from dispatcher.run.process.failing_line import failure_reason
from dispatcher.run.process.launcher import Launcher
from dispatcher.run.verdict import Away, Broken, Passed, Rejected, Stopped, Unavailable


class CommandDriver:
    def __init__(self, launcher: Launcher, words: tuple[str, ...]) -> None:
        self._launcher, self._words = launcher, words

    async def start(self) -> None:
        pass

    def conversation(self, journal: Journal) -> contextlib.nullcontext["CommandConversation"]:
        return contextlib.nullcontext(CommandConversation(self._launcher, self._words, journal))


class CommandConversation:
    """It remembers nothing between tries."""

    def __init__(self, launcher: Launcher, words: tuple[str, ...], journal: Journal) -> None:
        self._launcher, self._words, self._journal = launcher, words, journal

    async def reply(self, request: Request) -> Reply:
        running = self._launcher.execute(
            replace(request.command.running(*self._words), role="plain")
        )
        try:
            ended = await metered(running, self._journal.receipt.result_file, self._journal)
        except OSError as error:
            return Reply(cannot_start(self._words[0], error))
        if isinstance(ended, Stopped):
            return Reply(ended)
        if not ended.status:
            return Reply(Passed())
        reason = failure_reason(f"the command {ended.describe()}", ended.output)
        if ended.status == os.EX_TEMPFAIL:
            return Reply(Unavailable(Away.PROVIDER, reason, ended.output))
        return Reply(Rejected(reason, ended.output))


def cannot_start(program: str, error: OSError) -> Broken:
    cause = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if error.filename == program and Path(program).is_file():
        cause = f"{error.strerror}; check its #! line, and that it has no Windows line ends"
    return Broken("agent", f"{program} cannot start ({cause})")
