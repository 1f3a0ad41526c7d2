"""The queue agrees with the plan and with the branch, whatever people do between nights."""

import subprocess
from pathlib import Path

import pytest

from dispatcher.audit import backup
from dispatcher.explain.report import report
from events.attempts import Size
from events.errors import BadInput, WarpError
from tests.harness import LiveQueue, eventually
from tests.landing.night import LOG, WRITE, until

AGENT = f"{LOG}; {WRITE}"
RELEASED = Path(__file__).with_name("released")


def steps(count):
    return "".join(f"{n}. [ ] Step {n}\n" for n in range(1, count + 1))


def morning(queue):
    return queue.operator.read(lambda source, seen: report(source, 0, seen.now))


def needs(queue):
    return sorted((each.kind, each.id) for each in morning(queue).needs_you)


def work_on(repo, branch="night"):
    return [name.removesuffix(".txt") for name in repo.files(branch) if name.startswith("step")]


def run_until_step_3(night, repo, **options):
    repo.commit({"plan.md": steps(4)})
    pause = f"""touch "$HERE/at-3"; {until('[ -e "$HERE/go" ]')}"""
    agent = f'[ "$WARP_TICKET" != step-3 ] || {{ {pause}; }}; {AGENT}'
    run = night.begin(agent, backlog="plan.md", **options)
    eventually((night.folder / "at-3").exists, 60)
    return run


# Plans.


def test_each_branch_gets_only_its_own_plan(night, repo):
    repo.commit({"api.md": steps(2), "web.md": "- [ ] Web\n"})
    night.run(backlog="api.md", land="api", max_tickets=1)
    night.add("loose")
    summary = night.run(backlog="web.md", land="web")
    assert sorted(repo.landed("web")) == ["loose", "web"]
    assert [(each.count, each.reason) for each in summary.left] == [(1, "in other plans")]
    assert night.run(backlog="api.md", land="api").ok
    assert repo.landed("api") == ["step-1", "step-2"]


@pytest.mark.parametrize("backlog", ["plan.md", "backlog"])
def test_a_task_that_an_agent_adds_to_the_plan_is_a_follow_up(night, repo, backlog):
    task = "---\nid: task-{}\ntitle: {}\nstatus: To Do\n---\n"
    repo.commit({"plan.md": "- [ ] Add\n", "backlog/tasks/task-1.md": task.format(1, "Add")})
    adding = {
        "plan.md": "echo '- [ ] Fix rounding' >> plan.md",
        "backlog": f"echo '{task.format(2, 'Fix rounding')}' > backlog/tasks/task-2.md",
    }
    assert night.run(f"{WRITE}; {adding[backlog]}", backlog=backlog).ok
    [need] = morning(night.queue).needs_you
    assert (need.kind, need.title) == ("follow_up", "Fix rounding")
    assert repo.git("diff", "main", "night", "--", backlog) == ""


def test_a_new_task_is_worked_and_the_run_says_what_moved_or_was_cancelled(night, repo):
    repo.commit({"plan.md": "## A\n1. [ ] Add login\n2. [ ] Stay\n3. [ ] Drop\n## B\n- [x] Old\n"})
    night.run(AGENT, backlog="plan.md", max_tickets=2)
    first = "## A\n- [ ] Stay\n- [ ] Add rate limiting to login\n"
    repo.commit({"plan.md": f"{first}## B\n- [x] Old\n- [ ] Add login\n"})
    assert night.run(AGENT, backlog="plan.md").ok
    assert night.lines() == ["add-login", "stay", "add-rate-limiting"]
    assert night.hears("add-login is taken to have moved")
    assert night.hears("drop is cancelled")


# Missing work.


def test_nothing_lands_on_another_branch_until_the_user_chooses(night, repo):
    repo.commit({"plan.md": steps(2)})
    night.run(AGENT, backlog="plan.md", land="first", max_tickets=1)
    [problem] = night.run(AGENT, backlog="plan.md").problems
    assert all(word in problem for word in ("step-1", "--redo-missing", "--accept-missing"))
    assert (work_on(repo), needs(night.queue)) == ([], [("missing", "step-1")])
    assert morning(night.queue).done == []

    assert night.run(AGENT, backlog="plan.md", redo_missing=True).ok
    assert (work_on(repo), needs(night.queue)) == (["step-1", "step-2"], [])


def test_accepted_work_is_not_asked_about_again(night, repo):
    repo.commit({"plan.md": steps(3)})
    night.run(AGENT, backlog="plan.md", max_tickets=1)
    repo.git("branch", "-D", "night")
    assert night.run(AGENT, backlog="plan.md", accept_missing=True, max_tickets=1).ok
    assert night.run(AGENT, backlog="plan.md").ok
    assert night.lines() == ["step-1", "step-2", "step-3"]


def test_the_two_answers_exclude_each_other(night):
    with pytest.raises(BadInput, match="contradict"):
        night.run(redo_missing=True, accept_missing=True)


def test_lost_work_that_is_in_no_plan_is_not_reported_as_landed(night, repo):
    night.add("loose")
    night.run(guard="off")
    assert night.attempts("loose")[0].size == Size(files=1, added=1)
    repo.git("branch", "--force", "night", "main")
    assert not night.run().ok
    assert (morning(night.queue).done, needs(night.queue)) == ([], [("missing", "loose")])


def test_only_reopening_does_reverted_work_again(night, repo):
    repo.commit({"plan.md": steps(2)})
    night.run(AGENT, backlog="plan.md", max_tickets=1)
    repo.git("switch", "night")
    repo.git("revert", "--no-edit", "HEAD")
    repo.git("switch", "main")
    [problem] = night.run(AGENT, backlog="plan.md", redo_missing=True).problems
    assert "step-1 was reverted" in problem
    assert night.lines() == ["step-1"]
    night.queue.operator.edit("step-1", status="open")
    assert night.run(AGENT, backlog="plan.md").ok
    assert work_on(repo) == ["step-1", "step-2"]


def test_missing_work_holds_up_new_tickets_behind_work_that_is_there(night, repo):
    repo.commit({"plan.md": steps(2)})
    night.run(AGENT, backlog="plan.md")
    repo.git("rebase", "--onto", "main", "night^", "night")
    repo.git("switch", "main")
    assert not night.run(AGENT, backlog="plan.md").ok
    repo.commit({"plan.md": steps(3)})
    night.queue.add("free", priority=0)
    adding = f'[ "$WARP_TICKET" != free ] || touch "$HERE/began"; {until("[ -e $HERE/go ]")}'
    run = night.begin(f"{adding}; {AGENT}", backlog="plan.md")
    eventually((night.folder / "began").exists, 60)
    night.queue.add("late", after="step-2")
    night.touch("go")
    assert not run.result(60).ok
    assert night.lines() == ["step-1", "step-2", "free"]

    assert night.run(AGENT, jobs=3, backlog="plan.md", redo_missing=True).ok
    assert repo.landed()[:3] == ["step-2", "free", "step-1"]
    assert sorted(repo.landed()[3:]) == ["late", "step-3"]


@pytest.mark.parametrize("verify", ["true", "[ ! -e step-3.txt ] || [ -e step-2.txt ]"])
def test_after_a_reset_the_ticket_under_way_neither_lands_nor_is_blamed(night, repo, verify):
    run = run_until_step_3(night, repo, verify=verify)
    tip = repo.git("rev-parse", "night")
    repo.git("branch", "--force", "night", "main")
    night.touch("go")
    assert "step-1, step-2 is missing" in run.result(60).problems[0]
    assert (work_on(repo), night.outcomes("step-3")) == ([], ["returned"])

    repo.git("branch", "--force", "night", tip)
    assert night.run(AGENT, backlog="plan.md").ok
    assert night.lines() == work_on(repo) == ["step-1", "step-2", "step-3", "step-4"]


@pytest.mark.parametrize("move", ["delete", "rebase", "squash"])
def test_a_branch_that_is_rewritten_under_a_run_ends_with_all_the_work(night, repo, move):
    run = run_until_step_3(night, repo)
    repo.commit({"mine": "1"})
    if move == "delete":
        repo.git("branch", "-D", "night")
    else:
        repo.git("switch", "--detach", "night" if move == "rebase" else "main")
        repo.git(*(("rebase", "main") if move == "rebase" else ("merge", "--squash", "night")))
        repo.git("commit", "--allow-empty", "-m", "Together")
        repo.git("branch", "--force", "night", "HEAD")
        repo.git("switch", "main")
    night.touch("go")
    assert run.result(60).ok
    assert night.lines() == work_on(repo) == ["step-1", "step-2", "step-3", "step-4"]
    assert {each.ref for each in morning(night.queue).done} <= {
        *repo.git("rev-list", "night").split()
    }


def test_a_run_that_waits_for_tickets_notices_the_branch_being_reset_and_restored(night, repo):
    night.add("1")
    night.run()
    tip = repo.git("rev-parse", "night")
    night.begin(until_empty=False)
    night.hears("Waiting for new tickets")
    repo.git("branch", "--force", "night", "main")
    night.hears("The work of 1 is missing")
    night.queue.add("2", after="1")
    assert night.queue.ready() == []
    repo.git("branch", "--force", "night", tip)
    night.hears("2 done")


def test_a_branch_with_another_queues_commits_for_the_plan_is_refused(night, repo):
    repo.commit({"plan.md": steps(2)})
    night.run(AGENT, backlog="plan.md", max_tickets=1)
    with (
        LiveQueue(night.queue.url, f"{night.queue.name}-other") as other,
        pytest.raises(WarpError, match="another queue made for tasks of this plan: step-1"),
    ):
        night.run(AGENT, backlog="plan.md", queue=other.name)
    assert night.lines() == ["step-1"]


def test_of_two_queues_that_start_one_plan_together_only_one_lands_it(night, repo):
    repo.commit({"plan.md": steps(2)})
    with LiveQueue(night.queue.url, f"{night.queue.name}-other") as other:
        waiting = f"""touch "$HERE/began"; {until('[ -e "$HERE/go" ]')}; echo late > late.txt"""
        late = night.begin(waiting, backlog="plan.md", queue=other.name)
        eventually((night.folder / "began").exists, 60)
        assert night.run(backlog="plan.md").ok
        night.touch("go")
        assert "another queue" in late.result(60).problems[0]
    assert repo.landed() == ["step-1", "step-2"]


# The second night.


@pytest.mark.parametrize("how", ["--ff-only", "--squash"])
def test_a_merged_branch_starts_again_from_its_source(night, repo, how):
    repo.commit({"plan.md": steps(1)})
    night.run(AGENT, backlog="plan.md")
    old = repo.git("rev-parse", "night")
    repo.git("merge", how, "night")
    repo.git("commit", "--allow-empty", "-m", "Night one")
    repo.git("mv", "step-1.txt", "renamed.txt")
    day = repo.commit({"plan.md": steps(2)})
    assert night.run(AGENT, backlog="plan.md").ok
    assert (repo.git("rev-parse", "night^"), work_on(repo)) == (day, ["step-2"])
    [note] = (each for each in morning(night.queue).runs[-1].notes if "main" in each)
    assert note in night.told
    assert repo.git("rev-parse", note.split()[-1].rstrip(".")) == old


def test_an_unmerged_branch_stays_and_the_note_says_how_to_start_afresh(night, repo):
    repo.commit({"plan.md": steps(1)})
    night.run(backlog="plan.md")
    tip, day = repo.git("rev-parse", "night"), repo.commit({"mine": "1"})
    assert night.run(backlog="plan.md").ok
    [note] = (each for each in morning(night.queue).runs[-1].notes if "main" in each)
    assert "night is 1 commit behind main" in note
    assert f"{tip[:8]} Step 1" in note
    assert (repo.git("rev-parse", "night"), needs(night.queue)) == (tip, [])
    subprocess.run(note.rpartition("afresh: ")[2], shell=True, check=True)
    assert repo.git("rev-parse", "night") == day


def test_a_persons_own_branch_is_left_behind_until_they_name_its_source(night, repo):
    repo.git("branch", "night")
    start, day = repo.git("rev-parse", "night"), repo.commit({"mine": "1"})
    night.run()
    assert repo.git("rev-parse", "night") == start
    subprocess.run(night.hears("behind main").rpartition(": ")[2], shell=True, check=True)
    night.run()
    assert repo.git("rev-parse", "night") == day


def test_a_deleted_branch_is_made_again_from_its_source_and_not_from_head(night, repo):
    night.run()
    repo.git("branch", "-D", "night")
    day = repo.commit({"mine": "1"})
    repo.git("switch", "-c", "experiment")
    repo.commit({"half-done": "1"})
    night.run()
    assert repo.git("rev-parse", "night") == day


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_what_the_last_release_landed_is_found_and_not_done_again(night, repo, how):
    """`released` has the log and the commits of a night of warp b78b301."""
    with (RELEASED / "history").open("rb") as history:
        subprocess.run(["git", "fast-import", "--quiet", "--force"], stdin=history, check=True)
    repo.git("reset", "--hard")
    with LiveQueue(night.queue.url, "released") as queue:
        try:
            with (RELEASED / "log.jsonl").open("rb") as log:
                backup.restore(queue.operator, log)
            repo.git("merge", how, "night")
            repo.commit({"plan.md": repo.read("plan.md") + "\n4. [ ] Refund\n"})
            repo.git("branch", "-D", "night")
            assert night.run(AGENT, backlog="plan.md", queue="released").ok
            assert (night.lines(), needs(queue)) == (["refund"], [])
            for done in morning(queue).done:
                assert done.ref == repo.git("log", "--format=%H", "night", "--", f"{done.id}.txt")
            assert len(morning(queue).done) == 4
        finally:
            queue.stop_projector()
            queue.redis.delete(*queue.redis.keys(f"{queue.keys.prefix}*"))
