"""Codex, through `codex exec` and its stream of JSON events."""

import json
import os
import re
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from dispatcher.git.pool import worktree_around
from dispatcher.run.agents import codex_hold
from dispatcher.run.agents.belongings import belongings_of
from dispatcher.run.agents.codex_events import CodexEvents
from dispatcher.run.agents.codex_sessions import SessionFile, codex_home
from dispatcher.run.agents.local_settings import LocalSettings
from dispatcher.run.agents.program import Call, Program, Start, converse, locate, output_of
from dispatcher.run.agents.scratch_copy import copy_around
from dispatcher.run.agents.transcript import Transcript
from dispatcher.run.agents.trouble import Cause, Trouble
from dispatcher.run.process.launcher import Launcher
from events.errors import BadInput

_OWN_PERMISSIONS = (
    "-s",
    "--sandbox",
    "--approve-for-me",
    "--dangerously-bypass-approvals-and-sandbox",
)
# Every turn would pay for the sub-agents' tools, and their spending is in no file that we read.
_NO_SUB_AGENTS = ("-c", "agents.enabled=false")
# Codex obeys a provider's Retry-After however long it is. Only this log says for how long.
_RETRY_LOG = "codex_core::responses_retry=warn"


class Codex(Program):
    name = "codex"
    title = "Codex"
    _lean: tuple[str, ...] = ()
    _can_be_held = False

    def check(self) -> str:
        path = locate("codex", "Install it with `npm install -g @openai/codex`.")
        if not self.given("-p", "--profile", "-c", "--config", "--oss", "--ignore-user-config"):
            _check_login(path)
        if output_of(path, *_NO_SUB_AGENTS, "features", "list").returncode == 0:
            self._lean = _NO_SUB_AGENTS  # it refuses a setting that it does not know
        version = re.findall(r"\d+", output_of(path, "--version").stdout)
        self._can_be_held = tuple(map(int, version)) >= codex_hold.SINCE
        return f"Codex is at {path}, and has a login."

    async def ask(self, launcher: Launcher, call: Call, transcript: Transcript) -> None:
        start = call.start
        directory, sandbox = call.command.directory, launcher.sandbox
        session = SessionFile(transcript, sandbox.conversations / self.name if sandbox else None)
        if start is not None and not start.shared:
            session.skip_to_end(start.session)
        logs = ",".join(filter(None, [os.environ.get("RUST_LOG"), _RETRY_LOG]))
        words = self.command(directory, start, is_confined=sandbox is not None)
        events = CodexEvents(transcript, session)
        if transcript.has_a_budget and self._can_be_held:
            words[2:2] = codex_hold.flags()
            result_file = Path(call.command.environment["WARP_RESULT"])
            events = CodexEvents(transcript, session, partial(codex_hold.release, result_file))
        command = call.command.running(*words, RUST_LOG=logs)
        if sandbox is not None:
            command = command.of_agent(belongings_of(self.name, self.words))
        try:
            with self.local_settings.lent(directory, {}):
                await converse(launcher, command, call.prompt, events, transcript)
        finally:
            session.read()
        if transcript.trouble and transcript.trouble.cause is Cause.LIMIT and session.resets_at:
            transcript.trouble = Trouble(Cause.LIMIT, transcript.trouble.message, session.resets_at)

    def command(self, directory: Path, start: Start | None, is_confined: bool = False) -> list[str]:
        # Without -C, a thread goes on in the directory where it began.
        command = ["codex", "exec", "--json", "-C", str(directory), *self._lean]
        if not self.given(*_OWN_PERMISSIONS):
            # Inside warp's sandbox, its own fails every command or breaks installers.
            mode = "danger-full-access" if is_confined else "workspace-write"
            command += ["--sandbox", mode, "-c", "approval_policy=never"]
        command += trust_of_the_checkout(self.local_settings, directory)
        if not self.given("--skip-git-repo-check"):
            command += ["--skip-git-repo-check"]
        command += self.words
        if start is not None:
            command += ["fork" if start.shared else "resume", start.session]
        return [*command, "-"]


def trust_of_the_checkout(local: LocalSettings, directory: Path) -> list[str]:
    """The words that give a worktree or a copy the checkout's trust, for its project settings."""
    if (worktree := worktree_around(directory) or copy_around(directory)) is None:
        return []
    projects = _settings().get("projects", {})
    levels = (projects.get(str(it), {}).get("trust_level") for it in (local.start, local.top))
    if (level := next(filter(None, levels), None)) not in ("trusted", "untrusted"):
        return []
    # A JSON string is one in TOML too.
    folder = json.dumps(str(worktree), ensure_ascii=False)
    return ["-c", f'projects={{{folder}={{trust_level="{level}"}}}}']


def _settings() -> dict[str, Any]:
    try:
        return tomllib.loads((codex_home() / "config.toml").read_text())
    except (OSError, ValueError):
        return {}


def _check_login(path: str) -> None:
    """`codex login status` knows nothing of a provider that config.toml defines."""
    settings = _settings()
    if (provider := settings.get("model_provider", "openai")) != "openai":
        key = settings.get("model_providers", {}).get(provider, {}).get("env_key")
        if key and not os.environ.get(key):
            message = f"Codex has no key for its provider {provider}."
            raise BadInput("no_login", message, f"Set {key}.")
    elif not os.environ.get("CODEX_API_KEY") and output_of(path, "login", "status").returncode:
        hint = "Run `codex login`, or set CODEX_API_KEY."
        raise BadInput("no_login", "Codex is not logged in.", hint)
