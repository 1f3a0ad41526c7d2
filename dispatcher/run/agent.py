"""One agent of a run: what it runs, where it may, and what it is doing now."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from dispatcher.run.profiles import Account, Profile, Unlisted
from events.errors import WarpError
from events.values import NO_FILTERS, Caller, Filters

Activity = Literal["queued", "asking", "working", "waiting"]
"""Queued for a worker, asking for a ticket, working one, or waiting for one."""


@dataclass(eq=False, kw_only=True)
class Agent:
    """A holder of tickets. It runs one of its `profiles` for each, and `profile` is the latest."""

    caller: Caller
    profiles: Sequence[Profile]
    pin: int | None = None  # the only worker that may run it, or None if any may
    filters: Filters = NO_FILTERS
    timeout: float | None = None

    profile: Profile = field(init=False)
    activity: Activity = "queued"
    down: bool = False
    began: float = 0.0  # its latest attempt
    worker: int | None = None
    last_worker: int | None = None
    unfit: set[int] = field(default_factory=set)  # the workers on which it could not start

    def __post_init__(self) -> None:
        self.profile = self.profiles[0]

    @property
    def name(self) -> str:
        return self.caller.agent

    @property
    def account(self) -> Account:
        return self.profile.account


def profile_for(driver: str | None, words: Sequence[str], name: str = "") -> Profile:
    """For an agent that is named by flags: a driver and its program's words, or else a command."""
    if driver is None:
        return Unlisted(name=name or os.path.basename(words[0]), command=startable(words))
    return Unlisted(name=name or driver, driver=driver, args=tuple(words))


def with_programs_found(profiles: Sequence[Profile]) -> list[Profile]:
    return [it if it.driver else replace(it, command=startable(it.command)) for it in profiles]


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
