"""Work that goes back to its agent."""

import json

import pytest

from tests.landing.night import LOG, WRITE, result, together

REMEMBER = f'{LOG}; cat > "$HERE/stdin"; pwd >> "$HERE/places"'
OVERWRITE = f'{together(2)}; [ -n "$WARP_REPAIR" ] || echo $WARP_TICKET > shared.txt'


def last_repair(night):
    return json.loads((night.folder / "stdin").read_text())["repair"]


@pytest.mark.parametrize("cause", ["hook", "review", "verify"])
def test_a_refusal_goes_back_with_its_output_and_the_work_on_the_current_tip(night, repo, cause):
    objection = "if [ -e 1.txt ] && [ ! -e mended ]; then echo 'error: not mended'; exit 1; fi"
    if cause == "hook":
        repo.hook("pre-commit", objection)
    repo.git("checkout", "-b", "night")
    night.add("1")
    agent = f"""{REMEMBER}
        if [ -n "$WARP_REPAIR" ]; then cat 1.txt persons > mended; exit; fi
        {WRITE}; cd "$REPO"; echo hers > persons; git add persons; git commit -nm Hers"""
    assert night.run(agent, **{} if cause == "hook" else {cause: objection}).ok

    assert night.lines() == ["1", f"1 {cause}"]
    assert len(set(night.lines("places"))) == 1
    assert last_repair(night)["cause"] == cause
    assert "error: not mended" in last_repair(night)["output"]
    assert repo.read("mended") == "1\nhers"
    assert night.outcomes("1") == ["done"]


def test_a_review_is_given_the_commit_to_compare_with(night, repo):
    night.add("1", "2")
    assert night.run(review='git diff --name-only "$WARP_BASE" HEAD >> "$HERE/seen"').ok
    assert night.lines() == ["1.txt", "2.txt"]


def test_a_conflict_is_in_the_files_for_the_agent_to_resolve(night, repo):
    night.add("1", "2")
    resolve = "grep -q '^<<<<<<<' shared.txt && echo both > shared.txt && cat > \"$HERE/stdin\""
    assert night.run(f"{OVERWRITE}; {resolve}; true", jobs=2).ok
    assert repo.read("shared.txt") == "both"
    assert "shared.txt" in last_repair(night)["output"]


@pytest.mark.parametrize(
    "neglect", ["true", "git commit -am Resolved", "git mv -f shared.txt moved"]
)
def test_markers_never_land(night, repo, neglect):
    night.add("1", "2")
    summary = night.run(
        f'{OVERWRITE}; [ -z "$WARP_REPAIR" ] || git add -A && {neglect}; true', jobs=2, repairs=1
    )
    assert sorted(each.outcome for each in summary.results) == ["done", "failed"]
    assert repo.git("grep", "<<<<<<<", "night", check=False) == ""


@pytest.mark.parametrize("then", ["true", "git add .; git commit -m Mine"])
def test_markers_that_are_a_files_own_text_do_land(night, repo, then):
    night.add("1")
    agent = f"printf '<<<<<<< ours\\n=======\\n>>>>>>> theirs\\n' > example; {then}"
    assert night.run(agent, repairs=0).ok


def test_after_the_last_repair_the_attempt_fails_with_the_cause_and_its_work_kept(night, repo):
    night.add("1")
    verify = "[ ! -e 1.txt ] || { echo FAILED test_total; false; }"
    summary = night.run(f"""{WRITE}; {result('{"note": "All pass"}')}""", verify=verify)
    [attempt] = night.attempts("1")
    assert (attempt.outcome, attempt.repairs, summary.ok) == ("failed", ("verify",) * 2, False)
    assert "FAILED test_total" in attempt.reason
    assert repo.read("1.txt", attempt.kept) == "1\n1\n1"
    assert repo.landed() == []


@pytest.mark.parametrize(
    "reword", ["git add -A; git commit -m 'feat: one'", result('{"note": "Commit: feat: one"}')]
)
def test_a_message_that_a_hook_refuses_can_be_reworded(night, repo, reword):
    repo.hook("commit-msg", 'grep -q "^feat: " "$1"')
    night.add("1")
    assert night.run(f'{WRITE}; [ -z "$WARP_REPAIR" ] || {{ {reword}; }}').ok
    assert repo.git("log", "-1", "--format=%s", "night") == "feat: one"


def test_a_hook_cannot_drop_the_trailer(night, repo):
    repo.hook("commit-msg", 'echo Reworded > "$1"')
    night.add("1")
    assert night.run().ok
    assert (repo.git("log", "-1", "--format=%s", "night"), repo.landed()) == ("Reworded", ["1"])


def test_hooks_in_a_folder_that_only_the_users_checkout_has_run_too(night, repo):
    repo.git("config", "core.hooksPath", "untracked-hooks")
    repo.hook("pre-commit", "echo formatted > 1.txt; git add 1.txt")
    night.add("1")
    assert night.run().ok
    assert repo.read("1.txt") == "formatted"


def test_the_run_and_the_agent_are_told_of_a_link_that_is_left_out(night, repo):
    night.add("1")
    agent = f'cat > "$HERE/given"; if [ "$WARP_REPAIR" ]; then {WRITE}; else ln -s "$REPO" out; fi'
    assert night.run(agent).ok
    assert "out" not in repo.files()
    for told in (night.hears("symbolic links"), night.lines("given")[0]):
        assert "an ignored folder would: out." in told
