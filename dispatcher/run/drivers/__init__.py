"""Drivers: each starts one kind of agent program, and turns what it says into an outcome."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dispatcher.run.drivers.base import Driver
from dispatcher.run.drivers.command import CommandDriver
from dispatcher.run.run import Run

if TYPE_CHECKING:
    from dispatcher.run.drivers.program import Program


def program_for(name: str, words: Sequence[str] = (), verify: str | None = None) -> "Program":
    from dispatcher.run.drivers import acp, claude, codex  # a plain command needs none

    programs: dict[str, type[Program]]
    programs = {"claude": claude.Claude, "codex": codex.Codex, "acp": acp.Acp}
    return programs[name](words, verify)


def driver_for(run: Run, name: str | None, words: tuple[str, ...]) -> Driver:
    if name is None:
        return CommandDriver(run, words)
    from dispatcher.run.drivers.conversation import ConversationDriver  # loads Jinja

    return ConversationDriver(run, program_for(name, words, run.options.verify))
