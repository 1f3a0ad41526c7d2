"""Work that does not land is kept, and is not done twice."""

import json

import pytest

from tests.harness import LiveQueue, RedisServer, eventually
from tests.landing.night import LOG, WRITE, once, result

ENDINGS = {
    "split": result('{"subtasks": [{"title": "A part"}]}'),
    "deferred": result('{"retry_at": "2020-01-01T00:00:00Z"}'),
    "asked": result('{"question": "Which?"}'),
}


def finish(night, agent, **options):
    night.queue.set(retry_after=0)
    night.run(agent, **options)
    if night.outcomes("1") == ["asked"]:
        night.queue.operator.edit("1", status="open", note="That one")
        night.run(agent, **options)


@pytest.mark.parametrize("outcome", ENDINGS)
def test_a_ticket_goes_on_from_what_it_left(night, repo, outcome):
    night.add("1")
    finish(night, f"{WRITE}; if {once('end')}; then {ENDINGS[outcome]}; fi")
    assert night.outcomes("1") == [outcome, "done"]
    assert night.attempts("1")[0].kept.startswith("refs/warp/kept/1.")
    assert repo.read("1.txt") == "1\n1"
    assert repo.kept() == []
    assert "is kept" not in night.warp("show", "1")


@pytest.mark.parametrize("outcome", ["deferred", "asked"])
def test_it_goes_on_in_mid_repair(night, repo, outcome):
    night.add("1")
    agent = f"""{LOG}
        if [ -z "$WARP_REPAIR" ]; then {WRITE}
        elif {once("end")}; then {ENDINGS[outcome]}
        else grep -q 'not mended' && touch mended; fi"""
    finish(night, agent, verify="[ ! -e 1.txt ] || [ -e mended ] || ! echo not mended")
    assert night.lines() == ["1", "1 verify", "1 verify"]
    assert (repo.landed(), repo.read("1.txt")) == (["1"], "1")


def test_kept_work_that_now_conflicts_is_a_repair(night, repo):
    night.add("1")
    agent = f"""{LOG}; echo "$WARP_TICKET$WARP_REPAIR" > shared.txt
        if {once("end")}; then {ENDINGS["split"]}; fi"""
    assert night.run(agent).ok
    assert night.lines()[-1] == "1 conflict"
    assert repo.read("shared.txt") == "1conflict"


def test_a_retry_starts_afresh_and_failed_work_stays_until_it_is_discarded(night, repo):
    night.queue.set(max_attempts=3, retry_after=0)
    night.add("1")
    assert night.run(f"echo $WARP_CLAIM >> 1.txt; ! {once('a')} && ! {once('b')}").ok

    *failed, done = night.attempts("1")
    assert repo.read("1.txt") == done.token
    assert [repo.read("1.txt", each.kept) for each in failed] == [each.token for each in failed]
    assert failed[0].kept in night.warp("show", "1")
    listed = json.loads(night.warp("kept", "--json"))
    assert {(each["ticket"], each["ref"]) for each in listed} == {("1", e.kept) for e in failed}

    night.warp("discard", expect=2)
    night.warp("discard", "1", "typo", expect=2)
    night.warp("discard", failed[0].kept)
    assert repo.kept() == [failed[1].kept]
    night.warp("discard", "1")
    assert night.warp("kept") == "No work is kept.\n"


def test_a_retry_can_take_up_the_failed_work_that_its_claim_names(night, repo):
    night.queue.set(max_attempts=2, retry_after=0)
    night.add("1")
    agent = f"""if {once("a")}; then {WRITE}; false
        else git checkout "$(grep -o 'refs/warp/[^"]*')" && touch more; fi"""
    assert night.run(agent).ok
    assert repo.git("diff", "--name-only", "main", "night").split() == ["1.txt", "more"]


def test_an_interrupted_agents_files_are_kept(night, repo):
    night.add("1")
    run = night.begin(f"{WRITE}; {LOG}; sleep 600")
    eventually(night.lines)
    night.interrupt()
    run.result(60)
    assert repo.read("1.txt", night.attempts("1")[0].kept) == "1"


def test_finished_work_whose_check_was_interrupted_lands_without_its_agent(night, repo):
    night.add("1")
    agent = f"""{LOG}; {WRITE}; {result('{"note": "Mine"}')}"""
    run = night.begin(agent, verify='[ ! -e 1.txt ] || { touch "$HERE/checking"; sleep 600; }')
    eventually((night.folder / "checking").exists)
    night.interrupt()
    run.result(60)

    assert night.run(agent).ok
    assert (night.lines(), repo.landed(), repo.kept()) == (["1"], ["1"], [])
    assert night.queue.show("1").note == "Mine"


def test_a_reopened_ticket_is_worked_again(night, repo):
    night.queue.set(max_attempts=2, retry_after=0)
    night.add("1")
    night.run()
    night.queue.operator.edit("1", status="open")
    assert night.run(f"{WRITE}; ! {once('fail')}").ok
    assert (repo.landed(), repo.read("1.txt")) == (["1", "1"], "1\n1")


def test_another_task_with_the_same_id_in_another_store_is_worked_too(night, repo):
    row = {"id": "1", "title": "One", "status": "open", "created_at": "2026-01-01T00:00:00Z"}
    repo.write({"issues.jsonl": json.dumps(row)})
    night.run(backlog="issues.jsonl")
    repo.write({"issues.jsonl": json.dumps(row | {"title": "Another"})})
    with RedisServer() as server, LiveQueue(server.url, night.queue.name) as other:
        other.set(retry_after=0)
        assert night.run(f"{WRITE}; ! {once('fail')}", url=other.url, backlog="issues.jsonl").ok
    assert repo.read("1.txt") == "1\n1"


def test_a_ticket_that_is_cancelled_during_its_check_does_not_land(night, repo):
    night.add("1")
    cancel = "[ ! -e 1.txt ] || env -u WARP_CLAIM -u WARP_AGENT warp close 1 --as archived"
    night.run(verify=cancel)
    assert repo.landed() == []
    assert repo.read("1.txt", night.attempts("1")[0].kept) == "1"
