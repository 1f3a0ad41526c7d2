"""`warp import`."""

import gc
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast, get_args

import click
from msgspec.structs import asdict

from dispatcher.cli.options import command, options, with_client
from dispatcher.cli.output import answer, warn
from dispatcher.cli.progress import ProgressBar
from dispatcher.client.sync_client import Client
from dispatcher.imports.importer import Importer
from dispatcher.imports.preview import NewlyReady
from dispatcher.imports.report import Report
from dispatcher.imports.rows import DateOrder, Options
from events.errors import BadInput
from events.values import GivenStatus

_LONG_IMPORT_BYTES = 1_000_000
_BLOCKED = {
    "blocker": "waiting for another ticket",
    "status": "by their status at the source",
    "assigned": "assigned to someone (--include-assigned takes those too)",
}


def _read_mappings(
    context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
) -> dict[str, GivenStatus]:
    mappings = {}
    for each in given:
        word, _, meaning = each.rpartition("=")
        status = meaning.strip().lower()
        if not word.strip() or status not in get_args(GivenStatus):
            known = ", ".join(get_args(GivenStatus))
            raise click.BadParameter(f"{each!r} is not NAME=STATUS, with one of {known}.")
        mappings[word] = cast(GivenStatus, status)
    return mappings


reading_options = options(
    click.option(
        "--include-assigned", is_flag=True, help="Also hand out what people are assigned."
    ),
    click.option(
        "--map-status",
        "statuses",
        metavar="NAME=STATUS",
        multiple=True,
        callback=_read_mappings,
        help="What one of the source's statuses means. May be repeated.",
    ),
    click.option(
        "--date-order",
        type=click.Choice(get_args(DateOrder), case_sensitive=False),
        help="How to read 01/02/2026, if the file does not show it.",
    ),
    click.option(
        "--prefix", default="", help="Put this before each id, to keep two sources apart."
    ),
)
"""Passed under the names of the fields of `Options`."""


@command(
    "import",
    "warp import .beads/issues.jsonl\n"
    'warp import jira.csv --map-status "Ready for dev=open" --dry-run\n'
    "gh issue list --state all --limit 5000 \\\n"
    "  --json number,title,body,state,labels,assignees,createdAt | warp import -",
)
@click.argument("file", required=False)
@click.option("--dry-run", is_flag=True, help="Change nothing; list what would become ready.")
@reading_options
@with_client
def import_(client: Client, as_json: bool, file: str | None, dry_run: bool, **reading: Any) -> int:
    """Bring in a backlog: beads, Jira, Linear, GitHub, CSV or JSON Lines.

    The format is recognised from the content, and FILE may be - for stdin. The whole file is
    checked first. Importing again changes only what changed at the source.
    """
    if file is None and os.isatty(0):
        raise BadInput("bad_usage", "No file is named.", "Name one, or pipe a backlog in.")
    path = "-" if file is None else file
    importer = Importer(client, path, Options(**reading))
    gc.disable()  # the process is short-lived, and would scan its million tickets over and over
    try:
        with ProgressBar(long=not _is_small(Path(path))) as bar:
            bar("Checking", 0, None)
            report, ready = importer.dry_run(bar) if dry_run else (importer.sync(bar), None)
    except KeyboardInterrupt:
        warn("Interrupted. Run the same import again to finish it.")
        raise
    value = asdict(report) | ({} if ready is None else {"dry_run": True, "ready": ready})
    answer(value, as_json, lambda: [*_describe(report), *_outlook(client, ready)])
    return 1 if report.faults else 0


def _describe(report: Report) -> Iterator[str]:
    yield (
        f"{report.added} added, {report.updated} updated, {report.unchanged} unchanged, "
        f"{report.skipped} skipped ({report.format} format)."
    )
    if report.blocked:
        causes = ", ".join(f"{count} {_BLOCKED[cause]}" for cause, count in report.blocked.items())
        yield f"Blocked: {causes}."
    yield from report.notes
    yield from (f"Not taken: {fault}" for fault in report.faults)


def _outlook(client: Client, ready: list[NewlyReady] | None) -> Iterator[str]:
    if ready is None:
        count = client.read(lambda stored, _: stored.summary.counts.get("ready", 0))
        yield f"{count} ready in the queue."
        return
    yield f"Dry run: nothing was changed. {len(ready)} would become ready{':' if ready else '.'}"
    yield from (f"  {ticket.id}  P{ticket.priority}  {ticket.title}" for ticket in ready)


def _is_small(path: Path) -> bool:
    try:
        return path.is_file() and path.stat().st_size < _LONG_IMPORT_BYTES
    except OSError:
        return True  # reading it will say what is wrong
