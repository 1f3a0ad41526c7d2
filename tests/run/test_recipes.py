"""The recipes in examples/ that take tickets by themselves."""

import shutil
import subprocess
import sys

import pytest

from tests.harness import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("jq"), reason="the recipes use jq")

RECIPES = ROOT / "examples" / "recipes"


@pytest.fixture
def project(project):
    project.queue.epic("e", children=["1", "2"])
    project.queue.add("3", title="$(touch owned)")
    return project


def execute(project, *words, expect=0):
    options = {"cwd": project.folder, "env": project.shell.env, "capture_output": True}
    done = subprocess.run(words, text=True, **options)
    assert done.returncode == expect, done.stderr
    return done.stdout


def test_the_shell_loop(project):
    project.shell.env["WARP_AGENT"] = "ada"
    execute(project, RECIPES / "shell-loop", "jq", "-e", '.id != "3"')
    assert [each.ticket for each in project.events()] == ["1", "2"]
    assert project.queue.show("3").attempts[0].reason == "exit 1"


def test_the_shell_loop_stops_before_it_fails_the_whole_backlog(project):
    project.queue.add("4")
    project.shell.env["WARP_AGENT"] = "ada"
    execute(project, RECIPES / "shell-loop", "false", expect=1)
    assert project.queue.ready() == ["4"]


def test_the_python_agent(project):
    printed = execute(project, sys.executable, RECIPES / "python_agent.py")
    assert [line[:11] for line in printed.splitlines()] == [
        "1 follows 0",
        "2 follows 1",
        "3 follows 0",
    ]
    assert len(project.events()) == 3
