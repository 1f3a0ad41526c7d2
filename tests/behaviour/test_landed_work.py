"""Nothing is built on work that is not on the branch, and a person can send work back."""

import asyncio

import pytest

from dispatcher import AsyncClient, Refused
from events import facts, requests
from events.attempts import NewTicket
from events.replies import RejectedWork
from events.values import Sighting
from projections.queries.landings import missing_work, pending_rejections, to_look_for
from tests.behaviour.runs import (
    ask_both,
    end_revert,
    imported,
    land,
    settle,
    sight,
    supervised,
    task,
)


def ids(queue, query, *plans):
    return [each.id for each in ask_both(queue, query, plans)]


def with_waiters(queue):
    """`t` has landed, and each of the four ready tickets waits for it in another way."""
    queue.epic("outer")
    queue.epic("inner", ["t"], parent="outer")
    queue.add("direct", after="t")
    queue.add("for-epic", after="outer")
    queue.add("later", epic=True, after="t")
    queue.add("inherits", parent="later")
    queue.add("whole")
    queue.operator.edit("outer", parent="whole")
    land(queue, "t")
    queue.operator.edit("outer", status="closed")
    assert sorted(queue.ready()) == ["direct", "for-epic", "inherits", "whole"]


@pytest.mark.parametrize("state", ["missing", "unsure", "reverted"])
@pytest.mark.parametrize("then", ["there", "accepted"])
def test_work_that_is_not_there_holds_up_all_that_waits_for_it(real_queue, state, then):
    with_waiters(real_queue)
    real_queue.add("free")
    sight(real_queue, "t", state)
    assert real_queue.ready() == ["free"]
    assert real_queue.refusal(by="ada", claim="whole")
    sight(real_queue, "t", then)
    assert len(real_queue.ready()) == 5


def test_why_names_the_missing_work_however_it_is_waited_for(real_queue):
    with_waiters(real_queue)
    sight(real_queue, "t", "missing")
    assert "t, whose work is missing from night" in real_queue.show("direct").reason
    for ticket in ("direct", "for-epic", "inherits", "whole"):
        [record] = real_queue.operator.why(ticket).waiting.because
        assert (type(record.event), record.event.ticket) == (facts.WorkSighted, "t")
    assert real_queue.shell.json("drift")["findings"] == []


def test_accepted_work_is_present_from_then_on(queue):
    imported(queue, task("t"), task("next", after=("t",)))
    land(queue, "t")
    sight(queue, "t", "accepted")
    sight(queue, "t", "missing")
    assert (queue.ready(), ids(queue, to_look_for, "a.md")) == (["next"], [])


def test_a_sighting_that_is_no_news_or_is_of_older_work_is_not_logged(queue):
    queue.add("t")
    land(queue, "t")
    queue.operator.edit("t", status="open")
    land(queue, "t")
    before = len(queue.records())
    sight(queue, "t", "there")
    queue.operator.send(requests.ReportSightings((Sighting("t", 1, "missing"),)))
    assert len(queue.records()) == before


def test_missing_work_that_is_reopened_is_offered_though_its_parent_was_finished(queue):
    queue.add("whole")
    queue.add("part", parent="whole")
    land(queue, "part", "whole")
    sight(queue, "part", "missing")
    queue.operator.edit("part", status="open")
    assert (queue.ready(), ids(queue, missing_work)) == (["part"], [])


def test_a_run_looks_for_what_is_in_its_plan_and_what_its_open_tickets_wait_for(queue):
    imported(queue, task("kept"), task("dropped"), task("theirs", "b.md"), task("base", "b.md"))
    settle(queue, supervised(queue, "dropped"), subtasks=(NewTicket("Part"),))
    [part] = queue.operator.tickets(parent="dropped")
    queue.add("loose")
    queue.epic("e", ["in-epic"])
    land(queue, "kept", part.id, "dropped", "theirs", "base", "loose", "in-epic")
    assert ids(queue, to_look_for, "a.md") == ["kept", part.id, "dropped"]

    waiting = [task("mine", after=("base", "e")), task("other", "b.md", after=("theirs",))]
    imported(queue, task("dropped", missed=1), *waiting)
    assert ids(queue, to_look_for, "a.md") == ["kept", "base", "in-epic"]
    queue.operator.edit("mine", status="closed")
    assert ids(queue, to_look_for, "a.md") == ["kept"]
    sight(queue, "loose", "missing")
    sight(queue, "dropped", "missing")
    assert ids(queue, to_look_for, "a.md") == ["kept", "loose"]
    assert ids(queue, missing_work) == ["loose"]


def test_a_rejected_ticket_is_reverted_once_and_its_next_agent_is_told(queue):
    queue.add("t")
    queue.add("next", after="t")
    land(queue, "t")
    assert queue.operator.reject("t", note="Too slow") == ("t",)
    assert queue.operator.reject("t", note="Too slow") == ("t",)
    assert (queue.ready(), ids(queue, pending_rejections)) == ([], ["t"])

    assert end_revert(queue, "t").status == "open"
    claim = supervised(queue, "t")
    assert claim.rejected == RejectedWork("Too slow", "t-commit", undone=True, close=False)
    assert [note.text for note in claim.notes] == ["Too slow"]
    assert end_revert(queue, "t").status == "claimed"
    settle(queue, claim, ref="again", branch="night")
    assert (queue.ready(), ids(queue, pending_rejections)) == (["next"], [])
    kinds = [type(record.event) for record in queue.records()]
    assert (kinds.count(facts.Rejected), kinds.count(facts.RevertEnded)) == (1, 1)


def test_with_close_it_is_not_reopened(queue):
    queue.add("t")
    land(queue, "t")
    queue.operator.reject("t", close=True)
    assert (end_revert(queue, "t").status, queue.show("t").ref) == ("closed", "")


@pytest.mark.parametrize(("close", "status"), [(False, "done"), (True, "closed")])
def test_a_revert_that_fails_is_the_next_agents_first_job(queue, close, status):
    queue.add("t")
    land(queue, "t")
    queue.operator.reject("t", note="No", close=close)
    end_revert(queue, "t", "it conflicts in CHANGELOG.md")
    claim = supervised(queue, "t")
    assert claim.rejected == RejectedWork("No", "t-commit", undone=False, close=close)
    assert settle(queue, claim, ref="undo", branch="night").status == status


def test_landed_dependants_stop_a_rejection_unless_they_go_too(queue):
    queue.epic("e", ["t"])
    queue.add("second", after="e")
    queue.add("third", after="second")
    queue.add("open", after="t")
    queue.add("apart")
    land(queue, "t", "second", "third", "apart")
    assert queue.refusal(reject="t") == "has_dependants"
    with pytest.raises(Refused, match="third, second"):
        queue.operator.reject("t")

    order = ["third", "second", "t"]
    assert list(queue.operator.reject("t", close=True, with_dependants=True)) == order
    assert ids(queue, pending_rejections) == order
    assert [end_revert(queue, each).status for each in order] == ["blocked", "blocked", "closed"]
    assert sorted(queue.ready()) == ["open", "second"]


def test_only_a_person_rejects_and_only_work_that_is_on_the_branch(queue):
    for ticket in ("landed", "gone", "by-hand", "working"):
        queue.add(ticket)
    land(queue, "landed", "gone")
    sight(queue, "gone", "missing")
    queue.ship("by-hand", by="ada")
    supervised(queue, "working")
    assert queue.refusal(by="run", reject="landed") == "supervised"
    assert queue.refusal(reject=["landed", "gone"]) == "not_landed"
    assert queue.refusal(reject="by-hand") == "not_landed"
    assert queue.refusal(reject="ghost") == "unknown_ticket"
    assert queue.refusal(reject=[]) == "bad_input"


def test_the_async_client_rejects_too_and_only_its_plans_run_reverts(real_queue):
    imported(real_queue, task("t"))
    land(real_queue, "t")

    async def reject():
        async with AsyncClient(real_queue.url, real_queue.name) as warp:
            return await warp.reject(["t"], note="No")

    assert asyncio.run(reject()) == ("t",)
    assert ids(real_queue, pending_rejections, "b.md") == []
    assert ids(real_queue, pending_rejections, "a.md") == ["t"]


def behind_finished(queue):
    """`far` and `inside` wait for `t` only through `between`, which changed nothing."""
    queue.add("t")
    queue.add("between", after="t")
    queue.add("far", after="between")
    queue.add("later", epic=True, after="between")
    queue.add("inside", parent="later")
    land(queue, "t")
    land(queue, "between", no_change="It was there")


def test_a_hold_up_passes_through_a_finished_ticket_until_the_work_is_back(queue):
    behind_finished(queue)
    sight(queue, "t", "missing")
    assert queue.ready() == []
    assert "t, whose work is missing" in queue.show("inside").reason
    before = len(queue.records())
    sight(queue, "t", "missing")
    assert len(queue.records()) == before
    sight(queue, "t", "there")
    assert sorted(queue.ready()) == ["far", "inside"]


@pytest.mark.parametrize("how", ["missing", "rejected"])
def test_or_until_it_is_done_again(queue, how):
    behind_finished(queue)
    if how == "missing":
        sight(queue, "t", "missing")
        queue.operator.edit("t", status="open")
    else:
        queue.operator.reject(["t"])
        end_revert(queue, "t")
    assert queue.ready() == ["t"]
    land(queue, "t")
    assert sorted(queue.ready()) == ["far", "inside"]


def test_it_passes_among_the_subtasks_of_one_ticket(queue):
    queue.add("whole")
    queue.add("t", parent="whole")
    queue.add("between", parent="whole", after="t")
    queue.add("far", parent="whole", after="between")
    queue.add("free", parent="whole")
    land(queue, "t", "between")
    sight(queue, "t", "missing")
    assert queue.ready() == ["free"]
