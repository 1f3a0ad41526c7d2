"""One request of the page: what it asks, and the queue that it reads."""

from collections.abc import Callable, Mapping
from datetime import timedelta, timezone, tzinfo
from typing import NamedTuple, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dispatcher.client.sync_client import Client
from dispatcher.explain.history import History
from dispatcher.redis import Probe
from events.errors import BadInput
from events.log import Log
from events.values import Millis
from projections.queries.source import Source

T = TypeVar("T")

ROWS = 10
_MOST_ROWS = 2000


class Look(NamedTuple):
    """The queue as it is `now`."""

    source: Source
    log: Log
    history: History
    seen: Probe
    now: Millis


def looking(client: Client, reader: Callable[[Look], T]) -> T:
    def look(history: History, seen: Probe) -> T:
        source = history.stored
        now = max(seen.now, source.summary.at)  # a server's clock can be set back; a log's cannot
        return reader(Look(source, source.log, history, seen, now))

    return client.read(lambda source, seen: look(History(source), seen))


class Query(dict[str, str]):
    """The parameters of an address. An empty one is as good as none."""

    def __init__(self, parameters: Mapping[str, str]) -> None:
        super().__init__({name: value for name, value in parameters.items() if value})

    def number(self, name: str) -> int | None:
        try:
            return int(self[name]) if name in self else None
        except ValueError:
            raise BadInput("bad_input", f"{name}={self[name]} is not a number.") from None

    def rows(self, name: str) -> int:
        """How much of the list with this name to give."""
        return max(1, min(self.number(name) or ROWS, _MOST_ROWS))

    def zone(self) -> tzinfo | None:
        """The reader's. A server may not know every name that a browser has for one."""
        if (minutes := self.number("offset")) is None:
            return None
        try:
            return ZoneInfo(self.get("zone", ""))
        except (ZoneInfoNotFoundError, ValueError, OSError):
            return timezone(timedelta(minutes=max(-1439, min(minutes, 1439))))
