"""A hook by which Claude Code is allowed a tool call. Deny rules hold even so.

Given a shell command as its argument, it allows exactly that. With none, it answers yes to every
request for permission.
"""

import json
import sys

if __name__ == "__main__":
    call = json.load(sys.stdin)
    if len(sys.argv) == 1:
        yes = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
        json.dump({"hookSpecificOutput": yes}, sys.stdout)
    elif call["tool_input"]["command"].strip() == sys.argv[1]:
        yes = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
        json.dump({"hookSpecificOutput": yes}, sys.stdout)
