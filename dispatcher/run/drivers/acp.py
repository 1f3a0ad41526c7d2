"""Any agent that speaks the Agent Client Protocol."""

from collections.abc import Sequence
from pathlib import Path

from dispatcher.extras import need_extra
from dispatcher.run.agent import startable
from dispatcher.run.attempt import Attempt
from dispatcher.run.drivers.program import Program, Start
from dispatcher.run.drivers.transcript import Transcript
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
        import dispatcher.run.drivers.acp_client  # noqa: F401  (slow, so not on the run's loop)

        return f"The agent is at {self._command[0]}."

    async def ask(
        self, attempt: Attempt, prompt: str, start: Start | None, transcript: Transcript
    ) -> None:
        from dispatcher.run.drivers.acp_client import AcpClient

        client = AcpClient(transcript, attempt.directory, self.verify)
        async with attempt.spawn(self._command) as process:
            await client.converse(process, prompt, start)
