"""`warp heartbeat`."""

import time
from collections.abc import Callable

import click

from dispatcher.cli.options import command, with_claim, with_client
from dispatcher.cli.output import answer
from dispatcher.client.claim import LEASE, Keeper, keep_blocking
from dispatcher.client.sync_client import Client
from dispatcher.presenting import clock
from events.errors import BadInput

_GLANCE = 0.1  # the seconds between looks at the process


@command("heartbeat", "warp heartbeat warp-12 --agent sub-1 --while-pid $$ &")
@with_claim
@click.option(
    "--while-pid",
    "pid",
    type=click.IntRange(1, 2**31 - 1),
    metavar="PID",
    help="Keep renewing it, 60 s at a time, while this process and the claim live.",
)
@with_client
def heartbeat(
    client: Client, as_json: bool, ticket: str, token: str | None, pid: int | None
) -> None:
    """Renew the lease on your claim."""
    if pid is None:
        renewal = client.heartbeat(ticket, claim=token)
        until = clock(renewal.lease_expires_at)
        answer(renewal, as_json, lambda: f"The lease on {ticket} ends at {until}.")
        return
    ends_within = _watch(pid)
    keeper = _adopt(client, ticket, token)
    keep_blocking(client, keeper, ends_within)
    if keeper.ended and keeper.lost:
        raise keeper.ended
    ended = "claim" if keeper.ended else "process"
    answer({"id": ticket, "ended": ended}, as_json, lambda: f"{ticket}: the {ended} has ended.")


def _adopt(client: Client, ticket: str, token: str | None) -> Keeper:
    """Pin the claim that is live now, so that a later one of the same name is never kept alive."""
    client.heartbeat(ticket, claim=token)
    live = client.read(lambda stored, _: stored.tickets[ticket].claim)
    lease = min(LEASE, live.lease / 1000) if live else LEASE
    keeper = Keeper(ticket, token or (live.token if live else ""), lease)
    client.run(keeper.beat(client.session))
    return keeper


def _watch(pid: int) -> Callable[[float], bool]:
    """A wait for the process to end. One whose id is reused, or that awaits its parent, has."""
    import psutil

    def lives() -> bool:
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def ends_within(seconds: float) -> bool:
        until = time.monotonic() + seconds
        while lives():
            if (left := until - time.monotonic()) <= 0:
                return False
            time.sleep(min(left, _GLANCE))
        return True

    try:
        process = psutil.Process(pid)
    except psutil.NoSuchProcess:
        raise BadInput("bad_input", f"There is no process {pid}.") from None
    return ends_within
