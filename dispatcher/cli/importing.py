"""`warp import`."""

import gc
import os
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, get_args

import click

from dispatcher.cli.options import (
    Decorator,
    command,
    identity_options,
    open_client,
    options,
    queue_options,
)
from dispatcher.cli.output import answer, warn
from dispatcher.cli.progress import ProgressBar
from dispatcher.client.sync_client import Client
from dispatcher.imports.importer import Importer
from dispatcher.imports.messages import quoted, some
from dispatcher.imports.options import DateOrder, Options
from dispatcher.imports.preview import NotATicket, Preview, Previewed, preview_without_queue
from dispatcher.imports.readers.headings import MAPPABLE
from dispatcher.imports.report import ImportReport
from dispatcher.presenting import jsonable
from dispatcher.progress import Progress
from events.errors import BadInput, WarpError
from events.values import TERMINAL, GivenStatus

_LONG_IMPORT_BYTES = 1_000_000
_ROLES = {"step": "steps", "criterion": "criteria", "text": "text", "skipped": "skipped"}
_BLOCKED = {
    "blocker": "waiting for another ticket",
    "status": "by their status at the source",
    "assigned": "assigned to someone (--include-assigned takes those too)",
}


def _mapping(flag: str, name: str, form: str, meanings: tuple[str, ...], help: str) -> Decorator:
    """An option like `--map-status NAME=STATUS`, passed as a dict."""

    def read(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
        mapped = {}
        for each in given:
            word, _sign, meaning = each.rpartition("=")
            mapped[word] = meaning = meaning.strip().lower()
            if not word.strip() or meaning not in meanings:
                raise click.BadParameter(
                    f"{each!r} is not {form}, with one of {', '.join(meanings)}."
                )
        return mapped

    help = f"{help}: {', '.join(meanings)}. May be repeated."
    return click.option(flag, name, metavar=form, multiple=True, callback=read, help=help)


reading_options = options(
    click.option(
        "--in-order/--any-order",
        default=None,
        help="Run the tasks one after another, or drop the order that the plan implies.",
    ),
    click.option("--by-section", is_flag=True, help="Make each section of a checklist one ticket."),
    click.option("--tag", metavar="TAG", help="Which of Task Master's lists to read. [master]"),
    click.option(
        "--ignore-missing-blockers",
        is_flag=True,
        help="Drop blockers that are in neither the file nor the queue.",
    ),
    click.option(
        "--include-assigned", is_flag=True, help="Also hand out what people are assigned."
    ),
    _mapping(
        "--map-status", "statuses", "NAME=STATUS", get_args(GivenStatus), "What a status means"
    ),
    _mapping("--map-column", "columns", "HEADING=FIELD", MAPPABLE, "What a column holds"),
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
    "warp import plan.md --dry-run\n"
    "warp import .kiro/specs/*/tasks.md\n"
    "bd export | warp import -\n"
    'warp import jira.csv --map-status "Ready for dev=open"\n'
    "gh issue list --state all --limit 5000 \\\n"
    "  --json number,url,title,body,state,labels,assignees | warp import -",
)
@click.argument("files", metavar="[FILE]...", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Change nothing; show how the files are read.")
@reading_options
@identity_options
@queue_options
def import_(as_json: bool, files: tuple[str, ...], dry_run: bool, **given: Any) -> int:
    """Bring in a plan or a tracker's export.

    It reads Markdown plans, Kiro, Spec Kit, GSD, Task Master, Ralph, Backlog.md (name its folder),
    beads, Jira, Linear, GitHub, Azure DevOps, Asana, CSV and JSON Lines, and recognises each from
    its content. FILE may be - for stdin. Everything is checked first. Importing again changes only
    what changed at the source.
    """
    if not files and os.isatty(0):
        raise BadInput("bad_usage", "No file is named.", "Name one, or pipe a backlog in.")
    where = [given.pop(name) for name in ("url", "queue", "agent", "loop", "affinity_scope")]
    paths, reading = files or ("-",), Options(**given)
    gc.disable()  # the process is short-lived, and would scan its million tickets over and over
    bar = ProgressBar(long=not all(_is_small(Path(path)) for path in paths))
    if dry_run:
        with bar:
            bar("Checking", 0, None)
            preview = _preview(where, paths, reading, bar)
        more = {
            "dry_run": True,
            "ready": preview.ready,
            "tickets": preview.tickets,
            "not_tickets": preview.not_tickets,
        }
        answer(jsonable(preview.report) | more, as_json, lambda: _foretell(preview))
        return 1 if preview.report.faults else 0
    with open_client(*where) as client:
        try:
            with bar:
                bar("Checking", 0, None)
                report = Importer(client, paths, reading).sync(bar)
        except KeyboardInterrupt:
            warn("Interrupted. Run the same import again to finish it.")
            raise
        answer(report, as_json, lambda: [*_describe(report), _count_ready(client)])
    return 1 if report.faults else 0


def _preview(where: list[Any], paths: tuple[str, ...], reading: Options, bar: Progress) -> Preview:
    try:
        client = open_client(*where)
    except WarpError as error:
        if error.code != "no_store":
            raise
        return preview_without_queue(paths, reading, bar)
    with client:
        return Importer(client, paths, reading).dry_run(bar)


def _describe(report: ImportReport) -> Iterator[str]:
    yield (
        f"{report.added} added, {report.updated} updated, {report.unchanged} unchanged, "
        f"{report.skipped} skipped ({report.format} format)."
    )
    if report.blocked:
        causes = ", ".join(f"{count} {_BLOCKED[cause]}" for cause, count in report.blocked.items())
        yield f"Blocked: {causes}."
    yield from report.notes
    yield from (f"Not taken: {fault}" for fault in report.faults)


def _count_ready(client: Client) -> str:
    count = client.read(lambda stored, _: stored.summary.counts.get("ready", 0))
    return f"{count} ready in the queue."


def _foretell(preview: Preview) -> Iterator[str]:
    yield from _tree(preview.tickets)
    yield from _not_tickets(preview.not_tickets)
    yield from _describe(preview.report)
    ready = preview.ready
    yield f"Dry run: nothing was changed. {len(ready)} would become ready{':' if ready else '.'}"
    yield from (f"  {ticket.id}  P{ticket.priority}  {ticket.title}" for ticket in ready)


def _not_tickets(found: list[NotATicket]) -> Iterator[str]:
    """One line for each run of neighbours that were read alike."""
    yield from ["Not tickets:"] if found else []
    several = len({each.file for each in found}) > 1
    for _, alike in groupby(found, attrgetter("file", "role", "why", "ticket_id")):
        first, *others = run = list(alike)
        place = f"lines {first.line}-{others[-1].line}" if others else f"line {first.line}"
        role = _ROLES[first.role]
        if first.ticket_id and first.role != "skipped":
            role += f" in {first.ticket_id}"
        fate = ", ".join(filter(None, [role, first.why]))
        titles = some((quoted(each.title) for each in run), 2)
        yield f"  {f'{first.file}, ' * several}{place}  {fate}: {titles}"


def _tree(tickets: list[Previewed]) -> Iterator[str]:
    """What lies under a finished ticket is left out."""
    depths: dict[str | None, int] = {}
    hidden: set[str | None] = set()
    for ticket in tickets:
        depths[ticket.id] = depth = depths.get(ticket.parent_id, -1) + 1
        if ticket.parent_id not in hidden:
            yield f"{'  ' * depth}{ticket.id}  {ticket.title}  {_standing(ticket)}".rstrip()
            if ticket.check:
                yield f"{'  ' * depth}  Check: {ticket.check}"
        if ticket.parent_id in hidden or ticket.status in TERMINAL:
            hidden.add(ticket.id)


def _standing(ticket: Previewed) -> str:
    if ticket.ready or ticket.status not in ("open", "blocked"):
        return "[ready]" if ticket.ready else f"[{ticket.status}]"
    waits = [f"waits for {some(ticket.waits_for)}"] if ticket.waits_for else []
    facts = [*["epic"] * ticket.epic, *filter(None, [ticket.reason]), *waits]
    if not facts:
        facts = ["waits with its parent" if ticket.status == "blocked" else "not ready"]
    return f"[{'; '.join(facts)}]"


def _is_small(path: Path) -> bool:
    try:
        return path.is_file() and path.stat().st_size < _LONG_IMPORT_BYTES
    except OSError:
        return True  # reading it will say what is wrong
