"""`warp run`, and the options and output that `warp fleet run` shares with it."""

import contextlib
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import asdict

from dispatcher.cli.importing import reading_options
from dispatcher.cli.options import (
    SECONDS,
    command,
    filter_options,
    identity_options,
    options,
    queue_options,
)
from dispatcher.cli.output import answer, say, styled, warn
from dispatcher.client.calls import filters_of
from dispatcher.imports.options import Options
from dispatcher.run.options import CONTEXTS, DRIVERS, RunOptions
from events.errors import BadInput
from events.values import Filters

if TYPE_CHECKING:
    from dispatcher.cli.run_table import Display
    from dispatcher.run.results import Progress, Summary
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
_MOST_JOBS = 1024

run_options = options(
    click.option(
        "--backlog", metavar="FILE", multiple=True, help="A plan or export to follow. Repeatable."
    ),
    reading_options,
    click.option("--verify", metavar="CMD", help="A shell command that the work must pass."),
    click.option("--land", metavar="BRANCH", help="Land each ticket there, once it has passed."),
    click.option("--setup", metavar="CMD", help="With --land: run once in each new worktree."),
    click.option("--review", metavar="CMD", help="With --land: must pass before --verify runs."),
    click.option("--verify-jobs", type=int, metavar="N", help="With --land: checks at once."),
    click.option("--allow-red", is_flag=True, help="With --land: start though the branch fails."),
    click.option(
        "--repairs",
        type=int,
        metavar="N",
        help="How often failed work goes back to its agent. [2 with --land or a driver, else 0]",
    ),
    click.option("--on-done", metavar="CMD", help="Run after each completion, on the ticket."),
    click.option(
        "--context",
        type=click.Choice(CONTEXTS),
        default="auto",
        help="What a driver's conversation starts from. [auto]",
    ),
    click.option("--prompt", metavar="FILE", help="A template for a driver's prompt."),
    click.option(
        "--worker-dir", metavar="DIR", help="Without --land, where jobs run: 'wt/{worker}'."
    ),
    click.option("--timeout", type=SECONDS, default="4h", help="The limit on one attempt. [4h]"),
    click.option("--max-cost", type=float, metavar="USD", help="Stop before spending more."),
    click.option("--max-tokens", type=int, metavar="N", help="Stop before using more."),
    click.option("--max-tickets", type=int, metavar="N", help="Take at most N."),
    click.option("--for", "duration", type=SECONDS, help="Take no more after this long."),
    click.option("--until-empty", is_flag=True, help="Exit when there is nothing to wait for."),
    click.option("--lease", type=SECONDS, help="How long a claim outlives a killed run. [60s]"),
    filter_options,
    queue_options,
)
"""Passed under the names of the fields of `RunOptions`, but for the filters and the reading."""


@command(
    "run",
    "warp run --backlog plan.md --with claude --jobs 4 --land night \\\n"
    "  --verify 'make test' --max-cost 40\n"
    "warp run --until-empty -- ./agent.sh",
    context_settings={"allow_interspersed_args": False},
)
@click.option(
    "--with", "driver", type=click.Choice(DRIVERS), help="An agent program that warp drives."
)
@click.option(
    "--jobs", type=click.IntRange(1, _MOST_JOBS), default=1, metavar="N", help="At once. [1]"
)
@run_options
@identity_options
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def run(words: tuple[str, ...], jobs: int, as_json: bool, **given: Any) -> int:
    """Work tickets with an agent: a program named by --with, or your COMMAND.

    COMMAND is started for each ticket, with the ticket as JSON on stdin. Exit 0 says that the work
    is ready for the checks, 75 to try again later, and any other that it failed. It may write a
    note, its cost, subtasks or a question as JSON to the file in WARP_RESULT. With --with, the
    words after -- go to that program.

    A run of a plan ends with the plan. Any other waits for new tickets, unless --until-empty.
    Ctrl-C lets the tickets under way finish. A second one releases them.
    """
    from dispatcher.client.session import Identity
    from dispatcher.run import jobs as run_jobs
    from dispatcher.run.runner import Runner
    from dispatcher.run.signals import run_in_foreground

    _check_command(words, given["driver"])
    identity = Identity(given.pop("agent"), given.pop("loop"), given.pop("affinity_scope"))
    filters = take_filters(given)
    chosen = RunOptions(workers=jobs, **with_reading(given))
    make_store_for(chosen)
    with run_jobs.jobs(words, identity, filters, chosen) as agents, Narrator() as narrator:
        summary = run_in_foreground(narrator.follow(Runner(agents, chosen, narrator.tell)))
    return conclude(summary, as_json)


def _check_command(words: tuple[str, ...], driver: str | None) -> None:
    if driver is None and not (words and words[0]):
        hint = "Write `warp run --with claude`, or `warp run -- ./agent.sh`."
        raise BadInput("bad_usage", "No command is named.", hint)
    # Without `--`, a limit that is written last would go to the command and never end the run.
    ours = {flag for option in run.params for flag in option.opts if flag.startswith("--")}
    doubtful = [word for word in words if word.partition("=")[0] in ours]
    if doubtful and "--" not in sys.argv[: -len(words)]:
        message = f"{doubtful[0]} could be meant for warp or for {words[0]}."
        raise BadInput("bad_usage", message, "Write `warp run OPTIONS -- COMMAND...`.")


def take_filters(given: dict[str, Any]) -> Filters:
    return filters_of(given.pop("labels"), given.pop("without_labels"), given.pop("parent"))


def with_reading(given: dict[str, Any]) -> dict[str, Any]:
    """The options, with those that say how to read the backlog gathered as `reading`."""
    reading = {name: given[name] for name in Options.__struct_fields__ if name in given}
    others = {name: value for name, value in given.items() if name not in reading}
    return others | {"reading": Options(**reading)}


def make_store_for(chosen: RunOptions) -> None:
    """A run that brings its own tickets needs no `warp init` first."""
    from dispatcher.embedded.folder import Folder
    from dispatcher.embedded.program import redis_program

    if not chosen.backlog or chosen.url or os.environ.get("WARP_REDIS_URL"):
        return
    folder = Folder.for_init()
    if not folder.marker.exists():
        redis_program()
        folder.create()
        say(f"Made a store in {folder.path}.", err=True)


class Narrator(contextlib.ExitStack):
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

    def tell(self, progress: "Progress") -> None:
        text, colour = progress.text, _COLOURS.get(progress.kind)
        line = styled(time.strftime("%H:%M:%S "), (text, colour) if colour else text)
        self._writer.submit(self._display.log if self._display else partial(say, err=True), line)


def conclude(summary: "Summary", as_json: bool) -> int:
    from dispatcher.run.results import summary_lines

    value = asdict(summary)
    if as_json and summary.problems:
        value |= {"error": "gave_up", "message": " ".join(summary.problems), "hint": ""}
    answer(value, as_json, lambda: summary_lines(summary))
    for problem in summary.problems:
        warn(problem)
    if summary.problems:
        return 1
    return _INTERRUPTED if summary.ended == "interrupted" else 0
