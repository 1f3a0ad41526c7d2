"""Reviewers, which judge a commit and may cost money, and the one that `--review` names."""

from typing import Protocol

from msgspec.structs import replace

from dispatcher.git.work import Work
from dispatcher.run.checks import Checks
from dispatcher.run.journal import Journal
from dispatcher.run.metering import metered
from dispatcher.run.process.command import Command
from dispatcher.run.result_file import read_result
from dispatcher.run.verdict import Unavailable, Verdict


class Reviewer(Protocol):
    is_agent: bool
    """If so, what it installs or makes must be gone before a check runs."""

    async def judge(self, command: Command, work: Work, journal: Journal) -> Verdict:
        """The work is checked out in the command's directory."""


class CommandReviewer:
    is_agent = False

    def __init__(self, script: str, checks: Checks) -> None:
        self._script, self._checks = script, checks
        self._is_free: bool | None = None  # as a linter is. It is not known before its first run

    async def judge(self, command: Command, work: Work, journal: Journal) -> Verdict:
        if not self._is_free and (halt := journal.halt()):
            return halt
        journal.next_step()
        command.log.say("running --review")
        reviewing, file = (
            command.in_shell(
                self._script, WARP_BASE=work.base, WARP_NO_CHANGE=journal.report.no_change
            ),
            journal.receipt.result_file,
        )
        verdict = await metered(self._checks.review(reviewing), file, journal)
        if isinstance(verdict, Unavailable):
            retry_at = read_result(file).report.retry_at
            return replace(verdict, retry_at=retry_at and retry_at / 1000)
        self._is_free = self._is_free is not False and not journal.tab.step.is_something
        return verdict
