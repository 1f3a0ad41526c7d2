"""`warp doctor`."""

import contextlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from dispatcher.cli.options import command, queue_options
from dispatcher.cli.output import answer, styled
from dispatcher.cli.run import checked_settings, config_option, sorting_options
from dispatcher.cli.settings_file import AGENTS, flags_given
from dispatcher.doctor import Check, checked, examine
from dispatcher.doctor.awake import check_sleep
from dispatcher.presenting import counted
from dispatcher.run.agent import startable
from dispatcher.run.config import Config
from dispatcher.run.evidence.overview import check_sorting
from dispatcher.run.profiles import Profile
from dispatcher.run.sandbox.choice import check_sandbox
from dispatcher.run.settings.file import SettingsFile
from dispatcher.run.settings.suggestion import suggestion
from events.errors import WarpError

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}
_PROGRAMS = ("claude", "codex")
_LOOKED_AT = (
    *("url", "queue", "verify", "tests", "review", "test_files", "check_files"),
    *("sandbox", "sandbox_read", "sandbox_write", "sandbox_env"),
)
_NO_PROGRAM = Check(
    name="agents",
    status="warning",
    message="Neither claude nor codex is on PATH.",
    hint="Install one, or give `warp run` a command of your own.",
)


@command("doctor", "warp doctor\nwarp doctor --jobs 16 --with claude")
@click.option(
    "--jobs", type=click.IntRange(1, 10_000), default=4, metavar="N", help="For this many. [4]"
)
@click.option(
    "--with",
    "drivers",
    type=click.Choice(_PROGRAMS),
    multiple=True,
    help="An agent program that must be there, and logged in. [any that are installed]",
)
@click.option("--verify", metavar="CMD", help="Count the scripts that this runs as check files.")
@sorting_options
@config_option
@queue_options
def doctor(as_json: bool, config: str | None, **given: Any) -> int:
    """Check that this machine can work a night, and say how to mend it.

    It exits 1 if a check fails. `warp run` makes the same checks before it claims. It goes by
    warp.toml too and, in a repository that has none, prints one to start from.
    """
    file = SettingsFile(config)
    checks, saved = _read_settings(file, is_named=bool(config))
    given |= saved | flags_given(click.get_current_context())
    chosen = _config(given)

    machine = examine(
        chosen.url, chosen.queue, given["jobs"], folders=[Path.cwd()], must_exist=True
    )
    checks += [_not_yet(each) if each.error == "no_store" else each for each in machine]
    checks += [check_sandbox(chosen), check_sleep()]
    checks += check_sorting(file.root if saved else Path.cwd(), chosen)
    listed = [Profile(name=each, driver=each) for each in given["drivers"]] or given.get(AGENTS)
    agents = _check_listed(listed, file.root) if listed else _check_installed()
    checks += agents or [_NO_PROGRAM]

    is_new = not (config or file.exists()) and (file.root / ".git").exists()
    drivers = [each.name for each in agents if each.status == "ok"]
    start = suggestion(file.root, drivers) if is_new else None
    failed = sum(check.status == "failed" for check in checks)
    value = {"ok": not failed, "checks": checks, "suggested_settings": start}
    answer(value, as_json, lambda: _lines(checks, failed, start))
    return 1 if failed else 0


def _read_settings(file: SettingsFile, is_named: bool) -> tuple[list[Check], dict[str, Any]]:
    """Of a file that has not been accepted, nothing is used."""
    if not (is_named or file.exists()):
        return [], {}
    if not (is_named or file.is_accepted()):
        message = f"{file.name} may have come with a clone, so it is not used yet."
        return [Check("settings", "warning", message, "Read it, then run `warp run --trust`.")], {}
    try:
        saved = checked_settings(file)
    except WarpError as error:
        return [Check("settings", "failed", error.message, error.hint, error.code)], {}
    return [Check("settings", "ok", f"{file.name} can be used.")], saved


def _config(given: dict[str, Any]) -> Config:
    """That of a run which lands its work."""
    fields = {name: given[name] for name in _LOOKED_AT if given.get(name)}
    return Config.from_keywords(**{"land": "night", "verify": "true"} | fields)


def _not_yet(store: Check) -> Check:
    """A new repository has no store, and that is no fault."""
    return Check(store.name, "ok", f"{store.message} The first `warp run --backlog` makes one.")


def _check_listed(profiles: list[Profile], root: Path) -> list[Check]:
    from dispatcher.run.agents.drivers import program_for

    def look(profile: Profile) -> str:
        if profile.driver:
            return program_for(profile.driver, profile.args).check()
        return f"The command is at {startable(profile.command)[0]}."

    with contextlib.chdir(root):
        return [checked(each.name, partial(look, each)) for each in profiles]


def _check_installed() -> list[Check]:
    """A run needs no program but the one that it names, so another's fault is only a warning."""
    checks = _check_listed([Profile(name=each, driver=each) for each in _PROGRAMS], Path.cwd())
    installed = (check for check in checks if check.error != "no_program")
    return [
        replace(each, status="warning", error=None) if each.error else each for each in installed
    ]


def _lines(checks: list[Check], failed: int, start: str | None) -> Iterator[str]:
    for check in checks:
        status = (f"{check.status:<8}", _COLOURS[check.status])
        yield styled(status, f"{check.name:<11} {check.message}")
        if check.hint:
            yield f"{'':<20}{check.hint}"
    yield f"{counted(failed, 'check')} failed." if failed else "Ready for a night's work."
    if start is not None:
        yield from ("", "To start, save this as warp.toml and type `warp run`:", "")
        yield from start.splitlines()
