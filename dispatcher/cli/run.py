"""`warp run`, and the options and output that `warp fleet run` shares with it."""

import contextlib
import functools
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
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
from dispatcher.cli.output import Styled, answer, say, styled, warn
from dispatcher.client.calls import filters_of
from dispatcher.imports.rows import Options
from events.errors import BadInput
from events.values import Filters

if TYPE_CHECKING:
    from dispatcher.run.terms import Happening, Listener, Summary

_COLOURS = {"done": "green", "failed": "red", "down": "red", "lost": "red", "notice": "yellow"}
_INTERRUPTED = 130
_MOST_JOBS = 1024

run_options = options(
    click.option("--worker-dir", metavar="DIR", help="Where each worker runs: 'wt/{worker}'."),
    click.option("--verify", metavar="CMD", help="A shell command that must pass as well."),
    click.option("--backlog", metavar="FILE", help="Import it now and after each completion."),
    reading_options,
    click.option("--timeout", type=SECONDS, default="4h", help="The limit on one ticket. [4h]"),
    click.option("--max-tickets", type=click.IntRange(0), metavar="N", help="Take at most N."),
    click.option("--for", "duration", type=SECONDS, help="Take no more after this long."),
    click.option("--until-empty", is_flag=True, help="Exit when there is nothing to wait for."),
    click.option("--lease", type=SECONDS, help="How long a claim outlives a killed run. [60s]"),
    filter_options,
    queue_options,
)


@command(
    "run",
    "warp run --until-empty -- ./agent.sh\n"
    "warp run --jobs 4 --worker-dir 'wt/{worker}' --verify 'make test' \\\n"
    "  --backlog .beads/issues.jsonl --for 8h -- ./agent.sh",
    context_settings={"allow_interspersed_args": False},
)
@click.option(
    "--jobs", type=click.IntRange(1, _MOST_JOBS), default=1, metavar="N", help="At once. [1]"
)
@run_options
@identity_options
@click.argument("words", metavar="-- COMMAND...", nargs=-1, type=click.UNPROCESSED)
def run(words: tuple[str, ...], jobs: int, as_json: bool, **given: Any) -> int:
    """Work tickets with a command, started once for each.

    COMMAND gets the ticket as JSON on stdin, and WARP_TICKET, WARP_PARENT, WARP_WARM,
    WARP_PREVIOUS_TICKET, WARP_WORKER and WARP_CONTEXT_DIR, a folder that survives while it is warm
    in the epic. Exit 0 completes the ticket; any other fails it. It may write {"note", "ref",
    "tokens_used"} as JSON to the file in WARP_RESULT. Its output goes to a log file.

    Ctrl-C lets the tickets under way finish. A second one releases them.
    """
    from dispatcher.client.session import Identity
    from dispatcher.run.jobs import run_jobs
    from dispatcher.run.terms import Terms

    _check_command(words)
    identity = Identity(given.pop("agent"), given.pop("loop"), given.pop("affinity_scope"))
    filters = take_filters(given)
    terms = Terms(workers=jobs, **with_reading(given))
    with narrating() as tell:
        summary = run_jobs(words, identity, filters, terms, tell)
    return conclude(summary, as_json)


def _check_command(words: tuple[str, ...]) -> None:
    if not words or not words[0]:
        raise BadInput("bad_usage", "No command is named.", "Write `warp run -- ./agent.sh`.")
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


@contextlib.contextmanager
def narrating(show: Callable[[Styled], object] | None = None) -> Iterator["Listener"]:
    """Lines are written by another thread: a stalled pipe or terminal must not stop heartbeats,
    and a closed one must not cost a ticket."""

    def tell(happening: "Happening") -> None:
        text, colour = happening.text, _COLOURS.get(happening.kind)
        line = styled(time.strftime("%H:%M:%S "), (text, colour) if colour else text)
        writer.submit(show or functools.partial(say, err=True), line)

    with ThreadPoolExecutor(1) as writer:
        yield tell


def conclude(summary: "Summary", as_json: bool) -> int:
    from dispatcher.run.narration import summary_lines

    value = asdict(summary)
    if as_json and summary.problems:
        value |= {"error": "gave_up", "message": " ".join(summary.problems), "hint": ""}
    answer(value, as_json, lambda: summary_lines(summary))
    for problem in summary.problems:
        warn(problem)
    if summary.problems:
        return 1
    return _INTERRUPTED if summary.ended == "interrupted" else 0
