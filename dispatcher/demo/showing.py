"""The dashboard, opened on the demo's queues."""

import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Thread

from dispatcher.client.sync_client import Client
from dispatcher.simulation.scoring import POLICIES
from dispatcher.web.serving import PATIENCE, serving


@contextmanager
def shown(url: str, speed: int) -> Iterator[str]:
    """Yields the dashboard's address. It opens on the last policy, which is the default."""
    note = (
        f"A demo: scripted agents, a queue for each policy, time sped up {speed} times. "
        "The token counts come from its model, not from real agents."
    )
    with ExitStack() as stack:
        clients = [Client(url, policy, timeout=PATIENCE) for policy in reversed(POLICIES)]
        site = stack.enter_context(serving(list(map(stack.enter_context, clients)), note=note))
        # `open` does not return until some browsers are closed.
        Thread(target=webbrowser.open, args=(site.url,), daemon=True).start()
        yield site.url
