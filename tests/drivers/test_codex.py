"""The events and records are cut down from what Codex 0.177 wrote."""

import json
from pathlib import Path

import pytest

from dispatcher.run.agents.codex import Codex
from dispatcher.run.agents.codex_events import CodexEvents
from dispatcher.run.agents.codex_sessions import SessionFile, codex_home
from dispatcher.run.agents.program import Start
from dispatcher.run.agents.trouble import Cause
from events.attempts import Usage
from events.errors import BadInput

THREAD = "01a2e0c8-51fd-7c83-846d-2c707dc846dc"
OPENING = [("session_meta", {"id": THREAD}), ("turn_context", {"model": "gpt-6-astra"})]


@pytest.fixture
def append(fake, transcript):
    path = codex_home() / f"sessions/2027/01/04/rollout-2027-01-04T12-59-14-{THREAD}.jsonl"
    path.parent.mkdir(parents=True)
    transcript.session = THREAD

    def append(*records):
        with path.open("a") as file:
            for kind, payload in records:
                print(json.dumps({"type": kind, "payload": payload}), file=file)

    return append


def turn(sent, cached, item):
    usage = {"input_tokens": sent, "cached_input_tokens": cached, "output_tokens": 10}
    return [
        ("event_msg", {"type": "item_completed", "item": item}),
        ("token_usage_record", {"usage": usage}),
        ("response_item", {"type": "custom_tool_call_output"}),
    ]


def command(text):
    return {"type": "CommandExecution", "command": ["/bin/bash", "-lc", text]}


def test_the_turn_of_the_first_edit_is_known(append, transcript):
    append(*OPENING, *turn(1000, 0, command("cat a.py")), *turn(3000, 1000, {"type": "FileChange"}))

    SessionFile(transcript).read()

    assert [each.edits for each in transcript.turns] == [False, True]
    assert "a.py" in transcript.files


def test_a_repair_pays_only_for_its_own_turns(append, transcript):
    append(*OPENING, *turn(1000, 0, command("ls")))
    session = SessionFile(transcript)
    session.skip_to_end(THREAD)
    append(OPENING[1], *turn(3000, 1000, command("ls")))

    session.read()
    session.read()

    assert transcript.usage == Usage(input=2000, output=10, cache_read=1000)
    assert transcript.cost_usd == pytest.approx((2000 * 10 + 1000 * 1 + 10 * 50) / 1e6)


def test_a_limit_lasts_until_each_full_window_has_ended(append, transcript):
    windows = {
        "primary": {"used_percent": 100.0, "resets_at": 2000},
        "secondary": {"used_percent": 100.0, "resets_at": 9000},
    }
    append(("event_msg", {"type": "token_count", "rate_limits": windows}))
    session = SessionFile(transcript)

    session.read()

    assert session.resets_at == 9_000_000


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("You\u2019ve hit your usage limit. Try again at 1:59 PM.", Cause.LIMIT),
        ("exceeded retry limit, last status: 429 Too Many Requests", Cause.LIMIT),
        ("unexpected status 503 Service Unavailable", Cause.OUTAGE),
        ("unexpected status 401 Unauthorized: Incorrect API key provided", Cause.ACCOUNT),
        ("Quota exceeded. Check your plan and billing details.", Cause.ACCOUNT),
        ("Codex ran out of room in the model's context window.", Cause.TOO_LONG),
        ("The model `nonesuch` does not exist", Cause.BROKEN),
        ("The request was refused as unsafe", Cause.OTHER),
    ],
)
def test_each_failure_has_its_cause(transcript, message, cause):
    events = CodexEvents(transcript, SessionFile(transcript))
    events.take({"type": "turn.failed", "error": {"message": message}})
    assert transcript.trouble.cause is cause


def test_a_silent_wait_is_cut_short(transcript):
    events = CodexEvents(transcript, SessionFile(transcript))
    events.take({"type": "error", "message": "Reconnecting... 1/5 (last status: 429)"})
    logged = "WARN codex_core::responses_retry: retrying response stream retries=1 delay={}s"

    assert not events.poll(logged.format("4.9"))
    assert events.poll(logged.format("3600.0"))
    assert transcript.trouble.retry_at == 4_600_000


def test_a_thread_goes_on_in_the_present_directory_and_has_one_sandbox():
    words = Codex(["--sandbox", "danger-full-access"]).command(Path("/wt/2"), Start("t"))

    assert words[words.index("-C") + 1] == "/wt/2"
    assert words.count("--sandbox") == 1
    assert words[-3:] == ["fork", "t", "-"]


def test_a_login_is_looked_for_where_the_provider_keeps_it(fake, monkeypatch):
    fake("codex", "exit 1")
    with pytest.raises(BadInput, match="not logged in"):
        Codex().check()

    codex_home().mkdir()
    settings = 'model_provider = "own"\nmodel_providers.own.env_key = "OWN_KEY"\n'
    (codex_home() / "config.toml").write_text(settings)
    with pytest.raises(BadInput, match="no key for its provider own"):
        Codex().check()
    monkeypatch.setenv("OWN_KEY", "dummy")
    assert "has a login" in Codex().check()


def test_version_0_145_gives_usage_in_events_that_may_repeat(append, transcript):
    def counted(sent):
        usage = {"input_tokens": sent, "cached_input_tokens": 0, "output_tokens": 10}
        limits = {"primary": None, "secondary": None}
        info = {"last_token_usage": usage}
        return "event_msg", {"type": "token_count", "info": info, "rate_limits": limits}

    call = {"call_id": "c", "name": "exec_command"}
    session = SessionFile(transcript)
    append(*OPENING, counted(7), ("response_item", {"type": "function_call", **call}))
    append(("response_item", {"type": "function_call_output", **call}), counted(1000))
    session.read()
    assert session.is_between_turns

    append(
        counted(1000), ("response_item", {"type": "message", "role": "assistant"}), counted(2000)
    )
    session.read()
    assert not session.is_between_turns
    assert transcript.usage == Usage(input=3000, output=20)
