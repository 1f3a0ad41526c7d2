"""Reading projections that a projector may be making anew, as it does after an upgrade."""

import time
from collections.abc import Callable
from typing import TypeVar

from dispatcher.embedded.startup import Progress
from dispatcher.redis import Probe
from events.errors import Unreachable
from projections.redis import contents
from projections.redis.stored import Stored, damage_named

T = TypeVar("T")
Look = tuple[Stored, Probe]

_POLL = 0.05


def read_once_whole(
    reader: Callable[[Stored, Probe], T], first: Look, look: Callable[[], Look]
) -> T:
    """Damage that is being mended is waited out, however long that takes. Any other is raised."""
    read = damage_named()(reader)
    stored, seen = first
    try:
        return read(stored, seen)
    except Unreachable as error:
        if error.code != "projections_damaged" or seen.leader is None:
            raise
    progress = Progress()
    while _is_rebuilding(*(looked := look())):
        progress.show("the projector is rebuilding the projections")
        time.sleep(_POLL)
    return read(*looked)


def _is_rebuilding(stored: Stored, seen: Probe) -> bool:
    keys = stored.keys
    drafts = map(keys.draft, contents.hashes(keys) + contents.sorted_sets(keys))
    return seen.leader is not None and bool(stored.redis.exists(*drafts))
