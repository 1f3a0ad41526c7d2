"""`warp log`."""

from functools import partial

import click

from dispatcher.cli.options import command, with_subject
from dispatcher.cli.output import say, warn
from dispatcher.client.sync_client import Client
from dispatcher.explain.describing import describe
from dispatcher.explain.moments import parse_time
from dispatcher.explain.selection import Selection, events_before, selected
from dispatcher.presenting import clock, to_json
from dispatcher.redis import Probe
from events.facts import Record
from events.limits import check_name
from projections.queries.tickets import known_ticket
from projections.redis.stored import Stored

_PATIENCE = 2000  # ms, well within the socket's timeout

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
    printer = _Printer(Selection(ticket, subject, start), as_json)
    client.read(printer.catch_up)
    while follow:
        client.read(printer.wait)
    if not (printer.shown or as_json):
        warn("No events match." if ticket or subject or since else "The log is empty.")


class _Printer:
    """Remembers its place, so that a read which is tried again shows nothing twice."""

    def __init__(self, selection: Selection, as_json: bool) -> None:
        self.shown = 0
        self._selection, self._as_json = selection, as_json
        self._after = 0

    def catch_up(self, stored: Stored, _: Probe) -> None:
        selection, head = self._selection, stored.log.head()
        if selection.ticket is not None:
            known_ticket(stored.tickets, selection.ticket)
        self._after = self._after or events_before(stored, selection.since)
        for page in selected(stored, selection, self._after, head):
            if page:
                self._show(page)
                self._after = page[-1].seq
        self._after = head

    def wait(self, stored: Stored, seen: Probe) -> None:
        if stored.redis.xread({stored.keys.events: f"{self._after}-0"}, count=1, block=_PATIENCE):
            self.catch_up(stored, seen)

    def _show(self, page: list[Record]) -> None:
        self.shown += len(page)
        if self._as_json:
            click.echo("\n".join(map(to_json, page)))
        else:
            say(f"{record.seq:>5}  {clock(record.at)}  {describe(record)}" for record in page)
