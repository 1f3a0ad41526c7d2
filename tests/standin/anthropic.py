"""Anthropic's Messages API, as Claude Code uses it."""

import json
import re
import time
import uuid

from tests.standin.conversation import Block, Request

_REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>", re.DOTALL)


def read(body):
    blocks = [Block("base", body.get("tools", []))]
    for part in _parts(body.get("system")):
        if not part["text"].startswith("x-anthropic-billing-header"):  # a header, not a prompt
            blocks.append(_block("base", "system", part))
    for message in body["messages"]:
        for part in _parts(message["content"]):
            spoken = message["role"] == "user" and _REMINDER.sub("", part.get("text", "")).strip()
            kind = "result" if part["type"] == "tool_result" else "prompt" if spoken else "other"
            blocks.append(_block(kind, message["role"], part))
    told = (block.text for block in blocks if block.kind != "result")
    directories = re.findall(r"orking directory: (/.*?)(?: \(was .*)?$", "\n".join(told), re.M)
    return Request(
        model=body["model"],
        blocks=blocks,
        tools={tool["name"] for tool in body.get("tools", [])},
        directory=directories[-1] if directories else ".",
    )


def _parts(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _block(kind, role, part):
    content = {name: value for name, value in part.items() if name != "cache_control"}
    text = part.get("text") or json.dumps(part.get("content", ""))
    return Block(kind, [role, content], text, cache_here="cache_control" in part)


def output(request, answer):
    items = [{"type": "text", "text": answer.text}] if answer.text else []
    match answer.action, answer.arguments:
        case "read", [path]:
            name, given = "Read", {"file_path": f"{request.directory}/{path}"}
        case "write", [path, text]:
            path = path if path.startswith("/") else f"{request.directory}/{path}"
            name, given = "Write", {"file_path": path, "content": text + "\n"}
        case "sh", [command]:
            name, given = "Bash", {"command": command}
        case "mcp", [tool, arguments]:
            name, given = f"mcp__warp__{tool}", json.loads(arguments)
        case _:
            return items
    return [*items, {"type": "tool_use", "id": _id("toolu"), "name": name, "input": given}]


def events(request, items, bill):
    usage = {
        "input_tokens": 0,
        "cache_read_input_tokens": bill.cache_read,
        "cache_creation_input_tokens": bill.cache_write,
        "output_tokens": 1,  # as in the real API, the count comes at the end
    }
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": request.model}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    for index, item in enumerate(items):
        if item["type"] == "text":
            empty, delta = {**item, "text": ""}, {"type": "text_delta", "text": item["text"]}
        else:
            empty = {**item, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(item["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = "tool_use" if items[-1]["type"] == "tool_use" else "end_turn"
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": stop},
        "usage": {"output_tokens": bill.output},
    }
    yield {"type": "message_stop"}


def error(kind, until):
    """The status, headers and body."""
    wait = {"retry-after": max(1, round(until - time.time()))}
    exhausted = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": round(until),
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "retry-after": 3600,  # with less, the program waits by itself
    }
    status, headers, name, message = {
        "usage limit": (429, exhausted, "rate_limit_error", "Your account's limit is reached."),
        "rate limit": (429, wait, "rate_limit_error", "Too many tokens a minute."),
        "overload": (529, {}, "overloaded_error", "Overloaded"),
        "bad key": (401, {}, "authentication_error", "invalid x-api-key"),
        "no credit": (400, {}, "invalid_request_error", "Your credit balance is too low."),
        "too long": (
            400,
            {},
            "invalid_request_error",
            "prompt is too long: 1300000 tokens > 1000000 maximum",
        ),
    }[kind]
    return status, headers, {"type": "error", "error": {"type": name, "message": message}}


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"
