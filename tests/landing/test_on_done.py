"""`--on-done`."""

import json
import shutil

import pytest

from tests.harness import ROOT
from tests.landing.night import LOG, WRITE, once, until
from tests.manual import Page


@pytest.mark.parametrize("land", ["night", None])
def test_it_follows_each_completion_with_the_ticket_on_stdin(night, repo, land):
    night.add("1", "fails")
    on_done = 'cat >> "$HERE/stdin"; echo "$WARP_TICKET $WARP_REF $PWD" >> "$HERE/seen"'
    night.run(f"{WRITE}; [ $WARP_TICKET = 1 ]", land=land, on_done=on_done)
    ref = repo.git("rev-parse", "night") if land else ""
    assert night.lines() == [f"1 {ref} {repo.folder}"]
    ticket = json.loads(night.lines("stdin")[0])
    assert (ticket["id"], ticket["status"], ticket["ref"]) == ("1", "done", ref)


def test_a_failure_is_reported_and_tried_again_while_the_run_goes_on(night):
    night.add("1", "2")
    agent = f"""{WRITE}; [ $WARP_TICKET = 1 ] || {until('[ -e "$HERE/seen" ]')}"""
    run = night.begin(
        agent, on_done=f"if {once('a')}; then echo tracker is down; false; else {LOG}; fi"
    )
    assert "1 is done, but --on-done" in night.hears("tracker is down")
    night.clock.ahead += 1
    assert run.result(60).ok
    assert night.lines() == ["1", "2"]


def test_what_never_succeeds_is_left_for_the_next_run(night):
    night.add("1")
    night.hurry(night.begin(on_done="false"))
    night.hears("The next run with --on-done tries again")
    assert night.queue.show("1").status == "done"
    for words in (["report"], ["show", "1"]):
        assert "--on-done exited with 1" in night.warp(*words)

    night.warp("close", "1")  # as when the command closed it in the tracker, and then failed
    night.run(on_done=LOG)
    night.run(on_done=LOG)
    assert night.lines() == ["1"]
    assert "--on-done" not in night.warp("report") + night.warp("show", "1")


@pytest.mark.parametrize(
    ("containing", "calls"),
    [
        (
            "bd close",
            ["bd close --reason Landed as {0} -- 7", "bd close --reason Landed as {1} -- a"],
        ),
        ("gh issue close", ["gh issue close 7 --comment Landed as {0}"]),
        (
            "pull-request",
            ["gh pr list", "gh pr create --draft --head night", "gh pr list", "gh pr edit 12"],
        ),
    ],
)
def test_the_printed_recipes(night, repo, containing, calls):
    remote = repo.clone(night.folder / "remote.git", "--bare")
    repo.git("remote", "add", "origin", remote.folder)
    stand_in = """#!/bin/sh
        echo "${0##*/} $*" >> "$HERE/seen"
        if [ "$2" = list ] && grep -q create "$HERE/seen"; then echo 12; fi"""
    programs = {"bin/bd": stand_in, "bin/gh": stand_in, "bin/make": "#!/bin/sh"}
    repo.write(programs | {"agent.sh": f"#!/bin/sh\n{WRITE}"})
    for name in (*programs, "agent.sh"):
        (repo.folder / name).chmod(0o755)
    repo.write({".beads/issues.jsonl": '{"id": "x", "title": "Old", "status": "closed"}\n'})
    shutil.copytree(ROOT / "examples/recipes", repo.folder / "recipes")
    night.add("7", "a")

    [lines] = (each for each in Page("docs/recipes.md").blocks("sh") if containing in each)
    night.warp("-ec", f'PATH="$PWD/bin:$PATH"\n{lines}', program="/bin/sh")
    refs = [night.queue.show(id).ref for id in ("7", "a")]
    for line, call in zip(night.lines(), calls, strict=True):
        assert line.startswith(call.format(*refs))
