"""Every claim ends in one attempt, with one outcome and one report."""

import contextlib

import pytest

from dispatcher import BadInput, Refused
from dispatcher.client.claim import Keeper
from events import requests
from events.attempts import NewTicket, Report
from events.limits import SUBTASKS
from events.values import SourceTicket
from tests.behaviour.runs import RUN, imported, settle, supervised


@pytest.mark.parametrize(
    ("outcome", "obstacle", "parks", "stays_warm"),
    [
        ("done", "done", False, True),
        ("failed", "parked", True, False),
        ("released", None, False, False),
        ("returned", None, False, True),
        ("split", None, False, True),
        ("deferred", "resting", False, True),
        ("asked", "blocked", False, True),
    ],
)
def test_what_follows_from_each_outcome(queue, outcome, obstacle, parks, stays_warm):
    queue.set(max_attempts=1)
    queue.epic("e", children=["r0", "r1"])
    queue.ship("r0", by="run")
    settled = settle(queue, supervised(queue, "r1"), outcome, question="Why?", tokens_used=9)
    assert (settled.status == "parked", queue.show("r1").not_ready) == (parks, obstacle)
    assert bool(queue.warm()) == stays_warm
    assert [(each.outcome, each.tokens_used) for each in queue.show("r1").attempts] == [
        (outcome, 9)
    ]


def test_a_deferred_ticket_rests_until_the_time_given(queue):
    queue.add("t")
    claim = queue.claim("t", by="ada", lease=600)
    queue.client("ada").release(claim, retry_at=claim.lease_expires_at)
    queue.advance(seconds=590)
    assert queue.ready() == []
    queue.advance(seconds=11)
    assert (queue.ready(), queue.outcomes("t")) == (["t"], ["deferred"])


def test_a_lapsed_lease_keeps_what_was_reported_and_takes_a_late_report(queue):
    queue.add("t")
    claim = supervised(queue, "t")
    queue.operator.send(requests.AddToReport(RUN, "t", claim.claim, cost_usd=1.0, log_file="t.log"))
    queue.advance(minutes=61)
    assert queue.show("t").attempts[0].cost_usd == 1.0
    for _ in range(2):
        late = settle(queue, claim, cost_usd=1.5, reason="all is well").attempt
        assert (late.outcome, late.reason, late.cost_usd) == ("lost", "heartbeat lost", 1.5)
    assert queue.operator.read(lambda at, _: at.summary.spent.cost_usd) == 1.5
    assert queue.ready() == ["t"]


def test_a_retry_is_told_of_its_epic_what_went_wrong_and_what_came_before(queue):
    queue.set(retry_after=0)
    queue.add("e", epic=True, body="The plan")
    queue.add("first")
    queue.add("t", parent="e", after="first")
    queue.add("part", parent="t")
    queue.ship("first", by="bob", note="See a.py", ref="abc")
    queue.ship("part", by="bob", note="See b.py")
    queue.client("ada").release(queue.claim("t", by="ada"), failed=True, output="FAILED test_sum")
    queue.operator.edit("t", status="open", note="Round first")
    claim = queue.claim("t", by="cy")
    assert (claim.parent.id, claim.parent.body) == ("e", "The plan")
    assert [(each.outcome, each.output) for each in claim.attempts] == [
        ("failed", "FAILED test_sum")
    ]
    assert [note.text for note in claim.notes] == ["Round first"]
    assert [(each.id, each.note, each.ref) for each in claim.blockers] == [
        ("first", "See a.py", "abc")
    ]
    assert [(each.id, each.note) for each in claim.children] == [("part", "See b.py")]


@pytest.mark.parametrize(
    "say_done",
    [
        lambda queue: queue.client("run").complete("t", next=True),
        lambda queue: queue.client("run").edit("t", status="done"),
        lambda queue: imported(
            queue,
            SourceTicket("e", "E", epic=True, status="done"),
            SourceTicket("t", "T", parent="e", status="done"),
        ),
    ],
    ids=["complete", "close", "tick"],
)
def test_nothing_that_a_runs_command_does_makes_a_ticket_done(queue, say_done):
    queue.set(retry_after=0)
    imported(queue, SourceTicket("e", "E", epic=True), SourceTicket("t", "T", parent="e"))
    queue.add("after-t", after="t")
    queue.add("after-e", after="e")
    claim = supervised(queue, "t")
    say_done(queue)
    assert (queue.show("t").status, queue.ready()) == ("claimed", [])
    settle(queue, claim, "failed")
    assert queue.ready() == ["t"]
    settle(queue, supervised(queue, "t"))
    assert set(queue.ready()) == {"after-t", "after-e"}


def test_a_tick_left_by_a_killed_run_finishes_nothing(queue):
    imported(queue, SourceTicket("t", "T"))
    supervised(queue, "t")
    queue.advance(minutes=61)
    for _ in range(2):
        imported(queue, SourceTicket("t", "T", status="done"))
        assert queue.ready() == ["t"]


def test_a_runs_command_cannot_finish_another_ticket_either(queue):
    queue.epic("e", children=["t", "u"])
    supervised(queue, "t")
    assert queue.refusal(claim="u", by="run") == "supervised"
    assert queue.refusal(next=0, by="run") == "supervised"
    assert queue.refusal(edit="e", status="closed", by="run") == "supervised"
    part = queue.client("run").add("Part", parent="t")
    assert queue.ship(part, by="run", next=True).next is None


def test_what_the_command_reported_is_kept_in_the_attempt(queue):
    queue.add("t")
    claim = supervised(queue, "t")
    queue.client("run").complete("t", note="See a.py", tokens_used=5)
    attempt = settle(queue, claim, ref="abc").attempt
    assert (attempt.note, attempt.ref, attempt.tokens_used) == ("See a.py", "abc", 5)


def test_subtasks_keep_their_order_take_after_their_parent_and_nest_two_deep(queue):
    queue.add("t", priority=0, labels="code")
    parts = (NewTicket("Test it", after=("write it",)), NewTicket("Write it"))
    assert settle(queue, supervised(queue, "t"), subtasks=parts).attempt.outcome == "split"
    assert queue.ready(labels="code") == ["warp-2"]
    queue.claim("warp-2", by="ada")
    deepest = queue.show(queue.client("ada").add("Part", parent="warp-2"))
    assert (deepest.priority, deepest.labels) == (0, ("code",))
    assert queue.client("ada").release("warp-2").status == "open"
    assert queue.outcomes("warp-2") == ["split"]
    queue.claim(deepest.id, by="ada")
    assert queue.refusal(add="Less", parent=deepest.id, by="ada") == "split_too_deep"


@pytest.mark.parametrize(
    ("after", "code"), [("A", "cycle"), ("t", "cycle"), ("Z", "unknown_ticket")]
)
def test_subtasks_that_cannot_be_ordered_are_refused_whole(queue, after, code):
    queue.add("t")
    claim = supervised(queue, "t")
    with pytest.raises(Refused) as refused:
        settle(
            queue, claim, subtasks=(NewTicket("A", after=("B",)), NewTicket("B", after=(after,)))
        )
    assert (refused.value.code, len(queue.operator.tickets())) == (code, 1)


def test_follow_ups_are_filed_once_on_done_and_wait_for_a_person(queue):
    queue.set(retry_after=0)
    queue.epic("e", children=["t"])
    queue.add("later", after="e")
    for outcome in ("failed", "done", "done"):
        queue.operator.edit("t", status="open")
        settle(queue, supervised(queue, "t"), outcome, follow_ups=(NewTicket("Tidy up"),))
    assert [each.title for each in queue.operator.tickets(status="blocked")] == ["Tidy up"]
    assert queue.ready() == ["later"]


@pytest.mark.parametrize(
    "report", [{"cost_usd": -1}, {"usage": {"input": -1}}, {"tokens": 5}, {"output": "x" * 20_000}]
)
def test_a_faulty_report_is_refused_and_the_claim_stands(queue, report):
    queue.add("t")
    with pytest.raises(BadInput):
        queue.ship("t", by="ada", **report)
    assert queue.show("t").status == "claimed"


def test_a_runs_command_has_no_other_way_to_start_what_waits_for_it(queue):
    queue.epic("e", children=["t"])
    queue.add("next", after=["t"])
    queue.add("later", after=["e"])
    supervised(queue, "t")
    assert queue.refusal(by="run", release="e") == "supervised"
    assert queue.refusal(by="run", edit="t", status="cancelled") == "supervised"
    queue.client("run").edit("t", status="archived")
    assert (queue.show("t").status, queue.ready()) == ("claimed", [])


def test_a_block_that_completed_its_ticket_is_not_given_a_later_exception_as_its_reason(queue):
    queue.add("t")
    ada = queue.client("ada")
    with contextlib.suppress(ValueError), ada.working() as claim:
        ada.complete(claim)
        raise ValueError("afterwards")
    assert [(each.outcome, each.reason) for each in queue.show("t").attempts] == [("done", "")]


def test_a_time_to_retry_in_seconds_is_refused_and_not_taken_for_1970(queue):
    queue.add("t")
    claim = queue.claim("t", by="ada")
    with pytest.raises(BadInput, match="milliseconds"):
        queue.client("ada").release(claim, retry_at=claim.lease_expires_at // 1000)


def test_a_split_ticket_is_told_of_every_subtask(queue):
    queue.add("t")
    subtasks = tuple(NewTicket(f"Part {n}") for n in range(SUBTASKS))
    settle(queue, supervised(queue, "t"), subtasks=subtasks)
    for _ in subtasks:
        queue.client("ada").complete(queue.next("ada"))
    assert [each.title for each in queue.next("ada").children] == [each.title for each in subtasks]


def publish(queue, claim, **report):
    run = queue.client("run")
    run.run(Keeper(claim.id, claim.claim, 60).report(run.session, Report(**report)))


def test_what_a_command_said_is_kept_apart_from_its_runs_report_until_a_repair(queue):
    queue.add("t")
    claim, run = supervised(queue, "t"), queue.client("run")
    keeper = Keeper(claim.id, claim.claim, 60)
    publish(queue, claim, cost_usd=1, log_file="t.log")
    run.complete("t", cost_usd=4)
    assert run.run(keeper.said(run.session)) == ("done", Report(cost_usd=4))
    publish(queue, claim, cost_usd=4, repairs=("verify",))
    assert run.run(keeper.said(run.session)) == (None, Report())
    run.complete("t", note="mended")
    assert run.run(keeper.said(run.session)) == ("done", Report(note="mended"))


@pytest.mark.parametrize("counted", [False, True])
def test_what_a_command_spent_counts_once_when_its_run_dies(queue, counted):
    queue.add("t")
    claim = supervised(queue, "t")
    publish(queue, claim, cost_usd=4, repairs=("verify",))
    queue.client("run").complete("t", cost_usd=3)
    if counted:
        publish(queue, claim, cost_usd=7)
    queue.advance(minutes=60)
    assert [(each.outcome, each.cost_usd) for each in queue.show("t").attempts] == [("lost", 7)]


def test_a_ticket_that_a_runs_budget_stopped_has_not_failed_and_does_not_rest(queue):
    queue.set(max_attempts=1)
    queue.add("t")
    settle(queue, supervised(queue, "t"), "returned", stopped_by="max_cost", cost_usd=2)
    assert queue.ready() == ["t"]
    assert supervised(queue, "t").spent.cost_usd == 2


def test_a_ticket_that_reached_its_own_limit_is_parked_and_counts_anew_once_reopened(queue):
    queue.set(retry_after=0)
    queue.add("t")
    settle(queue, supervised(queue, "t"), "failed", cost_usd=2)
    settle(queue, supervised(queue, "t"), "returned", stopped_by="max_ticket_cost", cost_usd=3)
    [need] = queue.shell.json("report")["needs_you"]
    assert need["kind"] == "parked"
    assert "spending $5.00, which reached --max-ticket-cost" in queue.shell.run("report").stdout
    queue.operator.edit("t", status="open")
    assert supervised(queue, "t").spent.cost_usd == 0


@pytest.mark.parametrize(("is_reopened", "spent"), [(False, 1.5), (True, 0)])
def test_a_late_report_counts_against_a_ticket_unless_it_was_reopened(queue, is_reopened, spent):
    queue.add("t")
    claim = supervised(queue, "t")
    queue.operator.send(requests.AddToReport(RUN, "t", claim.claim, cost_usd=1.0))
    queue.advance(minutes=61)
    if is_reopened:
        queue.operator.edit("t", status="closed")
        queue.operator.edit("t", status="open")
    settle(queue, claim, cost_usd=1.5)
    assert supervised(queue, "t").spent.cost_usd == spent
