import pytest
from msgspec.structs import replace

from dispatcher.run.agents.answer import meaning
from dispatcher.run.agents.claude import Claude
from dispatcher.run.agents.closing_block import conclude
from dispatcher.run.policy import ending_after
from dispatcher.run.result_file import ResultFile
from events.attempts import NewTicket, Outcome, Report, Usage, reported


@pytest.fixture
def ends(transcript):
    def ends(message, worked=False, tokens=100, is_answering=False, said=None):
        transcript.said(message)
        transcript.usage = Usage(output=tokens)
        reply = conclude([transcript], Claude(), worked, is_answering)
        ending = ending_after(meaning(reply, said, ResultFile(), reply.report))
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


DONE = block('{"status": "done"}')


@pytest.mark.parametrize(
    ("message", "outcome"),
    [
        (DONE, Outcome.DONE),
        (f"Shall I add docs too?\n{DONE}\n\n", Outcome.DONE),
        (block('{"status": "Done", "summary": "x"}'), Outcome.DONE),
        (block("{}"), Outcome.DONE),
        (block('{"follow_ups": ["Tidy up"]}'), Outcome.DONE),
        (block('{"status": "done", "follow_ups": 3}'), Outcome.DONE),
        ('Stuck.\r\n```warp\r\n{"question": "Which"}\r\n```\r\n', Outcome.ASKED),
        ('1. Stuck.\n   ```warp\n   {"question": "Which"}\n   ```', Outcome.ASKED),
        (block('{"status": "done", "question": "Red or blue"}'), Outcome.ASKED),
        (block('{"status": "blocked", "subtasks": ["A"]}'), Outcome.SPLIT),
        (block('{"status": "skipped", "no_change": "It is there."}'), Outcome.DONE),
    ],
)
def test_the_block_decides(ends, message, outcome):
    ended = ends(message, worked=True)
    assert ended.outcome is outcome
    assert "```" not in ended.report.question + ended.report.note


@pytest.mark.parametrize(
    "message",
    [
        "Done.",
        "Which tax rate should I use? I can't go on until I know.",
        "Shall I delete the production rows as well?",
        f"{DONE}\nBut the tests still fail.",
        block('{"status": "failed"}'),
        block('{"status": false}'),
        block('{"subtasks": [oops'),
        block('{"question": ["Red", "blue"]}'),
        block(""),
        '```json\n{"status": "done"}\n```',
    ],
)
def test_without_a_block_the_message_is_a_question(ends, message):
    ended = ends(message, worked=True)
    assert (ended.outcome, ended.report.question) == (Outcome.ASKED, message)


def test_a_message_that_no_model_is_known_to_have_written_is_a_deferral(ends):
    limit = "Error: 429 Too Many Requests"
    assert ends(limit, worked=True, tokens=0).outcome is Outcome.DEFERRED
    assert ends(limit, worked=True, tokens=0, is_answering=True).outcome is Outcome.ASKED


def test_an_agent_that_ran_warp_complete_needs_no_block(ends):
    assert ends("Done.", worked=True, said=Outcome.DONE).outcome is Outcome.DONE


def test_a_denied_tool_fails_the_attempt_only_if_nothing_was_done(ends, transcript):
    transcript.denied.append("Bash(npm install)")

    assert ends(DONE, worked=True).outcome is Outcome.DONE
    assert ends("May I run it?", worked=True).outcome is Outcome.ASKED
    stuck = ends(DONE)
    assert stuck.outcome is Outcome.FAILED
    assert "Bash(npm install)" in stuck.report.reason
    assert "--allowedTools" in stuck.report.reason
