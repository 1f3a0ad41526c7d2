"""The report agrees with the branch, with the plan, and with how each run ended."""

import pytest

from dispatcher.explain.outline import as_text
from dispatcher.explain.report import report
from dispatcher.explain.report_outline import outline
from events import requests
from events.values import Remark, RunStatus
from projections.queries.landings import to_look_for
from tests.behaviour.runs import end_revert, imported, land, settle, sight, supervised, task
from tests.explain.test_needs import commands_sent, needs


def morning(queue):
    found = queue.operator.read(lambda source, seen: report(source, None, seen.now))
    return found, "\n".join(as_text(outline(found, everything=False)))


def kinds(queue):
    return [(need.kind, need.id) for need in needs(queue)]


def announce(queue, name="run", ends=True, **fields):
    now = queue.operator.read(lambda _, seen: seen.now)
    run = RunStatus(name, now, now if ends else None, **{"branch": "night", **fields})
    queue.operator.send(requests.Announce(run))


def test_missing_work_is_not_called_landed_and_has_two_ways_on(real_queue):
    imported(real_queue, task("e", epic=True), task("t", parent="e"), task("u"), task("moved"))
    imported(real_queue, task("next", after=("e",)), task("last", after=("next",)))
    land(real_queue, "t", "u", "moved")
    sight(real_queue, "t", "missing")
    sight(real_queue, "u", "reverted")
    sight(real_queue, "moved", "there", "rebased")

    found = real_queue.shell.json("report")
    assert [(each["id"], each["ref"]) for each in found["done"]] == [("moved", "rebased")]
    fields = ("kind", "id", "waiting", "command", "alternative")
    assert [tuple(map(need.get, fields)) for need in found["needs_you"]] == [
        ("missing", "t", 2, "warp run --redo-missing", "warp run --accept-missing"),
        ("missing", "u", 0, "warp reopen u", ""),
    ]
    assert "warp run --redo-missing  or  warp run --accept-missing" in morning(real_queue)[1]
    assert "Its work, t-commit, is missing from night." in real_queue.shell.run("show", "t").stdout

    real_queue.operator.edit("t", status="open")
    real_queue.operator.edit("u", status="closed")
    assert (kinds(real_queue), len(morning(real_queue)[0].done)) == ([], 1)


@pytest.mark.parametrize("status", ["open", "closed"])
def test_a_landed_ticket_stays_for_as_long_as_its_commit_does(real_queue, status):
    imported(real_queue, task("t"))
    land(real_queue, "t")
    real_queue.operator.edit("t", status=status)
    assert f"t  t  t-commit  (now {status})" in morning(real_queue)[1]
    sight(real_queue, "t", "missing")
    assert morning(real_queue)[0].done == []


def test_a_rejection_needs_you_until_the_work_is_undone(real_queue):
    real_queue.add("t")
    land(real_queue, "t")
    real_queue.operator.reject("t", note="Too slow")
    assert kinds(real_queue) == [("rejected", "t")]
    announce(real_queue, ends=False)
    assert kinds(real_queue) == []
    end_revert(real_queue, "t", "it conflicts in CHANGELOG.md")
    assert "The revert failed: it conflicts in CHANGELOG.md" in morning(real_queue)[1]

    land(real_queue, "t", ref="better")
    found, text = morning(real_queue)
    assert (found.needs_you, [each.ref for each in found.done]) == ([], ["better"])
    assert "(t-commit was undone by better; now done)\n    Too slow" in text


def test_edits_to_the_plan_are_listed_and_three_kinds_need_you(real_queue):
    imported(real_queue, task("t"), task("u"))
    land(real_queue, "t")
    remarks = (
        Remark("moved", "u has moved.", "u"),
        Remark("body_changed", "t was edited.", "t"),
        Remark("edited_while_claimed", "u was edited.", "u"),
        Remark("refused", "Line 3 cannot be read."),
    )
    real_queue.operator.send(requests.RemarkOnPlan("a.md\ntag\n", remarks))
    assert "Changes to the plan\n  u has moved.\n\n" in morning(real_queue)[1]
    assert real_queue.show("t").remark == "t was edited."
    found = needs(real_queue)
    assert {(need.kind, need.id, need.command) for need in found} == {
        ("plan", None, "warp dismiss a.md"),
        ("plan", "t", "warp reopen t"),
        ("plan", "u", "warp dismiss u"),
    }
    for need in found:
        real_queue.shell.run("-c", need.command, program="/bin/sh")
    assert kinds(real_queue) == []


@pytest.mark.parametrize(
    ("kind", "ending", "words"),
    [
        ("budget", {"ended": "max_cost"}, "stopped at --max-cost, with 1 ticket ready"),
        ("branch", {"branch_failure": "test_pay fails"}, "test_pay fails"),
        ("run", {"problems": ("The login was refused.",)}, "The login was refused."),
        ("run", {"ends": False}, "it died"),
    ],
)
def test_a_run_that_ended_badly_needs_you_until_another_starts_on_its_branch(
    real_queue, kind, ending, words
):
    real_queue.add("t")
    announce(real_queue, "first", **ending)
    real_queue.advance(minutes=10)
    announce(real_queue, "elsewhere", branch="other")
    assert kinds(real_queue) == [(kind, None)]
    assert words in morning(real_queue)[1]
    announce(real_queue, "second")
    assert "nothing needs you" in morning(real_queue)[1]


def test_a_budget_that_ran_out_with_the_work_needs_nobody_and_nor_do_notes(real_queue):
    announce(real_queue, ended="max_cost", notes=("night is 3 commits behind main.",))
    found, text = morning(real_queue)
    assert found.needs_you == []
    assert "Notes\n  night is 3 commits behind main." in text


def test_a_retry_in_2099_needs_a_person(real_queue):
    real_queue.add("t")
    settle(real_queue, supervised(real_queue, "t"), "deferred", retry_at=4_080_000_000_000)
    [need] = needs(real_queue)
    assert "put off until 2099" in need.text
    real_queue.shell.run("-c", need.command, program="/bin/sh")
    assert (real_queue.ready(), kinds(real_queue)) == (["t"], [])


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ({}, "run used 900 tokens with no known price, so its limit of $1.00 could not"),
        (
            {"cost_usd": 0.5, "unpriced_tokens": 700},
            "run spent $0.50 of its $1.00, and also used 700 tokens with no known price.",
        ),
        ({"cost_usd": 0.5}, "run spent $0.50 of its $1.00."),
    ],
)
def test_tokens_with_no_price_are_not_shown_as_free(real_queue, figures, words):
    announce(real_queue, max_cost=1, tokens_used=900, **figures)
    assert words in morning(real_queue)[1]


def test_each_flake_is_shown_once_and_so_are_both_sides_kept(real_queue):
    imported(real_queue, task("t"), task("u"))
    land(real_queue, "t", flakes=("test_port",), kept_both=("CHANGELOG.md",))
    land(real_queue, "u", flakes=("test_port",), kept_both=("a.py",), kept_both_in_code=True)
    found, text = morning(real_queue)
    assert [(each.id, each.kind, each.text) for each in found.look_first] == [
        ("u", "kept_both", "warp kept both sides of a conflict in a.py."),
        ("t", "flake", "A check failed, and passed when it was run again: test_port"),
    ]
    assert "kept both sides of a conflict in CHANGELOG.md" in text
    assert "Flaky: test_port" in real_queue.shell.run("show", "t").stdout


def test_landed_work_is_read_in_bulk(real_queue):
    imported(real_queue, *(task(f"t{n}") for n in range(200)))
    land(real_queue, *(f"t{n}" for n in range(200)))
    assert commands_sent(real_queue, lambda source, _: to_look_for(source, ("a.md",))) < 30
