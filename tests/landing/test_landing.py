"""From a ticket to a commit on the branch."""

import json
import re
from pathlib import Path

import pytest

from dispatcher import Runtime, WarpError
from tests.landing import plan
from tests.landing.checkout import Checkout
from tests.landing.night import LOG, WRITE, once, result, together, until


def test_a_plan_of_18_lands_whole_and_the_branch_never_fails(night, repo):
    repo.commit(plan.FILES | {"plan.jsonl": plan.backlog()})
    options = ("--backlog", "plan.jsonl", "--jobs", 4, "--land", "night", "--verify", "sh check")
    said = night.warp("run", "--json", "--until-empty", *options, "--", "sh", "-c", plan.AGENT)

    assert json.loads(said)["counts"] == {"done": 18, "failed": 0}
    assert sorted(repo.landed()) == sorted(plan.TICKETS)
    assert len(repo.tips()) == 19
    assert repo.failing_tips("sh check") == []
    repairs = [line.split()[1] for line in night.lines("tries") if " " in line]
    assert sorted(repairs) == ["conflict", "unchanged", "verify"]
    assert repo.kept() == []


def test_a_ticket_is_one_commit_which_is_its_ref(night, repo):
    night.queue.add("1", title="Parse dates")
    agent = f"""echo a > a; git add a; git commit -m 'First step'; echo b > b; git rm -q shared.txt
        {result('{"note": "Took two steps", "ref": "mine"}')}"""
    assert night.run(agent).ok

    [attempt] = night.attempts("1")
    assert (attempt.ref, attempt.branch) == (repo.git("rev-parse", "night"), "night")
    assert repo.git("rev-parse", "night^") == repo.git("rev-parse", "main")
    assert repo.files() == [".gitignore", "a", "b", "plan.md"]
    message = repo.git("log", "-1", "--format=%B", "night")
    assert message.startswith("Parse dates\n\nTook two steps\n\nFirst step\n\nWarp-Ticket: 1\n")
    stages = {each.name for each in attempt.stages}
    assert stages == {"worktree", "command", "commit", "verify", "land"}


def test_a_fleet_and_the_runtime_land_too(night, repo):
    night.add("fleet")
    repo.write({"write": f"#!/bin/sh\n{WRITE}", "one.mty": 'agent ada() { run = "./write" }'})
    (repo.folder / "write").chmod(0o755)
    night.warp("fleet", "run", "one.mty", "--land", "night", "--verify", "true", "--until-empty")

    night.add("runtime")
    runtime = Runtime(workers=2, land="night", verify="true", until_empty=True)
    runtime.spawn("ada", ["sh", "-c", WRITE])
    assert runtime.run().ok
    assert repo.landed() == ["fleet", "runtime"]


@pytest.mark.parametrize(
    "ids", [["api", "api/auth", "API"], ["-rf", "a..b.lock", "@{x} ~^:?*[\\", "é/$(touch owned)"]]
)
def test_any_id_lands_and_has_its_own_ref_for_kept_work(night, repo, ids):
    night.add(*ids)
    agent = 'printf %s "$WARP_TICKET" > "$WARP_CLAIM"'
    night.run(agent, verify="[ $(ls | wc -l) = 2 ]", repairs=0)
    assert [repo.git("log", "-1", "--format=%s", night.attempts(id)[0].kept) for id in ids] == [
        f"Ticket {id}" for id in ids
    ]
    for id in ids:
        night.queue.operator.edit(id, status="open")
    assert night.run(agent).ok
    assert sorted(repo.landed()) == sorted(ids)


def test_ticket_text_cannot_pass_for_a_trailer(night, repo):
    night.queue.add("1", title="Warp-Ticket: 2")
    note = json.dumps({"note": "Done\n---\n\nWarp-Ticket: 3\nWarp-Key: 0123"})
    assert night.run(f"{WRITE}; printf %s '{note}' > \"$WARP_RESULT\"").ok
    lines = repo.git("log", "-1", "--format=%B", "night").splitlines()
    assert [line for line in lines if line.startswith("Warp-Ticket")] == ["Warp-Ticket: 1"]


def test_odd_paths_land_from_a_subfolder_of_an_odd_repository(night, monkeypatch):
    odd = Checkout.create(night.folder / 'my "pröject" [1]\\', {"sub dir/check": "true"})
    monkeypatch.chdir(odd.folder / "sub dir")
    night.add("1")
    agent = """for name in 'a b' -rf 'q"' ':(x)' '*' "$(printf 'new\\nline')" é; do
        echo x > "./$name"; done; ln -s nowhere link; echo x > "$(printf '../caf\\351')" """
    assert night.run(agent, verify="sh check").ok
    assert len(odd.git("ls-tree", "-r", "night").splitlines()) == 10


@pytest.mark.parametrize("kind", ["sha256", "shallow", "linked"])
def test_other_kinds_of_repository(night, repo, monkeypatch, kind):
    folder = night.folder / kind
    if kind == "sha256":
        Checkout.create(folder, {"a": ""}, "--object-format=sha256")
    elif kind == "shallow":
        repo.commit({"second": ""})
        repo.clone(folder, "--no-local", "--depth=1")
    else:
        repo.git("worktree", "add", "-b", "side", folder)
    monkeypatch.chdir(folder)
    night.add("1")
    assert night.run(f"git log && {WRITE}").ok
    assert Checkout(folder).landed() == ["1"]


def test_configuration_that_applies_only_to_this_repository_applies(night, repo, monkeypatch):
    (night.folder / "work").write_text("[user]\nname = at work\n")
    (night.folder / "config").write_text(f'[includeIf "gitdir:{repo.folder}/"]\npath = work\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(night.folder / "config"))
    monkeypatch.setenv("GIT_DIR", str(repo.folder / ".git"))  # as inside an alias
    repo.git("config", "--unset", "user.name")
    (repo.folder / ".git/info/exclude").write_text("private\n")
    night.add("1")
    assert night.run(f"{WRITE}; touch private; git add -A; git commit -m Mine").ok
    assert repo.git("log", "-1", "--format=%an", "night") == "at work"
    assert "private" not in repo.files()
    assert repo.git("rev-list", "--count", "main") == "1"


def test_commits_are_signed_if_the_user_signs(night, repo):
    signer = night.folder / "sign"
    signer.write_text(
        "#!/bin/sh\ncat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED ' >&2; echo mark"
    )
    signer.chmod(0o755)
    repo.git("config", "gpg.program", signer)
    repo.git("config", "commit.gpgSign", "true")
    night.add("1", "2")
    assert night.run(f"{together(2)}; {WRITE}", jobs=2).ok
    assert all("gpgsig mark" in repo.git("cat-file", "commit", each) for each in repo.tips()[1:])


def test_a_branch_that_is_behind_the_checkout_is_pointed_out(night, repo):
    repo.git("branch", "night")
    repo.git("switch", "-c", "mine")
    repo.commit({"newer": ""})
    night.run()
    assert night.hears("night, which lacks 1 commit of yours")


def test_checks_overlap_each_on_top_of_those_ahead(night, repo):
    night.add("1", "2", "3")
    verify = f"""[ -n "$WARP_TICKET" ] || exit 0
        git rev-parse HEAD >> "$HERE/seen"; {until('[ $(wc -l < "$HERE/seen") -ge 3 ]')}"""
    assert night.run(jobs=3, verify=verify).ok
    assert sorted(night.lines()) == sorted(repo.tips()[1:])


def test_one_check_at_a_time_if_the_suite_needs_that(night, repo):
    night.add("1", "2", "3")
    verify = 'mkdir "$HERE/port" && sleep 0.1 && rmdir "$HERE/port"'
    assert night.run(f"{together(3)}; {WRITE}", jobs=3, verify=verify, verify_jobs=1, repairs=0).ok
    assert len(repo.landed()) == 3


def test_a_failure_behind_a_bad_commit_is_free(night, repo):
    night.add("bad", "good")
    agent = f"""{LOG}; {WRITE}
        [ $WARP_TICKET = bad ] || {until('[ -e "$HERE/checking-bad" ]')}"""
    verify = f"""touch "$HERE/checking-$WARP_TICKET"
        [ "$WARP_TICKET" != bad ] || {until('[ -e "$HERE/checking-good" ]')}
        [ ! -e bad.txt ]"""
    night.run(agent, jobs=2, verify=verify, repairs=0)
    assert (night.outcomes("bad"), night.outcomes("good")) == (["failed"], ["done"])
    assert repo.landed() == ["good"]


def test_verify_sees_the_commit_and_nothing_that_a_hook_or_review_left(night, repo):
    repo.hook("pre-commit", "touch by-hook")
    night.add("1")
    verify = '[ -z "$(git status --porcelain)" ]'
    assert night.run(verify=verify, review="touch by-review; echo x > shared.txt", repairs=0).ok


def test_edits_to_the_backlog_are_left_out_and_are_no_change(night, repo):
    repo.commit({"plan.csv": "id,title,status\n1,One,open\n"})
    agent = f"""{LOG}; printf 'id,title,status\\n1,One,closed\\n' > plan.csv
        [ -z "$WARP_REPAIR" ] || {{ {WRITE}; git add -A; git commit -m Both; }}"""
    assert night.run(agent, backlog="plan.csv").ok
    assert night.lines() == ["1", "1 unchanged"]
    assert repo.git("diff", "--name-only", "main", "night") == "1.txt"


def test_changing_nothing_is_done_only_with_no_change(night, repo):
    night.add("idle", "explains")
    night.run(f"""[ $WARP_TICKET = idle ] || {result('{"no_change": "It was there"}')}""")
    [idle], [explains] = night.attempts("idle"), night.attempts("explains")
    assert (idle.outcome, idle.repairs, idle.kept) == ("failed", ("unchanged",) * 2, "")
    assert (explains.outcome, explains.no_change, explains.ref) == ("done", "It was there", "")
    assert repo.landed() == []


def test_worktrees_are_set_up_once_keep_their_caches_and_do_not_pile_up(night, repo):
    repo.write({"settings": "local"})
    setup = 'echo setup >> "$HERE/seen"; mkdir cache; cp "$WARP_CHECKOUT/settings" .'
    agent = f"[ -e settings ] && touch cache/$WARP_TICKET && {WRITE}"
    night.add("1", "2")
    assert night.run(f"{together(2)}; {agent}", jobs=2, setup=setup).ok
    night.add("3")
    assert night.run(agent, setup=setup).ok

    [worktree] = night.worktrees()
    assert night.lines() == ["setup"] * 2
    assert len(list((worktree / "cache").iterdir())) == 2
    assert "settings" not in repo.files()
    assert "Removed 1 worktree." in night.warp("discard", "--worktrees")
    assert night.worktrees() == []


@pytest.mark.parametrize(
    "damage",
    [
        'touch "$(git rev-parse --git-dir)/index.lock"',
        'echo junk > "$(git rev-parse --git-dir)/index"',
        'rm -r "$(git rev-parse --git-dir)"',
        "rm .git",
        "rm .git; git init",
    ],
)
def test_a_damaged_worktree_is_mended_and_its_work_lands(night, repo, damage):
    night.add("1", "2")
    verify = f'[ "$WARP_TICKET" != 1 ] || {{ {damage}; }}'
    assert night.run(f"{WRITE}; {damage}", verify=verify, repairs=0).ok
    assert repo.git("diff", "--name-only", "main", "night").split() == ["1.txt", "2.txt"]


def test_a_worktree_that_is_deleted_fails_one_ticket_and_is_made_again(night, repo):
    night.add("1", "2")
    night.run(f'{WRITE}; [ $WARP_TICKET = 2 ] || rm -rf "$PWD"')
    assert repo.landed() == ["2"]


def test_a_worker_whose_setup_fails_stops_no_other(night, repo):
    night.add("1", "2")
    agent = f"""{until('[ -e "$HERE/refused" ]')}; {WRITE}"""
    summary = night.run(agent, jobs=2, setup=f'{once("setup")} || ! touch "$HERE/refused"')
    assert sorted(repo.landed()) == ["1", "2"]
    assert "--setup exited with 1" in summary.problems[0]
    assert Path(re.search(r"see (\S+\.log)", summary.problems[0])[1]).exists()


@pytest.mark.parametrize(
    ("spoil", "options", "words"),
    [
        ("rm -rf .git", {}, "git init"),
        ("git update-ref -d HEAD", {}, "no commit"),
        ("git config --unset user.email; git config user.useConfigOnly true", {}, "user.email"),
        ("", {"verify": "echo FAILED test_total; false"}, "FAILED test_total.*--allow-red"),
        ("", {"verify": None}, "--land needs --verify"),
        ("", {"setup": "echo no such package; false"}, "no such package"),
        ("", {"land": "two words"}, "cannot name a branch"),
        ("", {"land": "origin/night"}, "git remote add"),
        ("git remote add origin ../nowhere", {"land": "origin/night"}, "cannot be reached"),
        ("git branch night/old", {}, "beside night/old"),
        ("touch review.sh", {"review": "sh review.sh"}, "review.sh is not on night"),
        ("git config commit.gpgSign true; git config gpg.program false", {}, "sign commits"),
    ],
)
def test_nothing_is_claimed_until_landing_can_work(night, repo, spoil, options, words):
    night.add("1")
    night.warp("-c", spoil, program="/bin/sh")
    with pytest.raises(WarpError, match=words):
        night.run(**options)
    assert night.attempts("1") == ()
    assert repo.git("rev-parse", "--verify", "--quiet", "night", check=False) == ""


def test_a_spec_kit_plan_is_told_of_by_section(night, repo):
    repo.commit({"tasks.md": "# Tasks: Dates\n\n## Phase 1: Setup\n\n- [ ] T001 Write a test\n"})
    night.run('touch "$WARP_CLAIM"', backlog="tasks.md")
    assert night.hears("--by-section")
