"""`warp run`, and the options that `warp fleet run` shares with it."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from dispatcher.cli import settings_file
from dispatcher.cli.importing import reading_options
from dispatcher.cli.options import (
    SECONDS,
    command,
    filter_options,
    identity_options,
    options,
    queue_options,
)
from dispatcher.cli.output import answer, say
from dispatcher.cli.run_output import ProgressPrinter, print_summary
from dispatcher.cli.settings_file import AGENTS, with_no_forms
from dispatcher.client.calls import filters_of
from dispatcher.run.config import CONTEXTS, DRIVERS, GUARDS, SANDBOXINGS, Config
from dispatcher.run.profiles import Profile
from dispatcher.run.settings.file import SettingsFile
from events.errors import BadInput
from events.values import Filters

_MOST_JOBS = 1024
_NOT_IN_CONFIG = (
    *("as_json", "config", "save", "trust", "words", "drivers"),
    *("agent", "loop", "affinity_scope", "labels", "without_labels", "parent"),
)
_WHO_WORKS = {"drivers", "words", AGENTS}

config_option = click.option("--config", metavar="FILE", help="Read this in place of warp.toml.")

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
    click.option(
        "--review-with", metavar="NAME", help="With --land: an agent that judges the diff."
    ),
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
    click.option("--notify", metavar="CMD", help="Told when you are needed, and at the end."),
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


@with_no_forms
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
@config_option
@click.option("--save", is_flag=True, help="Write these flags into warp.toml, and run nothing.")
@click.option("--trust", is_flag=True, help="Accept a warp.toml that came with the repository.")
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def run(as_json: bool, config: str | None, save: bool, trust: bool, **given: Any) -> int:
    """Work tickets with agents, check the work, and land it.

    The agent is a program named by --with, which takes the words after --, or else your COMMAND.

    COMMAND is started for each ticket, with the ticket as JSON on stdin. Exit 0 says that the work
    is ready for the checks, 75 to try again later, and any other that it failed. It may write a
    note, its cost, subtasks or a question as JSON to the file in WARP_RESULT.

    Settings come from warp.toml at the top of the checkout too, and flags win.

    A run of a plan ends with the plan. Any other waits for new tickets, unless --until-empty.
    Ctrl-C lets the tickets under way finish. A second one releases them.
    """
    from dispatcher.client.session import Identity
    from dispatcher.run import jobs as run_jobs
    from dispatcher.run.runner import Runner
    from dispatcher.run.signals import run_in_foreground

    file, flags = SettingsFile(config), _flags(given)
    saved = {}
    if file.exists() or (config and not save):
        if not save:
            settings_file.require_accepted(file, is_named=bool(config or trust))
        saved = settings_file.read_settings(file, run)
    if file.exists() or save:
        flags = _from_root(flags, file.root)
    if flags.keys() & _WHO_WORKS:
        saved = {name: value for name, value in saved.items() if name not in _WHO_WORKS}
    if save:
        return _save(file, flags, given | saved, as_json)
    if file.exists():
        if os.environ.get("WARP_DIR"):
            os.environ["WARP_DIR"] = str(Path(os.environ["WARP_DIR"]).expanduser().absolute())
        os.chdir(file.root)
        saved["settings_file"] = str(file.path)

    given |= saved | flags
    words, filters = given["words"], take_filters(given)
    identity = Identity(given["agent"], given["loop"], given["affinity_scope"])
    try:
        chosen = _config(given)
    except BadInput as error:
        raise settings_file.blamed_on(file, error, saved.keys() - flags.keys(), run) from None
    if not (chosen.agents or chosen.driver or (words and words[0])):
        hint = "Write `warp run --with claude`, or `warp run -- ./agent.sh`."
        raise BadInput("bad_usage", "No command is named.", hint)
    make_store_for(chosen)
    with run_jobs.jobs(words, identity, filters, chosen) as agents, ProgressPrinter() as printer:
        summary = run_in_foreground(printer.follow(Runner(agents, chosen, printer.tell)))
    return print_summary(summary, as_json)


def checked_settings(file: SettingsFile) -> dict[str, Any]:
    """The file's settings, if a run could start with them and no flags. Or else raises why not."""
    saved = settings_file.read_settings(file, run)
    given = run.make_context("run", []).params | saved
    try:
        _config(given)
    except BadInput as error:
        raise file.fault(error.message, error.hint) from None
    return saved


def _flags(given: dict[str, Any]) -> dict[str, Any]:
    """The settings that were typed."""
    typed = settings_file.flags_given(click.get_current_context())
    flags = {name: value for name, value in typed.items() if name in given and value != ()}
    words = flags.get("words", ())
    if words and len(flags.get("drivers", ())) > 1:
        message = f"With more than one --with, {words[0]} could be meant for any of them."
        raise BadInput("bad_usage", message, "List the agents in warp.toml, each with its args.")
    # Without `--`, a limit that is written last would go to the command and never end the run.
    ours = {flag for option in run.params for flag in option.opts if flag.startswith("--")}
    doubtful = [word for word in words if word.partition("=")[0] in ours]
    if doubtful and "--" not in sys.argv[: -len(words)]:
        message = f"{doubtful[0]} could be meant for warp or for {words[0]}."
        raise BadInput("bad_usage", message, "Write `warp run OPTIONS -- COMMAND...`.")
    return flags


def _from_root(flags: dict[str, Any], root: Path) -> dict[str, Any]:
    """A run that has a settings file works from the checkout's root, wherever it was started."""
    flags, words = settings_file.from_root(flags, run, root), flags.get("words", ())
    if words and os.sep in words[0] and flags.get("drivers", ("acp",)) == ("acp",):
        program = settings_file.path_from(root, words[0])
        flags["words"] = (program if os.sep in program else f".{os.sep}{program}", *words[1:])
    return flags


def _config(given: dict[str, Any]) -> Config:
    fields = {name: value for name, value in given.items() if name not in _NOT_IN_CONFIG}
    drivers, fields["workers"] = given["drivers"], fields.pop("jobs")
    if len(drivers) > 1:
        fields[AGENTS] = [Profile(name=driver, driver=driver) for driver in drivers]
    return Config.from_keywords(driver=drivers[0] if len(drivers) == 1 else None, **fields)


def _save(file: SettingsFile, flags: dict[str, Any], others: dict[str, Any], as_json: bool) -> int:
    whole = others | flags
    # What a setting needs besides may be saved later, so only its own value is judged.
    needed = {} if whole["worker_dir"] else {"land": "night", "verify": "true", "setup": "true"}
    _config(whole | {name: each for name, each in needed.items() if not whole[name]})
    drivers, words = flags.pop("drivers", ()), flags.pop("words", ())
    if drivers or words:
        by_driver = [Profile(name=each, driver=each, args=words) for each in drivers]
        flags[AGENTS] = by_driver or [Profile(name=os.path.basename(words[0]), command=words)]
    written = settings_file.as_written(flags, run)
    file.update(written)
    file.accept()
    keys = [key for key, value in written.items() if value is not None]
    line = f"Saved {', '.join(keys) or 'nothing new'} in {file.name}."
    answer({"file": str(file.path), "saved": keys}, as_json, lambda: [line])
    return 0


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
