"""OpenAI's Responses API, as Codex uses it."""

import json
import re
import shlex
import time

from tests.standin.conversation import Block, Request
from tests.standin.tools import new_id

_UNBILLED = ("id", "internal_chat_message_metadata_passthrough")


def read(body):
    """The cache is automatic here: every block can end an entry."""
    blocks = [Block("base", [body.get("tools"), body.get("instructions")], cache_here=True)]
    for item in body["input"]:
        content = {name: value for name, value in item.items() if name not in _UNBILLED}
        text = "\n".join(part.get("text", "") for part in item.get("content") or [])
        if item.get("type", "").endswith("_output"):
            kind, text = "result", json.dumps(item["output"])
        elif item.get("role") == "developer" and blocks[-1].kind == "base":
            kind = "base"
        elif item.get("role") == "user" and not text.startswith(("<", "# AGENTS.md")):
            kind = "prompt"
        else:
            kind = "other"
        blocks.append(Block(kind, content, text, cache_here=True))
    offered = [body.get("tools"), [item.get("tools") for item in body["input"]]]
    return Request(
        model=body["model"],
        blocks=blocks,
        tools=set(re.findall(r'"name": "(\w+)"', json.dumps(offered))),
        directory=".",
    )


def output(request, answer):
    said = {"type": "message", "id": new_id("msg"), "role": "assistant"}
    text = [{"type": "output_text", "text": answer.text}]
    items = [{**said, "content": text}] if answer.text else []
    match answer.action, answer.arguments:
        case "read", [path]:
            name, given = "exec_command", {"cmd": f"cat {shlex.quote(path)}", "login": False}
        case "sh", [command]:
            name, given = "exec_command", {"cmd": command}
        case "write", [path, text]:
            name = "apply_patch"
            given = f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch"
        case "mcp", [tool, arguments]:
            name, given = f"mcp__warp__{tool}", json.loads(arguments)
        case _:
            return items
    if "exec" in request.tools:  # newer models call every tool from JavaScript
        name, given = "exec", f"text(await tools.{name}({json.dumps(given)}))"
    call = {"id": new_id("fc"), "call_id": new_id("call"), "name": name}
    if isinstance(given, str):
        return [*items, {**call, "type": "custom_tool_call", "input": given}]
    return [*items, {**call, "type": "function_call", "arguments": json.dumps(given)}]


def events(request, items, bill):
    sent = bill.cache_read + bill.cache_write
    usage = {
        "input_tokens": sent,
        "input_tokens_details": {
            "cached_tokens": bill.cache_read,
            "cache_write_tokens": bill.cache_write,
        },
        "output_tokens": bill.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": sent + bill.output,
    }
    response = {"id": new_id("resp")}
    yield {"type": "response.created", "response": response}
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def error(kind, until):
    """The status, headers and body. A list is a stream of events."""
    if kind == "too long":
        cause = {
            "code": "context_length_exceeded",
            "message": "Your input exceeds the context window of this model.",
        }
        return 200, {}, [{"type": "response.failed", "response": {"id": "r", "error": cause}}]
    wait = max(1, round(until - time.time()))
    exhausted = {
        "x-codex-primary-used-percent": 100,
        "x-codex-primary-window-minutes": 300,
        "x-codex-primary-reset-at": round(until),
    }
    status, headers, name, message = {
        "usage limit": (429, exhausted, "usage_limit_reached", "The usage limit is reached."),
        "rate limit": (429, {"retry-after": wait}, "rate_limit_exceeded", "Rate limit reached."),
        "overload": (529, {}, "server_is_overloaded", "Overloaded"),
        "bad key": (401, {}, "invalid_api_key", "Incorrect API key provided"),
        "no credit": (429, {}, "insufficient_quota", "You exceeded your current quota."),
    }[kind]
    cause = {"type": name, "code": name, "message": message, "resets_at": round(until)}
    return status, headers, {"error": cause}
