"""`warp doctor`."""

from collections.abc import Iterator
from pathlib import Path

import click
from msgspec.structs import replace

from dispatcher.cli.options import command, queue_options
from dispatcher.cli.output import answer, styled
from dispatcher.doctor import Check, checked, examine
from dispatcher.presenting import counted
from dispatcher.run.config import Config
from dispatcher.run.sandbox.choice import check_sandbox

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}
_PROGRAMS = ("claude", "codex")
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
    "required",
    type=click.Choice(_PROGRAMS),
    multiple=True,
    help="An agent program that must be there, and logged in. [any that are installed]",
)
@queue_options
def doctor(
    as_json: bool, jobs: int, required: tuple[str, ...], url: str | None, queue: str | None
) -> int:
    """Check that this machine can work a night, and say how to mend it.

    It exits 1 if a check fails. `warp run` makes the same checks before it claims.
    """
    checks = list(examine(url, queue, jobs, folders=[Path.cwd()], must_exist=True))
    checks.append(check_sandbox(Config()))
    checks += _check_programs(required) or [_NO_PROGRAM]
    failed = sum(check.status == "failed" for check in checks)
    answer({"ok": not failed, "checks": checks}, as_json, lambda: _lines(checks, failed))
    return 1 if failed else 0


def _check_programs(required: tuple[str, ...]) -> list[Check]:
    """A run needs no program but the one that it names, so another's fault is only a warning."""
    from dispatcher.run.agents.drivers import program_for

    checks = [checked(name, program_for(name).check) for name in required or _PROGRAMS]
    if required:
        return checks
    installed = (check for check in checks if check.error != "no_program")
    return [
        replace(each, status="warning", error=None) if each.error else each for each in installed
    ]


def _lines(checks: list[Check], failed: int) -> Iterator[str]:
    for check in checks:
        status = (f"{check.status:<8}", _COLOURS[check.status])
        yield styled(status, f"{check.name:<12}{check.message}")
        if check.hint:
            yield f"{'':<20}{check.hint}"
    yield f"{counted(failed, 'check')} failed." if failed else "Ready for a night's work."
