"""The commands that keep a queue true to its log: drift, rebuild, export and restore."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from dispatcher.cli.options import command, with_client
from dispatcher.cli.output import answer, styled
from dispatcher.cli.progress import ProgressBar
from dispatcher.presenting import counted

if TYPE_CHECKING:
    from dispatcher.audit.findings import Finding
    from dispatcher.client.sync_client import Client

_FINDINGS_SHOWN = 50


@command("drift", "warp drift\nwarp drift --repair")
@click.option("--repair", is_flag=True, help="Have the projector put right what is found.")
@with_client
def drift(client: "Client", as_json: bool, repair: bool) -> int:
    """Check the affinities and every other projection against the log.

    It is safe while agents work. It exits 1 if there are findings, and after --repair only
    if some remain.
    """
    from dispatcher.audit import drift as checking

    with ProgressBar() as progress:
        first = last = checking.find_drift(client, progress)
        repaired = repair and bool(first.findings)
        if repaired:
            checking.repair(client, first, progress)
            last = checking.find_drift(client, progress)

    def lines() -> Iterator[str]:
        yield from _listed(first.findings)
        found = counted(len(first.findings), "finding")
        if not first.findings:
            yield f"No drift in {counted(first.events, 'event')} ({first.new_events:,} new)."
        elif not repaired:
            yield f"{found}. Run `warp drift --repair`."
        elif not last.findings:
            yield f"Repaired {found}."
        else:
            yield "After the repair, something is still changing the queue's keys:"
            yield from _listed(last.findings)

    counts = {"events": first.events, "new_events": first.new_events}
    outcome = {"repaired": repaired, "remaining": last.findings} if repair else {}
    answer({"findings": first.findings, **counts, **outcome}, as_json, lines)
    return 1 if last.findings else 0


@command("rebuild", "warp rebuild")
@with_client
def rebuild(client: "Client", as_json: bool) -> None:
    """Make every projection again from the log.

    It is safe while agents work. Claims keep their leases, and affinities their remaining time.
    """
    from dispatcher.audit import rebuild as rebuilding

    with ProgressBar() as progress:
        events = rebuilding.rebuild(client, progress)
    message = f"Rebuilt the projections from {counted(events, 'event')}."
    answer({"events": events}, as_json, lambda: message)


@command("export", "warp export > night.jsonl\nwarp export --output night.jsonl")
@click.option("--output", "-o", metavar="FILE", help="Replace this file, once the export is whole.")
@with_client
def export(client: "Client", as_json: bool, output: str | None) -> None:
    """Print the whole log, one JSON value a line, for `warp restore`."""
    from dispatcher.audit import backup
    from dispatcher.audit.destination import written_whole

    path = None if output in (None, "-") else Path(output or ".")
    with written_whole(path) as file, ProgressBar() as progress:
        events = backup.export(client, file, progress)
    if path is not None:
        message = f"Exported {counted(events, 'event')} to {path}."
        answer({"events": events, "file": str(path)}, as_json, lambda: message)


@command("restore", "warp restore night.jsonl --queue copy\ngunzip -c night.gz | warp restore -")
@click.argument("file", type=click.File("rb"))
@with_client
def restore(client: "Client", as_json: bool, file: IO[bytes]) -> None:
    """Read an export into an empty queue.

    The whole file is checked first, and the queue gets all of it or none.
    """
    from dispatcher.audit import backup

    with ProgressBar() as progress:
        done = backup.restore(client, file, progress)
    message = f"Restored {counted(done.events, 'event')} with {counted(done.tickets, 'ticket')}."
    if not done.served:
        message += " They can be read once a projector runs: start one with `warp serve`."
    answer(done, as_json, lambda: message)


def _listed(findings: list["Finding"]) -> Iterator[str]:
    for finding in findings[:_FINDINGS_SHOWN]:
        yield styled((finding.kind, "yellow"), f": {finding.message}")
    if len(findings) > _FINDINGS_SHOWN:
        yield f"… and {len(findings) - _FINDINGS_SHOWN:,} more, which --json lists."
