"""How git's hooks ended. git itself exits with 1, whatever status a hook gave it."""

import contextlib
import json
from pathlib import Path

VARIABLE = "GIT_TRACE2_EVENT"
"""Set to a file's path, it has git record its child processes there."""


def statuses(trace: Path) -> list[int]:
    """Those of the traced command's own children. The file is removed."""
    found = []
    with contextlib.suppress(OSError), trace.open("rb") as lines:
        trace.unlink()
        for line in lines:
            with contextlib.suppress(ValueError, LookupError, TypeError):
                event = json.loads(line)
                if event["event"] == "child_exit" and "/" not in event["sid"]:
                    found.append(event["code"])
    return found
