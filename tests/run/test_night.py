"""Usage limits, outages, bad tickets and budgets, with real commands."""

import time
from collections import Counter

import pytest

from dispatcher.client.async_client import AsyncClient
from dispatcher.client.status import queue_status
from events.requests import Announce
from tests.harness import eventually
from tests.run.project import UNTIL_GO

SEEN = 'echo "$WARP_TICKET" >> seen'


def add(project, count):
    for number in range(1, count + 1):
        project.queue.add(f"t{number}")


def statuses(project):
    return Counter(ticket.status for ticket in project.queue.operator.tickets(limit=None))


def limited_until(when):
    return f"""[ -e limit ] && echo '{{"retry_at": {when}}}' > "$WARP_RESULT" && exit 1"""


def test_a_usage_limit_pauses_every_job_until_its_end_and_then_one_tries_first(project, night):
    add(project, 6)
    project.touch("limit")
    end = int(time.time()) + 3600
    run = night(f"{limited_until(end)}; {SEEN}; {UNTIL_GO.replace('$HERE/', '')}", workers=3)
    assert run.waiting_for("a usage limit").waiting_until == end * 1000
    eventually(lambda: not run.runner.attempts)
    assert run.runner.tally.counts["deferred"] <= 3

    (project.folder / "limit").unlink()
    run.advance(3601)
    eventually(project.lines)
    project.queue.advance(seconds=1)  # two more round trips, in which others would have claimed
    assert len(run.runner.attempts) == 1
    project.touch("go")
    assert run.end().ok
    assert statuses(project) == {"done": 6}


def test_a_run_that_waits_for_long_is_not_taken_for_dead(project, night):
    add(project, 1)
    project.touch("limit")
    run = night(limited_until(int(time.time()) + 3600))
    run.waiting_for("a usage limit")
    run.advance(600)
    [status] = eventually(lambda: project.queue.operator.read(queue_status).runs)
    assert status.waiting_for == "a usage limit"


def test_a_run_that_slept_while_announcing_is_not_taken_for_dead(project, night, monkeypatch):
    send, runs, slept = AsyncClient.send, [], []

    async def send_and_sleep(client, ask, *rest, **options):
        reply = await send(client, ask, *rest, **options)
        if isinstance(ask, Announce) and ask.run.waiting_for and not slept:
            eventually(lambda: runs)[0].advance(600)
            slept.append(True)
        return reply

    monkeypatch.setattr(AsyncClient, "send", send_and_sleep)
    add(project, 1)
    project.touch("limit")
    runs.append(night(limited_until(int(time.time()) + 3600)))
    eventually(lambda: slept)
    [status] = eventually(lambda: project.queue.operator.read(queue_status).runs)
    assert status.waiting_for == "a usage limit"


def test_exit_75_defers_for_a_growing_delay_and_parks_nothing(project, night):
    project.queue.set(max_attempts=1)
    add(project, 1)
    run = night(f'{SEEN}; [ "$(wc -l < seen)" -gt 4 ] || {{ echo Overloaded; exit 75; }}')
    assert run.end(step=1).ok
    *deferred, done = project.queue.show("t1").attempts
    assert [each.outcome for each in (*deferred, done)] == ["deferred"] * 4 + ["done"]
    assert deferred[0].reason == "the command exited with 75: Overloaded"
    rests = [each.retry_at - each.ended_at for each in deferred]
    assert rests[-1] > 10_000 > rests[0]


def test_the_others_do_not_wait_for_the_end_of_a_long_first_try(project, night):
    add(project, 3)
    project.touch("limit")
    run = night(f"[ -e limit ] && exit 75; {SEEN}; {UNTIL_GO}".replace("$HERE/", ""), workers=3)
    run.waiting_for("a usage limit")
    eventually(lambda: not run.runner.attempts)
    (project.folder / "limit").unlink()
    run.advance(600)
    eventually(project.lines)
    run.advance(61)
    eventually(lambda: len(project.lines()) == 3)


def test_a_ticket_that_is_always_deferred_does_not_hold_up_the_rest(project, night):
    add(project, 2)
    run = night('[ "$WARP_TICKET" = t1 ] && exit 75; touch seen')
    for deferrals, pause in ((1, 2), (2, 4)):
        eventually(lambda least=deferrals: run.runner.tally.counts["deferred"] >= least)
        run.advance(pause - 0.5)
    eventually((project.folder / "seen").exists)


def test_an_outage_in_which_rests_end_before_the_next_failure_parks_nothing(project, night):
    project.queue.set(retry_after=0)
    add(project, 6)
    run = night(f"{SEEN}; case $(($(wc -l < seen))) in [2-7]) exit 1;; esac")
    assert run.end(step=5).ok
    assert statuses(project) == {"done": 6}


def test_a_command_that_never_works_ends_the_run_and_is_quoted(project, night):
    add(project, 8)
    summary = night("echo 'Error: invalid API key'; exit 1").end()
    [problem] = summary.problems
    assert "t1, t2, t3 failed with no success between" in problem
    assert "Error: invalid API key" in problem
    assert project.queue.ready() == ["t4", "t5", "t6", "t7", "t8"]


def test_three_bad_tickets_that_fail_at_once_do_not_end_the_run(project, night):
    project.queue.set(max_attempts=1)
    add(project, 20)
    body = """case $WARP_TICKET in t[123]) exit 1;; esac; until [ -e go ]; do sleep 0.02; done"""
    run = night(body, workers=4)
    eventually(lambda: run.runner.tally.counts["failed"] == 3)
    project.touch("go")
    assert run.end(step=1).problems[0].startswith("Failures left 3 tickets undone")
    assert statuses(project) == {"done": 17, "parked": 3}


def test_a_limit_an_outage_and_bad_tickets_in_one_night_park_no_good_ticket(project, night):
    add(project, 30)
    limit_ends = int(time.time()) + 5 * 3600
    run = night(
        f"""case $WARP_TICKET in t7|t19|t20) echo "FAILED test_$WARP_TICKET"; exit 1;; esac
        [ -e outage ] && echo 'API Error: 500' && exit 1
        {limited_until(limit_ends)}
        case $WARP_TICKET in t4) touch limit;; t12) touch outage;; esac""",
        workers=3,
    )
    run.waiting_for("a usage limit")
    (project.folder / "limit").unlink()
    run.advance(5 * 3600 + 1)
    for _ in range(4):  # far longer than three attempts and their rests would take
        run.waiting_for("an outage")
        failed = run.runner.tally.counts["failed"]
        run.advance(600)
        eventually(lambda failed=failed: run.runner.tally.counts["failed"] > failed)
    (project.folder / "outage").unlink()
    run.end(step=60)
    parked = project.queue.operator.tickets(status="parked")
    assert [each.id for each in parked] == ["t7", "t19", "t20"]
    assert statuses(project) == {"done": 27, "parked": 3}


def test_the_first_probe_comes_as_soon_however_many_jobs_failed_together(project, night):
    add(project, 20)
    body = f'[ "$WARP_TICKET" = t1 ] && exit; {SEEN}; until [ -e go ]; do sleep 0.05; done; exit 1'
    run = night(body, workers=8)
    eventually(lambda: len(project.lines()) == 8)
    project.touch("go")
    eventually(lambda: run.runner.tally.counts["failed"] >= 8)
    assert (wait := run.runner.gate.wait()) is None or wait.until < run.clock.now() + 10


def test_an_outage_is_probed_for_six_hours_and_no_longer(project, night):
    add(project, 9)
    run = night('[ "$WARP_TICKET" = t1 ]')
    run.waiting_for("an outage")
    run.advance(6 * 3600 + 60)
    assert "failed with no success between" in run.end().problems[0]
    assert statuses(project) == {"done": 1, "open": 8}


def test_with_no_untried_ticket_left_bad_tickets_park_and_the_run_ends(project, night):
    add(project, 5)
    assert not night('[ "$WARP_TICKET" = t1 ]').end(step=60).ok
    assert statuses(project) == {"done": 1, "parked": 4}


def test_failed_checks_are_never_an_outage(project, night):
    project.queue.set(max_attempts=1)
    add(project, 6)
    night("true", verify='[ "$WARP_TICKET" = t6 ]').end()
    assert statuses(project) == {"done": 1, "parked": 5}


def test_a_worker_on_which_everything_fails_parks_nothing(project, night):
    project.queue.set(max_attempts=2)
    add(project, 12)
    body = '[ "$WARP_WORKER" = 0 ] || exit 1; until [ -e go ]; do sleep 0.02; done'
    run = night(body, workers=2)
    eventually(lambda: run.runner.tally.counts["failed"] == 3)
    project.touch("go")
    assert run.end(step=5).ok
    assert statuses(project) == {"done": 12}


def test_a_broken_worker_does_not_use_up_the_attempts_of_the_only_ready_ticket(project, night):
    add(project, 1)
    for number in range(2, 5):
        project.queue.add(f"t{number}", after=[f"t{number - 1}"])
    night('[ "$WARP_WORKER" = 1 ]', workers=2).end(step=60)
    assert statuses(project) == {"done": 4}


def test_a_worker_whose_directory_cannot_be_made_stops_alone(project, night):
    add(project, 5)
    project.touch("wt1")
    summary = night("true", workers=2, worker_dir="wt{worker}").end()
    assert "Worker 1 is out of use" in summary.problems[0]
    assert statuses(project) == {"done": 5}


def test_max_cost_allows_for_the_tickets_under_way_and_counts_failures(project, night):
    add(project, 20)
    body = """echo '{"cost_usd": 1.5}' > "$WARP_RESULT"; [ "$WARP_TICKET" != t2 ]"""
    summary = night(body, workers=4, max_cost=8).end()
    assert (summary.ended, summary.spent["cost_usd"]) == ("max_cost", 7.5)
    [status] = project.queue.operator.read(lambda source, _: source.summary.runs)
    assert (status.max_cost, status.cost_usd, status.ended_at is not None) == (8, 7.5, True)


def test_a_budget_with_room_for_costly_tickets_keeps_no_job_waiting(project, night):
    add(project, 4)
    night(f"{SEEN}; until [ -e go ]; do sleep 0.02; done", workers=4, max_cost=40)
    eventually(lambda: len(project.lines()) == 4)


def test_a_cheap_failure_is_not_taken_for_the_price_of_a_ticket(project, night):
    add(project, 9)
    body = """[ "$WARP_TICKET" = t1 ] && cost=0.01 || cost=2
        echo "{\\"cost_usd\\": $cost}" > "$WARP_RESULT"; [ $cost = 2 ]"""
    assert night(body, workers=4, max_cost=5).end().spent["cost_usd"] == 4.01


def test_three_bad_tickets_do_not_end_a_run_whose_budget_held_the_fourth_job_back(project, night):
    project.queue.set(max_attempts=1)
    add(project, 8)
    body = (
        """case $WARP_TICKET in t[123]) exit 1;; esac; echo '{"cost_usd": 0}' > "$WARP_RESULT" """
    )
    night(body, workers=4, max_cost=5).end(step=1)
    assert statuses(project) == {"done": 5, "parked": 3}


@pytest.mark.parametrize(("tickets", "tried"), [(3, 3), (9, 4)])
def test_a_command_that_never_works_gets_one_try_for_that_job(project, night, tickets, tried):
    add(project, tickets)
    summary = night("false", workers=8, max_cost=5).end(step=1)
    assert (summary.ended, summary.counts["failed"]) == ("gave_up", tried)


def test_a_quick_question_is_not_taken_for_the_price_of_a_ticket(project, night):
    add(project, 9)
    body = """case $WARP_TICKET in t1) echo '{"question": "Which?", "cost_usd": 0.01}';;
        *) echo '{"cost_usd": 2}';; esac > "$WARP_RESULT" """
    assert night(body, workers=4, max_cost=5).end().spent["cost_usd"] == 4.01


def test_max_tokens_counts_usage(project, night):
    add(project, 9)
    body = """echo '{"usage": {"input": 60, "output": 40}}' > "$WARP_RESULT" """
    summary = night(body, max_tokens=300).end()
    assert (summary.ended, summary.counts["done"], summary.ok) == ("max_tokens", 3, True)


def test_a_budget_that_nothing_reports_against_says_so(project, night):
    add(project, 2)
    run = night("true", max_tokens=5)
    run.end()
    assert sum("--max-tokens cannot be kept" in each.text for each in run.heard) == 1


def test_a_nearly_full_disk_pauses_the_run(project, night, monkeypatch):
    complaints = ["The disk is nearly full."]
    monkeypatch.setattr("dispatcher.run.housekeeping.low_disk", lambda _: "".join(complaints))
    add(project, 1)
    run = night(SEEN)
    run.waiting_for("room on the disk")
    assert project.lines() == []
    complaints.clear()
    assert run.end().counts["done"] == 1


def test_nothing_is_claimed_after_an_attempt_that_fills_the_disk(project, night, monkeypatch):
    full = project.folder / "full"
    monkeypatch.setattr("dispatcher.run.housekeeping.low_disk", lambda _: "Full." * full.exists())
    add(project, 2)
    night(f"{SEEN}; touch full").waiting_for("room on the disk")
    assert project.lines() == ["t1"]


def test_a_timeout_keeps_the_cost_and_the_end_of_the_output(project, night):
    add(project, 1)
    body = """echo '{"cost_usd": 2}' > "$WARP_RESULT"; echo thinking; touch seen; sleep 600"""
    run = night(body, timeout=3600, max_tickets=1)
    eventually((project.folder / "seen").exists)
    run.advance(3601)
    run.end()
    [attempt] = project.queue.show("t1").attempts
    assert (attempt.reason, attempt.output) == ("timed out after 1h", "thinking\n")
    assert attempt.cost_usd == 2
