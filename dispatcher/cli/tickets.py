"""The commands that add, change and show tickets."""

import re
from collections.abc import Iterator
from typing import Any, get_args

import click

from dispatcher.cli.options import command, with_client
from dispatcher.cli.output import answer
from dispatcher.client.sync_client import Client
from dispatcher.client.views import TicketView
from dispatcher.presenting import clock, quoted
from events.errors import BadInput
from events.values import DEFAULT_PRIORITY, GivenStatus, Status

_id = click.argument("ticket", metavar="ID", envvar="WARP_TICKET")


class _Priority(click.IntRange):
    """It is shown as P1, so it may be typed so."""

    name = "priority"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        shown = re.fullmatch("[Pp]([0-9])", str(value))
        return super().convert(int(shown[1]) if shown else value, param, ctx)


_PRIORITY = _Priority(0, 4)


@command("add", 'warp add "Write the parser" --parent warp-1 --priority 1 --label backend')
@click.argument("title")
@click.option("--id", metavar="ID", help="[the next free warp-N]")
@click.option("--parent", metavar="ID", help="The epic or ticket that it belongs to.")
@click.option("--priority", type=_PRIORITY, default=DEFAULT_PRIORITY, help="0 is most urgent. [2]")
@click.option("--label", "labels", metavar="L", multiple=True, help="May be repeated.")
@click.option("--epic", is_flag=True, help="Hand out only its children.")
@click.option("--body", default="", help="What the agent should do.")
@with_client
def add(client: Client, as_json: bool, **fields: Any) -> None:
    """Add a ticket, and print its id."""
    ticket = client.add(**fields)
    answer({"id": ticket}, as_json, lambda: ticket)


@command("edit", 'warp edit warp-12 --status blocked --reason "needs an API key"')
@_id
@click.option("--title")
@click.option("--body")
@click.option("--parent", metavar="ID", help="Move it; '' for no parent.")
@click.option("--priority", type=_PRIORITY)
@click.option("--label", "labels", metavar="L", multiple=True, help="Replaces all; '' for none.")
@click.option("--status", type=click.Choice(["open", "blocked"], case_sensitive=False))
@click.option("--reason", default="", help="Why it is blocked.")
@with_client
def edit(client: Client, as_json: bool, ticket: str, reason: str, **fields: Any) -> None:
    """Change a ticket."""
    changes = {name: value for name, value in fields.items() if value not in (None, ())}
    if not (changes or reason):
        raise BadInput("bad_usage", "Nothing to change was given.", "See `warp edit --help`.")
    if changes.get("parent") == "":
        changes["parent"] = None
    if changes.get("labels") == ("",):
        changes["labels"] = ()
    _show(client.edit(ticket, reason=reason, **changes), as_json)


@command("close", "warp close warp-1 --as archived")
@_id
@click.option(
    "--as",
    "status",
    type=click.Choice(["closed", "done", "archived"], case_sensitive=False),
    default="closed",
    show_default=True,
)
@click.option("--reason", default="", help="Why, for the log.")
@with_client
def close(client: Client, as_json: bool, ticket: str, status: GivenStatus, reason: str) -> None:
    """Close a ticket, and withhold everything under it."""
    _show(client.edit(ticket, status=status, reason=reason), as_json)


@command("reopen", "warp reopen warp-12")
@_id
@with_client
def reopen(client: Client, as_json: bool, ticket: str) -> None:
    """Open a closed, blocked or parked ticket again."""
    _show(client.edit(ticket, status="open"), as_json)


@command("show", "warp show warp-12")
@_id
@with_client
def show(client: Client, as_json: bool, ticket: str) -> None:
    """Show a ticket, and why it is not ready."""
    _show(client.show(ticket), as_json)


@command("list", "warp list --status parked")
@click.option("--status", type=click.Choice(get_args(Status), case_sensitive=False))
@click.option("--parent", metavar="ID", help="Only children of this ticket.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="[all]")
@with_client
def list_(client: Client, as_json: bool, **selection: Any) -> None:
    """List tickets, in the order they were added."""
    tickets = client.tickets(**selection)
    width = max((len(ticket.id) for ticket in tickets), default=0)
    answer(tickets, as_json, lambda: (_line(ticket, width) for ticket in tickets))


def _show(ticket: TicketView, as_json: bool) -> None:
    answer(ticket, as_json, lambda: _details(ticket))


def _line(ticket: TicketView, width: int = 0) -> str:
    notes = ["epic"] * ticket.epic
    if ticket.parent_id:
        notes.append(f"in {ticket.parent_id}")
    if ticket.claimed_by:
        notes.append(f"with {ticket.claimed_by}")
    if ticket.not_ready == "parent_closed":
        notes.append("withheld: parent_closed")
    suffix = f"  ({', '.join(notes)})" if notes else ""
    return f"{ticket.id:<{width}}  P{ticket.priority}  {ticket.status:<7}  {ticket.title}{suffix}"


def _details(ticket: TicketView) -> Iterator[str]:
    yield _line(ticket)
    yield from quoted(ticket.body)
    if ticket.labels:
        yield f"Labels: {', '.join(ticket.labels)}"
    for attempt in ticket.attempts:
        yield f"Attempt by {attempt.agent} at {clock(attempt.at)}: {attempt.reason}"
    if ticket.ref:
        yield f"Ref: {ticket.ref}"
    if ticket.note:
        yield "Note:"
        yield from quoted(ticket.note)
    held = f", and held for {ticket.held_by}" if ticket.held_by else ""
    yield f"{ticket.reason or f'{ticket.id} is ready{held}'}."
