"""A run works a queue to its end."""

import json
import subprocess
from collections import Counter

import pytest

from events import facts, requests
from tests.harness import Shell, eventually
from tests.run.project import outcomes, read_log

NOTE = 'echo "$WARP_TICKET" >> "$HERE/seen"'


def beads(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def bead(id, after=None):
    edges = [{"issue_id": id, "depends_on_id": after, "type": "blocks"}] if after else []
    return {"id": id, "title": id, "status": "open", "issue_type": "task", "dependencies": edges}


def test_four_jobs_drain_a_backlog_each_ticket_once(project):
    rows = (bead(f"t{n}", after=f"t{n // 3}" if n % 2 else None) for n in range(60))
    beads(project.folder / "b.jsonl", *rows)
    body = 'echo "$WARP_TICKET $WARP_WORKER $(pwd -P)" >> "$HERE/seen"'
    summary = project.drain(
        body, "--jobs", 4, "--worker-dir", "wt/{worker}", "--backlog", "b.jsonl"
    )

    seen = [line.split() for line in project.lines()]
    assert len(seen) == 60
    assert set(Counter(ticket for ticket, _, _ in seen).values()) == {1}
    assert sorted(each.ticket for each in project.events()) == sorted(line[0] for line in seen)
    folders = {(str(n), str(project.folder.resolve() / "wt" / str(n))) for n in range(4)}
    assert {(worker, folder) for _, worker, folder in seen} == folders
    assert len({each.holder for each in project.events()}) == 4
    assert summary["counts"] == {"done": len(seen), "failed": 0}
    assert project.queue.ready() == []


def test_four_jobs_work_a_chain_of_blocks_edges_in_order_to_its_end(project):
    chain = [f"c{n}" for n in (5, 3, 8, 1, 7, 2)]
    beads(project.folder / "b.jsonl", *reversed([*map(bead, chain, [None, *chain])]))
    project.drain(NOTE, "--jobs", 4, "--worker-dir", ".", "--backlog", "b.jsonl")
    assert project.lines() == chain


def test_a_plan_needs_no_store_beforehand_and_its_run_ends_with_it(tmp_path):
    (tmp_path / "plan.md").write_text("# Shop\n\n- [ ] Add a cart\n- [ ] Add a till\n")
    shell = Shell({}, tmp_path)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    try:
        assert "2 done" in shell.run("run", "--backlog", "plan.md", "--", "true").stdout
        assert (tmp_path / ".git" / "warp").is_dir()
    finally:
        shell.run("stop", expect=None)


@pytest.mark.parametrize("error", ["not_a_repository", "no_commit"])
def test_a_run_that_has_nowhere_to_land_makes_no_store(tmp_path, error):
    (tmp_path / "plan.md").write_text("- [ ] Write it\n")
    if error == "no_commit":
        subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    words = ("--json", "--backlog", "plan.md", "--land", "night", "--verify", "true", "true")
    refused = Shell({}, tmp_path).run("run", *words, expect=2)
    assert json.loads(refused.stdout)["error"] == error
    assert not list(tmp_path.rglob("*warp"))


def test_a_warm_start_finds_what_the_last_ticket_left_and_a_cold_start_finds_nothing(project):
    queue = project.queue
    queue.epic("e", children=["e1", "e2"])
    queue.epic("f", children=["f1"])
    queue.add("x1")
    queue.add("x2")
    body = """
        found=$(ls "$WARP_CONTEXT_DIR")
        echo "$WARP_TICKET:$WARP_PARENT:$WARP_WARM:$WARP_PREVIOUS_TICKET:$found" >> seen
        touch "$WARP_CONTEXT_DIR/from-$WARP_TICKET"
    """
    project.drain(body)
    assert project.lines() == ["e1:e:0::", "e2:e:1:e1:from-e1", "f1:f:0::", "x1::0::", "x2::0::"]

    queue.add("e3", parent="e")
    queue.add("f2", parent="f")
    queue.operator.send(requests.ClearAffinity(project.events()[0].holder, "e"))
    project.drain(body)
    assert project.lines()[5:] == ["f2:f:1:f1:from-f1", "e3:e:0::"]


def test_context_folders_that_have_gone_cold_are_removed(project):
    project.queue.epic("e", children=["e1"])
    project.drain('touch "$WARP_CONTEXT_DIR/notes"')
    assert len(project.contexts()) == 1
    project.queue.advance(minutes=11)
    project.drain("true", "--agent", "another")
    assert project.contexts() == []
    assert list(project.folder.glob("state/**/notes")) == []


def test_poison_ticket(project):
    project.queue.set(retry_after=50)
    for ticket in ("a", "poison", "b", "c"):
        project.queue.add(ticket)
    summary = project.drain('[ "$WARP_TICKET" != poison ] || { echo dying; kill -9 $$; }', expect=1)

    poison = project.queue.show("poison")
    assert poison.status == "parked"
    assert ["signal 9" in attempt.reason for attempt in poison.attempts] == [True] * 3
    assert summary["counts"] == {"done": 3, "failed": 3}
    assert "poison is parked" in summary["left"][0]["examples"][0]
    logs = {each.log_file for each in project.events(facts.Released)}
    assert [read_log({"log_file": log}) for log in logs] == ["dying\n"] * 3


def test_split_ticket(project):
    project.queue.add("big")
    summary = project.drain(
        f"""{NOTE}
        [ -e split ] && exit; touch split
        warp add One --id one --parent "$WARP_TICKET" && warp add Two --id two --parent big""",
        "--verify",
        'echo "$WARP_TICKET" >> verified',
    )
    assert project.lines() == ["big", "one", "two", "big"]
    assert project.lines("verified") == ["one", "two", "big"]
    assert outcomes(summary)[0] == ("big", "split")
    assert [each.outcome for each in project.queue.show("big").attempts] == ["split", "done"]


def test_a_split_ticket_comes_again_even_if_its_subtasks_finish_before_the_command(project):
    project.queue.add("big")
    body = f"{NOTE}; until [ -e go ]; do sleep 0.02; done"
    run = project.begin(body, "--until-empty")
    eventually(project.lines)
    project.queue.add("part", parent="big")
    project.queue.ship("part", by="quick")
    project.touch("go")
    assert outcomes(project.finish(run)) == [("big", "split"), ("big", "done")]


def test_a_ticket_that_is_split_each_time_it_comes_back_does_not_go_round_for_ever(project):
    project.queue.set(max_attempts=1)
    project.queue.add("big")
    body = '[ -n "$WARP_PARENT" ] || warp add "One more part" --parent "$WARP_TICKET"'
    assert project.drain(body, expect=1)["counts"] == {"done": 5, "split": 5, "failed": 1}
    assert project.queue.show("big").attempts[-1].reason == "the command split it 5 times"


def test_an_idle_run_says_why_and_takes_what_another_agent_unblocks(project):
    project.queue.add("docs", labels="docs")
    beads(project.folder / "b.jsonl", bead("theirs"), bead("ours", after="theirs"))
    project.shell.run("import", "b.jsonl")
    theirs = project.queue.claim("theirs", by="bob")
    options = ("--backlog", "b.jsonl", "--without-label", "docs", "--max-tickets", 1)
    run = project.begin("true", *options)
    eventually(lambda: "none passes this run's filters" in project.told)
    project.queue.client("bob").complete(theirs)
    assert outcomes(project.finish(run)) == [("ours", "done")]


@pytest.mark.parametrize(
    ("text", "mode", "cause"),
    [
        (None, 0, "no such file"),
        (b"#!/bin/sh\n", 0o644, "chmod +x"),
        (b"#!/bin/sh\r\ntrue\r\n", 0o755, "Windows line ends"),
    ],
)
def test_a_command_that_cannot_start_costs_no_ticket_an_attempt(project, text, mode, cause):
    project.queue.add("t")
    if text:
        (project.folder / "agent").write_bytes(text)
        (project.folder / "agent").chmod(mode)
    assert cause in project.shell.run("run", "--", "./agent", expect=1).stderr
    assert project.queue.ready() == ["t"]
    assert {each.outcome for each in project.queue.show("t").attempts} <= {"returned"}


def test_until_empty_stays_for_a_held_ticket_and_says_what_is_left(project):
    queue = project.queue
    queue.epic("e", children=["first", "held"])
    queue.ship("first", by="ada")
    queue.add("theirs")
    queue.claim("theirs", by="bob")
    queue.add("docs", labels="docs")
    run = project.begin(NOTE, "--until-empty", "--without-label", "docs")
    eventually(lambda: "Waiting for held" in project.told)
    queue.advance(seconds=31)
    left = {each["reason"]: each for each in project.finish(run)["left"]}
    assert project.lines() == ["held"]
    assert left["claimed by other agents"]["examples"] == ["theirs is claimed by bob"]
    assert left["ready, but not for this run's agents"]["count"] == 1


def test_until_empty_stays_for_a_ticket_that_another_agent_left_resting(project):
    queue = project.queue
    queue.add("t")
    queue.client("ada").release(queue.claim("t", by="ada"), failed=True)
    run = project.begin(NOTE, "--until-empty")
    eventually(lambda: "resting" in project.told)
    queue.advance(seconds=61)
    assert outcomes(project.finish(run)) == [("t", "done")]


def test_a_paused_queue_is_waited_for(project):
    project.queue.add("t")
    project.queue.operator.send(requests.Pause())
    run = project.begin(NOTE, "--until-empty")
    eventually(lambda: "paused" in project.told)
    project.queue.operator.send(requests.Resume())
    assert outcomes(project.finish(run)) == [("t", "done")]


def test_max_tickets_is_exact_across_jobs(project):
    for number in range(9):
        project.queue.add(f"t{number}")
    summary = project.drain("true", "--jobs", 4, "--worker-dir", ".", "--max-tickets", 5)
    assert summary["ended"] == "max_tickets"
    assert len(project.events(facts.Claimed)) == len(project.events()) == 5


def test_for_ends_the_claiming_and_lets_the_ticket_finish(project):
    project.queue.add("a")
    project.queue.add("b")
    run = project.begin("until [ -e go ]; do sleep 0.02; done", "--for", "1s")
    eventually(lambda: "Time is up" in project.told)
    project.touch("go")
    assert outcomes(project.finish(run)) == [("a", "done")]


def test_a_backlog_that_breaks_overnight_does_not_end_the_run(project):
    beads(project.folder / "b.jsonl", bead("a"), bead("b"))
    summary = project.drain("""echo '{"id": "c", "tit' >> b.jsonl""", "--backlog", "b.jsonl")
    assert outcomes(summary) == [("a", "done"), ("b", "done")]


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        (["--jobs", 2], 2, "--worker-dir"),
        (["--worker-dir", "wt/{job}"], 2, "placeholder"),
        (["true", "--for=8h"], 2, "--for=8h could be meant for warp or for true"),
        (["--land", "night"], 2, "--land needs --verify"),
        (["--prompt", "p.md"], 2, "Name a driver"),
        (["--review", "true"], 2, "Add --land"),
        (["--max-cost", "nan"], 2, "--max-cost must be 0 or more"),
        (["--", ""], 2, "No command is named"),
        (["--backlog", "missing.jsonl"], 2, "missing.jsonl"),
        (["--parent", "nobody"], 4, "no ticket nobody"),
    ],
)
def test_bad_options_stop_the_run_before_anything_is_claimed(project, options, code, cause):
    project.queue.add("t")
    assert cause in project.shell.run("run", *options, "--", "true", expect=code).stderr
    assert project.events(facts.Claimed) == []
