"""`warp web`."""

import signal
from contextlib import suppress
from threading import Event

import click

from dispatcher.cli.options import command, open_client, queue_options
from dispatcher.cli.output import answer, warn
from dispatcher.extras import need_extra

PORT = 9277


@command("web", "warp web\nwarp web --host 0.0.0.0 --allow-host warp.internal")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=PORT, metavar="N", help=f"0 for any. [{PORT}]"
)
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. [127.0.0.1]")
@click.option(
    "--allow-host", "allowed", metavar="NAME", multiple=True, help="Also answer to this host name."
)
@queue_options
def web(
    as_json: bool,
    port: int,
    host: str,
    allowed: tuple[str, ...],
    url: str | None,
    queue: str | None,
) -> None:
    """Serve the read-only dashboard, with /metrics and /healthz.

    It has no login: whoever can reach the port can read the queue.
    """
    need_extra("web", "The dashboard")
    from dispatcher.web.serving import PATIENCE, serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how a container is stopped
    with (
        suppress(KeyboardInterrupt),
        open_client(url, queue, timeout=PATIENCE) as client,
        serving([client], host, port, allowed) as site,
    ):
        if site.exposed:
            warn(f"There is no login: whoever can reach {host} on this port can read the queue.")
        answer({"url": site.url}, as_json, lambda: f"Dashboard at {site.url} (Ctrl-C stops it)")
        Event().wait()
