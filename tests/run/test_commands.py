"""What a command is given, and what it may do."""

import json

import pytest

from dispatcher.run.result_file import read_result
from events import facts
from events.attempts import Report
from events.limits import BODY_BYTES, NOTE_BYTES
from tests.run.project import are_gone, outcomes, read_log


def test_ticket_text_reaches_the_command_as_data(project):
    nasty = "../$(touch owned); `touch owned` 'é\" *"
    body = "\x1b[2J" + "x" * (BODY_BYTES - 4)
    project.queue.epic(f"{nasty} e")
    project.queue.add(nasty, title=nasty, body=body, parent=f"{nasty} e")
    summary = project.drain('cat > ticket; printf %s "$WARP_TICKET" > id', "--verify", "cat > too")

    ticket = json.loads((project.folder / "ticket").read_text())
    assert (ticket["id"], ticket["title"], ticket["body"]) == (nasty, nasty, body)
    assert project.lines("too") == project.lines("ticket")
    assert project.lines("id") == [nasty]
    assert not (project.folder / "owned").exists()
    assert summary["results"][0]["log_file"].rpartition("/")[0] == summary["logs"]


def test_a_command_reports_its_note_ref_and_tokens_and_its_output_is_kept(project):
    project.queue.add("t")
    summary = project.drain("""
        echo out; echo err >&2
        echo '{"note": "See lex.py", "ref": "warp/t", "tokens_used": 1200}' > "$WARP_RESULT"
    """)
    [done] = project.events()
    assert (done.note, done.ref, done.tokens_used) == ("See lex.py", "warp/t", 1200)
    assert done.log_file == summary["results"][0]["log_file"]
    assert read_log(summary["results"][0]) == "out\nerr\n"


@pytest.mark.parametrize(
    ("written", "report", "faults"),
    [
        (b"", Report(), 0),
        (
            b'\xef\xbb\xbf{"note": "n", "ref": null, "tokens_used": "7"}\r\n',
            Report(note="n", tokens_used=7),
            0,
        ),
        (b'{"note": "kept", "tokens_used": -1, "tokens": 3}', Report(note="kept"), 2),
        (json.dumps({"note": "é" * NOTE_BYTES}).encode(), Report(note="é" * (NOTE_BYTES // 2)), 0),
        (b"all done!", Report(), 1),
        (b"[" * 500_000, Report(), 1),
    ],
    ids=["empty", "as saved on Windows", "bad fields", "long note", "prose", "deep"],
)
def test_whatever_can_be_used_of_a_report_is(tmp_path, written, report, faults):
    (tmp_path / "result").write_bytes(written)
    found = read_result(tmp_path / "result")
    assert (found.report, len(found.faults)) == (report, faults)


def test_a_command_may_settle_its_own_ticket_and_then_tidy_up(project):
    queue = project.queue
    queue.set(max_attempts=1)
    for ticket in ("completes", "fails", "shelves"):
        queue.add(ticket)
    summary = project.drain(
        """case $WARP_TICKET in
            completes) warp complete --note mine --next
                # The run hands the extra claim back once it has seen that the first is over.
                until warp show fails --json | grep -q '"claimed_by":null'; do sleep 0.2; done
                touch tidied; exit 9;;
            fails) warp release --failed --reason "no spec";;
            shelves) warp edit shelves --status blocked;;
        esac""",
        "--loop",
        "night",
    )
    assert outcomes(summary) == [
        ("completes", "done"),
        ("fails", "failed"),
        ("shelves", "released"),
    ]
    assert (project.folder / "tidied").exists()
    assert [each.note for each in project.events()] == ["mine"]
    assert [attempt.reason for attempt in queue.show("fails").attempts] == ["no spec"]


def test_a_ticket_that_the_command_keeps_releasing_does_not_go_round_for_ever(project):
    project.queue.set(max_attempts=1)
    project.queue.add("t")
    summary = project.drain("warp release")
    assert [outcome for _, outcome in outcomes(summary)] == ["released"] * 3 + ["failed"]
    assert project.queue.show("t").status == "parked"


def test_a_ticket_is_done_only_if_verify_passes_too(project):
    queue = project.queue
    queue.set(max_attempts=1)
    for ticket in ("careless", "good", "hasty"):
        queue.add(ticket)
    summary = project.drain(
        'echo "$WARP_TICKET" > work; [ "$WARP_TICKET" != hasty ] || warp complete',
        *("--verify", "echo checking && grep -q good work", "--worker-dir", "wt/{worker}"),
    )
    assert outcomes(summary) == [("careless", "failed"), ("good", "done"), ("hasty", "failed")]
    assert queue.show("careless").attempts[0].reason == "--verify exited with 1"
    assert "checking" in read_log(summary["results"][0])
    assert queue.show("hasty").status == "blocked"


def test_a_run_goes_on_when_its_logs_and_contexts_are_cleared_away(project):
    project.queue.epic("e", children=["a", "b"])
    clear = 'rm -r "$XDG_STATE_HOME/warp"'
    assert outcomes(project.drain(clear, "--verify", clear)) == [("a", "done"), ("b", "done")]


def test_what_a_command_leaves_running_is_ended(project):
    project.queue.add("t")
    assert outcomes(project.drain('sleep 600 & echo $! > "$HERE/pids"')) == [("t", "done")]
    assert are_gone(project.pids())


def test_what_a_command_leaves_running_has_time_to_tidy_up(project):
    project.queue.add("t")
    project.drain("""
        (trap 'sleep 0.3; touch tidied; exit' TERM; touch set; while :; do sleep 0.02; done) &
        until [ -e set ]; do sleep 0.02; done
    """)
    assert (project.folder / "tidied").exists()


def test_several_jobs_of_one_loop_are_holders_of_their_own(project):
    project.queue.add("a")
    project.queue.add("b")
    both = 'touch "$WARP_TICKET"; until [ -e a ] && [ -e b ]; do sleep 0.02; done'
    project.drain(both, "--jobs", 2, "--worker-dir", ".", "--loop", "night")
    callers = {each.caller for each in project.events(facts.Claimed)}
    assert {(each.loop, each.holder) for each in callers} == {
        ("night", "night-0"),
        ("night", "night-1"),
    }


def test_a_command_in_another_folder_reaches_the_embedded_store(embedded, tmp_path):
    embedded.run("add", "One", "--id", "t", "--queue", "q")
    options = ("--queue", "q", "--until-empty", "--worker-dir", "deep/{worker}")
    words = ("run", *options, "--", "warp", "complete", "--note", "from afar")
    assert "1 done" in embedded.run(*words, env={"WARP_DIR": "store"}).stdout
    assert embedded.json("show", "t", "--queue", "q")["note"] == "from afar"
