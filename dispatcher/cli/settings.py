"""The commands that tune and pause a queue."""

import click
from msgspec.structs import asdict

from dispatcher.cli.options import command, with_client
from dispatcher.cli.output import answer
from dispatcher.client.sync_client import Client
from events import requests
from events.errors import BadInput
from events.times import parse_duration, spell_duration
from events.values import Settings

_DURATIONS = set(Settings.__struct_fields__) - {"policy", "max_attempts"}


@command("pause", "warp pause")
@with_client
def pause(client: Client, as_json: bool) -> None:
    """Give no new claims; work under way may finish."""
    client.send(requests.Pause())
    answer({"paused": True}, as_json, lambda: "Paused. Go on with `warp resume`.")


@command("resume", "warp resume")
@with_client
def resume(client: Client, as_json: bool) -> None:
    """Give claims again."""
    client.send(requests.Resume())
    answer({"paused": False}, as_json, lambda: "Resumed.")


@command("config", "warp config\nwarp config set ttl 15m")
@click.argument("words", metavar="[set KEY VALUE]", nargs=-1)
@with_client
def config(client: Client, as_json: bool, words: tuple[str, ...]) -> None:
    """Show the queue's settings, or change one.

    \b
    policy        spread, affinity or cold
    ttl           how long a completion keeps its holder warm
    hold          how long the next sibling is kept for that holder
    lease         how long a claim lasts without a heartbeat
    urgent-after  how long a P0 waits before it goes ahead of warm tickets
    retry-after   the rest after a first failure; it doubles each time
    max-attempts  the failures after which a ticket is parked

    In JSON, durations are in seconds.
    """
    if words:
        if len(words) != 3 or words[0] != "set":
            raise BadInput("bad_usage", "Write `warp config` or `warp config set KEY VALUE`.")
        key = words[1].lower().replace("-", "_")
        client.send(requests.Configure(key, _value(key, words[2])))
    settings = asdict(client.read(lambda stored, _: stored.settings))
    data, lines = {}, []
    for key, value in settings.items():
        name = key.replace("_", "-")
        data[name] = value / 1000 if key in _DURATIONS else value
        lines.append(f"{name:<14}{spell_duration(value) if key in _DURATIONS else value}")
    answer(data, as_json, lambda: lines)


def _value(key: str, text: str) -> int | str:
    if key in _DURATIONS:
        return parse_duration(text)
    return int(text) if text.isdecimal() and len(text) < 10 else text.lower()
