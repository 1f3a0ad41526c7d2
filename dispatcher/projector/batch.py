"""What passes between the engine and its store."""

from msgspec import Struct

from events.facts import Record
from events.values import Millis, TicketId
from projections.redis.layout import Write

START = "0-0"

Entry = tuple[bytes, list[bytes]]
"""One entry of the requests stream: its id, then its fields and values in turn."""


class Arrivals(Struct):
    """Requests read after the cursor. `drained` means that none were left behind."""

    entries: list[Entry]
    server_time: Millis
    drained: bool = True


class Handover(Struct):
    """The operational state that one projector leaves to the next."""

    cursor: str = START
    clock: Millis = 0
    offset: Millis = 0
    forgotten: Millis = 0
    leases: dict[TicketId, bytes] = {}
    answers: dict[str, bytes] = {}
    projected: int | None = None  # the event that the projections have reached, if known


class Commit(Struct):
    """One atomic step, valid only while the log's head and the cursor are as given.

    `replies` may be delivered only once the rest is safe.
    """

    head: int
    cursor: str
    records: list[Record]
    writes: list[Write]
    replies: list[Write]
    next_read: tuple[str, Millis] | None = (
        None  # its cursor and patience: a store may send it along
    )
