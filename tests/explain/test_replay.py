import contextlib
import io
import os
import pty
import subprocess

import pytest
from msgspec.structs import replace

from dispatcher import BadInput
from dispatcher.explain.moments import Moment
from dispatcher.explain.replay import replay_export
from dispatcher.export_file import write_export
from dispatcher.presenting import rfc3339
from dispatcher.rules.ledger import Ledger
from events import facts, requests
from tests.harness import Shell


@pytest.fixture
def night(real_queue):
    real_queue.add("other", priority=1)
    real_queue.epic("e", ["r0", "r1"])
    real_queue.ship("r0", by="night/sub-1")  # events 5 to 8
    real_queue.advance(seconds=10)
    real_queue.next("night/sub-2")
    return real_queue


def exported(records):
    file = io.BytesIO()
    write_export(file, records, len(records))
    return file.getvalue()


def test_an_agents_list_is_shown_as_it_stood_before_its_first_claim_and_nothing_is_written(night):
    night.advance(minutes=30)
    night.stop_projector()
    before = night.redis.info("persistence")["rdb_changes_since_last_save"]

    then = night.shell.json("replay", "--at", 8, "--agent", "sub-2")

    assert (then["events"], [line["id"] for line in then["ready"]]) == (8, ["r1", "other"])
    assert [(each["agent_id"], each["parent_id"]) for each in then["affinities"]] == [
        ("night", "e")
    ]
    assert night.redis.info("persistence")["rdb_changes_since_last_save"] == before
    plain = night.shell.run("replay", "--at", rfc3339(night.records()[7].at + 5000)).stdout
    assert "r1 is held for night until" in plain
    assert night.shell.json("replay")["affinities"] == []


def test_an_export_replays_alike_with_no_server(night, tmp_path):
    export, nowhere = exported(night.records()), Shell({}, tmp_path)
    (tmp_path / "night.jsonl").write_bytes(export)
    words = ("--at", 8, "--agent", "sub-2")
    live = night.shell.json("replay", *words)
    assert nowhere.json("replay", "night.jsonl", *words) == live
    assert nowhere.json("replay", "-", *words, input=export.decode()) == live
    assert os.listdir(tmp_path) == ["night.jsonl"]


def test_check_reports_each_next_that_would_now_go_differently(night):
    same = night.shell.json("replay", "--check")
    assert (same["checked"], same["findings"]) == (1, [])
    (found,) = night.shell.json("replay", "--check", "--policy", "cold", expect=1)["findings"]
    assert (found["event"], found["got"], found["would_get"]) == (9, "r1", "other")

    # A log from a dispatcher that ranked otherwise.
    *records, last = night.records()
    records.append(replace(last, event=replace(last.event, ticket="other", term="priority")))
    told = night.shell.run("replay", "-", "--check", input=exported(records).decode(), expect=1)
    assert "night/sub-2 got other (priority), and would now get r1 (warm)" in told.stdout


@pytest.mark.parametrize(
    ("code", "damage"),
    [
        ("log_gap", lambda lines: lines[:6] + lines[7:]),
        ("export_cut_off", lambda lines: lines[:-1]),
        ("newer_format", lambda lines: [*lines[:-1], lines[-1].replace(b'"v":', b'"v":9')]),
    ],
)
def test_a_fault_is_refused_even_when_it_lies_beyond_the_moment(night, code, damage):
    lines = exported(night.records()).splitlines(keepends=True)
    with pytest.raises(BadInput) as refused:
        replay_export(io.BytesIO(b"".join(damage(lines))), Moment(event=2))
    assert refused.value.code == code


@pytest.mark.parametrize(
    ("rewritten", "said"),
    [(lambda at: at // 1000, "in seconds"), (lambda at: at * 1000, "out of range")],
)
def test_times_rewritten_in_another_unit_are_refused(night, rewritten, said):
    export = exported([replace(r, at=rewritten(r.at)) for r in night.records()]).decode()
    for words in (["replay", "-"], ["restore", "-", "--queue", f"{night.name}-copy"]):
        failure = night.shell.json(*words, input=export, expect=2)
        assert (failure["error"], said in failure["message"]) == ("log_corrupt", True)


def test_events_that_make_no_sense_together_are_refused(night):
    records = night.records()
    records[5] = replace(records[5], event=facts.Completed("nothing", "night"))
    with pytest.raises(BadInput, match="Event 6 does not follow"):
        replay_export(io.BytesIO(exported(records)))


def test_a_gap_in_a_live_log_and_an_event_yet_to_come_are_refused(night):
    assert "ends at 9" in night.shell.json("replay", "--at", 10, expect=2)["message"]
    night.stop_projector()
    night.redis.xdel(night.keys.events, "4-0")
    assert night.shell.json("replay", expect=2)["error"] == "log_gap"


def test_a_long_replay_shows_a_bar_on_a_terminal_only(tmp_path):
    ledger = Ledger()
    for _ in range(25_000):
        ledger.submit(requests.Pause(), 1)
        ledger.submit(requests.Resume(), 1)
    (tmp_path / "long.jsonl").write_bytes(exported(ledger.records))
    shell, shown = Shell({"TERM": "xterm"}, tmp_path), b""
    screen, terminal = pty.openpty()
    with shell.start("replay", "long.jsonl", stdout=subprocess.DEVNULL, stderr=terminal):
        os.close(terminal)
        with open(screen, "rb", buffering=0) as output, contextlib.suppress(OSError):
            while chunk := output.read(4096):
                shown += chunk
    assert b"Replaying" in shown
    assert shell.run("replay", "long.jsonl").stderr == ""
