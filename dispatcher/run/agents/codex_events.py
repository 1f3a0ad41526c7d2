"""Reading the JSON events that `codex exec` prints."""

import asyncio
import re
from collections.abc import Callable
from typing import Any

from dispatcher.run.agents.codex_sessions import SessionFile
from dispatcher.run.agents.transcript import Transcript
from dispatcher.run.agents.trouble import LONGEST_WAIT, Cause, Trouble, cause_of

_RETRY_DELAY = re.compile(r"responses_retry: .* delay=([\d.]+)s")


class CodexEvents:
    """The log and the ending. What each turn read and cost is only in the session's file."""

    def __init__(
        self,
        transcript: Transcript,
        session: SessionFile,
        release: Callable[[], None] = lambda: None,
    ) -> None:
        """`release` lets the tools that are held go ahead."""
        self.finished = False
        self._transcript, self._session, self._release = transcript, session, release
        self._retrying = ""

    @property
    def is_between_turns(self) -> bool:
        return self._session.is_between_turns

    def begin(self, prompt: str, stdin: asyncio.StreamWriter) -> None:
        stdin.write(prompt.encode())
        stdin.write_eof()

    def poll(self, stderr: str) -> bool:
        transcript = self._transcript
        self._session.read()
        if self.is_between_turns and not transcript.must_stop():
            self._release()
        delays = _RETRY_DELAY.findall(stderr) if self._retrying else []
        if delays and (seconds := float(delays[-1])) > LONGEST_WAIT:
            transcript.trouble = Trouble(Cause.LIMIT, self._retrying, transcript.after(seconds))
        elif "waiting for network" in self._retrying:  # which it would do for ever
            transcript.trouble = Trouble(Cause.OUTAGE, self._retrying)
        else:
            return False
        return True

    def take(self, event: dict[str, Any]) -> None:
        transcript, self._retrying = self._transcript, ""
        match event["type"]:
            case "thread.started":
                transcript.session = event["thread_id"]
            case "item.started":
                self._started(event["item"])
            case "item.completed":
                self._completed(event["item"])
            case "error":
                self._retrying = event["message"]
                transcript.log_error(event["message"])
            case "turn.failed":
                message = event["error"]["message"]
                transcript.trouble = Trouble(cause_of(message), message)
            case "turn.completed":
                self.finished = True

    def _started(self, item: dict[str, Any]) -> None:
        if item["type"] == "command_execution":
            self._transcript.log_tool("Run", item["command"])
        elif item["type"] == "mcp_tool_call":
            self._transcript.log_tool(item["server"], item["tool"])

    def _completed(self, item: dict[str, Any]) -> None:
        transcript = self._transcript
        match item["type"]:
            case "agent_message":
                transcript.said(item["text"])
            case "file_change":
                transcript.log_tool("Edit", " ".join(each["path"] for each in item["changes"]))
            case "command_execution" if item["exit_code"]:
                transcript.log_error(item["aggregated_output"])
            case "error":
                transcript.log_error(item["message"])
