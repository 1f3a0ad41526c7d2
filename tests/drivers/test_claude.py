"""The events are cut down from what Claude Code 2.1 printed."""

import json
import subprocess

import pytest

from dispatcher.run.agents.claude import Claude
from dispatcher.run.agents.claude_events import ClaudeEvents
from dispatcher.run.agents.program import Start, take_line
from dispatcher.run.agents.trouble import Cause
from events.attempts import Usage
from events.errors import BadInput


def feed(transcript, *events):
    reader = ClaudeEvents(transcript)
    for event in events:
        take_line(json.dumps(event).encode(), reader, transcript)
    return reader


def turn(name, tool, given, read=0, written=1000, output=100):
    usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    usage |= {"input_tokens": 0, "output_tokens": 1}
    message = {"id": name, "model": "claude-opus-5", "usage": usage}
    blocks = [
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "t", "name": tool, "input": given},
    ]
    return [
        {"type": "stream_event", "event": {"type": "message_start", "message": message}},
        *({"type": "assistant", "message": message | {"content": [each]}} for each in blocks),
        {
            "type": "stream_event",
            "event": {"type": "message_delta", "usage": {"output_tokens": output}},
        },
        {
            "type": "user",
            "uuid": f"after-{name}",
            "message": {"content": [{"type": "tool_result"}]},
        },
    ]


def failure(text, **fields):
    return {"type": "result", "subtype": "success", "is_error": True, "result": text, **fields}


def test_the_turn_of_the_first_edit_is_known(transcript, log):
    feed(
        transcript,
        *turn("one", "Read", {"file_path": "a.py"}),
        *turn("two", "Bash", {"command": "grep x b.py 2>/dev/null"}, read=1000, written=500),
        *turn("three", "Edit", {"file_path": "a.py"}, read=1500, written=200),
    )

    assert [(each.sent, each.edits) for each in transcript.turns] == [
        (1000, False),
        (1500, False),
        (1700, True),
    ]
    assert {"a.py", "b.py"} <= transcript.files
    assert log[:2] == ["Looking.\n", "> Read a.py\n"]


def test_a_call_that_is_killed_is_priced_turn_by_turn(transcript):
    feed(transcript, *turn("one", "Read", {}, read=2000))

    assert transcript.usage == Usage(output=100, cache_read=2000, cache_write=1000)
    assert transcript.cost_usd == pytest.approx((2000 * 0.5 + 1000 * 6.25 + 100 * 25) / 1e6)


def test_a_finished_call_costs_its_own_share_and_not_the_conversations_total(transcript):
    counts = {"inputTokens": 1, "outputTokens": 2, "cacheReadInputTokens": 3}
    own = {"m": counts | {"cacheCreationInputTokens": 4, "costUSD": 0.25}}
    result = {"type": "result", "is_error": False, "total_cost_usd": 9.0}

    feed(transcript, *turn("one", "Read", {}), result | {"model_usage_since_last_result": own})

    assert (transcript.cost_usd, transcript.usage) == (0.25, Usage(1, 2, 3, 4))


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (failure("You've hit your 5-hour limit · resets 2pm (UTC)"), Cause.LIMIT),
        (failure("API Error: Request rejected", api_error_status=429), Cause.LIMIT),
        (failure("API Error: Repeated 529 Overloaded errors."), Cause.OUTAGE),
        (failure("API Error: Bad gateway", api_error_status=502), Cause.OUTAGE),
        (failure("Not logged in · Please run /login"), Cause.ACCOUNT),
        (failure("Credit balance is too low"), Cause.ACCOUNT),
        (failure("It does not fit", terminal_reason="prompt_too_long"), Cause.TOO_LONG),
        (failure(None, errors=["No conversation found with session ID: 1"]), Cause.GONE),
        (failure(None, errors=["Reached maximum budget ($1)"]), Cause.OTHER),
    ],
)
def test_each_failure_has_its_cause(transcript, result, cause):
    feed(transcript, result)
    assert transcript.trouble.cause is cause


def test_an_answer_about_rate_limits_is_no_limit(transcript):
    feed(transcript, failure("I added a rate limit.") | {"is_error": False})
    assert transcript.trouble is None


def test_a_limit_ends_when_the_provider_says(transcript):
    limit = {"status": "rejected", "resetsAt": 5000}
    feed(transcript, {"type": "rate_limit_event", "rate_limit_info": limit}, failure("usage limit"))
    assert transcript.trouble.retry_at == 5_000_000


def test_a_long_wait_is_left_to_the_run(transcript):
    retry = {"type": "system", "subtype": "api_retry", "attempt": 1, "error_status": 429}
    retry |= {"error": "rate_limit"}

    assert not feed(transcript, retry | {"retry_delay_ms": 5_000}).poll("")
    assert feed(transcript, retry | {"retry_delay_ms": 600_000}).poll("")
    assert transcript.trouble.retry_at == 1_600_000


@pytest.mark.parametrize("line", [b"Update available", b"[]", b'{"type": "assistant"}', b"\xff"])
def test_a_line_of_an_unknown_form_goes_to_the_log(transcript, log, line):
    take_line(line, ClaudeEvents(transcript), transcript)
    assert log == [line.decode(errors="replace") + "\n"]


def test_a_plain_check_is_allowed_by_a_rule(tmp_path):
    command = Claude(verify="make test").narrow_permissions()
    assert command[-2:] == ["--allowedTools", "Bash(make test)"]


@pytest.mark.parametrize("check", ["pytest t/*", "pytest -k '(a) Bash b'", "cat $X | sh"])
def test_any_other_check_is_allowed_only_letter_for_letter(tmp_path, check):
    command = Claude(verify=check).narrow_permissions()
    [hook] = json.loads(command[-1])["hooks"]["PreToolUse"][0]["hooks"]

    def answer(tried):
        call = json.dumps({"tool_input": {"command": tried}})
        return subprocess.check_output(hook["command"], shell=True, input=call, text=True)

    assert "--allowedTools" not in command
    assert '"allow"' in answer(check)
    assert answer(f"{check}; make install") == ""


def test_the_users_words_replace_ours(tmp_path):
    words = ["--permission-mode=auto", "--tools", "default"]

    command = Claude(words).command(tmp_path, Start("s", shared=False), ())

    assert command[-5:] == ["--resume", "s", *words]
    assert "acceptEdits" not in command
    assert command.count("--tools") == 1


def test_a_project_with_skills_keeps_the_tool_for_them(tmp_path):
    assert "Skill" not in " ".join(Claude().command(tmp_path, None, ()))
    (tmp_path / ".claude/skills").mkdir(parents=True)
    assert "Skill" in " ".join(Claude().command(tmp_path, None, ()))


def test_a_missing_program_or_login_says_what_to_do(fake):
    with pytest.raises(BadInput, match="no program claude"):
        Claude().check()
    fake("claude", """echo '{"loggedIn": false}'; exit 1""")
    with pytest.raises(BadInput, match="not logged in"):
        Claude().check()
    fake("claude", """echo '{"loggedIn": true}'""")
    assert "has a login" in Claude().check()
