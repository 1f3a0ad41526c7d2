"""Reading the JSON events that `claude -p` prints."""

import asyncio
import json
from typing import Any

from dispatcher.run.agents.transcript import Transcript
from dispatcher.run.agents.trouble import LONGEST_WAIT, Cause, Trouble, cause_of
from events.attempts import Usage

_EDITING = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_LOGIN_TRIES = 3  # it renews a stale token on the first, and would go on for three minutes
# As its Agent SDK does, we take a hook's calls on stdout. This one comes before each further turn.
_HOOKS = {"PostToolBatch": [{"hookCallbackIds": ["next-turn"]}]}


class ClaudeEvents:
    is_between_turns = False  # it asks before each turn, so it need not be killed

    def __init__(self, transcript: Transcript) -> None:
        self.finished = False
        self._transcript = transcript
        self._stop = False
        self._error = ""
        self._retry_at: int | None = None
        self._counted: set[str] = set()
        self._billed: list[dict[str, Any]] = []
        self._stdin: asyncio.StreamWriter | None = None

    def begin(self, prompt: str, stdin: asyncio.StreamWriter) -> None:
        self._stdin = stdin
        hooks = {"subtype": "initialize", "hooks": _HOOKS}
        self._send(type="control_request", request_id="hooks", request=hooks)
        self._send(type="user", message={"role": "user", "content": prompt})

    def poll(self, stderr: str) -> bool:
        return self._stop

    def take(self, event: dict[str, Any]) -> None:
        own = not event.get("parent_tool_use_id")  # and not a sub-agent's
        match event["type"], event.get("subtype"):
            case "system", "init":
                self._transcript.session = event["session_id"]
            case "system", "api_retry":
                self._retrying(event)
            case "system", "compact_boundary":
                self._transcript.log("The conversation was compacted.")
            case "rate_limit_event", _:
                limit = event["rate_limit_info"]
                rejected = limit["status"] == "rejected" and limit.get("resetsAt")
                self._retry_at = round(limit["resetsAt"] * 1000) if rejected else None
            case "stream_event", _ if own:
                self._streaming(event["event"])
            case "assistant", _ if "error" in event:
                self._error = event["error"]
            case "assistant", _:
                self._count(event["message"], own)
                for block in event["message"]["content"]:
                    self._block(block, own)
            case "user", _ if isinstance(event["message"]["content"], list):
                self._results(event, own)
            case "result", _:
                self._end(event)
            case "control_request", _:
                self._answer(event)

    def _send(self, **message: object) -> None:
        if self._stdin is not None:
            self._stdin.write(json.dumps(message).encode() + b"\n")

    def _answer(self, event: dict[str, Any]) -> None:
        """It waits for an answer to whatever it asks."""
        answer: dict[str, object] = {"subtype": "error", "error": "Nobody is here to answer."}
        if event["request"]["subtype"] == "hook_callback":
            self._transcript.was_stopped |= bool(self._transcript.must_stop())
            going_on = {"continue": not self._transcript.was_stopped}
            answer = {"subtype": "success", "response": going_on}
        self._send(type="control_response", response=answer | {"request_id": event["request_id"]})

    def _streaming(self, event: dict[str, Any]) -> None:
        transcript = self._transcript
        if event["type"] == "message_start":
            self._count(event["message"], own=True)
        elif event["type"] == "message_delta":
            output = event["usage"]["output_tokens"]
            transcript.spend(Usage(output=output - transcript.turns[-1].output), transcript.model)
            transcript.end_turn(output)

    def _count(self, message: dict[str, Any], own: bool) -> None:
        """Each block of a message repeats its usage."""
        if message["id"] in self._counted:
            return
        self._counted.add(message["id"])
        counts = message["usage"]
        usage = Usage(
            input=counts["input_tokens"],
            output=counts["output_tokens"],
            cache_read=counts.get("cache_read_input_tokens") or 0,
            cache_write=counts.get("cache_creation_input_tokens") or 0,
        )
        for_an_hour = (counts.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        self._transcript.spend(usage, message["model"], for_an_hour)
        if not own:
            self._transcript.on_turn()
        else:
            self._transcript.model = message["model"]
            self._transcript.turn(usage.total - usage.output, usage.cache_read, usage.output)

    def _block(self, block: dict[str, Any], own: bool) -> None:
        transcript = self._transcript
        if block["type"] == "text" and own:
            transcript.said(block["text"])
        elif block["type"] == "tool_use":
            name, subject = block["name"], _subject(block["input"])
            transcript.log_tool(name, subject)
            if name in _EDITING:
                transcript.edit()
            elif name == "Bash":
                transcript.ran(subject)
            elif name == "Read":
                transcript.files.add(subject)

    def _results(self, event: dict[str, Any], own: bool) -> None:
        for block in event["message"]["content"]:
            if block["type"] == "tool_result" and own and block.get("is_error"):
                self._transcript.log_error(str(block.get("content", "")))

    def _retrying(self, event: dict[str, Any]) -> None:
        transcript, seconds = self._transcript, event["retry_delay_ms"] / 1000
        message = f"the provider answered {event['error_status'] or 'nothing'} ({event['error']})"
        transcript.log_error(f"{message}; trying again in {seconds:.0f} s")
        cause = cause_of(event["error"])
        if cause is Cause.ACCOUNT and event["attempt"] >= _LOGIN_TRIES:
            transcript.trouble, self._stop = Trouble(cause, message), True
        elif seconds > LONGEST_WAIT:
            transcript.trouble = Trouble(Cause.LIMIT, message, transcript.after(seconds))
            self._stop = True

    def _end(self, result: dict[str, Any]) -> None:
        transcript, self.finished = self._transcript, True
        if self._stdin is not None:  # or it would wait for another prompt
            self._stdin.write_eof()
            self._stdin = None
        # `total_cost_usd` counts earlier calls too, and the turns leave out compaction.
        self._billed += result.get("model_usage_since_last_result", {}).values()
        if self._billed:
            transcript.cost_usd = sum(model["costUSD"] for model in self._billed)
            transcript.usage = Usage(
                input=sum(model["inputTokens"] for model in self._billed),
                output=sum(model["outputTokens"] for model in self._billed),
                cache_read=sum(model["cacheReadInputTokens"] for model in self._billed),
                cache_write=sum(model["cacheCreationInputTokens"] for model in self._billed),
            )
        for denial in result.get("permission_denials", ()):
            name, given = denial["tool_name"], denial["tool_input"]
            if name == "AskUserQuestion":
                transcript.question = "\n".join(each["question"] for each in given["questions"])
            else:
                transcript.denied.append(f"{name}({_subject(given)})")
        if result["is_error"]:  # `subtype` says "success" all the same
            message = result.get("result") or "; ".join(result.get("errors") or [result["subtype"]])
            status = f"status {result.get('api_error_status')}"
            cause = cause_of(message, self._error, result.get("terminal_reason"), status)
            retry_at = self._retry_at if cause is Cause.LIMIT else None
            transcript.trouble = Trouble(cause, message, retry_at)


def _subject(given: dict[str, Any]) -> str:
    """What a tool is called on."""
    names = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description")
    return next((str(given[name]) for name in names if name in given), "")
