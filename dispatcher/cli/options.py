"""The options that commands share."""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from events.errors import BadInput, Unreachable
from events.times import parse_duration

if TYPE_CHECKING:
    from dispatcher.client.sync_client import Client

_FIRST_COMMANDS = ("add", "import", "restore", "next", "pause", "resume")

Handler = Callable[..., Any]
Decorator = Callable[[Handler], Handler]


class _Seconds(click.ParamType):  # type: ignore[type-arg]
    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            return parse_duration(value) / 1000 if isinstance(value, str) else float(value)
        except BadInput as error:
            self.fail(str(error), param, ctx)


SECONDS = _Seconds()
"""A duration such as `30s`, given to the command in seconds."""


def options(*decorators: Decorator) -> Decorator:
    return lambda handler: functools.reduce(lambda h, each: each(h), reversed(decorators), handler)


def command(name: str, example: str, **settings: Any) -> Callable[[Handler], click.Command]:
    """A command with --json, passed as `as_json`. Its handler may return an exit code."""
    lines = "\n".join(f"  {line}" for line in example.splitlines())

    def define(handler: Handler) -> click.Command:
        defined: click.Command = click.command(name, epilog=f"\b\nExample:\n{lines}", **settings)(
            handler
        )
        return click.option("--json", "as_json", is_flag=True, help="Answer in JSON.")(defined)

    return define


queue_options = options(
    click.option("--queue", metavar="NAME", help="[WARP_QUEUE, else default]"),
    click.option("--redis-url", "url", metavar="URL", help="A shared server. [WARP_REDIS_URL]"),
)
loop_options = options(
    click.option("--loop", metavar="ID", help="The loop that the agent works for. [WARP_LOOP]"),
    click.option(
        "--affinity-scope",
        type=click.Choice(["loop", "agent"], case_sensitive=False),
        envvar="WARP_AFFINITY_SCOPE",
        help="Who holds affinities. [WARP_AFFINITY_SCOPE, else loop]",
    ),
)
identity_options = options(
    click.option("--agent", metavar="ID", help="Who asks. [WARP_AGENT]"), loop_options
)
filter_options = options(
    click.option("--label", "labels", metavar="L", multiple=True, help="Only with this label."),
    click.option(
        "--without-label", "without_labels", metavar="L", multiple=True, help="Not with this one."
    ),
    click.option("--parent", metavar="ID", help="Only children of this ticket."),
)
"""Passed as `labels`, `without_labels` and `parent`, as the clients name them."""


def is_in_sandbox(url: str | None) -> bool:
    """A project's own tests may name a store of theirs there."""
    named = url or os.environ.get("WARP_REDIS_URL") or os.environ.get("WARP_DIR")
    return bool(os.environ.get("WARP_SANDBOX")) and not named


def open_client(url: str | None, queue: str | None, *identity: Any, **more: Any) -> "Client":
    """Only a command that can be a queue's first may name one that does not exist."""
    from dispatcher.client.sync_client import Client

    if is_in_sandbox(url):
        from dispatcher.run.sandbox.inside import out_of_reach

        raise out_of_reach()
    context = click.get_current_context()
    sets = context.command.name == "config" and context.params["words"]
    client = Client(url, queue, *identity, **more)
    client.session.link.must_exist = not (sets or context.command.name in _FIRST_COMMANDS)
    if context.command.name == "web":  # it reads nothing until a page asks, and outlasts outages
        with contextlib.suppress(Unreachable):
            client.read(lambda *_: None)
    return client


def _passing_client(handler: Handler) -> Handler:
    @functools.wraps(handler)
    def connected(url: str | None, queue: str | None, **others: Any) -> Any:
        identity = [others.pop(name, None) for name in ("agent", "loop", "affinity_scope")]
        if is_in_sandbox(url):
            from dispatcher.run.sandbox.inside import COMMANDS, ResultClient

            if click.get_current_context().command.name in COMMANDS:
                return handler(ResultClient(os.environ), **others)
        with open_client(url, queue, *identity) as client:
            return handler(client, **others)

    return connected


with_client = options(identity_options, queue_options, _passing_client)
"""Adds who asks and where, and passes a `Client` first. It goes next to the function."""


def with_subject(help: str) -> Decorator:
    """`with_client` for a command whose --agent picks a `subject` and is no identity."""
    subject = click.option("--agent", "subject", metavar="ID", help=help)
    return options(subject, loop_options, queue_options, _passing_client)


def claim_at_hand(ticket: str | None, token: str | None) -> tuple[str, str | None]:
    """A ticket and token as given, or else from WARP_TICKET and WARP_CLAIM."""
    own = os.environ.get("WARP_TICKET") or None
    if (ticket := own if ticket is None else ticket) is None:
        raise BadInput("bad_usage", "No ticket is named.", "Give its ID or set WARP_TICKET.")
    if token is None and ticket == own:
        token = os.environ.get("WARP_CLAIM") or None
    return ticket, token


def with_claim(handler: Handler) -> Handler:
    """Adds ID and --claim, passed as `ticket` and `token`, with their variables."""

    @functools.wraps(handler)
    def named(ticket: str | None, token: str | None, **others: Any) -> Any:
        ticket, token = claim_at_hand(ticket, token)
        return handler(ticket=ticket, token=token, **others)

    return options(
        click.argument("ticket", metavar="[ID]", required=False),
        click.option("--claim", "token", metavar="TOKEN", help="The claim's token. [WARP_CLAIM]"),
    )(named)
