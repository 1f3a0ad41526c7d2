"""`warp reject` and `warp diff`."""

import json

import pytest
from msgspec.structs import replace

from dispatcher.git.repository import Repository
from dispatcher.run.agents.prompt import Prompts, Situation
from dispatcher.run.between_runs import revert_rejected
from dispatcher.run.config import Config
from dispatcher.run.last_run import last_run, save_last_run
from dispatcher.run.profiles import Profile
from events.replies import RejectedWork
from tests.harness import eventually
from tests.landing.night import LOG, WRITE, once, result, until
from tests.landing.test_second_night import needs

READ = f'cat > "$HERE/stdin"; {LOG}'


def reverts(repo):
    return [
        each for each in repo.git("log", "--format=%s", "night").split("\n") if "Revert" in each
    ]


def reject(night, *tickets, **options):
    """As the command does it, but in this process."""
    night.queue.operator.reject(tickets, **options)
    return revert_rejected(None, None, "night", lambda progress: night.told.append(progress.text))


def given(night):
    return json.loads((night.folder / "stdin").read_text())["rejected"]


def test_with_no_run_going_the_command_reverts_and_the_next_agent_is_told(night, repo):
    night.add("1", "2")
    night.run(verify='ls > "$HERE/checked"')
    shown = night.shell.json("diff", "1")
    assert (shown["kind"], shown["commit"]) == ("landed", night.queue.show("1").ref)
    assert night.warp("diff", "1").endswith("+++ b/1.txt\n@@ -0,0 +1 @@\n+1\n")

    [answer] = night.shell.json("reject", "1", "--note", "Too slow")["tickets"]
    assert (answer["status"], answer["revert"]) == ("open", repo.git("rev-parse", "night"))
    assert night.lines("checked") == ["2.txt", "plan.md", "shared.txt"]
    assert (reverts(repo), repo.kept(), len(night.attempts("1"))) == (['Revert "Ticket 1"'], [], 1)

    assert night.run(f"{READ}; echo better > 1.txt").ok
    told = given(night)
    assert (told["note"], told["undone"], told["diff"]) == ("Too slow", True, shown["diff"])
    assert (repo.read("1.txt"), needs(night.queue)) == ("better", [])
    assert night.run().ok


def test_the_settings_are_those_of_the_last_run_on_the_tickets_branch(night, repo, monkeypatch):
    repo.commit({"api/plan.md": "- [ ] Api\n"})
    monkeypatch.chdir("api")
    setup = "mkdir -p cache; echo ready > cache/ready"
    verify = 'cat cache/ready plan.md > "$HERE/checked"'
    night.run(backlog=[repo.folder / "api/plan.md"], setup=setup, verify=verify, review="true")
    monkeypatch.chdir(repo.folder)
    night.run(land="other", verify="true")
    (night.folder / "checked").unlink()
    assert reject(night, "api", close=True) == []
    assert night.lines("checked") == ["ready", "- [ ] Api"]
    assert (night.queue.show("api").status, len(reverts(repo))) == ("closed", 1)


def test_a_checkout_with_no_earlier_run_only_records_the_request(night, repo):
    night.add("1")
    night.run()
    clone = repo.clone(night.folder / "clone")
    said = night.shell.run("reject", "1", cwd=clone.folder, expect=1).stderr
    assert "the next run with --land night carries it out" in said
    assert (reverts(repo), needs(night.queue)) == ([], [("rejected", "1")])
    night.run(max_tickets=0)
    assert len(reverts(repo)) == 1


def test_dependants_go_too_even_out_of_a_squash_and_no_reviewer_is_asked(night, repo):
    night.add("1", "apart")
    night.queue.add("2", after="1")
    night.run(review='[ ! -e "$HERE/no-review" ]')
    night.touch("no-review")
    repo.git("merge", "--squash", "night")
    repo.git("commit", "-m", "Night one")
    assert reject(night, "1", with_dependants=True) == []
    assert reverts(repo) == ['Revert "Ticket 1"', 'Revert "Ticket 2"']
    assert repo.git("diff", "--name-only", "main", "night").split() == ["1.txt", "2.txt"]
    assert night.queue.ready() == ["1"]


@pytest.mark.parametrize(
    ("agent", "verify", "reason"),
    [
        ('echo "$WARP_TICKET" > shared.txt', "true", "a conflict in shared.txt"),
        (WRITE, "[ -e 1.txt ] || [ ! -e 2.txt ]", "--verify exited"),
    ],
)
def test_a_revert_that_cannot_land_is_the_next_agents_first_job(night, repo, agent, verify, reason):
    night.add("1", "2")
    night.run(agent, verify=verify)
    assert "next agent must first undo" in night.warp("reject", "1", "--note", "No", expect=1)
    assert reason in night.warp("show", "1")
    assert (reverts(repo), needs(night.queue)) == ([], [("rejected", "1")])
    assert night.run(f"{READ}; echo again > 1.txt", verify=verify).ok
    assert (given(night)["undone"], needs(night.queue)) == (False, [])
    assert "+1\n" in given(night)["diff"]


def test_a_revert_is_not_blamed_for_a_flake_or_for_a_failing_tip(night, repo):
    night.add("1", "2")
    flake = f"[ -e 1.txt ] || [ ! -e 2.txt ] || ! {once('flake')}"
    night.run(verify=f'[ ! -e "$HERE/outage" ] && {{ {flake}; }}')
    assert reject(night, "1") == []
    night.touch("outage")
    [problem] = reject(night, "2")
    assert "The tip of night" in problem
    assert (len(reverts(repo)), night.queue.show("2").status) == (1, "done")


def test_work_that_its_user_has_reverted_is_not_reverted_again(night, repo):
    night.add("1")
    night.run()
    repo.git("switch", "night")
    repo.git("revert", "--no-edit", "HEAD")
    assert reject(night, "1") == []
    assert (len(reverts(repo)), night.queue.ready()) == (1, ["1"])


def test_a_busy_run_reverts_and_does_not_land_what_was_built_on_the_work(night, repo):
    night.add("1")
    night.queue.add("2", after="1")
    pause = f"""touch "$HERE/at-2"; {until('[ -e "$HERE/go" ]')}"""
    run = night.begin(f'[ "$WARP_TICKET" = 1 ] || {{ {pause}; }}; {WRITE}')
    eventually((night.folder / "at-2").exists, 60)
    assert "The run that is going reverts it" in night.warp("reject", "1")
    night.hears("1 is reverted")
    night.touch("go")
    assert run.result(60).ok
    assert (repo.landed(), night.outcomes("2")) == (["1", "1", "2"], ["returned", "done"])


def test_a_run_reverts_before_it_ends_and_its_own_command_may_not_reject(night, repo):
    night.add("1", "2")
    night.run(max_tickets=1)
    asking = 'warp reject 1 --json > "$HERE/own"; env -u WARP_AGENT warp reject 1'
    night.run(f"{asking}; {WRITE}", max_tickets=1)
    assert json.loads((night.folder / "own").read_text())["error"] == "supervised"
    assert (len(reverts(repo)), night.queue.ready()) == (1, ["1"])


@pytest.mark.parametrize("victim", ["reject", "run"])
@pytest.mark.parametrize("moment", ["checking", "moved"])
def test_after_kill_9_the_ticket_is_reverted_exactly_once(night, repo, victim, moment):
    night.add("1")
    stall = f"""{{ touch "$HERE/stalled"; {until('[ -e "$HERE/go" ]')}; }}"""
    verify = f'[ -e 1.txt ] || [ ! -e "$HERE/checking" ] || {stall}'
    night.run(verify=verify)
    is_moved = '[ "$1" = committed ] && grep -q refs/heads/night && [ -e "$HERE/moved" ]'
    repo.hook("reference-transaction", f"if {is_moved}; then {stall}; fi")
    night.touch(moment)
    running = ("run", "--land", "night", "--verify", verify, "--label", "none", "--", "true")
    with night.shell.start(*(running if victim == "run" else ("reject", "1"))) as process:
        try:
            if victim == "run":
                night.queue.operator.reject("1")
            eventually((night.folder / "stalled").exists, 60)
        finally:
            process.kill()
            night.touch("go")
    assert len(reverts(repo)) == (moment == "moved")
    assert night.queue.show("1").status == "done"

    assert night.run("echo again > 1.txt").ok
    assert (len(reverts(repo)), repo.read("1.txt"), repo.kept()) == (1, "again", [])


def test_diff_shows_kept_work_and_says_when_there_is_none(night, repo):
    night.add("1")
    assert "keeps no work" in night.shell.run("diff", "1", expect=4).stderr
    night.run(f"""printf 'a\\tb\\033[2J\\n' > 1.txt; {result('{"question": "Which?"}')}""")
    shown = night.warp("diff", "1")
    assert shown.startswith("1 kept ")
    assert "+a\tb" in shown
    assert "\033" not in shown


@pytest.mark.parametrize(
    ("undone", "close", "job"),
    [(True, False, "has been reverted"), (False, False, "first job"), (False, True, "only job")],
)
def test_a_drivers_prompt_has_the_note_and_the_diff(real_queue, undone, close, job):
    real_queue.add("1")
    claim = replace(real_queue.claim("1", "ada"), rejected=RejectedWork("Slow", "c", undone, close))
    prompt = Prompts().write(
        claim, Situation(opening="fresh", directory=".", rejected_diff="+# a\n")
    )
    assert all(text in prompt for text in (job, "They said: Slow", "\n    +# a\n"))


def test_the_last_runs_settings_come_back_whole_but_for_the_url(night, repo):
    agents = (Profile(name="small", driver="claude"),)
    config = Config(land="night", verify="true", agents=agents, url="redis://:p@h")
    save_last_run(repository := Repository(repo.folder), "q", config)
    again = last_run(repository, "q", "night").config
    assert tuple(again.agents) == agents
    assert (again.verify, again.url) == ("true", None)
