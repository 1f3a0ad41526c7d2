"""A secret that a real program prints or says is in nothing that warp keeps."""

import shlex

import pytest

from tests.standin.agent import BLOCK

SECRET = "zq7/dummy+0123456789"


@pytest.mark.parametrize(("program", "sandbox"), [("claude", "on"), ("codex", "off")])
def test_a_secret_is_masked(project, program, sandbox):
    project.environment["DEPLOY_TOKEN"] = SECRET
    failing = f"echo {'.' * 190}{SECRET}; false"  # where the log shortens a line
    saying = shlex.quote(f"I used {SECRET}.\\n{BLOCK}")
    project.epic("e", {"a": [f"@sh '{failing}'", "@write a.txt a", f"@say {saying}"]})

    told = project.run(program, "--sandbox", sandbox)

    [log] = project.folder.glob(".git/warp/runs/*/logs/a.*")
    message = project.git("log", "-1", "--format=%B", "night")
    assert "I used ***." in message
    assert "zq7" not in str([told, log.read_text(), message, project.attempts("a")])
