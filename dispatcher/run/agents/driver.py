"""What a driver is: it starts one kind of agent program."""

import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from dispatcher.client.async_client import AsyncClient
from dispatcher.run.config import Config
from dispatcher.run.journal import Journal
from dispatcher.run.process.command import Command
from dispatcher.run.process.launcher import Launcher
from dispatcher.run.verdict import Broken, Stopped, Unavailable, Verdict
from dispatcher.run.workspace import Workspace
from events.attempts import NO_REPORT, NewTicket, Repair, Report

Scratch = Callable[[Callable[[Path], Awaitable[None]]], Awaitable[Broken | None]]
"""Runs a step in a directory that has the ticket's files, and discards what the step changed."""


class Request(Struct, frozen=True, kw_only=True):
    """One try at the work. `command` has the surroundings in which the program is to start."""

    command: Command
    repair: Repair | None = None
    earlier_work: bool = False  # the files hold work on it that has not landed
    subjects: list[str] | None = None  # of the latest commits, if a hook judges the message
    rejected_diff: str = ""  # of the work that `Claim.rejected` names
    scratch: Scratch | None = None  # none where the files hold work that must not be lost
    is_reminder: bool = False  # it has answered, and is only to say how the ticket stands


class Reply(Struct, frozen=True):
    """How the program ended, and what it wrote. `report` has the spending of this try alone.

    If it did not say how the ticket stands, `if_unsaid` is what to make of that.
    """

    verdict: Verdict
    report: Report = NO_REPORT
    subtasks: tuple[NewTicket, ...] = ()
    follow_ups: tuple[NewTicket, ...] = ()
    if_unsaid: Stopped | Unavailable | None = None


class Conversation(Protocol):
    """One attempt's tries."""

    async def reply(self, request: Request) -> Reply: ...


class Driver(Protocol):
    """One instance serves every job that has the same program and words."""

    async def start(self) -> None:
        """Before anything is claimed. A `WarpError` ends the run."""

    def conversation(self, journal: Journal) -> contextlib.AbstractContextManager[Conversation]: ...


class Setting(Struct, frozen=True, kw_only=True):
    """What a run gives its drivers."""

    config: Config
    launcher: Launcher
    workspace: Workspace
    client: AsyncClient


DriverFactory = Callable[[Setting, str | None, tuple[str, ...]], Driver]
"""Makes the driver of this name, or of a plain command if it is None, for these words."""
