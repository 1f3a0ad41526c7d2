"""`warp status`."""

from collections.abc import Iterator

from dispatcher.cli.options import command, with_client
from dispatcher.cli.output import answer, warn
from dispatcher.client.status import QueueStatus, queue_status
from dispatcher.client.sync_client import Client
from dispatcher.embedded.server import EmbeddedServer
from dispatcher.explain.run_status import budget_of, wait_of
from dispatcher.presenting import clock, jsonable
from dispatcher.redis.fitness import caution, read_info


@command("status", "warp status")
@with_client
def status(client: Client, as_json: bool) -> None:
    """Show counts, live claims, the projector, and any run's budget or wait."""
    found = client.read(queue_status)
    server = client.session.link.server
    pids = server.pids(found.queue) if isinstance(server, EmbeddedServer) else None
    value = jsonable(found) | {"server": str(server), "pids": pids}
    answer(value, as_json, lambda: _lines(found, str(server), pids))
    if not as_json:
        _warn_of_the_server(client, found.projector.running)


def _warn_of_the_server(client: Client, served: bool) -> None:
    link = client.session.link
    if not served:
        link.diagnose()
    if link.trouble is not None:
        warn(str(link.unreachable()))
    elif warning := client.read(lambda stored, _: caution(read_info(stored.redis))):
        warn(warning)


def _lines(found: QueueStatus, server: str, pids: dict[str, int | None] | None) -> Iterator[str]:
    paused = ", paused" if found.paused else ""
    yield f"Queue {found.queue} at {server}: policy {found.policy}{paused}, {found.events} events."
    counts = [f"{count} {name}" for name, count in found.counts.items() if count]
    yield f"Tickets: {', '.join(counts) or 'none'}."
    projector = found.projector
    lag = f"{projector.lag} requests wait, the oldest for {projector.lag_seconds:.1f} s"
    if not projector.lag:
        lag = "no lag" if projector.running else "and no request waits"
    if projector.running:
        redis = f" Redis: pid {pids['redis']}." if pids else ""
        yield f"Projector: pid {projector.pid} on {projector.host}, {lag}.{redis}"
    else:
        yield f"Projector: none, {lag}. Start one with `warp serve`."
    for run in found.runs:
        yield from budget_of(run)
        yield from wait_of(run)
    for claim in found.claims:
        who = claim.agent if claim.agent == claim.holder else f"{claim.holder}/{claim.agent}"
        times = f"since {clock(claim.claimed_at)}, lease until {clock(claim.lease_expires_at)}"
        yield f"  {claim.id}  {who}{'  warm' * claim.warm}  {times}  {claim.title}"
