"""Claude Code, through `claude -p` and its stream of JSON events."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from dispatcher.run.agents.belongings import belongings_of
from dispatcher.run.agents.claude_events import ClaudeEvents
from dispatcher.run.agents.claude_settings import FREE_TOOLS, ClaudeSettings, hook_command
from dispatcher.run.agents.program import Call, Program, Start, converse, locate, output_of
from dispatcher.run.agents.shell import granted_by
from dispatcher.run.agents.transcript import Transcript
from dispatcher.run.process.command import Belongings
from dispatcher.run.process.launcher import Launcher
from events.errors import BadInput

# Every turn pays for every tool's description. ToolSearch keeps the rare ones, and those of MCP
# servers, out of the context until they are needed.
_TOOLS = ("Bash", "Read", "Edit", "Write", "ToolSearch", "NotebookEdit", "WebFetch", "WebSearch")
_TOOLS_FOR_FOLDERS = {"Skill": ".claude/skills", "Agent": ".claude/agents"}
# A rule ends at any ")", and what follows is read as more rules. "*" is a wildcard, and matches
# nothing if it is escaped. No rule matches a whole pipeline, or what the shell would expand.
_NOT_FOR_A_RULE = re.compile(r"[()*\\|$`\n]")
_ANY_COMMAND = ["--allowedTools", ",".join(FREE_TOOLS)]
_OWN_SANDBOX = {
    "enabled": True,
    "failIfUnavailable": True,
    "autoAllowBashIfSandboxed": True,
    "allowUnsandboxedCommands": False,
}


class Claude(Program):
    name = "claude"
    title = "Claude Code"
    how_to_allow = "To allow it, end the run's command with: -- --allowedTools RULE"

    def check(self) -> str:
        path = locate("claude", "Install it with `npm install -g @anthropic-ai/claude-code`.")
        status = output_of(path, "auth", "status").stdout
        if re.search(r'"loggedIn":\s*false', status) and not self.given("--settings"):
            hint = "Run `claude auth login`, or set ANTHROPIC_API_KEY."
            raise BadInput("no_login", "Claude Code is not logged in.", hint)
        return f"Claude Code is at {path}, and has a login."

    async def ask(self, launcher: Launcher, call: Call, transcript: Transcript) -> None:
        directory, own = call.command.directory, Belongings()
        settings = ClaudeSettings(self.local_settings, directory, self.words)
        if launcher.sandbox is None:
            permissions = self.narrow_permissions(settings.allowed_by_project())
        else:
            is_free = not self.given("--permission-mode")
            own = settings.in_sandbox(belongings_of(self.name, self.words), is_free)
            permissions = _ANY_COMMAND if is_free else self.narrow_permissions()
        with self.local_settings.lent(directory, settings.local_files()):
            words = self.command(directory, call.start, permissions)
            command = call.command.running(*words).of_agent(own)
            await converse(launcher, command, call.prompt, ClaudeEvents(transcript), transcript)

    def narrow_permissions(self, rules: Sequence[str] = ()) -> list[str]:
        """The flags that let it run the check. One that no rule can spell is allowed by a hook."""
        check, settings = self.verify or "", dict[str, object]()
        plain = [command for command in granted_by(check) if not _NOT_FOR_A_RULE.search(command)]
        flags = [word for command in plain for word in ("--allowedTools", f"Bash({command})")]
        if _NOT_FOR_A_RULE.search(check):
            hook = {"matcher": "Bash", "hooks": [hook_command(check.strip())]}
            settings["hooks"] = {"PreToolUse": [hook]}
        if rules:
            settings["permissions"] = {"allow": rules}
        if self.own_sandbox:
            settings["sandbox"] = _OWN_SANDBOX
        return [*flags, "--settings", json.dumps(settings)] if settings else flags

    def command(
        self, directory: Path, start: Start | None, permissions: Sequence[str]
    ) -> list[str]:
        command = ["claude", "-p", "--output-format", "stream-json", "--verbose"]
        command += ["--input-format", "stream-json"]
        command += ["--include-partial-messages"]  # only these give a turn's output tokens
        if not self.given("--permission-mode", "--dangerously-skip-permissions"):
            command += ["--permission-mode", "acceptEdits"]
        if not self.given("--tools"):
            used = [tool for tool, f in _TOOLS_FOR_FOLDERS.items() if (directory / f).is_dir()]
            command += ["--tools", ",".join([*_TOOLS, *used])]
        command += permissions
        if start is not None:
            command += ["--resume", start.session]
            command += ["--fork-session"] if start.shared else []
        return [*command, *self.words]
