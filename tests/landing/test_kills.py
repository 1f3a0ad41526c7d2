"""kill -9 loses nothing and lands nothing twice. `campaign` has longer schedules."""

import pytest

from tests.harness import eventually
from tests.landing.campaign import STAGES, Kill, at_every_stage, faults_after
from tests.landing.night import LOG, WRITE


def test_the_run_is_killed_at_every_stage_and_so_is_redis():
    assert faults_after(at_every_stage(seed=0)) == []


@pytest.mark.parametrize(
    ("bug", "stage", "fault"),
    [
        ("no_compare_and_swap", None, "was overwritten"),
        ("verify_before_the_merge", None, "fails"),
        ("no_trailer_check", "cleared", "landed 2 times"),
        ("no_rescue", "command", "was lost"),
    ],
)
def test_a_planted_bug_is_caught(bug, stage, fault):
    faults = faults_after([Kill("run", STAGES[stage])] if stage else [], bug)
    assert any(each.endswith(fault) for each in faults), faults


def test_a_ticket_that_landed_on_its_last_attempt_is_not_left_parked(night, repo):
    night.add("1")
    repo.hook("post-merge", 'touch "$HERE/moved"; until [ -e "$HERE/go" ]; do sleep 0.02; done')
    words = ("run", "--land", "main", "--verify", "true", "--", "sh", "-c", f"{LOG}; {WRITE}")
    with night.shell.start(*words) as run:
        try:
            eventually((night.folder / "moved").exists, 60)
        finally:
            run.kill()
            night.touch("go")
    night.queue.advance(minutes=2)
    assert night.queue.show("1").status == "parked"

    assert night.run(land="main").ok
    assert night.queue.show("1").ref == repo.git("rev-parse", "main")
    assert (night.lines(), repo.kept()) == (["1"], [])
