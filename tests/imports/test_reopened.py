"""A tick for work that was done does not finish the ticket once it is to be done again."""

import pytest

from tests.behaviour.runs import end_revert, land, sight

PLAN = "- [ ] Bread\n  - [ ] Mix\n  - [ ] Bake\n"


def reject(queue, ticket, reason=""):
    queue.operator.reject([ticket], with_dependants=True)
    end_revert(queue, ticket, reason)


def redo(queue, ticket):
    sight(queue, ticket, "missing")
    queue.operator.edit(ticket, status="open")


AGAIN = {
    "rejected": reject,
    "left to an agent": lambda queue, ticket: reject(queue, ticket, "a conflict"),
    "missing": redo,
    "reopened": lambda queue, ticket: queue.operator.edit(ticket, status="open"),
}


@pytest.mark.parametrize("how", AGAIN)
def test_a_row_that_was_closed_for_the_first_work_is_done_again(real_source, how):
    real_source.put("t")
    real_source.import_()
    land(real_source.queue, "t")
    real_source.put("t", status="done")
    AGAIN[how](real_source.queue, "t")
    (note,) = real_source.import_().notes
    assert "stay open" in note
    assert (real_source.import_().notes, real_source.queue.ready()) == ([], ["t"])


@pytest.mark.parametrize("is_imported_first", [False, True])
def test_nor_does_the_tick_of_its_parent_withhold_it(plan, is_imported_first):
    plan.import_(PLAN)
    land(plan.queue, "mix", "bake")
    plan.save(PLAN.replace("[ ]", "[x]"))
    if is_imported_first:
        plan.import_()
    reject(plan.queue, "bake")
    plan.import_()
    assert plan.ready() == ["Bake"]


@pytest.mark.parametrize(("status", "is_seen_open"), [("cancelled", False), ("done", True)])
def test_news_from_the_source_still_ends_it(real_source, status, is_seen_open):
    real_source.put("t")
    real_source.import_()
    land(real_source.queue, "t")
    reject(real_source.queue, "t")
    if is_seen_open:
        real_source.import_()
    real_source.put("t", status=status)
    real_source.import_()
    assert real_source.queue.show("t").status == status


def test_later_steps_wait_for_it_though_the_one_between_is_finished(plan):
    plan.import_("1. [ ] Mix\n2. [ ] Bake\n")
    land(plan.queue, "mix", "bake")
    plan.queue.operator.edit("mix", status="open")
    plan.import_("1. [x] Mix\n2. [x] Bake\n3. [ ] Sell\n")
    assert plan.ready() == ["Mix"]
