"""`warp doctor`."""

from collections.abc import Iterator
from pathlib import Path

import click

from dispatcher.cli.options import command, queue_options
from dispatcher.cli.output import answer, styled
from dispatcher.doctor import Check, examine
from dispatcher.presenting import counted

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@command("doctor", "warp doctor\nwarp doctor --jobs 16")
@click.option("--jobs", "-j", type=click.IntRange(1, 10_000), default=4, metavar="N", help="[4]")
@queue_options
def doctor(as_json: bool, jobs: int, url: str | None, queue: str | None) -> int:
    """Check that this machine can work a night, and say how to mend it.

    It exits 1 if a check fails. `warp run` makes the same checks before it claims.
    """
    checks = list(examine(url, queue, jobs, folders=[Path.cwd()], must_exist=True))
    failed = sum(check.status == "failed" for check in checks)
    answer({"ok": not failed, "checks": checks}, as_json, lambda: _lines(checks, failed))
    return 1 if failed else 0


def _lines(checks: list[Check], failed: int) -> Iterator[str]:
    for check in checks:
        status = (f"{check.status:<8}", _COLOURS[check.status])
        yield styled(status, f"{check.name:<12}{check.message}")
        if check.hint:
            yield f"{'':<20}{check.hint}"
    yield f"{counted(failed, 'check')} failed." if failed else "Ready for a night's work."
