"""The recipes in examples/, with stand-ins for the programs that need an account."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.harness import ROOT
from tests.run.project import outcomes

pytestmark = pytest.mark.skipif(not shutil.which("jq"), reason="the recipes use jq")

RECIPES = ROOT / "examples" / "recipes"
CLAUDE = """echo "$*" >> "$HERE/seen"; cat >> "$HERE/prompts"
    echo '{"is_error": false, "session_id": "s-'$WARP_TICKET'", "result": "All set", "usage":
        {"input_tokens": 1, "cache_creation_input_tokens": 2, "cache_read_input_tokens": 3,
        "output_tokens": 4}}'"""
CODEX = """echo "$*" >> "$HERE/seen"; cat >> "$HERE/prompts"
    echo '{"type": "thread.started", "thread_id": "s-'$WARP_TICKET'"}'
    echo '{"type": "item.completed", "item": {"type": "agent_message", "text": "All set"}}'
    echo '{"type": "turn.completed", "usage": {"input_tokens": '$WARP_WARM'7, "output_tokens": 3}}'
"""


@pytest.fixture
def project(project):
    project.shell.env["PATH"] = f"{project.folder / 'bin'}:{project.shell.env['PATH']}"
    project.queue.epic("e", children=["1", "2"])
    project.queue.add("3", title="$(touch owned)")
    return project


def execute(project, *words, expect=0):
    options = {"cwd": project.folder, "env": project.shell.env, "capture_output": True}
    done = subprocess.run(words, text=True, **options)
    assert done.returncode == expect, done.stderr
    return done.stdout


def drain(project, *words, expect=0):
    return json.loads(project.shell.run("run", "--json", *words, expect=expect).stdout)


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


@pytest.mark.parametrize(
    ("program", "stand_in", "resume"),
    [("claude", CLAUDE, "--resume s-1"), ("codex", CODEX, "resume s-1 -")],
    ids=["claude", "codex"],
)
def test_a_wrapper_resumes_the_conversation_on_a_warm_start(project, program, stand_in, resume):
    project.script(stand_in, f"bin/{program}")
    drain(project, "--until-empty", "--", RECIPES / f"{program}-agent")
    assert ["resume" in line for line in project.lines()] == [False, True, False]
    assert project.lines()[1].endswith(resume)
    assert {(each.note, each.tokens_used) for each in project.events()} == {("All set", 10)}
    assert "3: $(touch owned)" in project.lines("prompts")


@pytest.mark.parametrize(
    ("program", "reply"), [("claude", '{"is_error": true}'), ("codex", '{"type": "turn.failed"}')]
)
def test_a_wrapper_fails_the_ticket_when_its_agent_reports_an_error(project, program, reply):
    project.script(f"echo '{reply}'", f"bin/{program}")
    summary = drain(project, "--max-tickets", 1, "--", RECIPES / f"{program}-agent")
    assert outcomes(summary) == [("1", "failed")]


def test_a_night_in_worktrees_leaves_a_branch_for_each_ticket(project):
    def git(*words):
        return execute(project, "git", "-C", "repo", *words).split()

    project.queue.set(max_attempts=1)
    project.queue.add("4: no branch name")
    execute(project, "git", "init", "-b", "main", "repo")
    git("config", "user.name", "test")
    git("config", "user.email", "test@example.invalid")
    git("commit", "--allow-empty", "-m", "Start")
    git("worktree", "add", "--detach", "../wt/0")
    agent = ("sh", "-c", 'touch "file-$WARP_TICKET"; [ "$WARP_TICKET" != 3 ]')
    options = ("--until-empty", "--worker-dir", "wt/{worker}", "--verify", "ls file-*")
    drain(project, *options, "--", RECIPES / "on-branch", "main", *agent)

    first, second, odd = (each.ref for each in project.events())
    assert (first, second) == ("warp/1", "warp/2")
    assert git("ls-tree", "--name-only", second) == ["file-1", "file-2"]
    assert " ".join(git("ls-tree", "--name-only", odd)) == "file-4: no branch name"
    assert git("ls-tree", "--name-only", "stash^3") == ["file-3"]
    assert git("ls-tree", "--name-only", "main") == []


def test_finished_tickets_are_closed_at_the_source(project):
    project.script('echo "$*" >> "$HERE/seen"', "bin/gh")
    project.queue.ship("2", by="ada", ref="warp/2")
    execute(project, RECIPES / "close-issues")
    assert project.lines() == ["issue close 2 --comment Done by ada. warp/2"]
