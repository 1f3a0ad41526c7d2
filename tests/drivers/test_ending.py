import pytest
from msgspec.structs import replace

from dispatcher.run.agents.answer import meaning
from dispatcher.run.agents.claude import Claude
from dispatcher.run.agents.ending import conclude
from dispatcher.run.policy import ending_after
from dispatcher.run.result_file import ResultFile
from events.attempts import NewTicket, Outcome, Report, reported


@pytest.fixture
def ends(transcript):
    def ends(message, worked=False):
        transcript.said(message)
        reply = conclude(transcript, Claude(), worked)
        ending = ending_after(meaning(reply, None, ResultFile(), reply.report))
        return replace(ending, report=Report(**reported(reply.report, ending.report)))

    return ends


def block(text):
    return f"Some prose.\n\n```warp\n{text}\n```"


def test_a_block_is_read_and_left_out_of_the_note(ends):
    ended = ends(block('{"subtasks": [{"title": "A"}, {"title": "B", "after": "A"}]}'))

    assert ended.subtasks == (NewTicket("A"), NewTicket("B", after=("A",)))
    assert ended.report.note == "Some prose."


def test_a_block_cannot_say_what_was_spent_or_where_it_landed(ends):
    report = ends(block('{"no_change": "It is there.", "cost_usd": 0, "ref": "main"}')).report

    assert (report.no_change, report.cost_usd, report.ref) == ("It is there.", None, "")


@pytest.mark.parametrize(
    ("message", "worked", "outcome"),
    [
        ("Done.", True, Outcome.DONE),
        ("Done. Shall I add docs too?", True, Outcome.DONE),
        ("Red or blue?", False, Outcome.ASKED),
        ("**Which one?**\n1. Red\n2. Blue", False, Outcome.ASKED),
        ("Red or blue?\nLet me know, and I will go on.", False, Outcome.ASKED),
        ("\u8d64\u304b\u9752\u304b\uff1f", False, Outcome.ASKED),
        ("This drops the table. Shall I go ahead?", False, Outcome.ASKED),
        ("Red or blue? Anything else?", False, Outcome.ASKED),
        ("It is there already. Is there anything else I can help with?", False, Outcome.DONE),
        ("It is there already.\n\nWould you like me to add tests as well?", False, Outcome.DONE),
        ('Stuck.\r\n```warp\r\n{"question": "Which"}\r\n```\r\n', True, Outcome.ASKED),
        ('1. Stuck.\n   ```warp\n   {"question": "Which"}\n   ```', True, Outcome.ASKED),
        ("Is it there? Yes.", False, Outcome.DONE),
        (block('{"question": "Red or blue"}'), True, Outcome.ASKED),
        (block('{"subtasks": [oops'), True, Outcome.FAILED),
        (block('{"follow_ups": [oops'), True, Outcome.DONE),
    ],
)
def test_an_answer_has_its_outcome(ends, message, worked, outcome):
    assert ends(message, worked).outcome is outcome


def test_a_denied_tool_fails_the_attempt_only_if_nothing_was_done(ends, transcript):
    transcript.denied.append("Bash(npm install)")

    assert ends("Done.", worked=True).outcome is Outcome.DONE
    stuck = ends("May I run it?")
    assert stuck.outcome is Outcome.FAILED
    assert "Bash(npm install)" in stuck.report.reason
    assert "--allowedTools" in stuck.report.reason
