import pytest
from msgspec.structs import replace

from dispatcher.run.agents.prompt import Prompts, Situation
from events.attempts import Attempt, Outcome, Repair
from events.errors import BadInput
from events.replies import Claim, Finished, Parent
from events.values import Note

CLAIM = Claim(
    id="e.2",
    title="Parse {{ dates }}",
    body="Use ISO 8601.",
    parent_id="e",
    priority=2,
    labels=(),
    warm=False,
    previous=None,
    claim="token",
    lease_expires_at=0,
    parent=Parent("e", "The parser", "It reads logs."),
)
FRESH = Situation(opening="fresh", directory="/wt/1", verify="make test")


def earlier(outcome, **report):
    who = {"agent": "a", "loop": None, "holder": "a", "token": "t"}
    when = {"started_at": 0, "ended_at": 0, "first_event": 0, "last_event": 0}
    return Attempt(number=1, ticket="e.2", outcome=outcome, **who, **when, **report)


def with_template(tmp_path, text, encoding="utf-8"):
    (tmp_path / "prompt.md").write_text(text, encoding)
    return Prompts(tmp_path / "prompt.md").write(CLAIM, FRESH)


def test_a_prompt_gives_the_plan_above_the_epic():
    claim = replace(CLAIM, ancestors=(Parent("p", "Logs", "Never touch db/."),))
    prompt = Prompts().write(claim, FRESH)
    assert prompt.index("Never touch db/.") < prompt.index("It reads logs.")


def test_a_prompt_carries_all_that_the_claim_holds():
    claim = replace(
        CLAIM,
        attempts=(
            earlier(Outcome.FAILED, reason="FAILED test_leap", output="assert 28 == 29"),
            *[earlier(Outcome.DEFERRED, reason="a usage limit")] * 5,
            earlier(Outcome.ASKED, question="Which calendar?"),
        ),
        notes=(Note(0, "Gregorian."),),
        children=(Finished("e.2.1", "Months", "See months.py", "abc"),),
        blockers=(Finished("b", "Lexer", "Tokens are tuples", "def"),),
    )
    situation = replace(
        FRESH,
        siblings=[Finished("e.1", "", "Times are UTC", "")],
        repair=Repair("conflict", "dates.py"),
    )

    prompt = Prompts().write(claim, situation)

    told = ["Parse {{ dates }}", "Use ISO 8601.", "It reads logs.", "FAILED test_leap"]
    told += ["assert 28 == 29", "Which calendar?", "Gregorian.", "See months.py"]
    told += ["Tokens are tuples", "Times are UTC", "conflict markers", "dates.py", "make test"]
    assert [text for text in told if text not in prompt] == []


def test_a_fork_is_told_what_has_changed_and_nothing_that_it_knows():
    changed = [f"file{number}.py" for number in range(100)]
    situation = replace(FRESH, opening="fork", changed=changed, moved=True)

    prompt = Prompts().write(CLAIM, situation)

    assert all(text in prompt for text in ("- file0.py", "and 40 more", "/wt/1", "ISO 8601"))
    assert "It reads logs." not in prompt
    assert all(text in prompt for text in ("make test", '{"status": "done"}'))
    assert "It reads logs." in Prompts().write(CLAIM, replace(situation, epic_changed=True))


@pytest.mark.parametrize(("text", "is_given"), [("Avoid db/.", True), ("Avoid {{ id }}.", False)])
def test_priming_gets_the_users_instructions_unless_they_name_one_ticket(tmp_path, text, is_given):
    (tmp_path / "prompt.md").write_text(text)

    prompt = Prompts(tmp_path / "prompt.md").priming(CLAIM, ["Dates", "Times"], None)

    assert ("Avoid" in prompt) == is_given
    assert "ISO 8601" not in prompt


def test_a_template_that_gives_the_ticket_replaces_ours(tmp_path):
    prompt = with_template(tmp_path, "Do {{ title }} for {{ parent.title }}. {{ body }}")

    assert prompt.startswith("Do Parse {{ dates }} for The parser.")
    assert prompt.count("ISO 8601") == 1
    assert "no_change" in prompt


def test_a_template_that_gives_only_the_title_does_not_lose_the_body(tmp_path):
    assert "ISO 8601" in with_template(tmp_path, "Add {{ title }} to the changelog.")


def test_other_tickets_come_before_the_one_to_do():
    claim = replace(CLAIM, blockers=(Finished("b", "Lexer", "", ""),))
    situation = replace(FRESH, siblings=[Finished("e.1", "Times", "In UTC", "")])

    before, _ = Prompts().write(claim, situation).split("\n\n# Your ticket")

    assert all(text in before for text in ("Lexer", "In UTC"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_plain_instructions_come_before_the_ticket(tmp_path, encoding):
    prompt = with_template(tmp_path, "Write tests first.\r\nBe na\u00efve.\r\n", encoding)

    assert prompt.startswith("Write tests first.\nBe na\u00efve.\n")
    assert "ISO 8601" in prompt


@pytest.mark.parametrize(
    ("text", "cause"), [("{{ titel }}", "uses titel"), ("a\n{% if %}", "prompt.md:2")]
)
def test_a_faulty_template_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        with_template(tmp_path, text)
