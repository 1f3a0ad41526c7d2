"""A night's work with each real program."""

import json
import shlex
import signal

import pytest

from tests.harness import eventually
from tests.programs.project import PROGRAMS, asked_for, assert_spending_agrees, millis
from tests.standin.agent import heading

every_program = pytest.mark.parametrize("program", PROGRAMS)


def has_begun(request):
    return any(block.kind == "result" for block in request.blocks)


def ending(**fields):
    return "@say " + shlex.quote(f"So far so good.\\n```warp\\n{json.dumps(fields)}\\n```")


@pytest.mark.parametrize(
    ("program", "context"),
    [*((program, "fork") for program in PROGRAMS), ("claude", "resume"), ("codex", "resume")],
)
def test_each_change_is_in_its_own_commit_as_agents_move_between_worktrees(
    project, program, context
):
    project.commit({"design": heading("design")})
    tickets = ["a", "b", "c", "d"]
    scripts = {name: ["@know design", f"@write {name}.txt {name}"] for name in tickets}
    priming = ["@know design", "@write stray.txt x", "@say Ready."]
    project.epic("e", {"a": scripts.pop("a")}, priming)
    project.run(program, "--context", context)
    project.epic("e", scripts, priming)

    project.run(program, "--jobs", "3", "--context", context)

    for name in tickets:
        [attempt] = project.attempts(name)
        assert project.git("show", "--format=", "--name-only", attempt["ref"]) == f"{name}.txt"
        assert project.git("show", f"night:{name}.txt") == name
    told = [asked_for(entry.request)[-1] for entry in project.provider.meter]
    assert any("another checkout" in prompt for prompt in told) == ("acp" not in program)
    primings = [each for each in project.provider.meter if each.answer.text == "Ready."]
    assert len(primings) == (context == "fork" and program != "codex-acp")  # which cannot fork
    if "acp" not in program:
        assert sum(entry.answer.action == "read" for entry in project.provider.meter) == 1
    assert project.git("status", "--porcelain") == ""
    assert_spending_agrees(project, program)


@pytest.mark.parametrize("program", ["claude", "codex"])
def test_without_land_a_fork_leaves_the_copy_in_which_its_epic_was_primed(project, program):
    (project.folder / "draft").write_text(heading("draft"))
    priming = ["@know draft", "@write stray.txt x", "@say Ready."]
    project.epic("e", {"a": ["@know draft", "@write a.txt a"]}, priming)

    project.warp("run", "--until-empty", "--context", "fork", *PROGRAMS[program])

    assert project.git("status", "--porcelain").splitlines() == ["?? a.txt", "?? draft"]
    assert sum(entry.answer.action == "read" for entry in project.provider.meter) == 1
    assert_spending_agrees(project, program)


@every_program
def test_a_failed_check_is_repaired_in_the_same_conversation(project, program):
    project.epic("e", {"a": ["@write new/a.txt wrong", "@then", "@write new/a.txt right"]})
    check = "! grep -s wrong new/a.txt"

    project.run(program, verify=check)

    [attempt] = project.attempts("a")
    assert (attempt["outcome"], attempt["repairs"]) == ("done", ["verify"])
    assert project.git("show", "night:new/a.txt") == "right"
    last = [entry for entry in project.provider.meter if entry.answer.action][-1]
    ticket, repair = asked_for(last.request)
    assert "Do a" in ticket
    assert "The check failed" in repair
    assert_spending_agrees(project, program)


@every_program
def test_a_usage_limit_in_mid_ticket_is_waited_out(project, provider, program):
    if program == "claude":  # only a subscription is told when its limit ends
        project.environment |= {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy"}
    project.epic("e", {"a": ["@write a.txt a", "@write b.txt b"]})
    provider.fail("usage limit", seconds=3, when=has_begun)

    project.run(program)

    *deferred, done = project.attempts("a")
    assert {attempt["outcome"] for attempt in deferred} == {"deferred"}
    assert (done["outcome"], done["context"]) == ("done", "resume")
    assert project.git("show", "--format=", "--name-only", "night").split() == ["a.txt", "b.txt"]
    if program in ("claude", "codex"):
        assert provider.refused == 1
        assert millis(deferred[0]["retry_at"]) == provider.until * 1000
    assert_spending_agrees(project, program)


@every_program
def test_a_ticket_is_split_by_the_block_that_ends_its_answer(project, program):
    parts = [{"title": "First", "body": "@write one.txt 1"}]
    project.epic("e", {"a": [ending(subtasks=parts), "@again", "@write a.txt a"]})

    project.run(program)

    assert [attempt["outcome"] for attempt in project.attempts("a")] == ["split", "done"]
    assert project.git("ls-tree", "--name-only", "night").split() == [
        "README.md",
        "a.txt",
        "one.txt",
    ]


def test_a_denied_tool_does_not_fail_work_that_was_done_before_a_pause(project):
    steps = ["@write a.txt a", ending(question="Is that all?"), "@again", "@sh 'sh other.sh'"]
    project.epic("e", {"a": steps})
    project.run("claude", "--sandbox", "off", expect=None)
    project.warp("reopen", "a", "--note", "Yes.")

    project.run("claude", "--sandbox", "off")

    assert project.git("show", "night:a.txt") == "a"


def test_a_ticket_is_split_by_a_command_inside_codex_sandbox(project):
    subtasks = json.dumps({"subtasks": [{"title": "First", "body": "@write one.txt 1"}]})
    split = shlex.quote(f"touch $HOME/escaped; echo {shlex.quote(subtasks)} > $WARP_RESULT")
    project.epic("e", {"a": [f"@sh {split}", "@again", "@write a.txt a"]})

    project.run("codex", "--sandbox", "off")

    assert [attempt["outcome"] for attempt in project.attempts("a")] == ["split", "done"]
    assert project.git("show", "night:one.txt") == "1"
    assert not (project.home / "escaped").exists()


@pytest.mark.parametrize("program", ["claude", "codex", "claude-acp"])
def test_what_an_interrupted_attempt_spent_is_counted(project, provider, program):
    project.epic("e", {"a": ["@read README.md 500", "@write a.txt a", "@sh 'sh wait.sh'"]})
    project.commit({"wait.sh": "test -e a.txt || exit 0; touch waiting; sleep 600"})
    run = project.start(program, verify="sh wait.sh")
    eventually(
        lambda: list(project.home.glob(".local/state/warp/worktrees/*/*/waiting")), seconds=60
    )

    run.send_signal(signal.SIGTERM)
    run.wait()

    assert [attempt["outcome"] for attempt in project.attempts("a")] == ["released"]
    assert_spending_agrees(project, program)
