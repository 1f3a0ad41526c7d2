"""What each real program's troubles make of an attempt."""

import shlex
import shutil

import pytest

from tests.harness import eventually
from tests.programs.project import asked_for, assert_spending_agrees, millis

WORK = ["@read README.md", "@write a.txt a"]


def first_attempt(project, program):
    project.epic("e", {"a": WORK})
    project.start(program)
    return eventually(lambda: project.attempts("a"), seconds=90)[0]


def test_codex_is_not_left_to_wait_an_hour_in_silence(project, provider):
    provider.fail("rate limit", seconds=3600)

    attempt = first_attempt(project, "codex")

    assert attempt["outcome"] == "deferred"
    assert millis(attempt["retry_at"]) == pytest.approx(provider.until * 1000, abs=60_000)


@pytest.mark.parametrize("program", ["claude", "codex"])
def test_an_overload_defers_the_ticket(project, provider, program):
    provider.fail("overload")

    attempt = first_attempt(project, program)

    assert attempt["outcome"] == "deferred"
    assert "Overloaded" in attempt["reason"]


@pytest.mark.parametrize(
    ("program", "error", "words"),
    [
        ("claude", "bad key", "401"),
        ("claude", "no credit", "Credit balance"),
        ("codex", "bad key", "Incorrect API key"),
        ("codex", "no credit", "billing"),
        ("claude-acp", "no credit", "Credit balance"),
    ],
)
def test_a_refused_account_ends_the_run_and_charges_no_ticket(
    project, provider, program, error, words
):
    project.epic("e", {"a": WORK, "b": WORK})
    provider.fail(error)

    assert words in project.run(program, expect=1)

    assert [attempt["outcome"] for attempt in project.attempts("a")] == ["returned"]
    assert project.attempts("b") == []


@pytest.mark.parametrize(
    ("program", "words", "outcomes"),
    [
        ("claude", "claude auth login", []),
        ("codex", "Set OPENAI_API_KEY", []),
        ("claude-acp", "Authentication required", ["returned"]),
        ("codex-acp", "OPENAI_API_KEY", ["returned"]),
    ],
)
def test_a_missing_login_is_found_before_a_ticket_is_charged(project, program, words, outcomes):
    project.epic("e", {"a": WORK})
    del project.environment["ANTHROPIC_API_KEY"], project.environment["OPENAI_API_KEY"]

    assert words in project.run(program, expect=1 if outcomes else 2)

    assert [attempt["outcome"] for attempt in project.attempts("a")] == outcomes


@pytest.mark.parametrize("program", ["claude", "codex", "claude-acp", "codex-acp"])
@pytest.mark.parametrize("cause", ["gone", "too long"])
def test_a_conversation_that_cannot_be_used_costs_no_attempt(project, provider, program, cause):
    context = ("--context", "resume" if "acp" in program else "fork")
    project.epic("e", {"a": WORK})
    project.run(program, *context)
    if cause == "gone":
        for folder in (".claude/projects", ".codex/sessions"):
            shutil.rmtree(project.home / folder, ignore_errors=True)
        for folder in project.folder.glob(".git/warp/runs/*/sandbox/conversations"):
            shutil.rmtree(folder)
    else:
        provider.fail("too long", when=lambda request: len(asked_for(request)) > 1)
    project.epic("e", {"b": ["@write b.txt b"]})

    project.run(program, *context)

    [attempt] = project.attempts("b")
    assert (attempt["outcome"], attempt["context"]) == ("done", "fresh")
    assert cause in attempt["context_reason"]
    assert_spending_agrees(project, program)


@pytest.mark.parametrize("program", ["claude", "claude-acp"])
def test_only_edits_and_the_check_are_allowed(project, program):
    project.commit({"check.sh": "touch checked.txt", "other.sh": "touch other.txt"})
    outside = project.home / "outside.txt"
    steps = ["@sh 'sh other.sh'", f"@write {outside} x", "@sh 'true && sh check.sh'"]
    project.epic("e", {"a": steps, "b": ["@sh 'sh other.sh'"]})

    project.run(program, "--sandbox", "off", verify="true && sh check.sh", expect=1)

    assert project.git("show", "--format=", "--name-only", "night") == "checked.txt"
    assert not outside.exists()
    [denied] = project.attempts("b")
    assert denied["outcome"] == "failed"
    assert "sh other.sh" in denied["reason"]
    assert_spending_agrees(project, program)


def test_with_no_sandbox_a_check_is_allowed_and_no_more_whatever_its_text(project, provider):
    check = "sh check.sh '(a) Bash b' *.sh | sh"
    project.commit({"check.sh": "echo echo checked-$((6 * 7))", "other.sh": "touch other.txt"})
    steps = ["@sh 'cat other.sh | sh'", f"@sh {shlex.quote(check)}", "@write a.txt a"]
    project.epic("e", {"a": steps})

    project.run("claude", "--sandbox", "off", verify=check)

    assert any("checked-42" in block.text for block in provider.meter[-1].request.blocks)
    assert project.git("show", "--format=", "--name-only", "night") == "a.txt"


def test_words_after_the_dashes_grant_more(project):
    project.commit({"other.sh": "touch other.txt"})
    project.epic("e", {"a": ["@sh 'sh other.sh'"]})

    project.run("claude", words=["--allowedTools", "Bash(sh other.sh)"])

    assert project.git("show", "--format=", "--name-only", "night") == "other.txt"


@pytest.mark.parametrize("program", ["claude", "codex"])
def test_a_question_waits_for_its_answer_and_the_conversation_goes_on(project, provider, program):
    steps = [
        "@read README.md",
        "@say 'Red or blue?'",
        "@then",
        "@say Well?",
        "@again",
        "@write a.txt a",
    ]
    project.epic("e", {"a": steps})
    project.run(program, expect=None)
    assert project.attempts("a")[0]["question"] == "Red or blue?"

    project.warp("reopen", "a", "--note", "Blue.")
    project.run(program)

    assert [attempt["outcome"] for attempt in project.attempts("a")] == ["asked", "done"]
    _, _, answer = asked_for(provider.meter[-1].request)
    assert "Blue." in answer
