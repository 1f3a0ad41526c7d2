"""`warp completion`, and the ticket ids that a shell is offered."""

import re
from itertools import islice

import click
from click.shell_completion import BashComplete, CompletionItem, FishComplete, ZshComplete

from dispatcher.cli.options import command
from dispatcher.client.lookup import tickets_like
from dispatcher.presenting import inline, to_json

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
_PROGRAMS = ("", "-affinity", "-claim", "-complete", "-heartbeat", "-ready", "-release")
_OF_A_CLAIM = ("complete", "heartbeat", "release")
_MOST = 500

# bash puts a completion on the command line unquoted, and anyone may have chosen a ticket's id.
_PLAIN = re.compile(r"\w[\w#./+-]*")


@command(
    "completion",
    'eval "$(warp completion bash)"   # in ~/.bashrc; for zsh, after compinit\n'
    "warp completion fish | source    # in config.fish",
)
@click.argument("shell", type=click.Choice(list(_SHELLS)))
def completion(as_json: bool, shell: str) -> None:
    """Print the script that completes commands, options and ticket ids."""
    scripts = []
    for program in (f"warp{suffix}" for suffix in _PROGRAMS):
        variable = f"_{program}_COMPLETE".replace("-", "_").upper()
        scripts.append(_SHELLS[shell](completion, {}, program, variable).source())
    script = "\n".join(scripts)
    click.echo(to_json({"script": script}) if as_json else script)


def offer_tickets(to: click.Command) -> None:
    for parameter in to.params:
        if parameter.name in ("ticket", "parent", "after"):
            vars(parameter)["shell_complete"] = _ticket_ids


def _ticket_ids(ctx: click.Context, incomplete: str) -> list[CompletionItem]:
    name, given = ctx.command.name, ctx.params
    fitting = (
        CompletionItem(ticket.id, help=inline(ticket.title[:60]))
        for ticket in tickets_like(
            incomplete, given.get("url"), given.get("queue"), name in _OF_A_CLAIM
        )
        if _PLAIN.fullmatch(ticket.id) and (name != "claim" or ticket.ready_since is not None)
    )
    return sorted(islice(fitting, _MOST), key=lambda item: (len(item.value), item.value))
