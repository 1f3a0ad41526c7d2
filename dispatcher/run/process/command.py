"""A command, and how it ended."""

import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.run.process.log import Log


class Command(Struct, frozen=True, kw_only=True):
    """What to run, and where. One with no words stands for the surroundings of those to come."""

    words: Sequence[str] = ()
    directory: Path
    environment: Mapping[str, str]
    log: Log
    stdin: bytes = b""

    def running(self, *words: str, **variables: str) -> "Command":
        return replace(self, words=words, environment={**self.environment, **variables})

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
