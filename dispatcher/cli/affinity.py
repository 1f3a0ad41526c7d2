"""`warp affinity`: who is warm where, and an operator's overrides."""

import click

from dispatcher.cli.options import SECONDS, command, with_subject
from dispatcher.cli.output import answer, warn
from dispatcher.client import views
from dispatcher.client.calls import in_millis
from dispatcher.client.sync_client import Client
from dispatcher.presenting import clock
from events import requests
from events.errors import BadInput
from events.limits import check_name
from events.replies import Warmth
from events.times import roughly

Pair = tuple[str, str]


@command("affinity", "warp affinity --agent night\nwarp affinity --expire night warp-1 --in 30s")
@click.option("--clear", nargs=2, metavar="AGENT PARENT", help="Remove an affinity.")
@click.option("--expire", nargs=2, metavar="AGENT PARENT", help="End an affinity early.")
@click.option("--in", "after", type=SECONDS, help="With --expire: when. [now]")
@with_subject("Only this holder's, or this agent's loop's.")
def affinity(
    client: Client,
    as_json: bool,
    subject: str | None,
    clear: Pair | None,
    expire: Pair | None,
    after: float | None,
) -> None:
    """Show who is warm in which epic, or end an affinity."""
    if clear and expire:
        raise BadInput("bad_usage", "Give --clear or --expire, not both.")
    if after is not None and not expire:
        raise BadInput("bad_usage", "--in goes with --expire.")
    if pair := clear or expire:
        name, parent = pair
        check_name("agent id", name)
        subject = holder = client.read(lambda stored, _: views.holder_named(stored, name))
        if clear:
            client.send(requests.ClearAffinity(holder, parent))
        else:
            client.send(requests.ExpireAffinity(holder, parent, in_millis(after or 0)))
    live = client.affinities(subject)
    if not (live or as_json):
        warn(f"{subject} is warm nowhere." if subject else "Nobody is warm.")
    answer(live, as_json, lambda: (_line(each, client.session.link.now()) for each in live))


def _line(warmth: Warmth, now: int) -> str:
    ends = f"{clock(warmth.expires_at)} ({roughly(warmth.expires_at - now)})"
    return f"{warmth.agent_id}  warm in {warmth.parent_id} until {ends}"
