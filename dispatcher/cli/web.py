"""`warp web`."""

import signal
from contextlib import suppress

import click

from dispatcher.cli.options import command, open_client, queue_options
from dispatcher.cli.output import answer, warn
from dispatcher.extras import need_extra
from dispatcher.interrupts import then_wait_for_signal

PORT = 9277


@command("web", "warp web --open\nwarp web --host 0.0.0.0 --allow-host warp.internal")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=PORT, metavar="N", help=f"0 for any. [{PORT}]"
)
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. [127.0.0.1]")
@click.option(
    "--allow-host", "allowed", metavar="NAME", multiple=True, help="Also answer to this host name."
)
@click.option("--open", "browse", is_flag=True, help="Open it in a browser.")
@queue_options
def web(
    as_json: bool,
    port: int,
    host: str,
    allowed: tuple[str, ...],
    browse: bool,
    url: str | None,
    queue: str | None,
) -> None:
    """Serve the dashboard, with /metrics and /healthz.

    The address that it prints holds a key, with which anyone can read and change the queue. The key
    is new at each start, unless WARP_WEB_KEY sets one.
    """
    need_extra("web", "The dashboard")
    from dispatcher.web.serving import READ_TIMEOUT, serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how a container is stopped
    with (
        suppress(KeyboardInterrupt),
        open_client(url, queue, timeout=READ_TIMEOUT) as client,
        serving([client], host, port, allowed, browse=browse) as site,
        then_wait_for_signal(),
    ):
        if site.exposed:
            warn(f"On {host} the key travels unencrypted. Use a tunnel or an HTTPS proxy.")
        answer({"url": site.url}, as_json, lambda: f"Dashboard at {site.url} (Ctrl-C stops it)")
