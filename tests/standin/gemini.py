"""Google's Gemini API, as Gemini CLI uses it."""

import json
import time

from tests.standin.conversation import Block, Request
from tests.standin.tools import tool_call


def read(body):
    tools = body.get("tools", [])
    blocks = [Block("base", [tools, body.get("systemInstruction")], cache_here=True)]
    for message in body["contents"]:
        for part in message["parts"]:
            kind, text = "other", part.get("text", "")
            if "functionResponse" in part:
                kind, text = "result", json.dumps(part)
            elif message["role"] == "user" and not text.startswith("<"):
                kind = "prompt"
            blocks.append(Block(kind, part, text, cache_here=True))
    return Request(
        model=body["model"],
        blocks=blocks,
        tools={each["name"] for group in tools for each in group.get("functionDeclarations", [])},
        directory=".",
    )


def output(request, answer):
    parts = [{"text": answer.text}] if answer.text else []
    if call := tool_call(request, answer):
        parts.append({"functionCall": {"name": call[0], "args": call[1]}})
    return parts


def events(request, parts, bill):
    sent = bill.cache_read + bill.cache_write
    yield {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": sent,
            "cachedContentTokenCount": bill.cache_read,
            "candidatesTokenCount": bill.output,
            "totalTokenCount": sent + bill.output,
        },
    }


def error(kind, until):
    """The status, headers and body."""
    wait = max(1, round(until - time.time()))
    retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{wait}s"}
    status, name, message, details = {
        "rate limit": (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted.", [retry]),
        "bad key": (401, "UNAUTHENTICATED", "Request had invalid authentication credentials.", []),
    }[kind]
    cause = {"code": status, "status": name, "message": message, "details": details}
    return status, {}, {"error": cause}
