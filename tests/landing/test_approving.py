"""`warp approve`, on work that the guard stops because it holds a dummy secret."""

import json

import pytest

from dispatcher.run.between_runs import land_approved
from tests.harness import eventually
from tests.landing.night import LOG, WRITE, until

SECRET = "dummy-0123456789"
LEAK = 'echo "token: $SHOP_TOKEN" >> shared.txt'
WAIT = until('[ ! -e "$HERE/stall" ]')
VERIFY = f'echo >> "$HERE/checks"; [ ! -e "$HERE/stall" ] || touch "$HERE/stalled"; {WAIT}'


@pytest.fixture
def held(night, repo, monkeypatch):
    """The attempt whose work awaits approval."""
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    night.add("a")
    night.run(f'{LOG}; [ "$WARP_REPAIR" ] || {LEAK}', verify=f"{VERIFY}; [ ! -e poison ]")
    assert (repo.landed(), night.lines()) == ([], ["a", "a guard"])
    (night.folder / "seen").unlink()
    return night.attempts("a")[0]


def approve(night, held):
    """As the command does it, but in this process."""
    night.queue.operator.approve("a")
    assert land_approved(None, None, held, lambda _: None) == []
    return night.attempts("a")[-1]


def move_branch(repo, files):
    repo.git("checkout", "-q", "night")
    repo.commit(files)
    repo.git("checkout", "-q", "main")


def test_the_diff_that_was_shown_lands_after_the_check_with_no_agent(night, repo, held):
    assert "+token: ***" in night.warp("diff", "a")
    assert "awaits approval" in night.warp("discard", "--all")
    move_branch(repo, {"other.txt": "other\n"})
    checks = len(night.lines("checks"))

    assert "has landed on night" in night.warp("approve", "a")

    assert (repo.read("shared.txt"), repo.read("other.txt")) == (f"first\ntoken: {SECRET}", "other")
    assert (len(night.lines("checks")), night.lines(), repo.kept()) == (checks + 1, [], [])
    landed = night.attempts("a")[-1]
    assert (landed.evidence, landed.profile) == (held.evidence, held.profile)


def test_work_that_has_changed_or_is_gone_is_not_approved(night, repo, held):
    def refusal():
        return json.loads(night.warp("approve", "a", "--json", expect=4))["error"]

    night.warp("diff", "a")
    night.queue.operator.edit("a", status="open", note="Once more")
    night.run(f"{LEAK}; {WRITE}", repairs=0)
    assert refusal() == "changed"  # since it was shown

    assert "a.txt" in night.warp("diff", "a")
    kept = night.attempts("a")[-1].kept
    repo.git("update-ref", kept, held.kept)
    assert refusal() == "changed"
    repo.git("update-ref", "-d", kept)
    assert (refusal(), night.queue.show("a").status) == ("no_work", "blocked")


def test_a_run_does_not_land_other_work_in_place_of_what_was_approved(night, repo, held):
    night.queue.operator.approve("a")
    repo.git("checkout", "-q", "--detach", held.kept)
    (repo.folder / "extra.txt").write_text("unseen\n")
    repo.git("add", "extra.txt")
    repo.git("commit", "-q", "--amend", "--no-edit")
    repo.git("update-ref", held.kept, "HEAD")
    repo.git("checkout", "-q", "main")
    night.run(repairs=0)
    assert (night.outcomes("a"), repo.landed()) == (["asked", "asked"], [])


def test_an_approval_survives_keeping_both_sides_and_kill_9(night, repo, held):
    move_branch(repo, {"shared.txt": "first\nsecond\n"})
    night.touch("stall")
    with night.shell.start("approve", "a") as process:
        try:
            eventually((night.folder / "stalled").exists, 60)
        finally:
            process.kill()
            (night.folder / "stall").unlink()

    assert night.run(LOG).ok
    assert (night.lines(), repo.landed(), repo.kept()) == ([], ["a"], [])
    assert night.attempts("a")[-1].kept_both == ("shared.txt",)


@pytest.mark.parametrize(
    ("files", "cause"), [({"shared.txt": "other\n"}, "conflict"), ({"poison": ""}, "verify")]
)
def test_a_repair_waits_for_a_run_and_the_guard_then_judges_afresh(night, repo, held, files, cause):
    move_branch(repo, files)
    # The tip itself must pass, or the work would not be to blame.
    night.run(verify="[ ! -e poison ] || ! grep -q token shared.txt")
    assert (approve(night, held).repair.cause, night.lines()) == (cause, [])

    night.run(f'{LOG}; echo "key: $SHOP_TOKEN" > shared.txt', repairs=0)
    assert (night.lines(), repo.landed()) == ([f"a {cause}"], [])
    assert night.queue.show("a").approval not in ("", held.approval)


def test_a_run_that_is_going_lands_it_and_its_own_command_may_not_approve(night, repo, held):
    night.add("b")
    pause = f"""touch "$HERE/asked"; {until('[ -e "$HERE/go" ]')}"""
    run = night.begin(f'{LOG}; warp approve a --json > "$HERE/own"; {pause}; {WRITE}')
    eventually((night.folder / "asked").exists, 60)
    assert json.loads((night.folder / "own").read_text())["error"] == "supervised"
    assert "The run that is going lands it" in night.warp("approve", "a")
    night.touch("go")
    assert run.result(60).ok
    assert (sorted(repo.landed()), night.lines()) == (["a", "b"], ["b"])


def test_follow_ups_are_filed_though_the_work_awaits_approval(night):
    night.add("a")
    night.run("""touch warp.toml; echo '{"follow_ups": ["Tidy up"]}' > "$WARP_RESULT" """)
    assert "Tidy up" in night.warp("list", "--status", "blocked")
