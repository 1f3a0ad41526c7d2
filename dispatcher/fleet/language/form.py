"""The checked form of a fleet file: the one thing that `check`, `run`, `doc` and `lsp` read.

Defaults and inheritance are resolved here, and nothing needs the parser. A fleet with errors
holds whatever could be made out, for editors; only one that is `ok` may be run.
"""

from collections.abc import Sequence
from pathlib import Path
from types import EllipsisType
from typing import Literal

from msgspec import Struct

from dispatcher.fleet.language.diagnostics import Diagnostic
from dispatcher.fleet.language.source import Source, Span
from dispatcher.fleet.language.syntax import Declaration
from dispatcher.fleet.placement import Placement
from events.values import Filters, Millis

Argument = str | EllipsisType
"""A word for the command, or `...`: the words after `--` on warp's own command line."""

Basis = Literal["default", "declared", "unresolved"]
"""Where a placement came from. It is `unresolved` only in a fleet with errors."""


class RestartPolicy(Struct, frozen=True):
    """An agent is restarted up to `restart` times `within` the window; then it stays down.

    From its first restart it has the placement in `override`, or its own if that is None.
    """

    restart: int = 3
    within: Millis = 60_000
    override: Placement | None = None


DEFAULT_POLICY = RestartPolicy()


class Supervisor(Struct, frozen=True):
    """A group of agents. What its `with` leaves out, its policy takes from the one around it."""

    name: str
    policy: RestartPolicy
    outer: "Supervisor | None"
    span: Span


class Agent(Struct, frozen=True, kw_only=True):
    """A declared agent. Its name is unique in the file, and fit to be a holder's."""

    name: str
    type: str | None
    """The type's name alone: `Pool` for `Pool[Writer]`."""
    signature: str
    """Name, arguments and type on one line, with their type arguments, for people to read."""
    arguments: tuple[Argument, ...]
    placement: Placement
    """Where it starts. See `placement_on_restart` for afterwards."""
    basis: Basis
    supervisor: Supervisor | None
    """The innermost one."""
    run: tuple[str, ...] | None
    """The block's `run`, split into words."""
    driver: str | None
    """The block's `driver`, whose program takes the arguments."""
    count: int
    """How many such agents a run has."""
    filters: Filters
    """The block's `label`, `without_label` and `parent`."""
    timeout: Millis | None
    """The block's limit on one ticket; None leaves that to the run."""
    span: Span

    @property
    def policy(self) -> RestartPolicy:
        return self.supervisor.policy if self.supervisor else DEFAULT_POLICY

    @property
    def placement_on_restart(self) -> Placement:
        return self.policy.override or self.placement

    @property
    def names(self) -> list[str]:
        """Those of its agents in a run."""
        return [self.name] if self.count == 1 else [f"{self.name}-{n}" for n in range(self.count)]

    @property
    def program(self) -> tuple[str, ...]:
        """The words that come before the arguments. A driver brings its own."""
        if self.driver:
            return ()
        return self.run or (f"agents/{self.type or self.name}",)

    def command(self, folder: Path, rest: Sequence[str] = ()) -> list[str]:
        """The words to start, with no shell. `folder` holds the file, and `rest` fills in `...`.

        Commands run in their worker's directory, so a program's path is made absolute. A bare
        name is left for PATH.
        """
        words = list(self.program)
        if words and "/" in words[0]:
            words[0] = str(folder.absolute() / words[0])
        for argument in self.arguments:
            words.extend([argument] if isinstance(argument, str) else rest)
        return words


class Pin(Struct, frozen=True):
    """A `worker = N` entry. `owner` is, for a message, the agent or supervisor that has it."""

    owner: str
    worker: int
    span: Span


class Fleet(Struct, frozen=True):
    """Everything known about one file. Each tuple is in the order of the text."""

    source: Source
    agents: tuple[Agent, ...] = ()
    supervisors: tuple[Supervisor, ...] = ()
    pins: tuple[Pin, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    declarations: tuple[Declaration, ...] = ()
    """As written, for highlighting."""
    comments: tuple[Span, ...] = ()

    @property
    def ok(self) -> bool:
        """It has no errors, though it may have warnings."""
        return not any(diagnostic.is_error for diagnostic in self.diagnostics)
