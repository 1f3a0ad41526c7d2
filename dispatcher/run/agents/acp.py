"""Any agent that speaks the Agent Client Protocol."""

from collections.abc import Sequence
from pathlib import Path

from dispatcher.extras import need_extra
from dispatcher.run.agent import startable
from dispatcher.run.agents.program import Call, Program
from dispatcher.run.agents.transcript import Transcript
from dispatcher.run.process.launcher import Launcher
from events.errors import BadInput


class Acp(Program):
    def __init__(self, words: Sequence[str] = (), verify: str | None = None) -> None:
        super().__init__(words, verify)
        self.name = self.title = Path(words[0]).name if words else "acp"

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

        client = AcpClient(transcript, call.command.directory, self.verify)
        async with launcher.spawn(call.command.running(*self._command)) as process:
            await client.converse(process, call.prompt, call.start)
