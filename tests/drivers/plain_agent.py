"""An ACP agent with the least of the protocol: no fork, hardly any usage, and no library."""

import json
import sys
from pathlib import Path

BLOCK = '\n```warp\n{"status": "done"}\n```'
FORGETS = "forgets" in sys.argv


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for line in sys.stdin:
    request = json.loads(line)
    method, given, result = request["method"], request["params"], {}
    with Path("requests").open("a") as requests:
        print(method, given.get("sessionId", ""), file=requests)
    if method == "initialize":
        result = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
    elif method == "session/new":
        result = {"sessionId": "s1"}
    elif method == "session/prompt":
        prompt = given["prompt"][0]["text"]
        Path("work").write_text("right" if "To repair" in prompt else "wrong")
        if "# Your ticket" in prompt:
            Path("script").write_text(prompt)
        is_reminded = "did not end with" in prompt
        has_block = "@silent" not in Path("script").read_text() and (is_reminded or not FORGETS)
        for text in ("It is ", "done.", BLOCK * has_block):
            update = {"sessionUpdate": "agent_message_chunk"}
            update["content"] = {"type": "text", "text": text}
            send(method="session/update", params={"sessionId": "s1", "update": update})
        if "counts" in sys.argv:
            update = {"sessionUpdate": "usage_update", "used": 1000, "size": 200_000}
            send(method="session/update", params={"sessionId": "s1", "update": update})
        result = {"stopReason": "end_turn"}
    send(id=request["id"], result=result)
