"""Anthropic's Messages API, as Claude Code, OpenCode and pi use it."""

import json
import re
import time

from tests.standin.conversation import Block, Request
from tests.standin.tools import directory_in, new_id, tool_call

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
    return Request(
        model=body["model"],
        blocks=blocks,
        tools={tool["name"] for tool in body.get("tools", [])},
        directory=directory_in(blocks),
    )


def _parts(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _block(kind, role, part):
    content = {name: value for name, value in part.items() if name != "cache_control"}
    text = part.get("text") or json.dumps(part.get("content", ""))
    return Block(kind, [role, content], text, cache_here="cache_control" in part)


def output(request, answer):
    items = [{"type": "text", "text": answer.text}] if answer.text else []
    if call := tool_call(request, answer):
        items.append({"type": "tool_use", "id": new_id("toolu"), "name": call[0], "input": call[1]})
    return items


def events(request, items, bill):
    usage = {
        "input_tokens": 0,
        "cache_read_input_tokens": bill.cache_read,
        "cache_creation_input_tokens": bill.cache_write,
        "output_tokens": 1,  # as in the real API, the count comes at the end
    }
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": request.model}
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
        "rate limit": (429, wait, "rate_limit_error", "This would exceed the rate limit."),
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
