"""The options with which a backlog is read."""

import time
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, field

from events.values import GivenStatus, Millis

DateOrder = Literal["day-first", "month-first"]


class Options(Struct, frozen=True, kw_only=True):
    """What a file cannot say about itself. `now` tells which deferrals have run out."""

    in_order: bool | None = None
    """True runs the tasks one after another, and False drops the order that a plan implies."""
    by_section: bool = False
    tag: str | None = None
    columns: Mapping[str, str] = {}
    statuses: Mapping[str, GivenStatus] = {}
    date_order: DateOrder | None = None
    include_assigned: bool = False
    ignore_missing_blockers: bool = False
    prefix: str = ""
    now: Millis = field(default_factory=lambda: time.time_ns() // 1_000_000)
