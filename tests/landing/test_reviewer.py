"""`--review-with`, when its program is in trouble. tests/programs has the real ones."""

import pytest

from dispatcher.run.agents import drivers
from dispatcher.run.agents.program import Program
from dispatcher.run.agents.reviewer import read_verdict
from dispatcher.run.agents.trouble import Cause, Trouble
from dispatcher.run.config import Config
from dispatcher.run.evidence.instructions import instructions_among
from dispatcher.run.profiles import Profile
from events.errors import BadInput
from tests.landing.night import LOG, WRITE

APPROVE = '```warp\n{"status": "approve"}\n```'


@pytest.fixture
def answers(night, monkeypatch):
    """What the reviewer's program is to answer, in turn."""

    class Scripted(Program):
        name = title = "scripted"

        def check(self):
            return ""

        async def ask(self, launcher, call, transcript):
            if isinstance(answer := answers.pop(0), Cause):
                transcript.trouble = Trouble(answer, "it says no")
            else:
                transcript.turn(100, 0)
                transcript.said(answer)

    answers = []
    monkeypatch.setattr(drivers, "program_for", lambda *_: Scripted())
    night.add("a")
    return answers


def run(night, **options):
    return night.hurry(night.begin(f"{LOG}; {WRITE}", review_with="claude", **options))


def test_a_usage_limit_waits(night, answers):
    answers += [Cause.LIMIT, APPROVE]
    assert run(night).ok
    assert (night.outcomes("a"), night.lines(), answers) == (["done"], ["a"], [])


@pytest.mark.parametrize(
    ("first", "options", "outcome"),
    [
        ([Cause.ACCOUNT], {}, "returned"),
        ([APPROVE], {"max_cost": 5}, "returned"),  # at a cost that is not known
        (["Fine.", "Fine, I said."], {}, "asked"),
        ([Cause.KILLED], {}, "asked"),
    ],
)
def test_unjudged_work_is_kept_for_the_next_review(night, repo, answers, first, options, outcome):
    answers += first
    assert bool(run(night, **options).problems) == (outcome == "returned")
    assert (repo.landed(), answers) == ([], [])

    answers.append(APPROVE)
    night.queue.operator.edit("a", status="open")
    assert run(night).ok
    assert (night.outcomes("a"), night.lines()) == ([outcome, "done"], ["a"])


@pytest.mark.parametrize(
    "message",
    [
        "I approve.",
        f"{APPROVE}\nOr not.",
        *(APPROVE.replace("approve", it) for it in ("done", "reject")),
    ],
)
def test_what_is_no_verdict(message):
    assert read_verdict(message) is None


def test_it_is_an_agent_of_the_list_or_a_driver():
    large = Profile(name="large", driver="claude", args=("--model", "opus"))
    usual = {
        "land": "night",
        "verify": "true",
        "agents": [large, Profile(name="sh", command=("sh",))],
    }
    assert Config(review_with="large", **usual).reviewer == large
    for name, words in (
        ("larg", "one of large, claude"),
        ("sh", "plain command"),
        ("acp", "which"),
    ):
        with pytest.raises(BadInput, match=words):
            Config(review_with=name, **usual)


def test_instructions_are_followed_through_links_and_imports():
    texts, links = {"docs/ai.md": "See @more.md, not me@a.md"}, {"CLAUDE.md": "docs/ai.md"}
    ours = {"docs/ai.md", "docs/more.md", "lib/AGENTS.md", ".claude/rules/new.md", ".claude"}
    changed = [*ours, "docs/a.md", "MY_AGENTS.md"]
    assert instructions_among(changed, [*texts, *links], texts.get, links.get) == ours
