"""What an import says, and records, of how it understood an edit."""

import pytest

from dispatcher.imports.importer import Importer
from dispatcher.run.agents.prompt import Prompts
from events import facts
from events.errors import BadInput
from tests.behaviour.runs import supervised
from tests.drivers.test_prompt import FRESH

PLAN = "## Bread\n- [ ] Mix\n- [ ] Bake\n- [ ] Sell\n## Evening\n- [ ] Sweep\n"


def remarks(plan):
    events = (record.event for record in plan.queue.records())
    return [event for event in events if type(event) is facts.PlanRemarked]


@pytest.mark.parametrize(
    ("edited", "kind", "ticket"),
    [
        (PLAN.replace("- [ ] Mix\n", "") + "- [ ] Mix\n", "moved", "mix"),
        (PLAN.replace("Bread", "Loaves"), "renamed", "bread"),
        (PLAN.replace("- [ ] Sell\n", ""), "cancelled", "sell"),
        (PLAN.replace("Mix\n", "Mix\n  Use rye.\n"), "body_changed", "mix"),
        (PLAN.replace("Bake\n", "Bake\n  Use steam.\n"), "edited_while_claimed", "bake"),
    ],
)
def test_each_is_said_and_recorded_once(plan, edited, kind, ticket):
    plan.sync(PLAN)
    plan.queue.ship("mix", by="ada")
    plan.queue.claim("bake", by="ada")
    plan.save(edited)
    foretold = Importer(plan.queue.operator, plan.path).dry_run().report.notes
    assert remarks(plan) == []
    notes = [*plan.importer.sync().notes, *plan.importer.sync().notes, *plan.import_().notes]
    (remark,) = remarks(plan)
    assert (remark.kind, remark.ticket, (remark.plan,)) == (kind, ticket, plan.importer.plans)
    assert notes == foretold == [remark.text]


def test_clearing_up_and_ticking_are_no_news(plan):
    plan.sync(PLAN)
    plan.queue.ship("mix", by="ada")
    plan.queue.ship("sweep", by="ada")
    assert plan.import_().notes == []
    plan.queue.claim("bake", by="ada")
    report = plan.import_(
        "## Bread\n- [x] Mix\n- [x] Bake\n  It rose well.\n- [ ] Sell\n  Cheap.\n"
    )
    assert remarks(plan) == []
    assert [note for note in report.notes if "are claimed" not in note] == []


def test_unticking_a_finished_task_is_answered_once(plan):
    plan.import_(PLAN)
    plan.queue.ship("mix", by="ada")
    plan.import_(PLAN.replace("[ ] Mix", "[x] Mix"))
    (note,) = plan.import_(PLAN).notes
    assert "These stay finished" in note
    assert plan.import_().notes == []


def test_a_renamed_file_is_said_once(plan, tmp_path):
    plan.import_(PLAN)
    plan.path = plan.path.rename(tmp_path / "shop.md")
    (note,) = plan.import_().notes + plan.import_().notes
    assert [(each.kind, each.text) for each in remarks(plan)] == [("renamed", note)]


def test_many_of_a_kind_are_all_recorded_but_not_all_printed(plan):
    plan.import_("".join(f"- [ ] Tray {n}\n" for n in range(30)))
    notes = plan.import_("- [ ] Tray 0\n").notes
    assert (len(remarks(plan)), len(notes), notes[-1]) == (29, 11, "19 more were cancelled.")


@pytest.mark.parametrize("mended_in_the_same_run", [True, False])
def test_a_refused_edit_stands_until_the_plan_is_mended(plan, mended_in_the_same_run):
    plan.sync(PLAN)
    plan.save(PLAN + "<<<<<<< ours\n")
    for _ in range(2):
        with pytest.raises(BadInput):
            plan.sync()
    (remark,) = remarks(plan)
    assert (remark.kind, "line 7" in remark.text) == ("refused", True)
    assert list(plan.queue.state.refusals) == [remark.plan]
    (plan.sync if mended_in_the_same_run else plan.import_)(PLAN)
    assert not plan.queue.state.refusals


def test_the_hint_about_a_typo_is_not_given_as_a_persons_word(plan):
    plan.import_("- [ ] Bkae\n")
    plan.queue.ship("bkae", by="ada")
    plan.import_("- [ ] Bake\n")
    prompt = Prompts().write(supervised(plan.queue, "bake"), FRESH)
    assert "## A note from warp, about the plan\nIn the plan, this task stands where" in prompt
