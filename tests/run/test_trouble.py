"""Silence, signals, lost claims and outages."""

import contextlib
import signal

import pytest

from events import facts
from tests.clients.leases import outlive_a_lease
from tests.harness import LiveQueue, RedisServer, eventually
from tests.run.project import LINGER, UNTIL_GO, Project, are_gone, outcomes, state_of


def test_long_silence(project):
    queue = project.queue
    queue.add("t")
    run = project.begin(UNTIL_GO, "--until-empty")
    project.pids()
    outlive_a_lease(queue, "t")
    project.touch("go")
    assert outcomes(project.finish(run)) == [("t", "done")]
    assert len(project.events(facts.Claimed)) == 1


@pytest.mark.parametrize("how", ["forced", "closed", "lapsed"])
def test_a_lost_claim_ends_the_whole_process_group(project, how):
    queue = project.queue
    queue.add("t")
    run = project.begin(LINGER, "--max-tickets", 1, "--lease", "2s")
    pids = project.pids()
    if how == "forced":
        queue.operator.release("t", force=True)
    elif how == "closed":
        queue.operator.edit("t", status="closed")
    else:
        run.send_signal(signal.SIGSTOP)
        while not project.events(facts.HeartbeatLost):
            queue.advance(seconds=3)
        run.send_signal(signal.SIGCONT)
    assert outcomes(project.finish(run)) == [("t", "lost")]
    assert are_gone(pids)
    assert project.events() == []


def test_killing_the_run_ends_even_a_command_that_ignores_signals(project):
    project.queue.add("t")
    run = project.begin(f"trap '' TERM HUP INT; {LINGER}")
    pids = project.pids()
    run.kill()
    eventually(lambda: are_gone(pids))


def test_a_run_started_after_a_kill_waits_for_the_claims_of_the_dead_one(project):
    project.queue.add("t")
    killed = project.begin(LINGER, "--jobs", 2, "--worker-dir", ".")
    project.pids()
    killed.kill()
    killed.wait()
    run = project.start("run", "--json", "--until-empty", "--", "true")
    eventually(lambda: "until its lease lapses" in project.told)
    project.queue.advance(seconds=61)
    assert outcomes(project.finish(run)) == [("t", "done")]


def test_a_command_that_overruns_is_ended_and_its_ticket_fails(project):
    project.queue.add("t")
    project.drain(LINGER, "--timeout", "500ms", "--max-tickets", 1, expect=1)
    assert are_gone(project.pids())
    assert project.queue.show("t").attempts[0].reason == "timed out after 500ms"


def test_ctrl_c_lets_the_ticket_finish(project):
    project.queue.add("a")
    project.queue.add("b")
    run = project.begin(UNTIL_GO)
    project.pids()
    run.send_signal(signal.SIGINT)
    eventually(lambda: "Ctrl-C again" in project.told)
    project.touch("go")
    assert outcomes(project.finish(run)) == [("a", "done")]


@pytest.mark.parametrize("last", [signal.SIGINT, signal.SIGTERM])
def test_a_second_ctrl_c_or_a_term_releases_the_ticket(project, last):
    project.queue.add("t")
    run = project.begin(LINGER)
    pids = project.pids()
    if last == signal.SIGINT:
        run.send_signal(signal.SIGINT)
        eventually(lambda: "Ctrl-C again" in project.told)
    run.send_signal(last)
    assert outcomes(project.finish(run, expect=130)) == [("t", "interrupted")]
    assert are_gone(pids)
    assert project.queue.ready() == ["t"]
    assert [each.outcome for each in project.queue.show("t").attempts] == ["released"]


def test_ctrl_z_suspends_the_command_too(project):
    project.queue.add("t")
    run = project.begin("echo $$ > pids; exec sleep 600")
    [pid] = project.pids()
    run.send_signal(signal.SIGTSTP)
    eventually(lambda: state_of(pid) == state_of(run.pid) == "T")
    run.send_signal(signal.SIGCONT)
    eventually(lambda: state_of(pid) != "T")


def test_a_run_whose_output_nobody_reads_goes_on_working(project):
    for number in range(80):  # more than a pipe holds
        project.queue.add(f"t{number}", title="x" * 1000)
    with project.shell.start("run", "--until-empty", "--", "true") as run:
        try:
            eventually(lambda: len(project.events()) == 80, seconds=60)
        finally:
            run.communicate(timeout=60)
    assert run.returncode == 0


def test_two_runs_without_names_are_different_holders(project):
    project.queue.add("a")
    project.queue.add("b")
    script = project.script(UNTIL_GO)
    words = ("run", "--json", "--max-tickets", 1, "--worker-dir", ".", "--", script)
    runs = [project.start(*words) for _ in range(2)]
    eventually(lambda: len(project.events(facts.Claimed)) == 2)
    project.touch("go")
    assert len({project.finish(run)["results"][0]["agent"] for run in runs}) == 2


def test_a_second_run_in_one_directory_is_refused_unless_it_is_on_purpose(project):
    project.queue.add("a")
    project.begin(UNTIL_GO)
    project.pids()
    refused = project.shell.run("run", "--until-empty", "--", "true", expect=2)
    assert "Another run is working in" in refused.stderr
    project.shell.run("run", "--until-empty", "--worker-dir", ".", "--", "true")


def test_a_run_is_refused_the_directory_of_any_job_of_another(project):
    project.queue.add("t")
    project.begin(UNTIL_GO, "--jobs", 2, "--worker-dir", "wt{worker}")
    project.pids()
    assert project.drain("true", "--worker-dir", "wt1", expect=2)["error"] == "directory_in_use"


def test_a_run_rides_out_a_restart_of_redis_and_the_projector(tmp_path):
    with (
        RedisServer("--appendfsync", "always") as server,
        LiveQueue(server.url, "q") as queue,
        contextlib.closing(Project(queue, tmp_path)) as project,
    ):
        queue.add("a")
        options = ("--jobs", 2, "--worker-dir", ".", "--max-tickets", 3, "--lease", "2s")
        run = project.begin(f'echo "$WARP_TICKET" >> seen; {UNTIL_GO}', *options)
        project.pids()
        queue.stop_projector()
        server.kill()
        project.touch("go")
        eventually(lambda: "the run waits" in project.told)
        server.start()
        queue.redis.connection_pool.disconnect()
        queue.operator.close()
        queue.start_projector()
        queue.add("b")
        queue.add("c")
        assert project.finish(run)["counts"] == {"done": 3, "failed": 0}
        assert sorted(project.lines()) == ["a", "b", "c"]
        assert len(project.events()) == 3


def test_finished_work_is_recorded_while_the_projections_are_lost(project):
    queue = project.queue
    queue.add("t")
    run = project.begin(UNTIL_GO, "--max-tickets", 1, "--verify", "true")
    project.pids()
    queue.redis.delete(queue.keys.summary, queue.keys.tickets)
    project.touch("go")
    assert outcomes(project.finish(run)) == [("t", "done")]
    assert len(project.events()) == 1
