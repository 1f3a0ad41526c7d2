"""The queue as one request from the page reads it."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from dispatcher.client.sync_client import Client
from dispatcher.explain.history import History
from dispatcher.redis import Probe
from events.log import Log
from events.values import Millis
from projections.queries.source import Source

T = TypeVar("T")


class Snapshot(NamedTuple):
    """The queue as it is `now`."""

    source: Source
    log: Log
    history: History
    seen: Probe
    now: Millis


def read_snapshot(client: Client, reader: Callable[[Snapshot], T]) -> T:
    def read(history: History, seen: Probe) -> T:
        source = history.stored
        now = max(seen.now, source.summary.at)  # a server's clock can be set back; a log's cannot
        return reader(Snapshot(source, source.log, history, seen, now))

    return client.read(lambda source, seen: read(History(source), seen))
