"""Landing beside a person: their checkout, their commits, and a branch that they break."""

import pytest

from tests.harness import eventually
from tests.landing.checkout import Checkout
from tests.landing.night import LOG, WRITE, once, until

BREAK = 'cd "$REPO"; touch broken; git add broken; git commit -nm Break'
UNBROKEN = "[ ! -e broken ]"


def files_of(repo):
    paths = (path for path in repo.folder.rglob("*") if ".git" not in path.parts)
    return {path.name: path.read_text() for path in paths if path.is_file()}


@pytest.mark.parametrize("branch", ["main", "night"])
def test_the_users_checkout_loses_nothing(night, repo, branch):
    repo.git("config", "merge.autoStash", "true")
    repo.write({"staged": "a", "shared.txt": "edited", "untracked": "b", ".env": "secret"})
    repo.git("add", "staged")
    status, files = repo.git("status", "--porcelain"), files_of(repo)
    night.add("1", "2")
    assert night.run(jobs=2, land=branch).ok

    assert sorted(repo.landed(branch)) == ["1", "2"]
    landed = {"1.txt": "1\n", "2.txt": "2\n"} if branch == "main" else {}
    assert files_of(repo) == files | landed
    assert (repo.git("status", "--porcelain"), repo.git("stash", "list")) == (status, "")


@pytest.mark.parametrize("name", ["shared.txt", "untracked", ".env"])
def test_landing_waits_for_a_file_that_is_in_its_way(night, repo, name):
    repo.git("config", "merge.autoStash", "true")
    repo.write({name: "the user's"})
    night.add("1")
    run = night.begin(f"echo new > {name}; git add -f {name}", land="main")
    assert name in night.hears("Landing waits")
    assert files_of(repo)[name] == "the user's"

    repo.git("stash", "--all")
    assert run.result(60).ok
    assert repo.read(name, "main") == "new"


def test_after_ten_minutes_the_run_gives_up_and_the_next_lands_the_kept_work(night, repo):
    repo.write({"1.txt": "the user's"})
    night.add("1")
    run = night.begin(f"{LOG}; {WRITE}", land="main", timeout=300)
    night.hears("Landing waits")
    night.clock.ahead += 600
    assert "1.txt" in run.result(60).problems[0]
    assert night.outcomes("1") == ["returned"]
    assert repo.read("1.txt", night.attempts("1")[0].kept) == "1"

    (repo.folder / "1.txt").unlink()
    assert night.run(f"{LOG}; {WRITE}", land="main").ok
    assert (night.lines(), repo.landed("main"), repo.kept()) == (["1"], ["1"], [])


def test_a_branch_that_is_being_rebased_is_left_alone(night, repo):
    repo.commit({"second": ""})
    repo.git("rebase", "--exec", "false", "HEAD~", check=False)
    night.add("1")
    run = night.begin(land="main")
    night.hears("being rebased")
    repo.git("rebase", "--abort")
    assert run.result(60).ok
    assert repo.landed("main") == ["1"]


def test_a_commit_that_a_person_adds_during_a_check_is_built_upon_and_checked(night, repo):
    night.add("1")
    verify = f"""ls > "$HERE/seen"; [ -e 1.txt ] && {once("hers")} || exit 0
        cd "$REPO"; touch hers; git add hers; git commit -m Hers"""
    assert night.run(land="main", verify=verify, repairs=0).ok
    assert {"hers", "1.txt"} <= set(night.lines())
    assert repo.overwritten("main") == []


@pytest.mark.parametrize("noticed_by", ["verify", "hook"])
def test_a_branch_that_somebody_breaks_pauses_the_run_and_charges_nobody(
    night, repo, after_fast_forward, noticed_by
):
    if noticed_by == "hook":
        repo.hook("pre-commit", UNBROKEN)
    night.add("1", "2", "3")
    # It is broken just after the first ticket lands, so the second begins on it.
    after_fast_forward(f"if {once('break')}; then {BREAK}; fi")
    run = night.begin(f"{LOG}; {WRITE}", land="main", verify=UNBROKEN, repairs=0)
    night.hears("The tip of main")
    assert night.lines() == ["1", "2"]

    repo.git("revert", "--no-edit", "HEAD")
    assert run.result(60).ok
    assert night.lines() == repo.landed("main") == ["1", "2", "3"]


def test_a_run_whose_time_is_up_stops_waiting_for_a_red_tip(night, repo):
    night.add("1")
    run = night.begin(f"{WRITE}; {BREAK}", land="main", verify=UNBROKEN, duration=3600)
    night.hears("The tip of main")
    night.clock.ahead += 3600
    assert night.hurry(run).ended == "time"
    assert not run.result().ok
    assert night.outcomes("1") == ["returned"]
    assert repo.read("1.txt", night.attempts("1")[0].kept) == "1"


def test_allow_red_works_one_ticket_at_a_time_until_the_branch_passes(night, repo):
    repo.commit({"broken": ""})
    night.add("1", "2", "3", "4")
    agent = f"""{LOG}; {WRITE}; [ $WARP_TICKET != 2 ] || rm broken
        case $WARP_TICKET in 3 | 4) {until('[ $(wc -l < "$HERE/seen") = 4 ]')} ;; esac"""
    night.run(agent, jobs=2, verify=UNBROKEN, allow_red=True, repairs=0)
    [first], [second], [third] = map(night.attempts, "123")
    assert first.ended_at <= second.started_at
    assert second.stages[-1].started_at <= third.started_at
    assert repo.failing_tips(UNBROKEN) == [repo.git("rev-parse", "main")]
    assert sorted(repo.landed()) == ["2", "3", "4"]


@pytest.fixture
def remote(night, repo):
    made = repo.clone(night.folder / "remote.git", "--bare")
    repo.git("remote", "add", "origin", "../remote.git")
    return made


def test_two_runs_and_a_person_land_on_one_remote_branch(night, repo, remote):
    other, person = (remote.clone(night.folder / name) for name in ("other", "person"))
    tickets = [str(number) for number in range(10)]
    night.add(*tickets)
    wait = until('[ "$(ls "$HERE" | grep -c ^at-)" = 2 ]')
    agent = f'touch "$HERE/at-${{WARP_AGENT%-*}}"; {wait}; {WRITE}'
    options = ("--land", "origin/main", "--verify", "true", "--jobs", 2, "--until-empty")
    words = ("run", *options, "--agent", "far", "--", "sh", "-c", agent)
    with night.shell.start(*words, cwd=other.folder) as far:
        near = night.begin(agent, jobs=2, land="origin/main")
        for number in range(4):
            eventually(lambda: len(remote.landed("main")) > number, 60)  # noqa: B023
            person.commit({f"person-{number}": ""})
            eventually(lambda: push(person), 60)
        assert near.result(120).ok
        assert far.wait(120) == 0

    assert sorted(remote.landed("main")) == tickets
    assert remote.overwritten("main") == []
    assert len(remote.files("main")) == 3 + 10 + 4
    assert remote.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert repo.git("rev-list", "--count", "main") == "1"


def push(checkout: Checkout):
    checkout.git("pull", "--rebase")
    return "!" not in checkout.git("push", "--porcelain", check=False)


def test_a_commit_that_a_person_takes_off_the_remote_is_not_brought_back(night, repo, remote):
    repo.commit({"secret": ""})
    repo.git("push", "origin", "main")
    night.add("1")
    rewind = 'git -C "$HERE/remote.git" update-ref refs/heads/main main~'
    assert night.run(land="origin/main", verify=f"[ ! -e 1.txt ] || ! {once('a')} || {rewind}").ok
    assert "secret" not in remote.files("main")


def test_a_local_branch_is_never_pushed(night, repo, remote):
    night.add("1")
    assert night.run(land="main").ok
    assert remote.landed("main") == []


@pytest.mark.parametrize("hook", ["pre-push", "pre-receive"])
def test_a_push_that_a_hook_refuses_is_a_repair(night, repo, remote, hook):
    remote.git("branch", "night")
    (repo if hook == "pre-push" else remote).hook(hook, f"! {once('no')} || ! echo too large >&2")
    night.add("1")
    assert night.run(f'{LOG}; cat > "$HERE/stdin"; {WRITE}', land="origin/night").ok
    assert night.lines() == ["1", "1 hook"]
    assert "too large" in night.lines("stdin")[0]


def test_the_pre_push_hook_judges_the_commit_and_not_the_checkout(night, repo, remote):
    repo.hook("pre-push", 'echo "$(git rev-parse HEAD) $(cat)" >> "$HERE/pushed"; [ ! -e draft ]')
    repo.write({"draft": ""})
    night.add("1")
    assert night.run(land="origin/night", verify="touch draft").ok
    new, old = remote.git("rev-parse", "night", "night~").split()
    assert night.lines("pushed") == [
        f"{old} {old} {old} refs/heads/night {'0' * 40}",
        f"{new} {new} {new} refs/heads/night {old}",
    ]


@pytest.mark.parametrize("is_committed", [False, True])
def test_so_it_does_when_a_merged_branch_starts_again(night, repo, remote, is_committed):
    night.add("1")
    night.run(land="origin/night")
    repo.git("merge", "--squash", "origin/night")
    repo.git("commit", "-m", "Night one")
    repo.hook("pre-push", "[ ! -e draft ]")
    (repo.commit if is_committed else repo.write)({"draft": ""})
    assert night.run(land="origin/night").ok
    assert night.hears("could not be started again" if is_committed else "starts again from main")
    assert remote.git("rev-list", "--count", "--merges", "night") == "01"[not is_committed]


def test_a_pre_push_hook_that_exits_75_is_waited_for(night, repo, remote):
    repo.hook("pre-push", f"! {once('no')} || exit 75")
    night.add("1")
    assert night.hurry(night.begin(f"{LOG}; {WRITE}", land="origin/main")).ok
    assert (night.lines(), remote.landed("main")) == (["1"], ["1"])


def test_a_remote_that_is_away_is_waited_for(night, repo, remote):
    night.add("1")
    run = night.begin(f'{WRITE}; mv "$HERE/remote.git" "$HERE/away"', land="origin/night")
    night.hears("cannot be reached")
    (night.folder / "away").rename(remote.folder)
    assert run.result(60).ok
    assert (remote.landed(), night.outcomes("1")) == (["1"], ["done"])
