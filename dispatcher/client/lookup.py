"""Finding tickets for a shell's Tab key: straight from Redis, so that it never starts a store."""

import time
from collections.abc import Iterator
from typing import Any

from redis.exceptions import RedisError

from dispatcher.client.transport.link import locate, queue_keys
from events.errors import WarpError
from events.keys import Keys
from projections.model import Ticket
from projections.queries.tickets import claimed
from projections.redis.stored import Stored, decode_ticket

_PATIENCE = 0.5  # seconds of searching, in a queue too large to search whole


def tickets_like(
    prefix: str, url: str | None, queue: str | None, only_claimed: bool
) -> Iterator[Ticket]:
    """Those whose ids start so. No answer is no tickets."""
    try:
        keys, server = queue_keys(queue), locate(url)
        with server.connect(server.find(keys)) as redis:
            stored = Stored(redis, keys)
            found = claimed(stored) if only_claimed else _scanned(stored, prefix)
            yield from (ticket for ticket in found if ticket.id.startswith(prefix))
    except (WarpError, RedisError):
        return


def _scanned(stored: Stored, prefix: str) -> Iterator[Ticket]:
    cursor, give_up = 0, time.monotonic() + _PATIENCE
    while True:
        page: Any = stored.redis.hscan(
            stored.keys.tickets, cursor, Keys.pattern(prefix), count=2000
        )
        cursor, found = page
        yield from map(decode_ticket, found.values())
        if not cursor or time.monotonic() > give_up:
            return
