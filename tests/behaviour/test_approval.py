"""Who may approve work, and how long an approval lasts."""

import pytest

from dispatcher.mcp.tools import TOOLS, read_call
from events import requests
from events.attempts import Repair
from events.errors import BadInput, Refused
from tests.behaviour.runs import RUN, settle, supervised


@pytest.fixture
def waiting(queue):
    queue.operator.add("t", id="t")
    settle(queue, supervised(queue, "t"), "asked", question="It needs approval.", approval="d1")
    return queue


def refusal(call, *arguments, **options):
    with pytest.raises(Refused) as refused:
        call(*arguments, **options)
    return refused.value.code


def test_only_the_diff_that_awaits_approval_is_approved(waiting):
    warp = waiting.operator
    warp.add("other", id="other")
    assert refusal(warp.approve, "other") == "not_awaiting"
    assert refusal(warp.approve, "t", digest="d0") == "changed"
    assert (warp.show("t").status, warp.show("t").approval) == ("blocked", "d1")
    assert warp.approve("t", digest="d1").status == warp.approve("t").status == "open"
    assert (warp.show("t").approval, supervised(waiting, "t").approved) == ("", "d1")


def test_a_runs_command_may_not_approve(waiting):
    waiting.operator.add("own", id="own")
    supervised(waiting, "own")
    assert refusal(waiting.operator.send, requests.Approve("t", caller=RUN)) == "supervised"


@pytest.mark.parametrize(
    ("outcome", "report", "lasts"),
    [
        ("deferred", {"retry_at": 1}, True),
        ("released", {}, True),
        ("returned", {"stopped_by": "max_cost"}, True),
        ("returned", {"repair": Repair("conflict", "in a.py")}, False),
        ("released", {"repairs": ("verify",)}, False),
        ("failed", {}, False),
        ("asked", {"question": "Which?"}, False),
        ("done", {}, False),
    ],
)
def test_an_approval_lasts_until_the_work_lands_or_needs_an_agent(waiting, outcome, report, lasts):
    waiting.operator.approve("t")
    settle(waiting, supervised(waiting, "t"), outcome, **report)
    assert waiting.operator.show("t").approved == "d1" * lasts


@pytest.mark.parametrize("is_approved", [False, True])
@pytest.mark.parametrize("change", [{"status": "open", "note": "No"}, {"status": "open"}])
def test_work_that_is_sent_back_cannot_be_approved(waiting, is_approved, change):
    if is_approved:
        waiting.operator.approve("t")
    waiting.operator.edit("t", **change)
    assert refusal(waiting.operator.approve, "t") == "not_awaiting"
    assert supervised(waiting, "t").approved == ""


def test_mcp_offers_no_way_to_approve_or_to_give_a_check():
    assert not {"approve", "edit"} & TOOLS.keys()
    with pytest.raises(BadInput, match="check"):
        read_call("add", {"title": "T", "check": "true"})
