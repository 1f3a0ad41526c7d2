import asyncio

import pytest

from dispatcher import AsyncClient, BadInput, Refused
from dispatcher.presenting import clock
from events import requests
from events.log import Log


def kinds(records):
    return [type(record.event).__name__ for record in records]


def miss(queue, ticket, name):
    return queue.operator.why(ticket, not_=name).not_


def test_days_later_a_warm_claim_is_traced_to_its_completion_and_a_rival_to_its_silence(queue):
    queue.epic("e", ["r0", "r1", "r2"])
    queue.add("chore")
    queue.ship("r0", by="loop-b/sub-3")
    queue.claim("chore", by="loop-b/sub-3", lease=60)
    queue.advance(seconds=61)
    queue.ship("r1", by="loop-a/sub-6")
    queue.next("loop-a/sub-7", lease=10**6)
    queue.advance(minutes=3 * 24 * 60)

    told = queue.operator.why("r2", not_="loop-b")

    done, grant, _, claim = told.because
    lost = told.not_.because[0]
    assert (told.agent, told.reason, told.not_.reason) == ("sub-7", "warm", "cleared")
    assert told.lines == [
        f"loop-a/sub-7 got r2 at {clock(claim.at)} because it was warm in e.",
        f"  {clock(done.at)}  loop-a/sub-6 completed r1: "
        f"warm until {clock(grant.event.expires_at)}, r2 held for 30 s",
        f"loop-b was warm in e until {clock(lost.at)}, when sub-3 lost its heartbeat on chore.",
    ]


def test_priorities_are_given_as_they_stood_at_the_claim(real_queue):
    real_queue.add("a", priority=3)
    real_queue.add("b")
    real_queue.operator.edit("a", priority=1)
    real_queue.next("ada")
    real_queue.operator.edit("b", priority=0)
    told = real_queue.operator.why("a")
    assert told.reason == "priority"
    assert "P1, against P2 for the runner-up, b" in told.lines[0]
    assert kinds(told.because) == ["Added", "Edited", "Claimed"]


def test_an_emergency_is_put_down_to_urgency_even_for_a_warm_agent(real_queue):
    real_queue.add("fire", priority=0)
    real_queue.epic("e", ["r0", "r1"])
    real_queue.ship("r0", by="ada")
    real_queue.advance(minutes=3)
    assert real_queue.next("ada").id == "fire"
    assert real_queue.operator.why("fire").reason == "urgent"


def test_spreading_names_who_was_at_work_in_the_other_epic(real_queue):
    real_queue.epic("e", ["r0", "r1"])
    real_queue.epic("f", ["s0"])
    real_queue.next("ada")
    real_queue.next("bob")
    told = real_queue.operator.why("s0")
    assert told.reason == "spread"
    assert "ada claimed r0" in told.lines[1]


def test_a_claim_by_id_is_direct_only_when_it_was_not_on_top(real_queue):
    for ticket in "abc":
        real_queue.add(ticket)
    real_queue.claim("c", by="ada")
    real_queue.claim("a", by="bob")
    assert "though a topped its list" in str(real_queue.operator.why("c"))
    assert [real_queue.operator.why(ticket).reason for ticket in "ca"] == ["direct", "age"]


def test_each_claim_is_shown_and_an_agent_picks_its_own(real_queue):
    real_queue.add("t")
    real_queue.client("night/ada").release(real_queue.next("night/ada"), reason="too hard")
    real_queue.ship("t", by="bob")
    why = real_queue.operator.why

    assert [each.agent for each in why("t").claims] == ["ada", "bob"]
    assert "then night/ada released t: too hard" in str(why("t"))
    assert why("t").agent == "bob"
    for name in ("ada", "night", "night/ada"):
        assert [each.agent for each in why("t", name).claims] == ["ada"]


def test_asking_about_an_agent_that_never_had_it_says_why_not(real_queue):
    real_queue.add("t")
    real_queue.add("u")
    real_queue.next("ada")
    real_queue.next("bob")
    told = real_queue.operator.why("t", "bob")
    assert (told.agent, told.reason, told.not_.reason) == ("bob", "not_claimed", "asked_later")
    assert "it got u at" in told.not_.text


def test_a_loop_is_busy_with_an_old_claim_that_many_short_ones_have_followed(real_queue):
    real_queue.add("long", priority=1)
    real_queue.epic("e", [f"r{n}" for n in range(9)])
    long = real_queue.next("night/slow")
    for n in range(8):
        real_queue.ship(f"r{n}", by="night/quick")
    real_queue.advance(seconds=31)
    real_queue.next("ada")
    assert "busy with long" in miss(real_queue, "r8", "night").text
    real_queue.client("night/slow").complete(long)

    busy = miss(real_queue, "r8", "night")
    assert busy.reason == "busy"
    assert "busy with long, which slow got at" in busy.text
    assert "because of its priority" in busy.text
    assert miss(real_queue, "r8", "night/slow").reason == "busy"
    assert miss(real_queue, "r8", "quick").reason == "asked_later"


@pytest.mark.parametrize(
    ("override", "reason", "words"),
    [
        (requests.ClearAffinity("ada", "e"), "cleared", "when op cleared that affinity"),
        (requests.ExpireAffinity("ada", "e"), "expired", "cut short by op"),
        (requests.Edit("e", status="archived"), "cleared", "when op marked e archived"),
    ],
)
def test_an_affinity_that_an_operator_ended_is_traced_to_them(real_queue, override, reason, words):
    real_queue.epic("e", ["r0", "r1"])
    real_queue.ship("r0", by="ada")
    real_queue.client("op").send(override)
    real_queue.operator.edit("e", status="open")
    real_queue.next("bob")
    assert miss(real_queue, "r1", "ada").reason == reason
    assert words in miss(real_queue, "r1", "ada").text


def test_a_hold_counts_only_while_it_stood(real_queue):
    real_queue.epic("e", ["r0", "r1", "r2"])
    real_queue.add("chore")
    real_queue.ship("chore", by="bob")
    real_queue.ship("r0", by="ada")
    assert miss(real_queue, "r1", "bob").reason == "held"
    real_queue.claim("r2", by="ada")  # which ends the hold on r1, with no event of its own
    real_queue.claim("r1", by="ada")
    assert miss(real_queue, "r1", "bob").reason == "never_warm"
    assert miss(real_queue, "r1", "bobb").reason == "unknown_agent"


def test_an_unclaimed_ticket_says_what_keeps_it_waiting(real_queue):
    real_queue.add("top", priority=1)
    real_queue.add("stuck")
    real_queue.epic("e", ["r0", "r1", "r2"])
    real_queue.epic("old", ["o0"])
    real_queue.operator.edit("stuck", status="blocked", reason="needs a key")
    real_queue.operator.edit("old", status="closed")
    real_queue.ship("r0", by="ada")
    why = real_queue.operator.why

    waits = {"top": "on_top", "stuck": "blocked", "e": "epic", "r1": "held", "r2": "outranked"}
    assert {ticket: why(ticket).reason for ticket in waits} == waits
    assert why("r1", "ada").reason == "on_top"
    assert (why("o0").reason, why("o0").because[0].event.ticket) == ("parent_closed", "old")
    assert (why("top").agent, why("top").claims) == (None, [])
    real_queue.operator.send(requests.Pause())
    assert why("top").reason == "paused"


def test_questions_that_make_no_sense_are_refused_by_name(real_queue):
    real_queue.add("t")
    real_queue.next("ada")
    with pytest.raises(Refused, match="no ticket u"):
        real_queue.operator.why("u")
    with pytest.raises(BadInput, match="ada did get t"):
        real_queue.operator.why("t", not_="ada")
    with pytest.raises(BadInput, match="control character"):
        real_queue.operator.why("t", not_="a\0b")


def test_the_events_read_do_not_grow_with_the_log(real_queue, monkeypatch):
    real_queue.epic("e", [f"r{n}" for n in range(120)])
    real_queue.claim(real_queue.add("endless"), by="ada")
    read, pick = [], Log.pick
    monkeypatch.setattr(Log, "pick", lambda log, ns: read.extend(found := pick(log, ns)) or found)

    def events_read_after(rounds):
        for _ in range(rounds):
            for by in ("ada", "bob"):
                last = real_queue.client(by).complete(real_queue.next(by)).id
        read.clear()
        with monkeypatch.context() as patch:
            patch.delattr(Log, "pages")
            assert real_queue.operator.why(last, not_="ada").not_.reason == "busy"
        return len(read)

    assert events_read_after(8) == events_read_after(50)


def test_both_clients_and_the_command_give_one_answer(real_queue):
    real_queue.epic("e", ["r0", "r1"])
    real_queue.ship("r0", by="night/a")
    real_queue.next("night/b")

    async def awaited():
        async with AsyncClient(real_queue.url, real_queue.name) as client:
            return await client.why("r1", not_="x")

    told = real_queue.operator.why("r1", not_="x")
    assert asyncio.run(awaited()) == told
    shell, someone = real_queue.shell, {"WARP_AGENT": "someone-else"}
    assert shell.run("why", "r1", "--not", "x", env=someone).stdout == f"{told}\n"
    data = shell.json("why", "r1", "--not", "x")
    assert (data["ticket"], data["agent"], data["reason"]) == ("r1", "b", "warm")
    assert (data["not"]["agent"], data["not"]["reason"]) == ("x", "unknown_agent")
    assert [e["type"] for e in data["because"]] == [
        "completed",
        "affinity_granted",
        "held",
        "claimed",
    ]
