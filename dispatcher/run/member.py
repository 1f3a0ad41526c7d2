"""One agent of a run: what it runs, where it may, and what it is doing now."""

from dataclasses import dataclass
from typing import Literal

from events.values import NO_FILTERS, Caller, Filters

Activity = Literal["queued", "asking", "working", "waiting"]
"""Queued for a worker, asking for a ticket, working one, or waiting for one."""


@dataclass(eq=False)
class Member:
    """`pin` is the only worker that may run it, or None if any may."""

    caller: Caller
    command: tuple[str, ...]
    pin: int | None = None
    filters: Filters = NO_FILTERS
    timeout: float | None = None

    activity: Activity = "queued"
    down: bool = False
    seat: int | None = None
    last_worker: int | None = None

    @property
    def name(self) -> str:
        return self.caller.agent
