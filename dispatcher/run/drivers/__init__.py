"""Drivers: each starts one kind of agent program, and turns what it says into an outcome."""

from collections.abc import Sequence

from dispatcher.run.drivers.acp import Acp
from dispatcher.run.drivers.base import Driver
from dispatcher.run.drivers.claude import Claude
from dispatcher.run.drivers.codex import Codex
from dispatcher.run.drivers.command import CommandDriver
from dispatcher.run.drivers.program import Program
from dispatcher.run.run import Run

_PROGRAMS: dict[str, type[Program]] = {"claude": Claude, "codex": Codex, "acp": Acp}


def program_for(name: str, words: Sequence[str] = (), verify: str | None = None) -> Program:
    return _PROGRAMS[name](words, verify)


def driver_for(run: Run, name: str | None, words: tuple[str, ...]) -> Driver:
    if name is None:
        return CommandDriver(run, words)
    from dispatcher.run.drivers.conversation import ConversationDriver  # loads Jinja

    return ConversationDriver(run, program_for(name, words, run.options.verify))
