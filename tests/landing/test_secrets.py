"""A secret that a command prints or says reaches no log, event, commit message or notice."""

import json
import shlex
import sys

import pytest

from events.errors import WarpError
from events.limits import NOTE_BYTES
from tests.landing.night import WRITE, once

MARK = "zq7"  # the start of every secret here, so that a part of one is noticed too
ALL = '$A_TOKEN $(cut -d= -f2 "$REPO/.env")'


@pytest.fixture
def kept(night, repo, monkeypatch):
    """All that warp has stored or said."""
    monkeypatch.setenv("A_TOKEN", f"{MARK}/of+the=environment")
    repo.write({".env": f"B_SECRET={MARK}-of-the-checkout\n"})

    def look(*more):
        logs = [file.read_text() for file in night.folder.rglob("*.log")]
        assert logs
        messages = repo.git("log", "--all", "--format=%B")
        return str([logs, messages, night.queue.records(), night.told, more])

    return look


def test_what_agents_hooks_reviewers_and_checks_print(night, repo, kept):
    def fails_once(name):
        return f'if {once(name)}; then echo "FAILED {name} {ALL} $(cat .env)"; exit 1; fi'

    night.add("t")
    repo.hook("pre-commit", fails_once("hook"))
    repo.hook("commit-msg", f'echo "By a hook: {ALL}" >> "$1"')
    agent = f"""{WRITE}; echo "agent {ALL}"; git add t.txt; git commit -qm "Own {ALL}" -n
        echo '{{"note": "Used '"{ALL}"'", "follow_ups": []}}' > "$WARP_RESULT" """
    summary = night.run(
        agent,
        setup=f"echo C_KEY={MARK}-of-the-setup > .env",
        verify=f"test ! -e t.txt || {fails_once('check').replace('if', '{ if', 1)}; }}",
        review=fails_once("review"),
        repairs=3,
    )
    [attempt] = night.attempts("t")
    assert (attempt.outcome, attempt.repairs) == ("done", ("hook", "review"))
    assert attempt.flakes == ("FAILED check *** *** C_KEY=***",)
    assert attempt.note == "Used *** ***"
    assert "By a hook: *** ***" in repo.git("log", "-1", "--format=%B", "night")
    assert MARK not in kept(summary)


def test_the_agents_own_commit_messages(night, repo, kept):
    night.add("t")
    night.run(f'{WRITE}; git add t.txt; git commit -qm "Own {ALL}"')
    assert "Own *** ***" in repo.git("log", "-1", "--format=%B", "night")
    assert MARK not in kept()


def test_what_a_command_says_in_its_result_file_or_to_the_queue(night, kept):
    said = {
        "asks": 'warp ask "$WARP_TICKET" "May I use $S?"',
        "completes": f'{WRITE}; warp add "Rotate $S" --body "$S" --id new; warp close new\n'
        'warp complete "$WARP_TICKET" --note "Used $S"',
        "fails": 'warp release "$WARP_TICKET" --failed --reason "Refused $S"',
        "splits": r"""printf '{"subtasks": [{"title": "%s"}], "follow_ups": ["%s"]}' \
            "$S" "$S" | sed 's,/,\\u002F,g' > "$WARP_RESULT" """,
        "rambles": f"""printf '{{"question": "%{NOTE_BYTES - 5}s%s"}}' . "$S" > "$WARP_RESULT" """,
    }
    night.add(*said)
    cases = "".join(f"{ticket}) {script};;\n" for ticket, script in said.items())
    summary = night.run(f'S="{ALL}"; case $WARP_TICKET in {cases} *) false;; esac')
    assert night.attempts("asks")[0].question == "May I use *** ***?"
    assert night.attempts("completes")[0].note == "Used *** ***"
    assert night.attempts("fails")[0].reason == "Refused *** ***"
    assert night.outcomes("splits")[:1] + night.outcomes("rambles") == ["split", "asked"]
    assert night.queue.show("new").title == "Rotate *** ***"
    assert MARK not in kept(summary)


def test_a_value_in_the_tips_files_is_left_alone(night, repo, kept):
    repo.commit({"settings": f"{MARK}-of-the-checkout"})
    night.add("t")
    night.run(f'{WRITE}; warp complete t --note "{ALL}"')
    assert night.attempts("t")[0].note == f"*** {MARK}-of-the-checkout"


def test_a_run_that_cannot_start(night, kept):
    with pytest.raises(WarpError, match=r"error: \*\*\* \*\*\*") as refusal:
        night.run(verify=f'echo "error: {ALL}"; false')
    assert MARK not in kept(refusal.value)


def test_a_run_that_does_not_land(night, kept):
    night.add("t")
    summary = night.run(f'echo "error: {ALL}"; false', land=None, verify=None)
    assert summary.results[0].reason.endswith("error: *** ***")
    assert MARK not in kept(summary)


def test_the_diff_of_work_that_holds_a_secret(night, kept):
    night.add("t")
    night.run(f'echo "{ALL}" > t.txt; false')
    shown = night.warp("diff", "t")
    assert "+*** ***" in shown
    assert MARK not in kept(shown, night.warp("diff", "t", "--json"))


def test_the_diff_of_work_that_holds_a_private_key(night, repo):
    def key(*lines):
        return "\n".join(["-----BEGIN EC PRIVATE KEY-----", *lines, "-----END EC PRIVATE KEY-----"])

    body = [f"{number}{'Dummy+/' * 9}" for number in range(9)]
    repo.commit({"old.pem": key(*body)})
    files = {
        "old.pem": key(*body[:4], "Dummy" * 13, *body[5:]),  # its header is not in the diff
        "new.pem": key(*body, "DummyLastLine0000A=="),
        "key.json": json.dumps({"key": key(*body, "DummyLastLine0000A=="), "user": "me"}),
        "sums": "0123456789abcdef" * 4,
    }
    night.add("t")
    writing = (f"printf %s {shlex.quote(text)} > {name}" for name, text in files.items())
    night.run(f"{'; '.join(writing)}; false")
    shown = night.warp("diff", "t")
    assert "Dummy" not in shown
    for text in ("+-----BEGIN EC PRIVATE KEY-----\n+***\n", '"user": "me"', files["sums"]):
        assert text in shown


def test_what_a_command_says_over_mcp(night, kept):
    script = """
import asyncio, os, sys
from mcp import Client, StdioServerParameters
async def complete():
    async with Client(StdioServerParameters(command="warp", args=["mcp"], env=os.environ)) as warp:
        await warp.call_tool("complete", {"id": "t", "note": sys.argv[1]})
asyncio.run(complete())
"""
    night.add("t")
    night.run(f'{WRITE}; {sys.executable} -c {shlex.quote(script)} "Used {ALL}"')
    assert night.attempts("t")[0].note == "Used *** ***"
    assert MARK not in kept()
