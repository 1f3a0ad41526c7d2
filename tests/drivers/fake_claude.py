"""Stands for `claude -p`. It records each call in $HERE/calls, and each finished turn costs $0.10.

Files in $HERE change what it does: `no-cache`, `no-forks`, and for priming `limit` (once),
`crash`, `hang` and `endless`.
"""

import json
import os
import sys
import time
import uuid
from pathlib import Path

HERE, WORDS, SESSION = Path(os.environ["HERE"]), sys.argv[1:], uuid.uuid4().hex


def send(kind, **fields):
    print(json.dumps({"type": kind, **fields}), flush=True)


def turn(sent, cached, tool):
    usage = {"input_tokens": sent - cached, "cache_read_input_tokens": cached, "output_tokens": 0}
    call = {"type": "tool_use", "id": uuid.uuid4().hex, "name": tool, "input": {}}
    message = {"id": call["id"], "model": "claude-opus-5", "usage": usage, "content": [call]}
    send("assistant", message=message)


def end(text, turns):
    counts = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
    billed = {"model": {"costUSD": turns / 10, **dict.fromkeys(counts, 1000)}}
    send("result", is_error=False, result=text, model_usage_since_last_result=billed)


def prime():
    Path("README.md").write_text("spoilt")
    Path("stray").write_text("made while priming")
    Path("stray.log").write_text("which git ignores")
    Path(os.environ["WARP_RESULT"]).write_text('{"question": "May I?"}')
    turn(10_000, 0, "Read")
    if (HERE / "limit").exists():
        (HERE / "limit").unlink()
        send(
            "rate_limit_event", rate_limit_info={"status": "rejected", "resetsAt": time.time() + 1}
        )
        send("result", is_error=True, result="You've hit your usage limit")
        return
    if (HERE / "crash").exists():
        sys.exit(3)
    if (HERE / "hang").exists():
        (HERE / "hanging").touch()
        time.sleep(60)
    while (HERE / "endless").exists():
        turn(20_000, 0, "Read")
        send("control_request", request_id="next", request={"subtype": "hook_callback"})
        if not json.loads(next(sys.stdin))["response"]["response"]["continue"]:
            send("result", is_error=False, result="")
            return
    turn(40_000, 10_000, "Read")
    end("Ready.", turns=2)


def work():
    is_fork = "--fork-session" in WORDS
    turn(41_000, 40_000 if is_fork and not (HERE / "no-cache").exists() else 10_000, "Write")
    Path(f"{os.environ['WARP_TICKET']}.txt").write_text(" ".join(sorted(os.listdir())))
    text = {"type": "text", "text": 'Done.\n```warp\n{"status": "done"}\n```'}
    usage = {"input_tokens": 0, "cache_read_input_tokens": 41_000, "output_tokens": 0}
    send("assistant", message={"id": "end", "model": "", "usage": usage, "content": [text]})
    end("Done.", turns=1)


if "-p" in WORDS:
    prompt = next(it for it in map(json.loads, sys.stdin) if "message" in it)["message"]["content"]
    call = {"words": WORDS, "prompt": prompt, "session": SESSION, "files": os.listdir()}
    with (HERE / "calls").open("a") as calls:
        print(json.dumps(call | {"claim": os.environ.get("WARP_CLAIM")}), file=calls)
    if "--fork-session" in WORDS and (HERE / "no-forks").exists():
        sys.exit("No conversation found")
    send("system", subtype="init", session_id=SESSION)
    (prime if "Change nothing yet" in prompt else work)()
