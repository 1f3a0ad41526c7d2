"""`warp log`."""

from functools import partial

import click

from dispatcher.cli.options import command, with_subject
from dispatcher.cli.output import say, warn
from dispatcher.client.sync_client import Client
from dispatcher.explain.describing import describe
from dispatcher.explain.moments import parse_time
from dispatcher.explain.selection import Follower, Selection
from dispatcher.presenting import clock, to_json
from events.facts import Record
from events.limits import check_name

since_option = partial(click.option, "--since", metavar="TIME")
TIMES = "2026-05-04T21:14:09Z, 2026-05-04, 21:14 or 8h"


@command("log", "warp log --ticket warp-12\nwarp log --agent night --since 8h --follow")
@click.option("--ticket", metavar="ID", help="Only the events of this ticket.")
@since_option(help=f"Such as {TIMES}.")
@click.option("--follow", "-f", is_flag=True, help="Keep showing events as they happen.")
@with_subject("Only the events of this agent or loop.")
def log(
    client: Client,
    as_json: bool,
    ticket: str | None,
    subject: str | None,
    since: str | None,
    follow: bool,
) -> None:
    """Show what happened, one event a line."""
    for what, name in (("ticket id", ticket), ("agent id", subject)):
        if name is not None:
            check_name(what, name)
    start = None if since is None else client.read(lambda _, seen: parse_time(since, seen.now))
    follower = Follower(Selection(ticket, subject, start), _as_json if as_json else _as_lines)
    client.read(follower.catch_up)
    while follow:
        client.read(follower.wait)
    if not (follower.shown or as_json):
        warn("No events match." if ticket or subject or since else "The log is empty.")


def _as_json(page: list[Record]) -> None:
    click.echo("\n".join(map(to_json, page)))


def _as_lines(page: list[Record]) -> None:
    say(f"{record.seq:>5}  {clock(record.at)}  {describe(record)}" for record in page)
