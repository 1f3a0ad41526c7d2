"""`warp report`."""

import click

from dispatcher.cli.log import TIMES, since_option
from dispatcher.cli.options import command, with_client
from dispatcher.cli.output import answer
from dispatcher.client.sync_client import Client
from dispatcher.explain import report as reporting
from dispatcher.explain.moments import parse_time
from dispatcher.explain.outline import as_markdown, as_text
from dispatcher.explain.report_outline import outline
from events.errors import BadInput

_ATTEMPTS_READ = 1000  # for one screen


@command("report", "warp report --since 18:00\nwarp report --markdown > night.md")
@since_option(help=f"Such as {TIMES}. [24h]")
@click.option("--all", "everything", is_flag=True, help="Every entry, not only the latest.")
@click.option("--markdown", is_flag=True, help="Every entry, for a pull request or a chat.")
@with_client
def report(
    client: Client, as_json: bool, since: str | None, everything: bool, markdown: bool
) -> None:
    """Show what needs you, what landed, and what it cost."""
    if as_json and markdown:
        raise BadInput("bad_usage", "Choose --json or --markdown, not both.")
    everything = everything or as_json or markdown
    found = client.read(
        lambda source, seen: reporting.report(
            source,
            None if since is None else parse_time(since, seen.now),
            seen.now,
            None if everything else _ATTEMPTS_READ,
        )
    )
    write = as_markdown if markdown else as_text
    answer(found, as_json, lambda: write(outline(found, everything)))
