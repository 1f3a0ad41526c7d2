"""The set-ups in docs/mcp.md, taken from the page."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/mcp.md").read_text()
SCRIPT = """
@mcp next {}
@mcp complete '{"id": "a", "note": "by MCP"}'
"""


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.mark.parametrize("program", ["claude", "codex"])
def test_the_documented_set_up_works_headless(project, program):
    project.epic("e", {"a": []})
    (project.folder / ".mcp.json").write_text(block("json"))
    with Path(project.environment["HOME"], ".codex/config.toml").open("a") as settings:
        settings.write(block("toml"))
    command = shlex.split(re.search(rf"^{program} .*", PAGE, re.MULTILINE)[0])
    command = [SCRIPT if word.startswith("Work ") else word for word in command]

    options = {"cwd": project.folder, "env": project.environment, "stdin": subprocess.DEVNULL}
    subprocess.run(command, check=True, **options)

    [attempt] = project.attempts("a")
    assert (attempt["outcome"], attempt["note"]) == ("done", "by MCP")
    assert attempt["agent"] == f"{program}-1"
    if program == "claude":  # the stand-in would call a tool that a model had not been shown
        assert "mcp__warp__next" in project.provider.meter[0].request.tools
