"""Codex's session files, one JSON record a line. They hold what `codex exec` does not print."""

import contextlib
import json
import os
import re
from pathlib import Path
from typing import Any

from dispatcher.run.agents.transcript import Transcript
from events.attempts import Usage
from events.values import Millis

# No event tells of a command that a rule forbids. Only the tool's output does.
_REFUSED = re.compile(
    r"(?:Script error:\n)?exec_command failed.*?Rejected\(\W*?`(?:\S+ -l?c '?)?(.+?)'?` rejected"
)


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def find(session: str, home: Path | None = None) -> Path | None:
    return next((home or codex_home()).glob(f"sessions/*/*/*/rollout-*-{session}.jsonl"), None)


class SessionFile:
    """Follows the file of the transcript's session as it grows."""

    def __init__(self, transcript: Transcript, home: Path | None = None) -> None:
        """`home` holds the folder `sessions`, if Codex's own folder does not."""
        self._home = home
        self.resets_at: Millis | None = None
        """When the usage limits that are used up will all have ended."""
        self._transcript = transcript
        self._path: Path | None = None
        self._offset = 0
        # A tool may end before its turn's usage is written, but its output comes after both.
        self._finished_tools: list[dict[str, Any]] = []
        self._running: set[str] = set()
        self._is_counted = True  # all that the model has said
        self._called_a_tool = self._was_just_counted = self._has_usage_records = False

    @property
    def is_between_turns(self) -> bool:
        """If its tools ended first, the next request is about to go out, or has only just."""
        is_now = bool(self._running) or self._was_just_counted
        return self._is_counted and self._called_a_tool and is_now

    def skip_to_end(self, session: str) -> None:
        self._path = find(session, self._home)
        self._offset = self._path.stat().st_size if self._path else 0

    def read(self) -> None:
        self._was_just_counted = False
        if self._path is None and self._transcript.session:
            self._path = find(self._transcript.session, self._home)
        if self._path is None:
            return
        with contextlib.suppress(OSError), self._path.open("rb") as file:
            file.seek(self._offset)
            while (line := file.readline()).endswith(b"\n"):
                self._offset += len(line)
                with contextlib.suppress(ValueError, LookupError, TypeError):
                    record = json.loads(line)
                    self._take(record["type"], record["payload"])

    def _take(self, kind: str, payload: dict[str, Any]) -> None:
        transcript = self._transcript
        match kind, payload.get("type"):
            case "turn_context", _:
                transcript.model = payload["model"]
            case "token_usage_record", _:
                self._has_usage_records = True
                self._count(payload["usage"], payload.get("model") or transcript.model)
            case "event_msg", "item_completed":
                self._finished_tools.append(payload["item"])
            case "event_msg", "token_count":
                # Older versions give usage only here, and repeat it with news of the limits.
                if not (self._has_usage_records or self._is_counted) and payload["info"]:
                    self._count(payload["info"]["last_token_usage"], transcript.model)
                limits = [payload["rate_limits"][name] for name in ("primary", "secondary")]
                ends = [it["resets_at"] * 1000 for it in limits if it and it["used_percent"] >= 100]
                self.resets_at = max(ends, default=None)
            case "response_item", "message" if payload["role"] == "assistant":
                self._is_counted, self._called_a_tool = False, bool(self._running)
            case "response_item", "function_call" | "custom_tool_call":
                self._running.add(payload["call_id"])
                self._is_counted, self._called_a_tool = False, True
                if "request_user_input" in payload["name"]:
                    asked = json.loads(payload["arguments"])["questions"]
                    questions = (it.get("question") or it["title"] for it in asked)
                    transcript.question = "\n".join(questions)
            case "response_item", "function_call_output" | "custom_tool_call_output":
                self._running.discard(payload.get("call_id", ""))
                self._note_tools()
                self._note_refusals(payload["output"])

    def _count(self, counts: dict[str, int], model: str) -> None:
        sent, cached = counts["input_tokens"], counts["cached_input_tokens"]
        written, output = counts.get("cache_write_input_tokens", 0), counts["output_tokens"]
        usage = Usage(
            input=sent - cached - written, output=output, cache_read=cached, cache_write=written
        )
        self._is_counted = self._was_just_counted = True
        self._transcript.spend(usage, model)
        self._transcript.turn(sent, cached, output)

    def _note_tools(self) -> None:
        while self._finished_tools:
            item = self._finished_tools.pop(0)
            if item["type"] == "FileChange":
                self._transcript.edit()
            elif item["type"] == "CommandExecution":
                self._transcript.ran(item["command"][-1])

    def _note_refusals(self, output: str | list[dict[str, str]]) -> None:
        texts = [output] if isinstance(output, str) else [it.get("text", "") for it in output]
        self._transcript.denied += [found[1] for found in map(_REFUSED.match, texts) if found]
