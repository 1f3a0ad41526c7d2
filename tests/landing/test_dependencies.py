"""What is installed in a worktree follows its manifests. The installer here is a shell script."""

import asyncio
import os

import pytest

from dispatcher.run.landing.landing import Landing
from events.errors import BadInput
from tests.landing.night import LOG, WRITE, together, until

# Like pip, it removes nothing. Each line of the manifest is a package, and `bad` does not exist.
INSTALL = """echo >> "$HERE/installs"; [ ! -e "$HERE/down" ] || { echo no registry; exit 1; }
    ! grep -q bad package.json || { echo no package bad; exit 1; }
    for each in $(cat package.json); do mkdir -p node_modules/$each; done"""
IMPORTS = "for each in $(cat imports); do [ -d node_modules/$each ] || exit 1; done"
TOOLS = {"setup": INSTALL, "verify": IMPORTS}


@pytest.fixture(autouse=True)
def project(repo):
    repo.commit({"package.json": "base\n", "imports": "base\n", ".gitignore": "node_modules\n"})


def test_setup_runs_once_while_no_manifest_changes(night):
    night.add("1", "2")
    assert night.run(**TOOLS).ok
    night.add("3")
    assert night.run(**TOOLS).ok
    assert len(night.lines("installs")) == 1


def test_an_added_dependency_reaches_the_checks_of_other_jobs(night, repo):
    night.add("add", "other")
    agent = f"""{LOG}; {together(2)}
        case $WARP_TICKET in
        add) echo pad | tee -a package.json >> imports;;
        *) {until('git -C "$REPO" grep -q pad night')}; {WRITE};;
        esac"""
    assert night.run(agent, jobs=2, **TOOLS).ok
    assert sorted(night.lines()) == ["add", "other"]


def test_an_agent_finds_what_was_added_by_day(night, repo):
    night.add("1")
    assert night.run(land="main", **TOOLS).ok
    repo.commit({"package.json": "base\npad\n", "imports": "pad\n"})
    night.add("2")
    assert night.run(f"[ -d node_modules/pad ] && {WRITE}", land="main", **TOOLS).ok


@pytest.mark.parametrize(
    "agent", [": > package.json", "mkdir node_modules/pad; echo pad >> imports"]
)
def test_work_does_not_land_on_a_package_that_no_manifest_names(night, repo, agent):
    night.add("1")
    night.run(f'{LOG}; cat > "$HERE/given"; {agent}', repairs=1, **TOOLS)
    assert (repo.landed(), night.lines()) == ([], ["1", "1 verify"])
    assert ("Packages that you installed" in night.lines("given")[0]) == ("mkdir" in agent)


def test_what_a_failed_agent_uninstalled_is_back_for_the_next(night, repo):
    night.add("1", "2")
    agent = (
        f"[ -d node_modules/base ] && {WRITE}; [ $WARP_TICKET = 2 ] || ! rmdir node_modules/base"
    )
    night.run(agent, repairs=0, **TOOLS)
    assert repo.landed() == ["2"]


def test_a_check_that_installs_is_left_its_packages(night):
    night.add("1", "2")
    verify = '[ -d node_modules/base ] || { echo >> "$HERE/installs"; mkdir -p node_modules/base; }'
    assert night.run(verify=verify).ok
    assert len(night.lines("installs")) == 1


@pytest.mark.parametrize("first", ["verify", "review", "hook"])
def test_a_setup_that_fails_on_the_work_is_a_repair(night, repo, first):
    night.add("1")
    if first == "hook":
        repo.hook("pre-commit", "[ -d node_modules/pad ]")
    review = "[ -d node_modules/pad ]" if first == "review" else None
    agent = f"""{LOG}; cat > "$HERE/given"
        if [ "$WARP_REPAIR" ]; then sed -i s/bad/pad/ package.json
        else echo bad >> package.json; fi"""
    assert night.run(agent, review=review, **TOOLS).ok
    assert night.lines() == ["1", "1 setup"]
    assert "no package bad" in night.lines("given")[0]


@pytest.mark.parametrize("first", ["verify", "review", "hook"])
def test_a_setup_that_fails_on_the_tip_too_only_waits(night, repo, first):
    night.add("1")
    if first == "hook":
        repo.hook("pre-commit", "true")
    agent = f'{LOG}; echo pad >> package.json; touch "$HERE/down"'
    run = night.begin(agent, review="true" if first == "review" else None, **TOOLS)
    assert "no registry" in night.hears("waits")
    (night.folder / "down").unlink()
    assert night.hurry(run).ok
    assert (night.lines(), repo.landed()) == (["1"], ["1"])


def test_no_agent_starts_on_a_tip_that_cannot_be_set_up(night, repo):
    night.add("1", "2")
    agent = f"""{LOG}; {WRITE}
        [ $WARP_TICKET = 2 ] || {{ cd "$REPO"; echo bad > package.json
            git commit -qam x; false; }}"""
    run = night.begin(agent, land="main", **TOOLS)
    assert "no package bad" in night.hears("waits")
    assert night.lines() == ["1"]
    repo.commit({"package.json": "base\n"})
    night.hurry(run)
    assert repo.landed("main") == ["2"]


def test_a_setup_that_cannot_be_repeated_gets_a_new_worktree(night, repo):
    night.add("1")
    setup = f"mkdir made || exit 1; {INSTALL}; echo changed >> imports"
    assert night.run(f"{LOG}; echo pad >> package.json", setup=setup, verify=IMPORTS).ok
    assert night.lines() == ["1"]
    assert repo.git("diff", "--name-only", "main", "night") == "package.json"


def test_a_tip_that_fails_on_leftovers_is_tried_without_them(night, repo):
    repo.commit({".gitignore": "stale\n"})
    assert night.run(verify="touch stale").ok
    night.add("1")
    assert night.run(verify="[ ! -e stale ]").ok


def test_setup_inputs_add_to_the_manifests(night, repo):
    night.add("1")
    options = {"setup": "cat proto/* > generated; true", "setup_inputs": ["proto/"]}
    verify = "[ ! -e proto ] || grep -q new generated"
    assert night.run("mkdir proto; echo new > proto/a", verify=verify, repairs=0, **options).ok
    with pytest.raises(BadInput, match="--setup-inputs"):
        night.run(setup_inputs=["proto/"])


def test_a_manifest_in_conflict_reaches_the_agent_with_its_markers(night, repo):
    night.add("1")
    agent = """if [ "$WARP_REPAIR" ]; then grep -q '<<<' package.json && echo both > package.json
        else echo mine > package.json
            cd "$REPO"; echo theirs > package.json; git commit -qam x; fi"""
    assert night.run(agent, land="main", setup=INSTALL, verify="[ -d node_modules ]").ok
    assert repo.read("package.json", "main") == "both"


def test_a_borrowed_worktree_is_set_up_for_its_commit(night, repo, monkeypatch):
    old, seen, start = repo.git("rev-parse", "HEAD"), [], Landing.start
    repo.commit({"package.json": "pad\n"})

    async def borrow(landing, commit):
        worktrees = landing._shared.worktrees
        async with worktrees.borrowed(commit) as worktree:
            command = landing._workspace.command(repo.folder, "borrowed")
            ready = await worktrees.prepared(worktree, command)
            seen.append((worktree.folder.name, os.listdir(ready.directory / "node_modules")))

    async def start_and_borrow(landing):
        await start(landing)
        await asyncio.gather(borrow(landing, old), borrow(landing, old))
        await borrow(landing, repo.git("rev-parse", "HEAD"))

    monkeypatch.setattr(Landing, "start", start_and_borrow)
    night.run(setup=INSTALL)
    assert sorted(seen[:2]) == [("1", ["base"]), ("2", ["base"])]
    assert seen[2] in [("1", ["pad"]), ("2", ["pad"])]
