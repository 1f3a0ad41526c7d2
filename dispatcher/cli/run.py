"""`warp run`, and the options that `warp fleet run` shares with it."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from dispatcher.cli.importing import reading_options
from dispatcher.cli.options import (
    SECONDS,
    command,
    filter_options,
    identity_options,
    options,
    queue_options,
)
from dispatcher.cli.output import say
from dispatcher.cli.run_output import ProgressPrinter, print_summary
from dispatcher.client.calls import filters_of
from dispatcher.run.config import CONTEXTS, DRIVERS, GUARDS, SANDBOXINGS, Config
from dispatcher.run.profiles import Profile
from events.errors import BadInput
from events.values import Filters

_MOST_JOBS = 1024

sorting_options = options(
    click.option(
        "--test-files",
        metavar="PATTERN",
        multiple=True,
        help="More test files, or with ! fewer. Repeatable.",
    ),
    click.option(
        "--check-files",
        metavar="PATTERN",
        multiple=True,
        help="More files that the check is made of, or with ! fewer. Repeatable.",
    ),
)

run_options = options(
    click.option(
        "--backlog", metavar="FILE", multiple=True, help="A plan or export to follow. Repeatable."
    ),
    click.option("--verify", metavar="CMD", help="A shell command that the work must pass."),
    click.option("--land", metavar="BRANCH", help="Land each ticket there, once it has passed."),
    click.option("--setup", metavar="CMD", help="With --land: installs what a worktree needs."),
    click.option(
        "--setup-inputs",
        metavar="PATTERN",
        multiple=True,
        help="Run --setup again when these files change, as for manifests. Repeatable.",
    ),
    click.option("--review", metavar="CMD", help="With --land: must pass before --verify runs."),
    click.option("--verify-jobs", type=int, metavar="N", help="With --land: checks at once."),
    click.option(
        "--retries",
        type=int,
        metavar="N",
        help="With --land: how often a failed check is run again. [1, and 2 after a flake]",
    ),
    click.option("--allow-red", is_flag=True, help="With --land: start though the branch fails."),
    click.option("--redo-missing", is_flag=True, help="Do again the work that the branch lost."),
    click.option("--accept-missing", is_flag=True, help="Take that work as present from now on."),
    click.option(
        "--guard",
        type=click.Choice(GUARDS),
        help="With --land: stop work that weakens the check. [strict on the main branch, else on]",
    ),
    click.option("--tests", metavar="CMD", help="The tests alone, if --verify does more."),
    sorting_options,
    click.option("--allow-blind", is_flag=True, help="Start though the tests pass on broken code."),
    click.option(
        "--repairs",
        type=int,
        metavar="N",
        help="How often failed work goes back to its agent. [2 with --land or a driver, else 0]",
    ),
    click.option(
        "--sandbox",
        type=click.Choice(SANDBOXINGS),
        default="auto",
        help="Confine agents and checks. [auto: with a driver, where bubblewrap works]",
    ),
    click.option("--sandbox-read", metavar="PATH", multiple=True, help="Let them read this too."),
    click.option("--sandbox-write", metavar="PATH", multiple=True, help="Let them write there."),
    click.option("--sandbox-env", metavar="NAME", multiple=True, help="Let them see this secret."),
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
    click.option(
        "--timeout", type=SECONDS, default="4h", help="The agent's time for a ticket. [4h]"
    ),
    click.option(
        "--verify-timeout",
        type=SECONDS,
        help="The limit on one check. [10 times its slowest pass, and at least 5m]",
    ),
    click.option("--max-cost", type=float, metavar="USD", help="Stop before spending more."),
    click.option("--max-tokens", type=int, metavar="N", help="Stop before using more."),
    click.option(
        "--max-ticket-cost", type=float, metavar="USD", help="Park a ticket that has cost this."
    ),
    click.option("--max-tickets", type=int, metavar="N", help="Take at most N."),
    click.option("--for", "duration", type=SECONDS, help="Take no more after this long."),
    click.option("--until-empty", is_flag=True, help="Exit when there is nothing to wait for."),
    click.option("--lease", type=SECONDS, help="How long a claim outlives a killed run. [60s]"),
    filter_options,
    reading_options,
    queue_options,
)
"""Passed under the names of the fields of `Config`, but for the filters and the reading."""


@command(
    "run",
    "warp run --backlog plan.md --with claude --jobs 4 --land night \\\n"
    "  --verify 'make test' --max-cost 40\n"
    "warp run --until-empty -- ./agent.sh",
    context_settings={"allow_interspersed_args": False},
)
@click.option(
    "--with",
    "drivers",
    type=click.Choice(DRIVERS),
    multiple=True,
    help="An agent program that warp drives. Repeat it to name the ones to fall back on.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1, _MOST_JOBS),
    default=1,
    metavar="N",
    help="Tickets at once. [1]",
)
@run_options
@identity_options
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def run(words: tuple[str, ...], jobs: int, as_json: bool, **given: Any) -> int:
    """Work tickets with agents, check the work, and land it.

    The agent is a program named by --with, which takes the words after --, or else your COMMAND.

    COMMAND is started for each ticket, with the ticket as JSON on stdin. Exit 0 says that the work
    is ready for the checks, 75 to try again later, and any other that it failed. It may write a
    note, its cost, subtasks or a question as JSON to the file in WARP_RESULT.

    A run of a plan ends with the plan. Any other waits for new tickets, unless --until-empty.
    Ctrl-C lets the tickets under way finish. A second one releases them.
    """
    from dispatcher.client.session import Identity
    from dispatcher.run import jobs as run_jobs
    from dispatcher.run.runner import Runner
    from dispatcher.run.signals import run_in_foreground

    given |= _agents(given.pop("drivers"), words)
    identity = Identity(given.pop("agent"), given.pop("loop"), given.pop("affinity_scope"))
    filters = take_filters(given)
    chosen = Config.from_keywords(workers=jobs, **given)
    make_store_for(chosen)
    with run_jobs.jobs(words, identity, filters, chosen) as agents, ProgressPrinter() as printer:
        summary = run_in_foreground(printer.follow(Runner(agents, chosen, printer.tell)))
    return print_summary(summary, as_json)


def _agents(drivers: tuple[str, ...], words: tuple[str, ...]) -> dict[str, Any]:
    """The fields of `Config` that say which agents work."""
    if len(drivers) < 2:
        _check_command(words, driver := next(iter(drivers), None))
        return {"driver": driver}
    if words:
        message = f"With more than one --with, {words[0]} could be meant for any of them."
        raise BadInput("bad_usage", message, "List the agents in warp.toml, each with its args.")
    return {"agents": [Profile(name=driver, driver=driver) for driver in drivers]}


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


def make_store_for(chosen: Config) -> None:
    """A run that brings its own tickets needs no `warp init` first."""
    from dispatcher.doctor.machine import git_version
    from dispatcher.embedded.folder import Folder
    from dispatcher.embedded.program import redis_program

    if not chosen.backlog or chosen.url or os.environ.get("WARP_REDIS_URL"):
        return
    folder = Folder.for_init()
    if not folder.marker.exists():
        redis_program()
        if chosen.land:  # one that is sure to be refused leaves no store behind
            from dispatcher.git.repository import Repository

            git_version()
            if not (repository := Repository(Path.cwd())).refs():
                repository.head()
        folder.create()
        say(f"Made a store in {folder.path}.", err=True)
