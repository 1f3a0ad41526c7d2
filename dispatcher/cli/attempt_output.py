"""`warp output`."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from dispatcher.cli.options import command, with_client
from dispatcher.cli.output import answer, say, warn
from dispatcher.client.sync_client import Client
from dispatcher.presenting import counted
from dispatcher.run.process.log import read_log
from dispatcher.run.workspace import Workspace
from events.attempts import Report
from events.errors import Refused
from events.limits import check_name
from events.values import TERMINAL
from projections.queries.attempts import attempts_of
from projections.queries.source import Source
from projections.queries.tickets import known_ticket

_LOOK_EVERY = 0.25


@command("output", "warp output warp-12 --follow")
@click.argument("ticket", metavar="ID", envvar="WARP_TICKET")
@click.option("--attempt", type=click.IntRange(1), metavar="N", help="From 1. [the latest]")
@click.option("--follow", "-f", is_flag=True, help="Wait for it, and go on until it ends.")
@with_client
def output(client: Client, as_json: bool, ticket: str, attempt: int | None, follow: bool) -> None:
    """Print the log of an attempt at a ticket."""
    check_name("ticket id", ticket)

    def look() -> _Attempts:
        return client.read(lambda source, _: _Attempts(source, ticket))

    seen = look()
    while follow and seen.is_awaited(attempt):
        time.sleep(_LOOK_EVERY)
        seen = look()
    number = seen.chosen(attempt)
    report, link = seen.reports[number - 1], client.session.link
    path = Workspace(link.server, link.keys.queue).find_log(report.log_file)
    if not (path.is_file() or seen.is_live(number)):
        gone = f"Its log is not on this machine, or was removed: {path}."
        if not report.output:
            raise Refused("no_log", gone if report.log_file else f"No log of {ticket} was kept.")
        warn(f"{gone if report.log_file else 'No log was kept.'} This is the end of its output.")
        texts: Iterator[str] = iter([report.output])
    else:
        texts = _read(path, lambda: follow and look().is_live(number))
    if as_json:
        value = {"id": ticket, "attempt": number, "log_file": str(path), "text": "".join(texts)}
        answer(value, as_json, tuple)
        return
    for text in texts:
        say(click.unstyle(line).expandtabs() for line in text.splitlines())


class _Attempts:
    """A ticket's reports, that of any attempt under way last."""

    def __init__(self, source: Source, ticket_id: str) -> None:
        source.check_whole()
        self._ticket = ticket = known_ticket(source.tickets, ticket_id)
        self.reports: list[Report] = [*attempts_of(source, [ticket]).get(ticket_id, ())]
        if ticket.claim is not None:
            self.reports.append(ticket.claim.so_far)

    def is_live(self, number: int) -> bool:
        return self._ticket.claim is not None and number == len(self.reports)

    def is_awaited(self, number: int | None) -> bool:
        """Whether that attempt, or its log, is yet to begin."""
        number = number or max(1, len(self.reports))
        if number > len(self.reports):
            return self._ticket.status not in TERMINAL
        return self.is_live(number) and not self.reports[-1].log_file

    def chosen(self, number: int | None) -> int:
        count = len(self.reports)
        if not count or (number or 0) > count:
            raise Refused("no_log", f"{self._ticket.id} has had {counted(count, 'attempt')}.")
        logged = [at for at, each in enumerate(self.reports, 1) if each.log_file or each.output]
        return number or max(logged, default=count)


def _read(path: Path, goes_on: Callable[[], bool]) -> Iterator[str]:
    """Whole lines, as they are written."""
    offset, partial, more = 0, b"", True
    while more:
        more = goes_on()
        data, offset = read_log(path, offset)
        lines, newline, partial = (partial + data).rpartition(b"\n")
        yield (lines + newline + (b"" if more else partial)).decode(errors="replace")
        time.sleep(_LOOK_EVERY * more)
