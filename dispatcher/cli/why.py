"""`warp why`."""

import click

from dispatcher.cli.options import command, with_subject
from dispatcher.cli.output import answer
from dispatcher.client.sync_client import Client


@command("why", "warp why warp-12\nwarp why warp-12 --not loop-b")
@click.argument("ticket")
@click.option("--not", "not_", metavar="ID", help="Also say why this agent or loop did not get it.")
@with_subject("Only the claims of this agent or loop.")
def why(client: Client, as_json: bool, ticket: str, subject: str | None, not_: str | None) -> None:
    """Say why a ticket went to an agent, or why it waits."""
    explanation = client.why(ticket, subject, not_)
    answer(explanation, as_json, lambda: explanation.lines)
