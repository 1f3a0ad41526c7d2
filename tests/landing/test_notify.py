"""--notify delivers each notice at least once, and holds nothing up."""

import json
import time

import pytest

from dispatcher import Profile, WarpError
from tests.harness import eventually
from tests.landing.night import WRITE, once, result, until

NOTIFY = '{ echo "$WARP_EVENT"; cat; } | tr "\\n" "|" >> "$HERE/told"; echo >> "$HERE/told"'
ASKS = result('{"question": "Which?"}')


def events(night):
    return [line.partition("|")[0] for line in night.lines("told")]


def test_a_question_is_told_while_the_run_goes_on_and_its_text_stays_text(night):
    night.queue.add("a", title="$(touch pwned) \x1b[2J")
    night.queue.add("b")
    night.queue.add("c", after=["a"])
    told = '[ -s "$HERE/told" ]'

    assert night.run(
        f"[ $WARP_TICKET = b ] || {{ {ASKS}; exit; }}; {until(told)}; {WRITE}", notify=NOTIFY
    ).ok

    question, ended = night.lines("told")
    assert question == (
        "needs_you|a needs you, and holds up 1 ticket: $(touch pwned) \\x1b[2J|Which?|"
    )
    assert ended.startswith("ended|The run has ended. Nothing is left to take. 1 done")
    assert not list(night.folder.rglob("pwned"))

    night.run(notify=NOTIFY)
    assert events(night) == ["needs_you", "ended", "ended"]


@pytest.mark.parametrize("others", [[], [Profile(name="small", command=["false"])]])
def test_a_long_pause_is_told_once_and_so_is_an_interrupted_run(night, others):
    night.add("a")
    limited = ["sh", "-c", result(json.dumps({"retry_at": time.time() + 7200}))]
    run = night.begin(agents=[*others, Profile(name="large", command=limited)], notify=NOTIFY)
    night.hears("which is resting" if others else "Waiting out a usage limit")

    def is_told():
        night.clock.ahead += 20
        return events(night)

    eventually(is_told, 60)
    night.interrupt()

    run.result(60)
    assert night.clock.ahead > 600
    assert events(night) == ["paused", "ended"]


@pytest.mark.parametrize("options", [{"verify": "false"}, {"backlog": "missing.md"}])
def test_a_run_that_cannot_start_has_ended(night, options):
    with pytest.raises(WarpError):
        night.run(notify=NOTIFY, **options)
    assert events(night) == ["ended"]


@pytest.mark.parametrize("trouble", ["exit 3", "sleep 600"])
def test_a_notifier_that_fails_or_hangs_is_reported_and_the_next_run_delivers(night, repo, trouble):
    night.add("a")

    assert night.hurry(night.begin(notify=trouble)).ok

    assert repo.landed() == ["a"]
    assert "--notify has yet to deliver 1 notice" in night.warp("report")
    night.run(notify=NOTIFY)
    assert events(night) == ["ended", "ended"]


def test_kill_9_loses_no_notice(night):
    night.add("a")
    stall = f'! {once("stall")} || {{ touch "$HERE/telling"; sleep 600; }}; {NOTIFY}'
    with night.shell.start("run", "--agent", "x", "--notify", stall, "--", "sh", "-c", ASKS) as run:
        eventually((night.folder / "telling").exists, 60)
        run.kill()

    night.warp("run", "--agent", "x", "--until-empty", "--notify", stall, "--", "true")

    assert events(night) == ["needs_you", "ended", "ended"]
    assert "was killed" in night.lines("told")[1]


def test_a_run_whose_agent_is_missing_has_ended(night):
    night.warp("run", "--notify", NOTIFY, "--", "no-such-agent", expect=None)
    [told] = night.lines("told")
    assert told.startswith("ended|The run could not start.|no-such-agent cannot start")


def test_a_run_that_cannot_start_leaves_what_a_killed_run_had_yet_to_tell(night):
    night.add("a")
    named = ("run", "--agent", "x", "--notify", NOTIFY)
    with night.shell.start(*named, "--", "sh", "-c", 'touch "$HERE/began"; sleep 600') as run:
        eventually((night.folder / "began").exists, 60)
        run.kill()
    night.add("b")
    night.run(ASKS, max_tickets=1)

    night.warp(*named, "--backlog", "missing.md", "--", "true", expect=None)
    night.warp(*named, "--max-tickets", "0", "--", "true")

    assert sum("b needs you" in line for line in night.lines("told")) == 1
