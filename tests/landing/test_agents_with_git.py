"""Whatever an agent does with git, its work lands, and nothing of the user's changes."""

import pytest

from tests.landing.checkout import Checkout
from tests.landing.night import LOG, WRITE, result

COMMIT = f"{WRITE}; git add -A; git commit -m Mine"
CLASH = """git checkout -b theirs; echo theirs > shared.txt; git commit -am Theirs
    git checkout -b ours HEAD~; echo ours > shared.txt; git commit -am Ours"""
HABITS = {
    "commits": COMMIT,
    "amends the tip": f"{WRITE}; git add -A; git commit --amend -m Mine",
    "makes a branch": f"git checkout -b fix; {COMMIT}",
    "commits on the branch": f"git checkout night; {COMMIT}",
    "commits on main": f"git checkout main; {COMMIT}",
    "commits and switches away": f"{COMMIT}; git checkout night",
    "stashes and pops": f"git stash; git stash pop; {WRITE}; git stash -u; git stash pop",
    "leaves it in the stash": f"{WRITE}; git stash -u",
    "stops a rebase early": f"""git commit --allow-empty -m Empty; {COMMIT}
        GIT_SEQUENCE_EDITOR='sed -i.old 1s/pick/edit/' git rebase -i HEAD~2""",
    "leaves a merge open": f"""git checkout -b fix; {COMMIT}; git checkout night
        git merge --no-ff --no-commit fix""",
    "bisects": f"git bisect start; git bisect bad; {WRITE}",
    "deletes refs and collects": f"git branch -D main night; git gc --prune=now; {WRITE}",
    "changes the config": f"git config core.bare true; {WRITE}",
}


@pytest.mark.parametrize("habit", HABITS)
def test_an_agent_that(night, repo, habit):
    repo.git("branch", "night")
    repo.commit({"only-on-main": ""})
    repo.write({"shared.txt": "the user's stash"})
    repo.git("stash")
    before = repo.git("for-each-ref", "refs/heads/main", "refs/stash")
    night.add("1", "2")
    assert night.run(f"{HABITS[habit]}; true", repairs=0).ok

    assert repo.git("diff", "--name-only", "main~", "night").split() == ["1.txt", "2.txt"]
    assert repo.landed() == ["1", "2"]
    assert len(repo.tips()) == 3
    assert [line for line in repo.git("for-each-ref").splitlines() if "night" not in line] == (
        before.splitlines()
    )
    repo.git("fsck", "--full")


@pytest.mark.parametrize("operation", ["merge theirs", "rebase theirs", "cherry-pick theirs"])
def test_a_conflict_of_its_own_making_goes_back_to_it(night, repo, operation):
    night.add("1")
    agent = f"""{LOG}
        if [ -n "$WARP_REPAIR" ]; then echo both > shared.txt; exit; fi
        {CLASH}; {COMMIT}; git {operation}; true"""
    assert night.run(agent).ok
    assert night.lines() == ["1", "1 conflict"]
    assert (repo.read("shared.txt"), repo.read("1.txt")) == ("both", "1")


def test_what_it_sets_aside_is_kept_while_the_rest_lands(night, repo):
    night.add("1")
    assert night.run(f"echo idea > idea; git stash -u; {WRITE}").ok
    assert "idea" not in repo.files()
    assert repo.read("idea", night.attempts("1")[0].kept) == "idea"


def test_an_experiment_that_it_stashed_does_not_land_against_its_word(night, repo):
    night.add("1")
    assert night.run(f"""{WRITE}; git stash -u; {result('{"no_change": "It was fine"}')}""").ok
    assert repo.landed() == []


def test_it_cannot_pop_the_work_of_one_that_failed(night, repo):
    night.add("1", "2")
    night.run(f"git stash; git stash pop; {WRITE}; [ $WARP_TICKET = 2 ] || ! git stash -u")
    assert repo.git("diff", "--name-only", "main", "night") == "2.txt"
    assert repo.read("1.txt", night.attempts("1")[0].kept) == "1"


@pytest.mark.parametrize(
    "then", ["true", "git add .; git -c user.name=a -c user.email=a@b commit -m A"]
)
def test_a_repository_that_it_makes_lands_as_files(night, repo, then):
    night.add("1")
    assert night.run(f"git init app; cd app; echo x > main.py; {then}").ok
    assert repo.read("app/main.py") == "x"


@pytest.fixture
def library(night, repo):
    made = Checkout.create(night.folder / "library", {"lib.txt": "one\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", made.folder, "vendor/lib")
    repo.git("commit", "-m", "Add a submodule")
    return made


def test_submodules_are_checked_out_and_their_pointers_can_move(night, repo, library):
    newer = library.commit({"lib.txt": "two\n"})
    night.add("1", "2", "3")
    agent = """[ $WARP_TICKET != 2 ] || git -C vendor/lib pull origin main
        cp vendor/lib/lib.txt $WARP_TICKET.txt"""
    assert night.run(agent, verify="[ -e vendor/lib/lib.txt ]", repairs=0).ok
    assert [repo.read(f"{id}.txt") for id in ("1", "2", "3")] == ["one", "two", "two"]
    assert repo.git("rev-parse", "night:vendor/lib") == newer
    assert repo.git("status", "--porcelain") == ""


def test_every_worktree_follows_a_pointer_that_has_moved(night, repo, library):
    night.add("1")
    night.run(land="main")
    library.commit({"lib.txt": "two\n"})
    repo.git("-C", "vendor/lib", "pull", "origin", "main")
    repo.git("commit", "-am", "Bump")
    night.add("2")
    assert night.run("cp vendor/lib/lib.txt copy", land="main").ok
    assert repo.read("copy", "main") == "two"


@pytest.mark.parametrize("then", ["true", "git -c user.name=a -c user.email=a@b commit -am A"])
def test_work_inside_a_submodule_goes_back_and_is_kept(night, repo, library, then):
    night.add("1")
    agent = f"""{LOG}; [ -z "$WARP_REPAIR" ] || exit 0
        {WRITE}; cd vendor/lib; echo mine > lib.txt; {then}"""
    assert night.run(agent).ok
    assert night.lines() == ["1", "1 hook"]
    assert repo.git("diff", "--name-only", "main", "night") == "1.txt"
    assert repo.read("vendor/lib/lib.txt", night.attempts("1")[0].kept) == "mine"


def test_worker_dirs_inside_a_repository_become_checkouts(night, repo):
    night.add("1", "2")
    agent = f"git checkout -b $WARP_TICKET && {COMMIT}"
    assert night.run(agent, jobs=2, land=None, worker_dir="wt/{worker}").ok
    assert (repo.git("branch", "--show-current"), repo.git("status", "--porcelain")) == ("main", "")
    assert repo.read("1.txt", "1") == "1"


def test_a_worker_dir_that_is_a_plain_folder_of_the_repository_is_refused(night, repo):
    repo.write({"wt/0/mine": ""})
    refused = night.warp("run", "--json", "--worker-dir", "wt/{worker}", "--", "true", expect=2)
    assert "git would act on" in refused
