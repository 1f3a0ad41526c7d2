"""`warp completion`, and the ticket ids that a shell is offered."""

import re
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import click
from click.shell_completion import BashComplete, CompletionItem, FishComplete, ZshComplete
from redis import Redis
from redis.exceptions import RedisError

from dispatcher.cli.options import command
from dispatcher.client.transport.link import locate, queue_keys
from dispatcher.presenting import inline, to_json
from events.errors import WarpError
from events.keys import Keys
from projections.model import Ticket
from projections.queries.tickets import claimed
from projections.redis.stored import Stored, decode_ticket

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
_PROGRAMS = ("", "-affinity", "-claim", "-complete", "-heartbeat", "-ready", "-release")
_OF_A_CLAIM = ("ask", "complete", "heartbeat", "release")
_MOST = 500
_PATIENCE = 0.5  # seconds of searching, in a queue too large to search whole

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
        if parameter.name in ("ticket", "parent"):
            vars(parameter)["shell_complete"] = _ticket_ids


def _ticket_ids(ctx: click.Context, incomplete: str) -> list[CompletionItem]:
    """Straight from Redis, so that pressing Tab never starts a store. No answer is no ids."""
    try:
        keys = queue_keys(ctx.params.get("queue"))
        server = locate(ctx.params.get("url"))
        with server.connect(server.find(keys)) as redis:
            own = ctx.command.name in _OF_A_CLAIM
            tickets = _claimed(redis, keys) if own else _named(redis, keys, incomplete)
            fitting = (
                CompletionItem(ticket.id, help=inline(ticket.title[:60]))
                for ticket in tickets
                if ticket.id.startswith(incomplete)
                and _PLAIN.fullmatch(ticket.id)
                and (ctx.command.name != "claim" or ticket.ready_since is not None)
            )
            return sorted(islice(fitting, _MOST), key=lambda item: (len(item.value), item.value))
    except (WarpError, RedisError):
        return []


def _claimed(redis: Redis, keys: Keys) -> Iterator[Ticket]:
    yield from claimed(Stored(redis, keys))


def _named(redis: Redis, keys: Keys, prefix: str) -> Iterator[Ticket]:
    cursor, give_up = 0, time.monotonic() + _PATIENCE
    while True:
        page: Any = redis.hscan(keys.tickets, cursor, Keys.pattern(prefix), count=2000)
        cursor, found = page
        yield from map(decode_ticket, found.values())
        if not cursor or time.monotonic() > give_up:
            return
