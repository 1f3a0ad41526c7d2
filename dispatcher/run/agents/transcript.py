"""What an agent program did in answer to one prompt, in the same form for every program."""

from collections.abc import Callable

from msgspec.structs import replace

from dispatcher.run.agents.context import Turn
from dispatcher.run.agents.prices import dollars
from dispatcher.run.agents.shell import words_of
from dispatcher.run.agents.trouble import Trouble
from dispatcher.run.budget import Spending
from dispatcher.secrets import Secrets, masked
from events.attempts import Usage
from events.values import Millis

_LINE = 200  # characters of a tool call in the log
_ERROR_LINES = 5


class Transcript:
    """It writes the readable log as it goes."""

    def __init__(
        self, write: Callable[[str], object], now: Callable[[], float], secrets: Secrets
    ) -> None:
        self.on_turn: Callable[[], object] = lambda: None
        self.must_stop: Callable[[], object] = lambda: False
        """Whether it may take no more turns."""
        self.has_a_budget = self.was_stopped = False
        self.session = ""
        self.can_fork = True
        self.model = ""
        self.turns: list[Turn] = []
        self.usage: Usage | None = None
        self.cost_usd: float | None = None
        self.session_cost = 0.0
        """What an ACP agent last gave as the cost of the whole session."""
        self.last_message = ""
        self.question = ""
        self.denied: list[str] = []
        self.trouble: Trouble | None = None
        self.edited = False
        self.files: set[str] = set()
        """What it read, among other words of its commands."""
        self._write, self._now, self.began = write, now, now()
        self._secrets = secrets

    @property
    def spending(self) -> Spending:
        tokens = self.usage.total if self.usage else sum(t.sent + t.output for t in self.turns)
        return Spending(self.cost_usd, tokens or None, self.usage)

    @property
    def has_counted_tokens(self) -> bool:
        return bool(self.spending.tokens_used)

    def log(self, line: str) -> None:
        self._write(line.rstrip() + "\n")

    def log_tool(self, name: str, subject: str) -> None:
        self.log(" ".join(masked(f"> {name} {subject}", self._secrets).split())[:_LINE])

    def log_error(self, output: str) -> None:
        for line in masked(output, self._secrets).strip().splitlines()[-_ERROR_LINES:]:
            self.log(f"  ! {line[:_LINE]}")

    def said(self, text: str) -> None:
        if text.strip():
            self.last_message = masked(text, self._secrets).strip()
            self.log(text)

    def ran(self, command: str) -> None:
        self.files.update(words_of(command))

    def edit(self) -> None:
        """The latest turn used a tool that edits files."""
        first, self.edited = not self.edited, True
        if first and self.turns:
            self.turns[-1] = replace(self.turns[-1], edits=True)

    def turn(self, sent: int, cached: int | None, output: int = 0) -> None:
        self.turns.append(Turn(sent=sent, cached=cached))
        self.end_turn(output)

    def end_turn(self, output: int) -> None:
        self.turns[-1] = replace(self.turns[-1], output=output, ended=self.after(-self.began))
        self.on_turn()

    def spend(self, usage: Usage, model: str, written_for_an_hour: int = 0) -> None:
        """Add one request, at its list price."""
        self.usage = usage + (self.usage or Usage())
        if (price := dollars(model, usage, written_for_an_hour)) is not None:
            self.cost_usd = (self.cost_usd or 0) + price

    def after(self, seconds: float) -> Millis:
        """The time, so many seconds from now."""
        return round((self._now() + seconds) * 1000)
