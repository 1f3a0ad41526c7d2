"""`warp report`."""

from collections.abc import Iterator, Sequence

import click

from dispatcher.cli.log import TIMES, since_option
from dispatcher.cli.options import command, with_client
from dispatcher.cli.output import answer
from dispatcher.client.sync_client import Client
from dispatcher.explain import report as reporting
from dispatcher.explain.describing import excerpt
from dispatcher.explain.moments import parse_time
from dispatcher.explain.report import Failed, Finished, Report, Stopped
from dispatcher.presenting import clock, counted

Entry = Finished | Failed | Stopped

_MOST = {"Parked": 3, "Failed": 3, "Blocked": 3, "Done": 6}  # so that a night fits one screen
_SETTLED = ("done", "parked")  # their failures are old news, or have a section of their own


@command("report", "warp report --since 18:00")
@since_option(help=f"Such as {TIMES}. [24h]")
@click.option("--all", "everything", is_flag=True, help="Every entry, not one screen.")
@with_client
def report(client: Client, as_json: bool, since: str | None, everything: bool) -> None:
    """Show what the night produced, and what needs you."""
    found = client.read(
        lambda stored, seen: reporting.report(
            stored, None if since is None else parse_time(since, seen.now), seen.now
        )
    )
    answer(found, as_json, lambda: _lines(found, everything))


def _lines(found: Report, everything: bool) -> Iterator[str]:
    yield (
        f"Since {clock(found.since)}: {len(found.done):,} done, "
        f"{counted(len(found.failed), 'failed attempt')}, "
        f"{len(found.parked):,} parked, {len(found.blocked):,} blocked."
    )
    if found.last_event_at is not None and found.last_event_at < found.since:
        yield f"The last event was at {clock(found.last_event_at)}. Look further back with --since."
    sections: dict[str, Sequence[Entry]] = {
        "Parked": found.parked,
        "Failed": sorted(found.failed, key=lambda each: (each.status in _SETTLED, -each.at)),
        "Blocked": found.blocked,
        "Done": found.done[::-1],
    }
    for title, entries in sections.items():
        shown = entries if everything else entries[: _MOST[title]]
        if shown:
            part = f" ({len(shown)} of {len(entries):,}; see --all)" * (len(shown) < len(entries))
            yield f"{title}{part}:"
        for entry in shown:
            yield f"  {entry.id}  {clock(entry.at)}  {excerpt(entry.title)}"
            yield f"    {'; '.join(filter(None, _details(entry)))}"
    now = [(name, found.counts.get(name, 0)) for name in ("ready", "claimed", "parked", "blocked")]
    yield f"Now: {', '.join(f'{count:,} {name}' for name, count in now)}."


def _details(entry: Entry) -> list[str]:
    log = entry.log_file and f"log {entry.log_file}"
    if isinstance(entry, Finished):
        return [entry.agent, entry.ref, excerpt(entry.note), log]
    if isinstance(entry, Failed):
        return [entry.agent, excerpt(entry.reason), f"now {entry.status}", log]
    return [excerpt(entry.reason) or "no reason given", log]
