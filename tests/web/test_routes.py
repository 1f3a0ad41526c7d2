"""What the dashboard's server answers and does, asked over HTTP."""

import json
import os
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from dispatcher.presenting import rfc3339
from dispatcher.run.workspace import Workspace
from events import facts, log, requests
from events.values import Caller, SourceTicket
from projections.redis.stored import Stored
from tests.web.asking import act, act_on, api, get, ids


def report(queue, claim, by, **fields):
    queue.operator.send(requests.AddToReport(Caller(by), claim.id, claim.claim, **fields))


def test_the_overview_answers_the_three_questions(night, site):
    night.advance(seconds=31)
    report(night, night.claim("a5", "dee"), "dee", cost_usd=2)
    night.client("eve").ask(night.claim("a4", "eve"), "Which database?")
    found = api(site, "overview")
    cards = [card["need"] for card in found["needs"]]
    needs = [(need["kind"], need["id"], need["waiting"]) for need in cards]
    assert needs == [("parked", "u2", 1), ("question", "a4", 0), ("parked", "u3", 0)]
    assert (found["spent"]["cost_usd"], found["spent_under_way"]["cost_usd"]) == (1.75, 2)
    counts = found["progress"]["counts"]
    assert counts == {"done": 3, "claimed": 2, "blocked": 2, "parked": 2, "open": 1}
    epics = {epic["id"]: epic for epic in found["progress"]["epics"]}
    assert [(id, each["finished"], each["children"]) for id, each in epics.items()] == [
        ("api", 3, 5),
        ("ui", 0, 4),
        ("old", 0, 1),
    ]
    assert [line["waits_for"] for line in epics["ui"]["lines"]] == [[], [], [], ["u2"]]
    assert epics["api"]["cost_usd"] == 3.5


def test_what_the_tracker_had_finished_is_not_taken_for_the_nights_work(real_queue, site):
    rows = [SourceTicket(id, "An epic", epic=True) for id in ("plan", "past")]
    rows += [SourceTicket("now", "An epic", epic=True, parent="plan")]
    rows += [SourceTicket(f"in-{id}", "T", parent=id, status="done") for id in ("past", "now")]
    rows += [SourceTicket("loose", "T", status="done"), SourceTicket("t", "T", parent="now")]
    real_queue.operator.send(requests.Import(tuple(rows)))
    real_queue.ship("t", by="ada")
    found = api(site, "overview")["progress"]
    assert (found["counts"], found["finished_elsewhere"]) == ({"done": 1}, 3)
    assert [(epic["id"], epic["finished"]) for epic in found["epics"]] == [("now", 2)]


def test_a_bad_link_is_answered_with_its_cause(night, site):
    causes = {
        "board?at=99999": "no event 99999",
        "board?at=teatime": "cannot be read as a time",
        "board?agent=%00": "agent id",
        "board?queue=other": "shows only",
        "board?ready=lots": "not a number",
        "timeline?since=1h&until=2h": "ends before it begins",
        "timeline?around=99999": "no event 99999",
        "ticket?ticket=nope": "nope",
        "ticket?ticket=a1&at=1": "had not been added yet",
        "ticket": "ticket id",
        "log?ticket=a1&claim=1": "recorded no log",
    }
    for path, cause in causes.items():
        response = get(site, f"api/{path}")
        assert response.status in (400, 409), path
        assert cause in json.loads(response.text)["message"]


def test_every_ticket_that_waits_is_in_a_list_newest_first(real_queue, site):
    queue = real_queue
    queue.set(max_attempts=1)
    parked = [f"p{number}" for number in range(11)]
    queue.epic("first", children=[f"f{number}" for number in range(11)])
    queue.epic("second", children=["s0"])
    queue.epic("e", children=[*parked, "r0", "r1", "b0"])
    queue.add("b1", after=["p0"])
    for ticket in reversed(parked):
        queue.client("ada").release(queue.claim(ticket, "ada"), failed=True)
        queue.advance(seconds=1)
    queue.set(max_attempts=3)
    for ticket in ("r1", "r0"):
        queue.client("ada").release(queue.claim(ticket, "ada"), failed=True)
        queue.advance(seconds=1)
    for ticket, status in {"first": "closed", "second": "closed", "b0": "blocked"}.items():
        queue.operator.edit(ticket, status=status)

    waiting = api(site, "board")["waiting"]
    assert {name: ids(page) for name, page in waiting.items()} == {
        "parked": parked[:10],
        "blocked": ["b0", "b1"],
        "resting": ["r0", "r1"],
        "withheld": ["second", "first"],
    }
    assert waiting["withheld"]["rows"][1]["reason"] == "11 tickets withheld because it is closed"
    assert [name for name, page in waiting.items() if page["more"]] == ["parked"]
    assert ids(api(site, "board?parked=30")["waiting"]["parked"]) == parked


def test_why_not_speaks_of_the_chosen_claim_even_if_that_went_to_the_rival(night, site):
    def miss(rest):
        return api(site, f"ticket?ticket=u1&{rest}")["miss"]["reason"]

    second, first = (each["work"]["claim"] for each in api(site, "ticket?ticket=u1")["claims"])
    assert miss(f"claim={first}&not=ada") == "never_warm"
    assert miss(f"claim={first}&not=bob") == miss("not=cy") == "got_it"
    assert miss("not=nobody") == miss("not=%00") == "unknown_agent"
    night.claim("a4", by="ada/sub-4")
    night.client("cy").release("u1")
    night.claim("u1", by="bob")
    assert miss("not=ada") == "busy"
    assert miss(f"claim={second}&not=ada") == "never_warm"
    assert api(site, "ticket?ticket=a5&not=ada")["miss"]["reason"] == "busy"


def test_the_present_and_its_replay_agree(night, site):
    now = api(site, "board?agent=sub-1")
    then = api(site, f"board?agent=sub-1&at={now['events']}")
    assert ids(now["ready"]) == night.ready("ada/sub-1")
    for part in ("counts", "affinities", "holds", "ready", "waiting", "latest"):
        assert now[part] == then[part]
    assert ids(now["holds"]) == ["a4"]


def test_a_replayed_ticket_is_as_it_stood(night, site):
    [told] = api(site, "ticket?ticket=u2")["claims"]
    during = api(site, f"ticket?ticket=u2&at={told['work']['claim']}")
    assert (during["replayed"], during["ticket"]["status"]) == (True, "claimed")
    assert [each["work"]["outcome"] for each in during["claims"]] == [None]
    assert "FAILED" not in json.dumps(during)
    before = api(site, f"ticket?ticket=u2&at={told['work']['claim'] - 1}&not=bob")
    assert (before["ticket"]["status"], before["claims"]) == ("open", [])


@pytest.mark.parametrize("zone", ["Asia/Kathmandu", "Not/Known", "../../etc"])
def test_times_in_sentences_are_in_the_readers_zone(night, site, zone):
    board = api(site, f"board?zone={zone}&offset=345")
    until = datetime.fromisoformat(board["affinities"]["rows"][0]["expires_at"])
    assert f"{until.astimezone(ZoneInfo('Asia/Kathmandu')):%T}" in board["latest"][1]["text"]
    assert f"{until.astimezone():%T}" in api(site, "board")["latest"][1]["text"]


def test_a_span_shows_claims_that_began_before_it_or_outlast_it(night, site):
    whole = api(site, "timeline")["bars"]
    claims = [record for record in night.records() if isinstance(record.event, facts.Claimed)]
    for claim in claims:
        since, until = rfc3339(claim.at + 10_000), rfc3339(claim.at + 20_000)
        crossing = [b for b in whole if b["since"] < since and (b["until"] or "9") > until]
        assert crossing
        assert api(site, f"timeline?since={since}&until={until}")["bars"] == crossing


def test_a_bar_has_its_attempts_outcome_whatever_the_command_said(real_queue, site, tmp_path):
    real_queue.add("t")
    words = ["run", "--until-empty", "--verify", "false", "--", "warp", "complete"]
    real_queue.set(max_attempts=1)
    real_queue.shell.run(*words, expect=1, cwd=tmp_path)
    [bar] = api(site, "timeline")["bars"]
    assert bar["outcome"] == "failed"
    assert [stage["name"] for stage in bar["stages"]] == ["command", "verify"]


def test_the_timeline_opens_on_the_last_night(night, site):
    night.operator.edit("u1", status="closed")
    found = api(site, "timeline")
    assert (found["bars"][-2]["outcome"], found["growing"]) == ("returned", False)
    night.advance(minutes=20 * 60)
    night.claim("a4", "ada")
    assert [bar["ticket"] for bar in api(site, "timeline")["bars"]] == ["a4"]
    assert api(site, f"timeline?around={found['until']}")["bars"] == found["bars"]


def test_the_timeline_and_a_replay_step_read_only_the_end_of_a_long_log(long_site, monkeypatch):
    read, decode, fetch = [], log.decode_record, Stored.fetch_attempts
    monkeypatch.setattr(log, "decode_record", lambda raw, seq: read.append(seq) or decode(raw, seq))
    monkeypatch.setattr(
        Stored, "fetch_attempts", lambda s, n: read.extend(n := [*n]) or fetch(s, n)
    )
    night = api(long_site, "overview")
    assert (len(night["progress"]["epics"]), night["progress"]["more_epics"]) == (10, True)
    assert night["done_count"] == 24 * 60 + 1
    read.clear()
    head = api(long_site, "board")["head"]
    assert api(long_site, "timeline")["bars"][-1]["ticket"] == "t2099"
    assert api(long_site, f"board?at={head - 50}")["counts"]["done"] in range(2080, 2100)
    assert head > 8000
    assert len(read) < 2000
    assert api(long_site, "board?at=100")["counts"]["done"] < 25


def test_an_operator_can_answer_retry_close_pause_and_resume(night, site):
    assert act_on(site, "u2", "reopen", note="Round up").status == 200
    assert [note.text for note in night.claim("u2", "dee").notes] == ["Round up"]
    assert act_on(site, "u3", "close", note="Not needed").status == 200
    assert night.show("u3").reason == "u3 is closed (Not needed)"
    for action, paused in [("pause", True), ("resume", False)]:
        assert act(site, action=action).status == 200
        assert night.state.paused == paused


def test_an_action_from_a_stale_page_or_a_bad_one_changes_nothing(night, site):
    before = night.records()
    refusals = [
        (act(site, action="reopen", ticket="a1", seen="parked"), 409, "is done now"),
        (act(site, action="close", ticket="u1", seen="open"), 409, "is claimed now"),
        (act(site, action="close", ticket="nope", seen="open"), 409, "no ticket nope"),
        (act(site, action="delete"), 400, "not an action"),
        (get(site, "api/act", "POST", b"\xff"), 400, "not an action"),
        (act_on(site, "u2", "reopen", note="x" * 20_000), 400, "limit"),
        (act_on(site, "u2", "answer", note=" \n"), 400, "blank"),
        (act_on(site, "a1", "reject"), 409, "not_landed"),
        (get(site, "api/act", "POST", Content_Length=str(10**9)), 413, ""),
    ]
    for response, status, cause in refusals:
        assert (response.status, cause in response.text) == (status, True), response.text
    assert night.records() == before


def test_a_log_is_read_as_it_grows_and_shrinks_and_only_from_the_queues_folder(
    real_queue, site, tmp_path
):
    queue = real_queue
    workspace = Workspace(queue.operator.session.link.server, queue.name)
    workspace.create()
    queue.add("t")
    claim = queue.claim("t", "ada")
    query = f"?ticket=t&claim={api(site, 'ticket?ticket=t')['chosen']}"

    own = workspace.logs / "t.log"
    report(queue, claim, "ada", log_file=str(own))
    own.write_bytes(b"a line\n" * 20_000 + b"\x1b[31mred\x1b[0m \xff\n")
    end = api(site, f"log{query}")
    assert end["left_out"] > 0
    assert end["text"].startswith("a line\n")
    assert end["text"].endswith("a line\nred \ufffd\n")
    assert get(site, f"log.txt{query}").text.count("a line") == 20_000
    own.write_bytes(b"x" * 70_000 + b"\n")
    assert len(api(site, f"log{query}")["text"]) > 60_000
    own.write_bytes(b"\x1b]0;title\x07\x1b[?25l50%\r100%\x1b(B\r\n\tbell\x07\n")
    assert api(site, f"log{query}")["text"] == "50%\n100%\n\tbell\\x07\n"
    own.write_text("<b>cut</b>\n")
    assert api(site, f"log{query}")["text"] == "<b>cut</b>\n"
    assert get(site, f"log.txt{query}").headers.get_content_type() == "text/plain"

    (outside := tmp_path / "private").write_text("not a log")
    (workspace.logs / "link.log").symlink_to(outside)
    os.mkfifo(workspace.logs / "pipe.log")
    climbing = workspace.logs / os.path.relpath(outside, workspace.logs)
    for path in (outside, climbing, "link.log", "pipe.log", "..", "/", "x" * 300):
        report(queue, claim, "ada", log_file=str(path))
        for route in ("api/log", "log.txt"):
            response = get(site, f"{route}{query}")
            assert (response.status, "not among" in response.text) == (409, True), path
