"""What `warp run` and `warp fleet run` print: their progress, and their summary."""

import contextlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from dispatcher.cli.output import answer, say, styled, warn
from dispatcher.run.results import Progress, Summary, summary_lines

if TYPE_CHECKING:
    from dispatcher.cli.run_table import Display
    from dispatcher.run.runner import Runner

_COLOURS = {
    "done": "green",
    "failed": "red",
    "down": "red",
    "lost": "red",
    "repair": "magenta",
    "notice": "yellow",
}
_INTERRUPTED = 130


class ProgressPrinter(contextlib.ExitStack):
    """Shows a run's progress on stderr during the block, above a live table on a terminal.

    Another thread writes: a stalled pipe or terminal must not stop heartbeats, and a closed one
    must not cost a ticket.
    """

    def __init__(self) -> None:
        super().__init__()
        self._display: Display | None = None
        if sys.stderr.isatty():
            from dispatcher.cli import run_table

            self._display = self.enter_context(run_table.Display())
        self._writer = self.enter_context(ThreadPoolExecutor(1))

    def follow(self, runner: "Runner") -> "Runner":
        if self._display is not None:
            from dispatcher.cli.run_table import RunTable

            self._display.update(RunTable(runner))
        return runner

    def tell(self, progress: Progress) -> None:
        text, colour = progress.text, _COLOURS.get(progress.kind)
        line = styled(time.strftime("%H:%M:%S "), (text, colour) if colour else text)
        self._writer.submit(self._display.log if self._display else partial(say, err=True), line)


def print_summary(summary: Summary, as_json: bool) -> int:
    """Returns the exit code."""
    value = asdict(summary)
    if as_json and summary.problems:
        value |= {"error": "gave_up", "message": " ".join(summary.problems), "hint": ""}
    answer(value, as_json, lambda: summary_lines(summary))
    for problem in summary.problems:
        warn(problem)
    if summary.problems:
        return 1
    return _INTERRUPTED if summary.ended == "interrupted" else 0
