"""Whether a run is confined, and what it and `warp doctor` say about that."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from dispatcher.doctor import Check
from dispatcher.git.repository import Repository
from dispatcher.run.agent import Agent
from dispatcher.run.config import Config, flag
from dispatcher.run.control import Control
from dispatcher.run.sandbox.bubblewrap import working_bubblewrap
from dispatcher.run.workspace import Workspace
from events.errors import BadInput

if TYPE_CHECKING:
    from dispatcher.run.sandbox.sandbox import Sandbox

_NOT_CONFINED = "Agents and checks are not confined"
_ON_MACOS = " Claude Code's own sandbox holds its commands, but no check."


def sandbox_for(
    config: Config, agents: Sequence[Agent], workspace: Workspace, control: Control
) -> "Sandbox | None":
    """Notes what is not confined. Raises BadInput if `--sandbox on` cannot be kept."""
    drivers = {each.driver for agent in agents for each in agent.profiles}
    if config.sandbox == "off":
        control.note(f"{_NOT_CONFINED}: the run has --sandbox off.", is_news=False)
        return None
    if config.sandbox == "auto" and drivers == {None}:
        cause = "a plain command is confined only with --sandbox on"
        control.note(f"{_NOT_CONFINED}: {cause}.", is_news=False)
        return None
    try:
        program = working_bubblewrap()
    except BadInput as error:
        if config.sandbox == "on":
            message = f"--sandbox on cannot be kept: {error.message}."
            raise BadInput(error.code, message, error.hint or "Use --sandbox auto.") from None
        own = _ON_MACOS * (sys.platform == "darwin" and "claude" in drivers)
        control.note(f"{_NOT_CONFINED}: {error.message}.{own} {error.hint}".strip())
        return None

    from dispatcher.run.sandbox.sandbox import Sandbox, repository_here

    _check_paths(config)
    sandbox = Sandbox(program, config, agents, workspace.root / "sandbox", workspace.stores)
    if config.sandbox == "auto" and None in drivers:
        control.note("Plain commands are not confined without --sandbox on. Their checks are.")
    if config.land and (unconfined := _unconfined_drivers(repository_here())):
        control.note(unconfined, is_news=False)
    return sandbox


def check_sandbox(config: Config) -> Check:
    from dispatcher.run.sandbox.sandbox import hidden_files, repository_here, withheld

    if config.sandbox == "off":
        return Check("sandbox", "warning", f"{_NOT_CONFINED}: the sandbox is switched off.")
    try:
        program = working_bubblewrap()
    except BadInput as error:
        message = f"{_NOT_CONFINED}: {error.message}.{_ON_MACOS * (sys.platform == 'darwin')}"
        if config.sandbox == "on":
            return Check("sandbox", "failed", message, error.hint, error.code)
        return Check("sandbox", "warning", message, error.hint)
    works = f"{program} works, and confines a run that has --with or --sandbox on."
    repository = repository_here()
    message = f"{works} {_unconfined_drivers(repository)}".strip()
    return Check("sandbox", "ok", message, withheld(config, hidden_files(repository)))


def _unconfined_drivers(repository: Repository | None) -> str:
    """Git LFS is left out, since it runs no file of the worktree's."""
    keys = repository.drivers() if repository else {}
    if not (names := sorted({key.rpartition(".")[0] for key in keys} - {"filter.lfs"})):
        return ""
    return (
        f"warp's own git runs these in worktrees, and they are not confined: {', '.join(names)}. "
        "If one runs a file of the project, it runs the agent's version."
    )


def _check_paths(config: Config) -> None:
    for name in ("sandbox_read", "sandbox_write"):
        for path in getattr(config, name):
            if not os.path.exists(os.path.expanduser(path)):
                message = f"{flag(name)} names {path}, which does not exist."
                raise BadInput("bad_usage", message, "Make it first, or mend the path.")
