"""A command, and how it ended."""

import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.run.process.log import Log

Role = Literal["check", "agent", "plain", "user"]
"""Whose command it is, for the sandbox. A check is all that runs from a worktree's files. An agent
has a driver, or else is a plain command. The user's own, such as --on-done, is never confined."""


class Home(Struct, frozen=True):
    """An agent program's folder. `settings` are patterns for what the program finds of it.

    Each of `conversations` is a folder in it, after a name under which warp keeps that.
    """

    folder: Path
    settings: tuple[str, ...]
    logins: tuple[str, ...]
    conversations: tuple[str, ...]


class Belongings(Struct, frozen=True, kw_only=True):
    """What an agent has in the sandbox, and a check has not. `files` stand in for the user's."""

    homes: tuple[Home, ...] = ()
    files: Mapping[Path, bytes] = {}
    variables: tuple[str, ...] = ()  # patterns
    scripts: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()


class Command(Struct, frozen=True, kw_only=True):
    """What to run, and where. One with no words stands for the surroundings of those to come."""

    words: Sequence[str] = ()
    directory: Path
    environment: Mapping[str, str]
    log: Log
    stdin: bytes = b""
    role: Role = "check"
    belongings: Belongings = Belongings()

    def running(self, *words: str, **variables: str) -> "Command":
        return replace(self, words=words, environment={**self.environment, **variables})

    def of_agent(self, belongings: Belongings) -> "Command":
        return replace(self, role="agent", belongings=belongings)

    def in_shell(self, script: str, **variables: str) -> "Command":
        return self.running("/bin/sh", "-c", script, **variables)


class Exit(Struct, frozen=True):
    """How a command ended, and the end of its output."""

    status: int
    output: str

    def describe(self) -> str:
        if self.status >= 0:
            return f"exited with {self.status}"
        return f"was ended by signal {-self.status} ({signal.strsignal(-self.status)})"
