"""OpenAI's Chat Completions API, as Copilot uses it."""

import json

from tests.standin import openai
from tests.standin.conversation import Block, Request
from tests.standin.tools import directory_in, new_id, tool_call

_KINDS = {"system": "base", "developer": "base", "user": "prompt", "tool": "result"}

error = openai.error


def read(body):
    tools = body.get("tools", [])
    blocks = [Block("base", tools, cache_here=True)]
    for message in body["messages"]:
        text = message.get("content") or ""
        text = text if isinstance(text, str) else "\n".join(part.get("text", "") for part in text)
        blocks.append(Block(_KINDS.get(message["role"], "other"), message, text, cache_here=True))
    return Request(
        model=body["model"],
        blocks=blocks,
        tools={tool[tool["type"]]["name"] for tool in tools},
        directory=directory_in(blocks),
    )


def output(request, answer):
    message = {"role": "assistant", "content": answer.text}
    if call := tool_call(request, answer):
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        asked = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
        message["tool_calls"] = [asked]
    return message


def events(request, message, bill):
    sent = bill.cache_read + bill.cache_write
    usage = {
        "prompt_tokens": sent,
        "prompt_tokens_details": {"cached_tokens": bill.cache_read},
        "completion_tokens": bill.output,
        "total_tokens": sent + bill.output,
    }
    chunk = {"id": new_id("chat"), "object": "chat.completion.chunk", "model": request.model}
    ending = {"delta": {}, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    yield {**chunk, "choices": [{"index": 0, "delta": message}]}
    yield {**chunk, "choices": [{"index": 0, **ending}], "usage": usage}
