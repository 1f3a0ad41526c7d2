"""What a run is told, and what it tells."""

import math
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from events.checks import SHORTEST_LEASE
from events.errors import BadInput, WarpError
from events.limits import check_duration
from events.values import TicketId

if TYPE_CHECKING:
    from dispatcher.imports.rows import Options

TICKET_TIMEOUT = 4 * 3600.0
FAILURES_IN_A_ROW = 3
"""So many different tickets, failing with no success between, put the blame on the command."""

Outcome = Literal["done", "failed", "split", "released", "lost", "interrupted", "unstarted"]


class Terms(Struct, frozen=True, kw_only=True):
    """How a run works its queue, and when it ends. Durations are in seconds."""

    url: str | None = None
    queue: str | None = None
    workers: int = 1
    worker_dir: str | None = None
    deterministic: bool = False
    verify: str | None = None
    backlog: str | Path | None = None
    reading: "Options | None" = None
    timeout: float = TICKET_TIMEOUT
    lease: float | None = None
    max_tickets: int | None = None
    duration: float | None = None
    until_empty: bool = False

    def check(self) -> None:
        if self.workers < 1:
            raise BadInput("bad_usage", "A run needs at least one worker.")
        if self.workers > 1 and self.deterministic:
            raise BadInput("bad_usage", "A deterministic run has one worker.")
        if self.workers > 1 and not self.worker_dir:
            raise BadInput(
                "bad_usage",
                f"{self.workers} commands at once would edit the same directory.",
                "Give each its own with --worker-dir 'wt/{worker}', or share with --worker-dir .",
            )
        if "{" in (self.worker_dir or "").replace("{worker}", ""):
            raise BadInput("bad_usage", "The only placeholder in --worker-dir is {worker}.")
        if self.verify is not None and not self.verify.strip():
            raise BadInput("bad_usage", "--verify is empty, so it would pass every ticket.")
        if self.max_tickets is not None and self.max_tickets < 0:
            raise BadInput("bad_usage", "--max-tickets must be 0 or more.")
        check_seconds("timeout", self.timeout, least=1)
        check_seconds("lease", self.lease, least=SHORTEST_LEASE)
        check_seconds("length of the run", self.duration)

    def directory(self, worker: int) -> Path:
        named = (self.worker_dir or ".").replace("{worker}", str(worker))
        return Path(os.path.abspath(os.path.expanduser(named)))


def check_seconds(what: str, seconds: float | None, least: int = 0) -> None:
    """`least` is in milliseconds."""
    if seconds is not None:
        check_duration(what, round(seconds * 1000) if math.isfinite(seconds) else -1, least)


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


class Result(Struct, frozen=True):
    """How one attempt at a ticket ended."""

    id: TicketId
    agent: str
    worker: int
    warm: bool
    outcome: Outcome
    reason: str
    seconds: float
    log_file: str

    @property
    def succeeded(self) -> bool:
        """Whether it shows that the command works."""
        return self.outcome in ("done", "split")


class Happening(Struct, frozen=True):
    """One line of a run's account of itself. `kind` is an outcome, or one of `started`, `placed`,
    `stolen`, `restarted`, `down` and `notice`."""

    kind: str
    text: str
    agent: str | None = None
    worker: int | None = None
    ticket: TicketId | None = None


Listener = Callable[[Happening], None]


class Leftover(Struct, frozen=True):
    """Unfinished tickets that stand the same way, and why the first few do."""

    reason: str
    count: int
    examples: list[str]


class Summary(Struct, frozen=True):
    """What a run did and why it ended. `problems` are the reasons, if any, why it gave up."""

    ended: str
    counts: dict[str, int]
    results: list[Result]
    left: list[Leftover]
    problems: list[str]
    logs: str

    @property
    def ok(self) -> bool:
        return not self.problems
