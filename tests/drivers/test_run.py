"""`warp run --with`, on fakes. tests/programs has the real programs."""

import contextlib
import sys
from pathlib import Path

import pytest

from tests.run.project import Project

PLAIN_AGENT = (sys.executable, str(Path(__file__).with_name("plain_agent.py")))


@pytest.fixture
def project(real_queue, tmp_path):
    real_queue.add("t")
    with contextlib.closing(Project(real_queue, tmp_path)) as made:
        yield made


def test_an_agent_that_gives_no_usage_is_repaired_in_its_own_session(project):
    check = ("--verify", "grep right work")

    project.shell.run("run", "--until-empty", *check, "--with", "acp", "--", *PLAIN_AGENT)

    [attempt] = project.queue.show("t").attempts
    assert (attempt.outcome, attempt.note, attempt.cost_usd) == ("done", "It is done.", None)
    assert project.lines("requests")[-2:] == ["session/load s1", "session/prompt s1"]


def test_a_program_that_does_not_speak_the_protocol_charges_no_ticket(project):
    program = project.script("echo 'error: unknown flag' >&2; exit 2")

    ended = project.shell.run("run", "--until-empty", "--with", "acp", "--", program, expect=1)

    assert "unknown flag" in ended.stderr
    assert [attempt.outcome for attempt in project.queue.show("t").attempts] == ["returned"]


def test_a_missing_program_is_found_before_any_claim(project):
    ended = project.shell.run("run", "--with", "acp", "--", "./nonesuch", expect=1)

    assert "nonesuch" in ended.stderr
    assert not project.queue.show("t").attempts


def test_an_agent_that_forgets_its_block_is_asked_once_in_the_same_session(project):
    project.shell.run("run", "--until-empty", "--with", "acp", "--", *PLAIN_AGENT, "forgets")

    [attempt] = project.queue.show("t").attempts
    assert (attempt.outcome, attempt.note, attempt.repairs) == ("done", "It is done.", ())
    assert project.lines("requests").count("session/prompt s1") == 2


def test_prose_is_a_deferral_until_the_program_has_finished_another_ticket(project):
    project.queue.operator.edit("t", body="@silent")
    project.queue.add("u")

    project.shell.run("run", "--until-empty", "--with", "acp", "--", *PLAIN_AGENT)

    attempts = project.queue.show("t").attempts
    assert {each.outcome for each in attempts[:-1]} == {"deferred"}
    assert (attempts[-1].outcome, attempts[-1].question) == ("asked", "It is done.")
    assert project.queue.show("u").status == "done"


def test_a_session_is_not_taken_to_another_directory(project):
    agent = ("--context", "resume", "--with", "acp", "--", *PLAIN_AGENT, "counts")
    project.queue.operator.add("An epic", id="e", epic=True)
    for ticket, folder in (("e.1", "one"), ("e.2", "one"), ("e.3", "two")):
        project.queue.operator.add("A part", id=ticket, parent="e", priority=0)
        project.shell.run("run", "--max-tickets", "1", "--worker-dir", folder, *agent)

    contexts = [project.queue.show(f"e.{n}").attempts[0].context for n in (1, 2, 3)]
    assert contexts == ["fresh", "resume", "fresh"]
