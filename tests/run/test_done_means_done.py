"""Only the run completes a ticket, after every check, and keeps what each attempt reported."""

import json

import pytest

from tests.harness import eventually
from tests.run.project import LINGER, UNTIL_GO, are_gone, outcomes, read_log

ROWS = "id,title,status,blocked_by\nfirst,First,{},\nthen,Then,open,first\n"
CLOSE_ROW = "sed s/First,open/First,closed/ b.csv > new; mv new b.csv"


def result(**fields):
    return f"echo '{json.dumps(fields)}' > \"$WARP_RESULT\""


@pytest.fixture
def backlog(project):
    project.queue.set(max_attempts=1)
    (project.folder / "b.csv").write_text(ROWS.format("open"))
    return "--backlog", "b.csv"


@pytest.mark.parametrize("saying", ["warp complete", "warp close first", CLOSE_ROW])
def test_work_that_fails_verify_is_done_nowhere_whatever_the_command_said(project, backlog, saying):
    body = f'echo "$WARP_TICKET" >> seen; {result(cost_usd=0.5, note="All tests pass")}; {saying}'
    verify = "warp import b.csv > /dev/null; echo FAILED test_total; echo 1 failed; false"
    project.drain(body, *backlog, "--verify", verify, "--jobs", 2, "--worker-dir", ".", expect=1)

    assert project.lines() == ["first"]
    first = project.queue.show("first")
    assert (first.status, project.queue.show("then").status) == ("parked", "blocked")
    [attempt] = first.attempts
    assert attempt.reason == "--verify exited with 1: FAILED test_total"
    assert attempt.output.endswith("1 failed\n")
    report = project.shell.json("report")
    assert (report["done"], report["spent"]["cost_usd"]) == ([], 0.5)


def test_a_command_that_closes_its_row_and_then_crashes_has_failed(project, backlog):
    summary = project.drain(f"{CLOSE_ROW}; warp import b.csv; exit 1", *backlog, expect=1)
    assert outcomes(summary) == [("first", "failed")]


def test_a_ticket_that_is_cancelled_in_the_backlog_stops_its_command(project, backlog):
    run = project.begin(LINGER, *backlog, "--max-tickets", 1)
    pids = project.pids()
    (project.folder / "b.csv").write_text(ROWS.format("cancelled"))
    assert outcomes(project.finish(run)) == [("first", "lost")]
    assert are_gone(pids)
    assert project.queue.show("first").status == "cancelled"


def test_the_result_file_and_warp_complete_are_both_kept(project):
    project.queue.add("t")
    project.drain(f"{result(note='mine', tokens_used=7)}; warp complete --ref abc")
    [attempt] = project.queue.show("t").attempts
    assert (attempt.note, attempt.ref, attempt.tokens_used) == ("mine", "abc", 7)


def test_a_verify_that_cannot_start_is_a_failed_attempt(project):
    project.queue.set(max_attempts=1)
    project.queue.add("t")
    summary = project.drain('rmdir "$PWD"', "--worker-dir", "gone", "--verify", "true", expect=1)
    assert outcomes(summary) == [("t", "failed")]
    assert "--verify cannot start" in project.queue.show("t").attempts[0].reason


@pytest.mark.parametrize("spending", [result(tokens_used=10), "warp complete --tokens-used 10"])
def test_a_failed_check_goes_back_to_the_command_and_every_try_is_paid_for(project, spending):
    project.queue.add("t")
    body = f'cat > "stdin-$WARP_REPAIR"; echo >> tries; {spending}'
    verify = 'echo "FAIL: try $(($(wc -l < tries)))"; [ "$(wc -l < tries)" -eq 3 ]'
    assert outcomes(project.drain(body, "--verify", verify, "--repairs", 2)) == [("t", "done")]

    assert json.loads(project.lines("stdin-")[0])["repair"] is None
    repair = json.loads(project.lines("stdin-verify")[0])["repair"]
    assert repair == {"cause": "verify", "output": "FAIL: try 2\n"}
    [attempt] = project.queue.show("t").attempts
    assert (attempt.repairs, attempt.tokens_used, attempt.reason) == (("verify",) * 2, 30, "")
    assert [stage.name for stage in attempt.stages] == ["command", "verify"] * 3


def test_saying_complete_before_a_repair_does_not_excuse_a_failure_in_it(project):
    project.queue.set(max_attempts=1)
    project.queue.add("t")
    body = '[ -z "$WARP_REPAIR" ] && warp complete || ! touch passes'
    summary = project.drain(body, "--verify", "[ -e passes ]", "--repairs", 1, expect=1)
    assert outcomes(summary) == [("t", "failed")]


def test_a_live_claim_shows_its_stage_its_log_and_what_it_has_spent(project):
    project.queue.add("t")
    run = project.begin(result(cost_usd=1.25), "--until-empty", "--verify", UNTIL_GO)

    def live():
        report = project.queue.state.claims["t"].report
        return report.stages and report.stages[-1].name == "verify" and report

    project.pids()
    report = eventually(live)
    project.touch("go")
    assert (report.log_file, report.cost_usd) == (
        project.finish(run)["results"][0]["log_file"],
        1.25,
    )


def test_subtasks_from_the_result_file_run_in_order_under_the_runs_filter(project):
    project.queue.add("big", priority=0, labels="code")
    parts = result(subtasks=[{"title": "Second", "after": "First"}, {"title": "First"}])
    body = f"""sed 's/.*"title":"\\([^"]*\\)","body":"","parent_id.*/\\1/' >> seen
        [ -e split ] || {{ touch split; {parts}; }}"""
    summary = project.drain(body, "--label", "code")
    assert project.lines() == ["Ticket big", "First", "Second", "Ticket big"]
    assert summary["counts"] == {"done": 3, "failed": 0, "split": 1}


@pytest.mark.parametrize(
    ("subtasks", "cause"),
    [
        ([{"name": "A"}], "result file cannot be used"),
        ([{"title": "A", "after": ["no"]}], "refused"),
    ],
)
def test_subtasks_that_cannot_be_filed_fail_the_attempt(project, subtasks, cause):
    project.queue.set(max_attempts=1)
    project.queue.add("t")
    [failed] = project.drain(result(subtasks=subtasks), expect=1)["results"]
    assert (failed["outcome"], cause in failed["reason"]) == ("failed", True)


def test_a_question_in_a_file_that_cannot_be_read_is_not_taken_for_finished_work(project):
    project.queue.set(max_attempts=1)
    project.queue.add("t")
    [failed] = project.drain("""echo '{"question": "Why?",}' > "$WARP_RESULT" """, expect=1)[
        "results"
    ]
    assert "trailing comma" in failed["reason"]
    assert "Why?" in read_log(failed)


def test_follow_ups_are_filed_blocked_and_only_when_the_ticket_is_done(project):
    project.queue.set(retry_after=50)
    project.queue.add("t")
    verify = "[ -e again ] || ! touch again"
    project.drain(result(follow_ups=[{"title": "Tidy up"}]), "--verify", verify)
    tickets = project.queue.operator.tickets()
    assert [(each.title, each.status) for each in tickets[1:]] == [("Tidy up", "blocked")]


def test_a_question_blocks_the_ticket_and_its_answer_reaches_the_next_attempt(project):
    project.queue.add("t")
    body = f"grep -q Postgres || {result(question='Which database?')}"
    assert outcomes(project.drain(body)) == [("t", "asked")]
    project.shell.run("reopen", "t", "--note", "Postgres")
    assert outcomes(project.drain(body)) == [("t", "done")]


def test_a_named_pipe_for_a_result_file_is_only_a_warning(project):
    project.queue.add("t")
    run = project.begin('mkfifo "$WARP_RESULT"', "--until-empty")
    assert outcomes(project.finish(run)) == [("t", "done")]
    assert "not a regular file" in project.told
