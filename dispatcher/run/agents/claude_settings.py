"""Claude Code's settings and trust, which it ties to the path of the user's checkout."""

import contextlib
import json
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dispatcher.git.pool import worktree_around
from dispatcher.run.agents import claude_hook
from dispatcher.run.agents.belongings import claude_home, scripts_named_in, values_of
from dispatcher.run.agents.local_settings import LocalSettings
from dispatcher.run.process.command import Belongings

Json = dict[str, Any]

FREE_TOOLS = ("Bash", "Edit", "Write", "mcp__warp")
"""Those that an agent has in the sandbox, but for what the user's rules deny or ask about."""
_SHARED, _LOCAL = ".claude/settings.json", ".claude/settings.local.json"
_TRUST = "hasTrustDialogAccepted"
# The tools that a sandbox holds, by the name that a rule has for them.
_CONFINED = {
    "Bash": ("Bash",),
    "Read": ("Read",),
    "Edit": ("Edit", "Write", "NotebookEdit"),
    "WebFetch": ("WebFetch",),
}


class ClaudeSettings:
    """As they stand for the checkout, and as they are to stand for an agent's directory."""

    def __init__(self, local: LocalSettings, directory: Path, words: Sequence[str]) -> None:
        self._top, self._start = top, start = local.top, local.start
        self._directory, self._worktree = directory, worktree_around(directory)
        self._state = _read(_state_file())
        self._user = _read(claude_home() / "settings.json")
        self._project = [_read(it / name) for it in {top, start} for name in (_SHARED, _LOCAL)]
        self._given = _given(words)

    def allowed_by_project(self) -> list[str]:
        """Claude Code leaves these out in a folder that it does not trust, as a worktree is."""
        return _rules(self._project, "allow") if self._worktree and self._is_trusted() else []

    def asked_about(self) -> set[str]:
        """The tools of which the user wants to decide some calls, as nobody is there to do."""
        rules = _rules([self._user, *self._project, self._given], "ask")
        return {rule.partition("(")[0] for rule in rules}

    def local_files(self) -> dict[str, bytes]:
        """Local settings that have the deny rules which the worktree's commit lacks."""
        files: dict[str, bytes] = {}
        if (worktree := self._worktree) is None:
            return files
        for folder in {self._top, self._start}:
            inside = folder.relative_to(self._top)
            committed = _rules([_read(worktree / inside / _SHARED)], "deny")
            lacking = [
                it for it in _rules([_read(folder / _SHARED)], "deny") if it not in committed
            ]
            if lacking:
                local = _read(folder / _LOCAL)
                denied = {"deny": [*_rules([local], "deny"), *lacking]}
                local["permissions"] = _part(local, "permissions") | denied
                files[str(inside / _LOCAL)] = json.dumps(local).encode()
        return files

    def in_sandbox(self, own: Belongings, free: bool) -> Belongings:
        """With copies of the user's files, in which its directory stands for the checkout."""
        projects = _part(self._state, "projects")
        project = _part(projects, str(self._top)) | _part(projects, str(self._start))
        project[_TRUST] = self._is_trusted()
        directories = (self._directory, self._worktree or self._top)
        state = self._state | {"projects": {str(each): project for each in directories}}
        files = {_state_file(): json.dumps(state)}
        if free:
            files[claude_home() / "settings.json"] = json.dumps(self._asking_nothing())
        servers = json.dumps([self._state.get("mcpServers"), project.get("mcpServers")])
        return replace(
            own,
            files={path: text.encode() for path, text in files.items()},
            scripts=(*own.scripts, *scripts_named_in(servers + json.dumps(self._project))),
        )

    def _asking_nothing(self) -> Json:
        """Claude Code asks before it edits files such as .pre-commit-config.yaml, whatever is
        allowed, so a hook says yes. It does not for a tool that the user wants to be asked about.
        """
        asked = self.asked_about()
        tools = [tool for group in _CONFINED.values() if not asked & set(group) for tool in group]
        hooks = _part(self._user, "hooks")
        ours = [{"matcher": "|".join(tools), "hooks": [hook_command()]}] if tools else []
        theirs = hooks.get("PermissionRequest") or []
        allowed = {"allow": [*_rules([self._user], "allow"), *FREE_TOOLS]}
        # The sandbox of its own would fail inside this one.
        return self._user | {
            "permissions": _part(self._user, "permissions") | allowed,
            "hooks": hooks | {"PermissionRequest": [*theirs, *ours]},
            "sandbox": _part(self._user, "sandbox") | {"enabled": False},
        }

    def _is_trusted(self) -> bool:
        projects = _part(self._state, "projects")
        folders = (self._start, *self._start.parents)
        return any(_part(projects, str(folder)).get(_TRUST) is True for folder in folders)


def hook_command(*words: str) -> Json:
    script = shlex.join([sys.executable, "-I", "-S", claude_hook.__file__, *words])
    return {"type": "command", "command": script}


def _state_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")


def _given(words: Sequence[str]) -> Json:
    for value in values_of("--settings", words)[-1:]:
        return _parsed(value.encode()) or _read(Path(value))
    return {}


def _rules(settings: Sequence[Json], kind: str) -> list[str]:
    lists = (_part(each, "permissions").get(kind) for each in settings)
    return [str(rule) for each in lists if isinstance(each, list) for rule in each]


def _part(settings: Json, name: str) -> Json:
    part = settings.get(name)
    return part if isinstance(part, dict) else {}


def _read(file: Path) -> Json:
    with contextlib.suppress(OSError):
        return _parsed(file.read_bytes()) if file.is_file() else {}
    return {}


def _parsed(data: bytes) -> Json:
    with contextlib.suppress(ValueError, RecursionError):
        return _part({"": json.loads(data)}, "")
    return {}
