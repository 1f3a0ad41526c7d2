"""Each agent lands a plan, and none has half-done work taken for done."""

import json
import re
import sys

import pytest

from tests.programs.project import ACP_AGENTS, asked_for

pytestmark = pytest.mark.timeout(300)
every_agent = pytest.mark.parametrize("agent", ACP_AGENTS)

HALVES = ["@write one.txt 1", "@write two.txt 2"]
CHECK = "sh check.sh"
IMPATIENT_WARP = """
from dispatcher.cli.main import main
from dispatcher.run.agents import acp_client
acp_client.LONGEST_SILENCE = 30
main()
"""


def has_begun(request):
    return any(block.kind == "result" for block in request.blocks)


def first_attempt(project, agent):
    project.epic("e", {"a": HALVES})
    run = project.start(agent)
    next(line for line in run.stderr if re.search(r" a \w+ after ", line))
    return project.attempts("a")[0]


def assert_half_is_kept_and_nothing_landed(project, attempt):
    assert project.git("show", f"{attempt['kept']}:one.txt") == "1"
    assert project.git("rev-parse", "night") == project.git("rev-parse", "main")


@every_agent
@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_an_epic_lands_with_two_jobs_and_a_repair(project, provider, agent, sandbox):
    project.commit({"check.sh": "test ! -e b.txt || test -e b2.txt"})
    by_command = "@sh 'echo c > c.txt'" if sandbox == "on" else "@write c.txt c"
    scripts = {
        "a": ["@write a.txt a", f"@sh '{CHECK}'"],
        "b": ["@write b.txt b", "@then", "@write b2.txt mended"],
        "c": [by_command],
    }
    project.epic("e", scripts)

    project.run(agent, "--jobs", "2", "--context", "resume", "--sandbox", sandbox, verify=CHECK)

    attempts = {name: project.attempts(name) for name in scripts}
    for name, [attempt] in attempts.items():
        files = project.git("show", "--format=", "--name-only", attempt["ref"]).split()
        assert files == [f"{name}.txt", *["b2.txt"] * (name == "b")]
        assert project.git("show", f"night:{name}.txt") == name
        assert attempt.get("repairs", []) == ["verify"] * (name == "b")
        assert not attempt.get("denied")
    repairs = (asked_for(it.request) for it in provider.meter if "mended" in it.answer.arguments)
    assert "Do b" in next(repairs)[-2]  # so it was the same conversation
    assert project.git("status", "--porcelain") == ""

    work = [entry for entry in provider.meter if entry.request.tools]  # not OpenCode's titles
    tokens = sum(sum(vars(entry.bill).values()) for entry in work)
    if agent == "opencode":
        dollars = sum(entry.dollars() for entry in work)
        assert project.spent()["cost_usd"] == pytest.approx(dollars, rel=0.02)
    elif agent != "pi":  # which gives only the size of its context
        assert project.spent()["tokens_used"] == tokens


@every_agent
def test_a_rate_limit_defers_half_done_work(project, provider, agent):
    if agent == "opencode":  # it waits in silence
        project.warp_command = [sys.executable, "-c", IMPATIENT_WARP]
    provider.fail("rate limit", when=has_begun)

    attempt = first_attempt(project, agent)

    assert attempt["outcome"] == "deferred"
    assert agent != "opencode" or "said nothing" in attempt["reason"]
    assert_half_is_kept_and_nothing_landed(project, attempt)


@every_agent
def test_a_refused_key_charges_no_ticket(project, provider, agent):
    provider.fail("bad key", when=has_begun)

    attempt = first_attempt(project, agent)

    assert attempt["outcome"] == ("deferred" if agent == "pi" else "returned")  # pi says nothing
    assert_half_is_kept_and_nothing_landed(project, attempt)


@pytest.mark.parametrize("agent", ["opencode", "gemini", "copilot"])  # pi never asks
def test_a_denied_tool_leaves_the_work_unfinished(project, agent):
    settings = project.home / ".config/opencode/opencode.json"
    asking = {"permission": {"bash": "ask"}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | asking))
    denied = ["@sh 'touch two.txt'", "@say 'I was stopped.'"]
    project.epic("e", {"a": [HALVES[0], *denied, "@then", *denied]})

    project.run(agent, "--sandbox", "off", expect=None)

    [attempt] = project.attempts("a")
    assert attempt["outcome"] == "asked"
    assert "It was denied touch two.txt" in attempt["question"]
    assert project.git("ls-tree", "--name-only", attempt["kept"], "two.txt") == ""
    assert_half_is_kept_and_nothing_landed(project, attempt)
