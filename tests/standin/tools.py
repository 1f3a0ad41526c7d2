"""The agent's step as a call of one of the tools that its program offers."""

import json
import re
import uuid

# The shell, reading and writing tools, and what the last two call a path and a text.
_SPELLINGS = {
    "Claude Code": ("Bash", "Read", "Write", "file_path", "content"),
    "Gemini CLI": ("run_shell_command", "read_file", "write_file", "file_path", "content"),
    "Copilot": ("bash", "view", "create", "path", "file_text"),
    "OpenCode": ("bash", "read", "write", "filePath", "content"),
    "pi": ("bash", "read", "write", "path", "content"),
}
_TELLING_TOOLS = {"read_file": "Gemini CLI", "view": "Copilot", "glob": "OpenCode", "read": "pi"}


def tool_call(request, answer):
    """Its name and its input, or None if the answer ends the turn."""
    known = (program for tool, program in _TELLING_TOOLS.items() if tool in request.tools)
    shell, read, write, path_key, text_key = _SPELLINGS[program := next(known, "Claude Code")]
    match answer.action, answer.arguments:
        case "read", [path]:
            return read, {path_key: f"{request.directory}/{path}"}
        case "write", [path, text]:
            path = path if path.startswith("/") else f"{request.directory}/{path}"
            return write, {path_key: path, text_key: text + "\n"}
        case "sh", [command]:
            purpose = {"description": "A step"} if program in ("Copilot", "OpenCode") else {}
            return shell, {"command": command, **purpose}
        case "mcp", [tool, arguments]:
            return f"mcp__warp__{tool}", json.loads(arguments)
    return None


def directory_in(blocks):
    """The working directory that the model was last told of."""
    told = "\n".join(block.text for block in blocks if block.kind != "result")
    return [".", *re.findall(r"orking directory: (/.*?)(?: \(was .*)?$", told, re.M)][-1]


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"
