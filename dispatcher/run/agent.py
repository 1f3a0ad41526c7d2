"""One agent of a run: what it runs, where it may, and what it is doing now."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from events.errors import WarpError
from events.values import NO_FILTERS, Caller, Filters

Activity = Literal["queued", "asking", "working", "waiting"]
"""Queued for a worker, asking for a ticket, working one, or waiting for one."""

Program = tuple[str | None, tuple[str, ...]]
"""A driver and its words. Agents with the same one meet the same usage limits and outages."""


@dataclass(eq=False, kw_only=True)
class Agent:
    """With a `driver`, `command` holds only the words for the driver's program."""

    caller: Caller
    command: tuple[str, ...]
    driver: str | None = None
    pin: int | None = None  # the only worker that may run it, or None if any may
    filters: Filters = NO_FILTERS
    timeout: float | None = None

    activity: Activity = "queued"
    down: bool = False
    began: float = 0.0  # its latest attempt
    worker: int | None = None
    last_worker: int | None = None
    unfit: set[int] = field(default_factory=set)  # the workers on which it could not start

    @property
    def name(self) -> str:
        return self.caller.agent

    @property
    def program(self) -> Program:
        return self.driver, self.command


def startable(command: Sequence[str]) -> tuple[str, ...]:
    """The command with its program found from here, since it starts in a worker's directory."""
    program = command[0]
    if found := shutil.which(program):
        return (os.path.abspath(found), *command[1:])
    if not os.path.exists(program):
        cause = "there is no such file" if os.sep in program else "it is not on PATH"
        hint = "Give the program and each argument as words of their own." * (" " in program)
    elif os.path.isdir(program):
        cause, hint = "it is a folder", ""
    elif os.sep not in program:
        cause, hint = "it is not on PATH", f"For the file here, write ./{program}"
    else:
        cause, hint = "it is not executable", "Run `chmod +x` on it."
    raise WarpError("cannot_start", f"{program} cannot start: {cause}.", hint)
