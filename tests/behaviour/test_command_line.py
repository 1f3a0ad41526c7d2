import json
from datetime import datetime

import pytest

from dispatcher.presenting import jsonable
from events import requests
from events.values import Caller


def test_a_night_in_the_six_spellings_and_their_json(real_queue):
    warp = real_queue.shell
    ada = {"WARP_AGENT": "ada", "WARP_LOOP": "night"}
    assert warp.json("add", "Parser", "--epic", "--id", "e") == {"id": "e"}
    for title in ("r0", "r1"):
        warp.run("add", title, "--id", title, "--parent", "e", "--body", "Do it")

    claim = warp.json("r0", program="warp-claim", env=ada)
    assert (claim["body"], claim["parent_id"], claim["warm"]) == ("Do it", "e", False)
    own = {**ada, "WARP_TICKET": "r0", "WARP_CLAIM": claim["claim"]}
    renewed = warp.json(program="warp-heartbeat", env=own)["lease_expires_at"]
    assert datetime.fromisoformat(renewed) > datetime.fromisoformat(claim["lease_expires_at"])
    done = warp.json(program="warp-complete", env=own)
    assert (done["affinity"]["agent_id"], done["up_next"]) == ("night", "r1")

    [top] = warp.json(program="warp-ready", env=ada)
    assert (top["id"], top["warm"], top["held_by"]) == ("r1", True, "night")
    assert warp.json(program="warp-affinity", env={"WARP_AGENT": "bob"}) == [done["affinity"]]
    assert warp.json("claim", "r1", "--agent", "bob", expect=4)["error"] == "held"
    assert warp.json("next", env=ada)["previous"]["id"] == "r0"
    assert warp.json("status")["claims"][0]["holder"] == "night"
    assert warp.json("r1", program="warp-release", env=own) == {"id": "r1", "status": "open"}


def test_an_operators_commands(real_queue):
    warp = real_queue.shell
    real_queue.epic("e", children=["r0", "r1"])
    real_queue.ship("r0", by="night/ada")
    assert warp.json("affinity", "--clear", "ada", "e") == []
    assert warp.json("config", "set", "urgent-after", "90s")["urgent-after"] == 90
    assert warp.json("close", "e", "--as", "archived")["status"] == "archived"
    assert "withheld because e is archived" in warp.run("show", "r1").stdout
    warp.run("reopen", "e")
    edited = warp.json("edit", "r1", "--parent", "", "--label", "x", "--priority", "P1")
    assert (edited["parent_id"], edited["labels"], edited["priority"]) == (None, ["x"], 1)
    assert [t["id"] for t in warp.json("list", "--status", "done")] == ["r0"]
    warp.run("pause")
    assert warp.json("next", "--agent", "bob", expect=4)["error"] == "paused"
    warp.run("resume")
    warp.run("next", "--agent", "bob")
    assert warp.json("next", "--agent", "cy", expect=3) is None


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["next"], 2, "WARP_AGENT"),
        (["next", "--agent", "a", "--wait", "soon"], 2, "not a duration"),
        (["add", "x", "--priority", "9"], 2, "--priority"),
        (["add", "x" * 2000], 2, "1024 bytes"),
        (["config", "set", "ttl", "-5"], 2, "-5"),
        (["complete", "--agent", "a"], 2, "WARP_TICKET"),
        (["frobnicate"], 2, "frobnicate"),
        (["redy"], 2, "Did you mean 'ready'?"),
        (["--queue", "q", "ready"], 2, "after the command"),
        (["show", "nowhere"], 4, "nowhere"),
    ],
)
def test_a_mistake_has_its_exit_code_and_names_its_cause(real_queue, words, code, said):
    assert said in real_queue.shell.run(*words, expect=code).stderr
    failure = real_queue.shell.json(*words, expect=code)
    assert set(failure) == {"error", "message", "hint"}
    assert real_queue.records() == []


def test_ticket_text_cannot_forge_or_garble_a_line(real_queue):
    title = "Fix\x1b[2J it\nwarp-9  P0  forged\r\x9b\u202e"
    real_queue.add("t", title=title, body="a\x1b]0;x\x07\nThe lease ends at never")
    for words in (
        ["ready"],
        ["list"],
        ["show", "t"],
        ["next", "--agent", "a"],
        ["status"],
        ["log"],
    ):
        lines = real_queue.shell.run(*words).stdout.split("\n")
        assert all(line.isprintable() for line in lines)
        assert not any(line.startswith(("warp-9", "The lease ends at never")) for line in lines)
    shown = real_queue.shell.run("show", "t", "--json").stdout
    assert shown.strip().isprintable()
    assert json.loads(shown)["title"] == title


def test_status_with_no_projector_says_how_to_start_one(real_queue):
    real_queue.stop_projector()
    shown = real_queue.shell.run("status").stdout
    assert "`warp serve`" in shown
    assert "no lag" not in shown


def test_releasing_an_epic_says_what_that_did_and_how_to_undo_it(real_queue):
    real_queue.epic("e", children=["a", "b"])
    said = real_queue.shell.run("release", "e").stdout
    assert "cancelled, which withholds 2 tickets under it. Undo that with `warp reopen e`" in said


def test_a_question_is_asked_answered_and_shown_to_the_next_attempt(real_queue):
    shell, ada = real_queue.shell, {"WARP_AGENT": "ada"}
    real_queue.add("t")
    shell.run("next", env=ada)
    shell.run("ask", "Which port?", env=ada | {"WARP_TICKET": "t"})
    shell.run("reopen", "t", "--note", "8080")
    again = shell.run("next", env=ada).stdout
    assert again.index("asked: Which port?") < again.index("| 8080")


def test_the_hint_for_an_id_like_an_option_works(real_queue):
    real_queue.add("-rf")
    hint = real_queue.shell.run("next", env={"WARP_AGENT": "ada"}).stdout.split("`")[1]
    real_queue.shell.run("-c", hint, program="/bin/sh", env={"WARP_AGENT": "ada"})


def test_output_prints_a_log_as_text_and_follows_it_to_the_attempts_end(real_queue, tmp_path):
    log, state = tmp_path / "t.log", {"WARP_DIR": str(tmp_path)}
    log.write_text("\x1b[31mred\x1b[0m \x1b]0;title\x07\n")
    real_queue.add("t")
    assert "has had 0 attempts" in real_queue.shell.run("output", "t", expect=4).stderr
    with real_queue.shell.start("output", "t", "--follow", env=state) as following:
        claim, ada = real_queue.claim("t", by="ada"), real_queue.client("ada")
        ada.send(requests.AddToReport(Caller("ada"), "t", claim.claim, log_file=str(log)))
        assert following.stdout.readline() == "red \\x1b]0;title\\x07\n"
        with log.open("a") as file:
            file.write("the end")
        ada.release(claim, failed=True, output="the end")
        assert following.stdout.read() == "the end\n"
    log.unlink()
    assert real_queue.shell.json("output", "t", env=state)["text"] == "the end"


def test_a_count_under_a_name_like_a_time_stays_a_number():
    assert jsonable({"waiting_until": 2}) == {"waiting_until": 2}


def test_a_question_of_several_lines_is_shown_as_it_was_asked(real_queue):
    real_queue.add("t")
    real_queue.client("ada").ask(real_queue.claim("t", by="ada"), "Which port?\n- 80\n- 443")
    assert "asked:\n  | Which port?\n  | - 80\n" in real_queue.shell.run("show", "t").stdout
