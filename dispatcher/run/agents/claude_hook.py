"""Claude Code runs this before each shell command. It allows exactly the one in its argument."""

import json
import sys

if __name__ == "__main__" and json.load(sys.stdin)["tool_input"]["command"].strip() == sys.argv[1]:
    decision = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
    json.dump({"hookSpecificOutput": decision}, sys.stdout)
