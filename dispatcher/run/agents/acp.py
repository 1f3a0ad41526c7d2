"""Any agent that speaks the Agent Client Protocol."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

from dispatcher.extras import need_extra
from dispatcher.run.agent import startable
from dispatcher.run.agents.belongings import belongings_of
from dispatcher.run.agents.claude_settings import ClaudeSettings
from dispatcher.run.agents.codex import trust_of_the_checkout
from dispatcher.run.agents.program import Call, Program
from dispatcher.run.agents.transcript import Transcript
from dispatcher.run.process.command import Belongings
from dispatcher.run.process.launcher import Launcher
from events.errors import BadInput

# The protocol's kind for each of Claude Code's tools. Those of MCP servers are "other".
_KINDS = {"Bash": "execute", "Read": "read", "WebFetch": "fetch", "WebSearch": "fetch"}
_KINDS |= {"Edit": "edit", "Write": "edit", "NotebookEdit": "edit"}


class Acp(Program):
    can_move = False  # some agents go on working in a session's first directory

    def __init__(
        self, words: Sequence[str] = (), verify: str | None = None, own_sandbox: bool = False
    ) -> None:
        super().__init__(words, verify, own_sandbox)
        self.name = self.title = Path(words[0]).name if words else "acp"
        self._first_start, self._has_started = asyncio.Lock(), False

    def check(self) -> str:
        """Its login can be asked about only in a session, so the first attempt does that, free."""
        if not self.words:
            hint = "Name it after --, as in `--with acp -- claude-agent-acp`."
            raise BadInput("bad_input", "--with acp needs the agent's command.", hint)
        need_extra("acp", "--with acp")
        self._command = startable(self.words)
        import dispatcher.run.agents.acp_client  # noqa: F401  (slow, so not on the run's loop)

        return f"The agent is at {self._command[0]}."

    async def ask(self, launcher: Launcher, call: Call, transcript: Transcript) -> None:
        from dispatcher.run.agents.acp_client import AcpClient

        directory, is_confined = call.command.directory, launcher.sandbox is not None
        command, local_files = call.command.running(*self._command), {}
        # An adapter may be started by another program, as in `npx claude-agent-acp`.
        named = " ".join(Path(word).name for word in self.words[:3])
        own = belongings_of(named, self.words[1:]) if is_confined else Belongings()
        for_a_person: set[str] = set()
        if "claude" in named:
            settings = ClaudeSettings(self.local_settings, directory, ())
            own, local_files = settings.in_sandbox(own, free=True), settings.local_files()
            for_a_person = {_KINDS.get(tool, "other") for tool in settings.asked_about()}
        elif "codex-acp" in named:
            trust = trust_of_the_checkout(self.local_settings, directory)
            command = command.running(*command.words, *trust)
        elif "opencode" in named and is_confined:  # only that folder outlasts the sandbox
            command = command.running(*command.words, OPENCODE_DB="storage/opencode.db")
        client = AcpClient(transcript, directory, self.verify, is_confined, for_a_person)
        with self.local_settings.lent(directory, local_files), contextlib.ExitStack() as alone:
            client.on_open = await self._turn_to_start(alone)
            async with launcher.spawn(command.of_agent(own)) as process:
                await client.converse(process, call.prompt, call.start, call.is_for_forks)

    async def _turn_to_start(self, alone: contextlib.ExitStack) -> Callable[[], None]:
        """Returns what to call once a session is open. Until then no other copy starts: two
        that make their database together fail."""

        def started() -> None:
            self._has_started = True
            alone.close()

        await self._first_start.acquire()
        alone.callback(self._first_start.release)
        if self._has_started:
            alone.close()
        return started
