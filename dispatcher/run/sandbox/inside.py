"""warp's own commands inside the sandbox. The store is hidden, so they fill in the result file."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dispatcher import locks
from dispatcher.files import write_whole
from dispatcher.run.result_file import convert_result, read_result
from events.errors import BadInput, Refused
from events.replies import Pending, Standing

VARIABLE = "WARP_SANDBOX"
COMMANDS = ("add", "ask", "complete", "release")
# Codex gives an MCP server none of its variables, so links say the same.
_SIGNS = {"WARP_RESULT": Path("/run/warp/result"), "WARP_TICKET": Path("/run/warp/ticket")}


def signs(environment: Mapping[str, str]) -> dict[Path, str]:
    """The links by which `ResultClient.by_signs` finds a command's attempt."""
    return {link: environment[name] for name, link in _SIGNS.items() if environment.get(name)}


class ResultClient:
    """It answers as `Client` does for a ticket that a run has claimed."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        if not environment.get("WARP_RESULT"):
            raise out_of_reach()
        self.ticket = environment.get("WARP_TICKET", "")  # a priming turn has none
        self._file = Path(environment["WARP_RESULT"])

    @classmethod
    def by_signs(cls) -> "ResultClient | None":
        found = {name: os.readlink(link) for name, link in _SIGNS.items() if link.is_symlink()}
        return cls(found) if found else None

    def complete(self, ticket: str, *, next: bool = False, **report: Any) -> Pending:
        self._say(ticket, report | {"status": "done"})
        return Pending(ticket, None, None, None)

    def ask(self, ticket: str, question: str, **spending: Any) -> Standing:
        if not question.strip():
            raise BadInput("bad_input", "The question is empty.")
        self._say(ticket, spending | {"question": question})
        return Standing(ticket, "claimed")

    def release(
        self, ticket: str, *, failed: bool = False, force: bool = False, **report: Any
    ) -> Standing:
        self._say(ticket, report | {"status": "failed" if failed else "released"})
        return Standing(ticket, "claimed")

    def add(
        self,
        title: str,
        *,
        parent: str | None = None,
        body: str = "",
        after: Sequence[str] = (),
        **others: Any,
    ) -> str:
        """A subtask of its own ticket, or else a follow-up. Its title stands for its id."""
        if given := [name for name, value in others.items() if value or type(value) is int]:
            message = f"In the sandbox, a new ticket cannot be given {' or '.join(given)}."
            raise BadInput("bad_usage", message, "Say so in its body.")
        ticket = {"title": title, "body": body, "after": list(after)}
        self._say(self.ticket, {"subtasks" if parent == self.ticket else "follow_ups": [ticket]})
        return title

    def _say(self, ticket: str, fields: dict[str, Any]) -> None:
        if not self.ticket:
            raise out_of_reach()
        if ticket != self.ticket:
            message = f"In the sandbox you can speak only for {self.ticket}."
            raise Refused("not_claimant", message)
        fields = {
            name: it for name, it in fields.items() if name != "claim" and it not in (None, "")
        }
        if faults := convert_result(fields, "").faults:
            raise BadInput("bad_input", " ".join(faults.values()))
        with locks.exclusively(self._file.parent):
            earlier = read_result(self._file)
            written = {} if earlier.is_unreadable else json.loads(earlier.text.strip() or "{}")
            for name, value in fields.items():
                is_more = isinstance(value, list) and isinstance(written.get(name), list)
                written[name] = written[name] + value if is_more else value
            write_whole(self._file, json.dumps(written).encode())


def out_of_reach() -> BadInput:
    return BadInput(
        "in_sandbox",
        "The queue cannot be reached from inside the sandbox.",
        f"An agent can use these for its own ticket: warp {', '.join(COMMANDS)}.",
    )
