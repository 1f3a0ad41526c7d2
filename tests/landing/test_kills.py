"""kill -9 loses nothing and lands nothing twice. `campaign` has longer schedules."""

import pytest

from tests.harness import eventually
from tests.landing.campaign import STAGES, Kill, at_every_stage, faults_after
from tests.landing.night import LOG, WRITE, until


@pytest.mark.timeout(600)
def test_the_run_is_killed_at_every_stage_and_so_is_redis():
    assert faults_after(at_every_stage(seed=0)) == []


@pytest.mark.parametrize(
    ("bug", "stage", "weather", "fault"),
    [
        ("no_compare_and_swap", None, "calm", "was overwritten"),
        ("verify_before_the_merge", None, "calm", "fails"),
        ("no_trailer_check", "cleared", "calm", "landed 2 times"),
        ("no_rescue", "command", "calm", "was lost"),
        ("no_tip_check", None, "outage", "started for an outage"),
        ("no_retry", None, "flake", "started for a flake"),
        ("retry_on_the_tip", None, "calm", "fails"),
    ],
)
def test_a_planted_bug_is_caught(bug, stage, weather, fault):
    faults = faults_after([Kill("run", STAGES[stage])] if stage else [], bug, [weather])
    assert any(each.endswith(fault) for each in faults), faults


def kill_at(night, mark, *words):
    """Start a run, and kill it once this file is there."""
    with night.shell.start("run", "--land", "main", "--verify", "true", *words) as run:
        try:
            eventually((night.folder / mark).exists, 60)
        finally:
            run.kill()
            night.touch("go")


def test_a_run_that_is_started_again_at_once_does_not_wait_for_the_lease(night, repo):
    night.add("1")
    kill_at(night, "seen", "--", "sh", "-c", f"echo half > 1.txt; {LOG}; sleep 600")
    assert "A run stopped while on 1, and left its files in /" in night.warp("kept")
    assert repo.kept() == []

    assert night.run(land="main").ok
    killed, done = night.attempts("1")
    assert (repo.read("1.txt", killed.kept), repo.read("1.txt", done.ref)) == ("half", "1")


def test_a_stalled_run_and_the_one_that_took_its_ticket_land_it_once(night, repo):
    night.queue.set(max_attempts=2)
    night.add("1")
    remote = repo.clone(night.folder / "remote.git", "--bare")
    repo.git("remote", "add", "origin", remote.folder)
    elsewhere = remote.clone(night.folder / "elsewhere")
    remote.hook("pre-receive", f"""touch "$HERE/pushing"; {until('[ -e "$HERE/go" ]')}""")
    words = ("run", "--land", "origin/main", "--verify", "true", "--max-tickets", 1, "--agent", "a")
    with night.shell.start(*words, "--", "sh", "-c", WRITE, cwd=elsewhere.folder) as stalled:
        try:
            eventually((night.folder / "pushing").exists, 60)
            night.queue.advance(minutes=2)
            has_landed = 'git -C "$HERE/remote.git" cat-file -e main:1.txt'
            agent = f'touch second "$HERE/go"; {until(has_landed)}'
            assert night.run(agent, land="origin/main").ok
        finally:
            night.touch("go")
            stalled.communicate(timeout=60)

    assert (remote.landed("main"), night.outcomes("1")) == (["1"], ["lost", "done"])
    assert "second" in repo.files(night.attempts("1")[1].kept)


def test_a_ticket_that_landed_on_its_last_attempt_is_not_left_parked(
    night, repo, after_fast_forward
):
    night.add("1")
    after_fast_forward('touch "$HERE/moved"; until [ -e "$HERE/go" ]; do sleep 0.02; done')
    kill_at(night, "moved", "--", "sh", "-c", f"{LOG}; {WRITE}")
    night.queue.advance(minutes=2)
    assert night.queue.show("1").status == "parked"

    assert night.run(land="main").ok
    assert night.queue.show("1").ref == repo.git("rev-parse", "main")
    assert (night.lines(), repo.kept()) == (["1"], [])
