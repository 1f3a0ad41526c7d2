"""What ACP agents were seen to send, played back by a script."""

import asyncio
import json
import os
import sys

import pytest

from dispatcher.run.agents import acp_client
from dispatcher.run.agents.program import Start
from dispatcher.run.agents.trouble import Cause
from dispatcher.run.process.command import Command
from dispatcher.run.process.launcher import Launcher
from dispatcher.run.process.log import Log
from dispatcher.secrets import Secrets
from events.attempts import Usage

PLAYER = """
import json, sys
name, steps = json.loads(sys.argv[1])
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for request in map(json.loads, sys.stdin):
    if request.get("method") == "session/prompt":
        for step in steps:
            if "sessionUpdate" in step:
                send(method="session/update", params={"sessionId": "s", "update": step})
            elif "toolCall" in step:
                send(id="ask", method="session/request_permission", params=step)
                input()
            else:
                send(id=request["id"], **step)
    elif "id" in request:
        able = {"sessionCapabilities": {"fork": {}, "resume": {}}}
        send(id=request["id"], result={"sessionId": "s", "protocolVersion": 1,
             "agentInfo": {"name": name, "version": "1"}, "agentCapabilities": able})
"""
DONE = 'Done.\n```warp\n{"status": "done"}\n```'
TOOL = {"sessionUpdate": "tool_call", "toolCallId": "1", "title": "make test", "kind": "execute"}


def says(text):
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}


def size(used, **more):
    return {"sessionUpdate": "usage_update", "used": used, "size": 10**6, **more}


def ends(**more):
    return {"result": {"stopReason": "end_turn", **more}}


@pytest.fixture
def play(tmp_path, transcript):
    async def converse(steps, name, start):
        words = (sys.executable, "-c", PLAYER, json.dumps([name, steps]))
        log = Log(tmp_path / "log", Secrets())
        command = Command(words=words, directory=tmp_path, environment=os.environ, log=log)
        async with launcher.spawn(command) as process:
            client = acp_client.AcpClient(transcript, tmp_path, "make test")
            await client.converse(process, "Go", start, False)
        return transcript

    launcher = Launcher()
    yield lambda *steps, name="", start=None: asyncio.run(converse(steps, name, start))
    launcher.close()


def test_a_rate_limit_in_prose_is_no_turn_of_the_model(play):
    transcript = play(size(1700), says("Retrying..."), size(1750), ends())
    assert (transcript.has_counted_tokens, transcript.turns) == (False, [])


def test_an_answer_with_a_block_is_one(play):
    assert play(size(1700), says(DONE), size(1750), ends()).spending.tokens_used == 1750


def test_a_block_before_the_last_tool_does_not_end_the_work(play):
    assert play(says(DONE), TOOL, ends()).last_message == ""


@pytest.mark.parametrize("sent", [100, 1000], ids=["without the cache", "with it"])
def test_the_responses_totals_count_each_token_once(play, sent):
    usage = {"inputTokens": sent, "outputTokens": 5, "cachedReadTokens": 900, "totalTokens": 1005}
    transcript = play(says("Which?"), size(300), ends(usage=usage))
    assert transcript.usage == Usage(input=100, output=5, cache_read=900)
    assert transcript.has_counted_tokens


@pytest.mark.parametrize(("tokens", "cause"), [(0, Cause.ACCOUNT), (9, None)])
def test_prose_names_a_refused_key_only_if_the_model_wrote_nothing(play, tokens, cause):
    usage = {"outputTokens": tokens, "totalTokens": tokens}
    trouble = play(says("Error: Authentication failed"), ends(usage=usage)).trouble
    assert (trouble and trouble.cause) is cause


@pytest.mark.parametrize(("code", "cause"), [(401, Cause.ACCOUNT), (429, Cause.LIMIT)])
def test_an_errors_code_counts_for_more_than_its_words(play, code, cause):
    assert play({"error": {"code": code, "message": "No."}}).trouble.cause is cause


@pytest.mark.parametrize(("name", "dollars"), [("OpenCode", 1), ("another", 3)])
def test_a_forks_cost_leaves_out_its_parents(play, name, dollars):
    cost = size(10, cost={"amount": 3, "currency": "USD"})
    transcript = play(says(DONE), cost, ends(), name=name, start=Start("s", cost=2))
    assert (transcript.cost_usd, transcript.session_cost) == (dollars, 3)


@pytest.mark.parametrize(("name", "denied"), [("gemini-cli", []), ("another", ["make test"])])
def test_only_gemini_has_its_command_in_the_title(play, name, denied):
    call = {key: TOOL[key] for key in ("toolCallId", "title", "kind")}
    asks = {"sessionId": "s", "options": [], "toolCall": call}
    assert play(asks, ends(), name=name).denied == denied


def test_silence_is_an_outage(play, monkeypatch):
    monkeypatch.setattr(acp_client, "LONGEST_SILENCE", 0.1)
    monkeypatch.setattr(acp_client, "_LAST_WORDS", 0)
    transcript = play()
    assert (transcript.trouble.cause, transcript.was_stopped) == (Cause.OUTAGE, False)
