"""A hook that holds each of Codex's tools until warp has seen what the turn cost.

Codex runs a tool while the answer is still arriving, and sends its next request as soon as the
answer ends. Without this there may be no moment at which to stop it with every request counted.
"""

import hashlib
import json
import shlex
from pathlib import Path

SINCE = (0, 177)
"""Older versions may record a turn's usage only after its tools, which would wait in vain."""

_LONGEST = 30  # seconds, after which the tool goes ahead
_WAIT = (
    'cat > /dev/null; held="$WARP_RESULT.held.$$"; : > "$held"; '
    'while [ -e "$held" ] && kill -0 $PPID; do sleep 0.02; done'
)


def flags() -> list[str]:
    """Codex runs a hook only if its settings trust the hook's digest. These trust no other."""
    command = f"exec sh -c {shlex.quote(_WAIT)}"
    hook = {"async": False, "command": command, "timeout": _LONGEST, "type": "command"}
    identity = json.dumps({"event_name": "pre_tool_use", "hooks": [hook]}, separators=(",", ":"))
    digest = hashlib.sha256(identity.encode()).hexdigest()
    table = ",".join(f"{name}={json.dumps(value)}" for name, value in hook.items())
    key = "/<session-flags>/config.toml:pre_tool_use:0:0"
    return [
        *("-c", f"hooks.PreToolUse=[{{hooks=[{{{table}}}]}}]"),
        *("-c", f'hooks.state={{"{key}"={{trusted_hash="sha256:{digest}"}}}}'),
    ]


def release(result_file: Path) -> None:
    for held in result_file.parent.glob(f"{result_file.name}.held.*"):
        held.unlink(missing_ok=True)
