"""A check sees the commit and no more, and upkeep of the repository costs a night nothing."""

import pytest

from tests.harness import eventually
from tests.landing.checkout import Checkout
from tests.landing.night import LOG, WRITE, once

NOT_COMMITTED = {
    "an ignored file": ("mkdir -p cache; touch cache/code", "[ -e cache/code ]"),
    "an empty folder": ("mkdir -p logs", "[ -d logs ]"),
    "an excluded file": (
        'echo code >> "$(git rev-parse --git-path info/exclude)"; touch code',
        "[ -e code ]",
    ),
    **{
        flag: (
            f"git update-index {flag} shared.txt; echo new > shared.txt",
            "grep -q new shared.txt",
        )
        for flag in ("--assume-unchanged", "--skip-worktree")
    },
}
COLLECT = 'git -C "$REPO" reflog expire --expire=now --all; git -C "$REPO" gc -q --prune=now'


@pytest.mark.parametrize("kind", NOT_COMMITTED)
def test_a_commit_cannot_pass_on_what_it_does_not_hold(night, repo, kind):
    make, needed = NOT_COMMITTED[kind]
    night.add("1")
    night.run(f"{make}; {WRITE}", verify=f"[ ! -e 1.txt ] || {needed}", repairs=1)
    assert repo.landed() == []
    assert night.attempts("1")[0].reason.startswith("--verify exited")


@pytest.mark.parametrize("first", ["true", "false"])
def test_nor_on_what_an_earlier_ticket_left(night, repo, first):
    night.add("1", "2")
    agent = f"{WRITE}; if [ $WARP_TICKET = 1 ]; then touch .env; {first}; else [ -e .env ]; fi"
    night.run(agent, verify="[ ! -e 2.txt ] || [ -e .env ]", repairs=0)
    assert night.attempts("2")[0].reason.startswith("--verify exited")


def test_a_repair_names_the_ignored_files_and_has_them_back(night, repo):
    night.add("1")
    agent = f"""{WRITE}
        if [ -z "$WARP_REPAIR" ]; then mkdir cache; echo mine > cache/code
        else grep -q 'empty folders: cache' && echo > .gitignore; fi"""
    assert night.run(agent, verify="[ ! -e 1.txt ] || [ -e cache/code ]").ok
    assert repo.read("cache/code") == "mine"


def test_a_check_keeps_its_own_files_and_those_of_setup_but_no_agents_packages(night, repo):
    repo.commit({".gitignore": "cache/\n.env\nnode_modules/\n"})
    night.add("1", "2")
    agent = f"{WRITE}; touch config/app; mkdir -p node_modules/left-pad"
    verify = """mkdir -p cache; echo check >> cache/count
        cat config/.env cache/count > "$HERE/seen"
        [ -d scratch ] && [ ! -e node_modules ]"""
    setup = "mkdir -p config scratch; echo secret > config/.env; touch config/local"
    assert night.run(agent, verify=verify, setup=setup, repairs=0).ok
    assert night.lines() == ["secret", "check", "check", "check"]
    assert [name for name in repo.files() if name.startswith("config")] == ["config/app"]


def test_what_a_check_edits_or_leaves_is_gone_for_the_next_ticket(night, repo):
    night.add("1", "2")
    assert night.run(verify="echo formatted >> shared.txt; touch report.xml").ok
    assert repo.git("diff", "--name-only", "main", "night").split() == ["1.txt", "2.txt"]


def test_a_worktree_is_set_up_again_once_an_agent_has_cleaned_it(night, repo):
    night.add("1", "2")
    agent = f"[ -e .env ] && git clean -xfd && {WRITE}"
    assert night.run(agent, setup="mkdir cache && touch .env", repairs=0).ok
    assert repo.landed() == ["1", "2"]


def test_what_only_a_failed_ticket_ignored_does_not_land_with_the_next(night, repo):
    night.add("1", "2")
    agent = f"{WRITE}; [ $WARP_TICKET = 2 ] || {{ echo junk >> .gitignore; touch junk; }}"
    night.run(agent, verify="[ ! -e 1.txt ]", repairs=0)
    assert repo.git("diff", "--name-only", "main", "night") == "2.txt"


@pytest.mark.parametrize("habit", ["git add -A", "git add -A; git commit -m Mine", "git stash -u"])
def test_collecting_the_repository_takes_nothing_from_an_agent(night, repo, habit):
    night.add("1")
    assert night.run(f"{WRITE}; {habit}; {COLLECT}; git fsck", repairs=0).ok
    assert repo.read("1.txt") == "1"
    repo.git("fsck")


def test_collecting_it_takes_nothing_from_a_check(night, repo):
    night.add("1")
    overtake = 'git -C "$REPO" commit --allow-empty -m Theirs'
    verify = f"[ ! -e 1.txt ] || {{ {COLLECT}; git fsck; }}"
    assert night.run(f"{WRITE}; {overtake}", land="main", verify=verify, repairs=0).ok
    assert (repo.landed("main"), repo.kept()) == (["1"], [])


def test_collecting_a_single_branch_clone_keeps_the_tip(night, repo, monkeypatch):
    clone = repo.clone(night.folder / "clone", "--no-local", "--depth=1")
    monkeypatch.chdir(clone.folder)
    monkeypatch.setenv("REPO", str(clone.folder))
    night.add("1", "2")
    assert night.run(f"{WRITE}; {COLLECT}", land="origin/night").ok
    assert repo.landed() == ["1", "2"]


def test_objects_that_an_agent_has_packed_land(night, repo):
    night.add("1")
    assert night.run(f"{WRITE}; git add -A; git commit -m Mine; git repack; git prune-packed").ok
    repo.git("fsck")
    assert repo.read("1.txt") == "1"


def test_a_repository_that_is_moved_charges_nobody_and_finds_its_work(night, repo, monkeypatch):
    night.add("1", "2")
    moved = Checkout(night.folder / "moved")
    run = night.begin(f"""{WRITE}; {LOG}; if {once("a")}; then mv "$REPO" "$HERE/moved"; fi""")
    eventually(night.lines)

    def has_given_up():
        night.clock.ahead += 100
        return run.done()

    eventually(has_given_up, 60)
    assert "cannot be read" in run.result().problems[0]
    assert [night.outcomes(id) for id in "12"] == [["returned"], []]

    monkeypatch.chdir(moved.folder)
    assert night.run("[ $WARP_TICKET = 1 ] || touch 2.txt").ok
    assert (moved.landed(), moved.read("1.txt"), moved.kept()) == (["1", "2"], "1", [])
    assert len(night.worktrees()) == 1
