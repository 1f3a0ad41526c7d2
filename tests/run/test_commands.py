"""What a command is given, and what it may do."""

import json
import sys

import pytest

from events import facts
from events.limits import BODY_BYTES
from tests.harness import eventually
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


def test_what_a_command_tells_warp_counts_for_more_than_its_exit_status(project):
    queue = project.queue
    queue.set(max_attempts=1)
    for ticket in ("completes", "fails", "asks"):
        queue.add(ticket)
    summary = project.drain(
        """case $WARP_TICKET in
            completes) warp complete --note mine --next; exit 9;;
            fails) warp release --failed --reason "no spec";;
            asks) warp ask asks "Which one?";;
        esac""",
        *("--verify", 'echo "$WARP_TICKET" >> verified'),
        expect=1,
    )
    assert dict(outcomes(summary)) == {"completes": "done", "fails": "failed", "asks": "asked"}
    assert project.lines("verified") == ["completes"]
    assert queue.show("completes").note == "mine"
    assert [attempt.reason for attempt in queue.show("fails").attempts] == ["no spec"]
    assert queue.show("asks").attempts[0].question == "Which one?"


def test_a_command_that_blocks_its_own_ticket_may_finish_and_is_not_checked(project):
    project.queue.add("t")
    body = """warp edit t --status blocked --reason 'no key'; sleep 1.2; warp close t --as done
        echo '{"cost_usd": 2}' > "$WARP_RESULT"; echo finished >> seen"""
    summary = project.drain(body, "--lease", "2s", "--verify", "echo checked >> seen")
    assert (outcomes(summary), project.lines()) == ([("t", "asked")], ["finished"])
    ticket = project.queue.show("t")
    assert (ticket.status, ticket.attempts[0].cost_usd) == ("blocked", 2)
    assert ticket.attempts[0].question == "no key"
    assert "t will be blocked once you exit" in read_log(summary["results"][0])


def test_a_ticket_that_the_command_keeps_releasing_does_not_go_round_for_ever(project):
    project.queue.set(max_attempts=1)
    project.queue.add("t")
    summary = project.drain("warp release", expect=1)
    assert [outcome for _, outcome in outcomes(summary)] == ["released"] * 3 + ["failed"]
    assert project.queue.show("t").status == "parked"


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


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
def test_a_daemon_in_a_session_of_its_own_ends_with_its_attempt(project):
    project.queue.add("starts")
    project.queue.add("looks", after=["starts"])
    summary = project.drain("""case $WARP_TICKET in
        starts) (env -i setsid sh -c 'echo $$ > pids; exec sleep 600' <&- >&- 2>&- &)
            until [ -s pids ]; do sleep 0.02; done;;
        looks) ! kill -0 "$(cat pids)";;
    esac""")
    assert outcomes(summary) == [("starts", "done"), ("looks", "done")]


def test_64_jobs_work_under_a_low_limit_on_open_files(project):
    for number in range(64):
        project.queue.add(f"t{number}")
    meet = project.script("ulimit -Sn >> seen; until [ -e go ]; do sleep 1; done")
    line = f"ulimit -Sn 256; exec warp run --json --until-empty --jobs 64 --worker-dir . -- {meet}"
    run = project.start("-c", line, program="/bin/sh")
    eventually(lambda: len(project.lines()) == 64, seconds=60)
    project.touch("go")
    assert project.finish(run)["counts"] == {"done": 64, "failed": 0}
    assert set(project.lines()) == {"256"}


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
