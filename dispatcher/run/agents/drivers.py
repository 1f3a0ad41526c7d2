"""The drivers, by name. A plain command loads none of the others."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from dispatcher.clock import Clock
from dispatcher.run.agents.command import CommandDriver
from dispatcher.run.agents.driver import Driver, Setting

if TYPE_CHECKING:
    from dispatcher.run.agents.program import Program
    from dispatcher.run.agents.reviewer import AgentReviewer


def program_for(
    name: str, words: Sequence[str] = (), verify: str | None = None, own_sandbox: bool = False
) -> "Program":
    from dispatcher.run.agents import acp, claude, codex

    programs: dict[str, type[Program]]
    programs = {"claude": claude.Claude, "codex": codex.Codex, "acp": acp.Acp}
    return programs[name](words, verify, own_sandbox)


def driver_for(setting: Setting, name: str | None, words: tuple[str, ...]) -> Driver:
    if name is None:
        return CommandDriver(setting.launcher, words)
    from dispatcher.run.agents.conversation import ProgramDriver

    return ProgramDriver(setting, _program_in(setting, name, words))


def reviewer_for(setting: Setting, clock: Clock) -> "AgentReviewer | None":
    if (profile := setting.config.reviewer) is None or profile.driver is None:
        return None
    from dispatcher.run.agents.reviewer import AgentReviewer

    return AgentReviewer(setting, _program_in(setting, profile.driver, profile.args), clock)


def _program_in(setting: Setting, name: str, words: Sequence[str]) -> "Program":
    own_sandbox = sys.platform == "darwin" and setting.config.sandbox != "off"
    return program_for(name, words, setting.config.verify, own_sandbox)
