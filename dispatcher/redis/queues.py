"""Which queues a server holds, so that a mistyped name is not taken for an empty queue."""

import contextlib
from difflib import get_close_matches
from typing import Any
from urllib.parse import unquote

from redis import Redis
from redis.exceptions import ResponseError

from events.errors import BadInput
from events.keys import Keys

DEFAULT_QUEUE = "default"
_KEYS_SEARCHED = 100_000


def exists(redis: Redis, keys: Keys) -> bool:
    """A queue exists from its first event or projector on. The default one always does."""
    return keys.queue == DEFAULT_QUEUE or bool(redis.exists(keys.events, keys.progress))


def no_such_queue(redis: Redis, keys: Keys, where: str) -> BadInput:
    near = get_close_matches(keys.queue, [DEFAULT_QUEUE, *_names(redis)], n=1)
    hint = f"Did you mean {near[0]}?" if near else "Adding or importing a ticket makes one."
    return BadInput("no_such_queue", f"There is no queue {keys.queue} at {where}.", hint)


def _names(redis: Redis) -> list[str]:
    before, after = Keys("*").events.encode().split(b"*")
    found: Any = (0, [])
    with contextlib.suppress(ResponseError):  # SCAN may be forbidden
        found = redis.scan(match=before + b"*" + after, count=_KEYS_SEARCHED)
    return [unquote(key.removeprefix(before).removesuffix(after)) for key in found[1]]
