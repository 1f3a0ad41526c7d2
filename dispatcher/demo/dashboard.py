"""The dashboard, opened on the demo's queues."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from dispatcher.client.sync_client import Client
from dispatcher.web.serving import READ_TIMEOUT, serving


@contextmanager
def dashboard(queues: Iterable[str], speed: int) -> Iterator[str]:
    """Yields the dashboard's address. It opens on the first queue."""
    note = f"A demo: scripted agents, with time sped up {speed} times. The costs are modelled."
    with ExitStack() as stack:
        clients = [stack.enter_context(Client(queue=name, timeout=READ_TIMEOUT)) for name in queues]
        site = stack.enter_context(serving(clients, note=note, browse=True))
        yield site.url
