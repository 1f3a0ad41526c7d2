"""An agent is started again only for a fault of its own."""

import random
import subprocess

import pytest

from dispatcher.run.landing.lander import Lander
from tests.harness import eventually
from tests.landing.night import LOG, WRITE, once, result, together, until

AGENT = f"{LOG}; {WRITE}"
COUNT = 'n=$(flock "$HERE" sh -c \'echo >> "$HERE/checks"; wc -l < "$HERE/checks"\')'
DATABASE = '[ ! -e "$HERE/down" ] || { echo "ERROR: no database"; exit 1; }'


def scripted(night, outcomes, line="FAILED test_clock"):
    """A check whose runs pass (.) and fail (F) in this order, and then pass."""
    (night.folder / "dice").write_text("\n".join(outcomes) + "\n")
    return f'{COUNT}; [ "$(sed -n ${{n}}p "$HERE/dice")" != F ] || {{ echo "{line}"; exit 1; }}'


@pytest.mark.parametrize(("percent", "most"), [(10, 32), (30, 34)])
def test_thirty_good_tickets_land_though_the_suite_is_flaky(night, repo, percent, most):
    draw = random.Random(percent)
    dice = ["."] + ["F" if draw.random() < percent / 100 else "." for _ in range(500)]
    night.add(*(f"t{number}" for number in range(30)))

    assert night.hurry(night.begin(AGENT, jobs=4, verify=scripted(night, dice))).ok

    assert len(repo.landed()) == 30
    assert len(night.lines()) <= most


def test_a_flake_is_recorded_and_earns_a_second_retry(night):
    night.add("a", "b")
    # The tip; a, the tip, a; b, the tip, b, b.
    assert night.run(AGENT, verify=scripted(night, ".F..F.F.")).ok

    assert (night.lines(), len(night.lines("checks"))) == (["a", "b"], 8)
    assert night.attempts("a")[0].flakes == ("FAILED test_clock",)


def test_a_flake_of_the_first_check_does_not_end_the_night(night, repo):
    night.add("a")
    assert night.run(AGENT, verify=scripted(night, "F")).ok
    assert repo.landed() == ["a"]


@pytest.mark.parametrize(("dice", "starts"), [(".F....", ["a"]), (".F...F", ["a", "a verify"])])
def test_a_flake_in_the_tickets_own_file_needs_three_passes(night, dice, starts):
    night.add("a")
    assert night.run(AGENT, verify=scripted(night, dice, "FAILED a.txt")).ok
    assert night.lines() == starts


def test_a_ticket_that_breaks_a_test_is_sent_back_and_never_lands(night, repo):
    night.add("bad", "good")
    check = f"{scripted(night, '.FF..F')}; test ! -e bad.txt"

    assert not night.hurry(night.begin(f"{together(2)}; {AGENT}", jobs=2, verify=check)).ok

    assert repo.landed() == ["good"]
    assert sorted(night.lines()) == ["bad", "bad verify", "bad verify", "good"]


def test_a_suite_that_needs_a_port_to_itself_costs_no_repair(night, repo):
    night.add(*"abcd")
    # The first ticket in line fails while a later one has the port, and keeps it for a while.
    (night.folder / "check").write_text(f"""
        tickets=$(ls | grep -c '^[a-d].txt')
        [ $tickets != 1 ] || {until('[ -e "$HERE/held" ]')}
        exec 9> "$HERE/port"
        flock -n 9 || {{ echo $tickets >> "$HERE/clashed"; echo "ERROR: port in use"; exit 1; }}
        if [ $tickets -gt 1 ] && [ ! -e "$HERE/held" ]; then
          touch "$HERE/held"; {until('grep -qsx 1 "$HERE/clashed"')}; sleep 0.5
        fi
    """)
    check = 'sh "$HERE/check"'

    assert night.run(f"{together(4)}; {AGENT}", jobs=4, verify=check).ok

    assert sorted(night.lines()) == sorted(repo.landed()) == list("abcd")
    assert any(night.attempts(ticket)[0].flakes for ticket in "abcd")
    assert "0" not in night.lines("clashed")  # the tip was checked alone


@pytest.mark.parametrize("allow_red", [False, True])
@pytest.mark.parametrize("hours", [0, 5])
def test_an_outage_pauses_the_run_and_then_the_work_lands(night, repo, hours, allow_red):
    night.add(*"abc")
    agent = f'{together(2)}; ! {once("outage")} || touch "$HERE/down"; {AGENT}'
    run = night.begin(agent, jobs=2, verify=DATABASE, allow_red=allow_red)
    assert "no database" in night.hears("Landing waits")
    night.clock.ahead += hours * 3600
    (night.folder / "down").unlink()

    assert night.hurry(run).ok
    assert sorted(night.lines()) == sorted(repo.landed()) == list("abc")


def test_an_outage_that_begins_after_a_flake_is_not_blamed_on_the_ticket(night):
    night.add("a")
    outage = '[ $n != 4 ] || touch "$HERE/down"'
    run = night.begin(AGENT, verify=f"{scripted(night, '.F')}; {outage}; {DATABASE}")
    night.hears("Landing waits")
    (night.folder / "down").unlink()

    assert night.hurry(run).ok
    assert night.lines() == ["a"]


def test_a_hanging_check_fails_only_its_own_ticket(night, repo):
    night.add("bad", "good")
    hung = '[ -e "$HERE/hung" ]'
    agent = f"[ $WARP_TICKET = bad ] || {until(hung)}; {AGENT}"
    check = '[ ! -e bad.txt ] || { echo "$WARP_TICKET" >> "$HERE/hung"; sleep 600; }'
    run = night.begin(agent, jobs=2, verify=check, verify_timeout=1000, repairs=0)
    eventually(lambda: len(night.lines("hung")) == 2)

    night.clock.ahead += 11
    assert ".log" in night.hears("is still running")
    night.clock.ahead += 1000

    assert not run.result(60).ok
    assert (repo.landed(), sorted(night.lines())) == (["good"], ["bad", "good"])
    assert "--verify-timeout" in night.attempts("bad")[0].reason
    assert night.lines("hung").count("bad") == 1


def test_a_slow_check_takes_none_of_the_agents_time(night, repo):
    night.add("a")
    go = '[ -e "$HERE/go" ]'
    check = (
        f'[ ! -e a.txt ] || {{ touch "$HERE/checking"; {until(go)}; [ $(wc -l < a.txt) = 2 ]; }}'
    )
    run = night.begin(AGENT, verify=check, timeout=100)
    eventually((night.folder / "checking").exists)
    night.clock.ahead += 200
    night.touch("go")

    assert run.result(60).ok
    assert night.lines() == ["a", "a verify"]


@pytest.mark.parametrize("command", ["verify", "review", "setup", "hook"])
def test_exit_75_from_any_command_only_waits(night, repo, command):
    night.add("a")
    ours = "true" if command == "setup" else "[ -e a.txt ]"
    script = f"! {{ {ours} && {{ {once('1')} || {once('2')} || {once('3')}; }}; }} || exit 75"
    if command == "hook":
        repo.hook("pre-commit", script)

    assert night.hurry(night.begin(AGENT, **({} if command == "hook" else {command: script}))).ok

    assert (night.lines(), repo.landed(), night.attempts("a")[0].flakes) == (["a"], ["a"], ())
    assert (night.folder / "once-3").exists()


def test_a_reviewer_that_cannot_start_stops_the_run_and_the_next_lands_the_work(night, repo):
    night.add(*"abc")

    summary = night.run(AGENT, review="no-such-reviewer")
    assert "no-such-reviewer" in summary.problems[0]
    assert (night.lines(), night.outcomes("a")) == (["a"], ["returned"])

    assert night.run(AGENT, review="true").ok
    assert night.lines() == repo.landed() == list("abc")


def test_a_reviewer_that_hangs_costs_no_repair(night, repo):
    night.add("a")
    run = night.begin(f"{LOG}; {WRITE}", review='touch "$HERE/hangs"; sleep 600')
    eventually((night.folder / "hangs").exists, 60)
    night.clock.ahead += 3601
    run.result(60)
    assert night.outcomes("a") == ["asked"]

    night.warp("reopen", "a")
    assert night.run(f"{LOG}; {WRITE}", review="true").ok
    assert (night.lines(), repo.landed()) == (["a"], ["a"])


def test_a_fault_in_warp_itself_costs_finished_work_no_second_start(night, repo, monkeypatch):
    night.add("a")
    with monkeypatch.context() as planted:
        planted.setattr(Lander, "_move", lambda *_: 1 / 0)
        night.run(AGENT)
    assert night.outcomes("a") == ["asked"]
    assert "a fault in warp: ZeroDivisionError" in night.warp("report")

    night.warp("reopen", "a")
    assert night.run(AGENT).ok
    assert (night.lines(), repo.landed()) == (["a"], ["a"])


def test_a_locked_signing_key_only_waits(night, repo):
    key = night.folder / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for name, value in {"gpg.format": "ssh", "user.signingKey": key, "commit.gpgSign": "1"}.items():
        repo.git("config", name, value)
    night.add("a")
    run = night.begin(f'mv "$HERE/key" "$HERE/locked"; {AGENT}')
    night.hears("cannot be signed")
    (night.folder / "locked").rename(key)

    assert night.hurry(run).ok
    assert night.lines() == ["a"]
    assert "gpgsig" in repo.git("cat-file", "commit", "night")


def test_a_hook_that_formats_runs_again_on_its_own_result(night, repo):
    repo.hook(
        "pre-commit", "! grep -q ' $' note || { sed -i.old 's/ *$//' note; rm *.old; exit 1; }"
    )
    night.add("a")

    assert night.run(f"{LOG}; echo 'one ' > note; echo two >> note").ok
    assert (night.lines(), repo.read("note")) == (["a"], "one\ntwo")


def test_lines_that_two_tickets_insert_in_one_place_are_both_kept(night, repo):
    night.add("a", "b")

    assert night.run(f'{together(2)}; {LOG}; echo "$WARP_TICKET" >> shared.txt', jobs=2).ok

    assert sorted(night.lines()) == sorted(repo.read("shared.txt").split()[1:]) == ["a", "b"]
    assert [night.attempts(each)[0].kept_both for each in repo.landed()] == [(), ("shared.txt",)]


def test_both_sides_that_fail_together_are_an_ordinary_conflict(night, repo):
    night.add("a", "b")
    agent = f"""{together(2)}; {LOG}
        [ -z "$WARP_REPAIR" ] || {{ grep -q '^<<<<' shared.txt && echo both > shared.txt; exit; }}
        echo "$WARP_TICKET" >> shared.txt"""

    assert night.run(agent, jobs=2, verify="[ $(wc -l < shared.txt) -le 2 ]").ok

    second = night.attempts(repo.landed()[1])[0]
    assert (second.repairs, second.kept_both) == (("conflict",), ())
    assert repo.read("shared.txt") == "both"


@pytest.mark.parametrize(("note", "landed"), [("Looked at it.", 1), ("Keep: deps.lock", 2)])
def test_a_conflict_without_markers_lasts_until_the_agent_deals_with_it(night, repo, note, landed):
    repo.commit({"deps.lock": "base\n", ".gitattributes": "deps.lock binary\n"})
    night.add("a", "b")
    said = result(f'{{"note": "{note}"}}')
    first = f'echo "$WARP_TICKET" >> deps.lock; {WRITE}'

    night.run(f'{together(2)}; if [ -n "$WARP_REPAIR" ]; then {said}; else {first}; fi', jobs=2)

    assert len(repo.landed()) == landed


def test_an_agent_is_told_of_earlier_work_even_after_a_failure(night):
    night.queue.set(max_attempts=3, retry_after=0)
    night.add("a")
    asks = result('{"question": "Which?"}')
    agent = f"""echo "$WARP_EARLIER_WORK $(ls *.txt | xargs)" >> "$HERE/seen"
        if {once("ask")}; then {WRITE}; {asks}; elif {once("fail")}; then exit 1; fi"""
    night.run(agent)
    night.warp("reopen", "a", "--note", "That one.")

    assert night.run(agent).ok
    assert night.lines() == ["0 shared.txt", "1 a.txt shared.txt", "1 a.txt shared.txt"]
