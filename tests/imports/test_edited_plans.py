"""A plan that is edited while it is worked neither repeats nor skips anything."""

import json
import os

import pytest

from dispatcher.imports.importer import Importer
from events import requests
from events.values import Caller


def markdown(**sections):
    return "".join(
        f"## {heading}\n" + "".join(f"- [ ] {title}\n" for title in titles.split(", ") if title)
        for heading, titles in sections.items()
    )


def task_master(*titles, about=""):
    tasks = [
        {"id": n, "title": title, "description": title + about, "dependencies": [n - 1] * (n > 1)}
        for n, title in enumerate(titles, 1)
    ]
    return json.dumps({"master": {"tasks": tasks}})


def ralph(feature, *titles):
    stories = [{"id": f"US-{n}", "title": t, "passes": False} for n, t in enumerate(titles, 1)]
    return json.dumps({"branchName": f"ralph/{feature}", "userStories": stories})


def spec_kit(*titles):
    return "## Phase 1: Bread\n" + "".join(f"- [ ] T00{n} {t}\n" for n, t in enumerate(titles, 1))


def gsd(objective):
    front = "---\nphase: 01-shop\nplan: 01\n---\n"
    return f'{front}<objective>{objective}</objective>\n<task type="auto">Do it.</task>\n'


BREAD = markdown(Bread="Mix, Bake, Wash up")
SECOND_NIGHTS = {
    "longer titles": (BREAD, markdown(Bread="Mix rye, Bake slowly"), "Bake slowly, Mix rye"),
    "another spelling": (BREAD, markdown(BREAD="**mix**, Step 2: Bake., Wash   _up_"), ""),
    "a number that is no count": ("- [ ] 12 rolls\n", "- [ ] 24 rolls\n", "24 rolls"),
    "marks that are no emphasis": ("- [ ] Read `*.md`\n", "- [ ] Read `.md`\n", "Read `.md`"),
    "another section": (BREAD, markdown(Cakes="Ice, Bake, Wash up"), "Bake, Ice, Wash up"),
    "a second section": (BREAD, markdown(Cakes="Wash up") + BREAD, "Wash up"),
    "renamed": (BREAD, markdown(Loaves="Mix, Bake, Wash up"), ""),
    "renamed with more": (BREAD, markdown(Loaves="Mix, Bake, Wash up, Sell"), "Sell"),
    "renamed with fewer": (BREAD, markdown(Loaves="Mix, Bake"), ""),
    "one shared title": (BREAD, markdown(Loaves="Mix"), "Mix"),
    "two become one": (
        markdown(A="Mix, Bake", B="Ice, Box"),
        markdown(C="Mix, Bake, Ice, Box"),
        "",
    ),
    "one becomes two": (
        markdown(C="Mix, Bake, Ice, Box"),
        markdown(A="Mix, Bake", B="Ice, Box"),
        "",
    ),
    "moved": (BREAD, markdown(Bread="Mix, Bake", Evening="Wash up"), ""),
    "the last one moved": (markdown(A="Mix", B="Bake"), markdown(A="", B="Bake, Mix"), ""),
    "its section went": (markdown(A="Mix", B="Bake"), markdown(B="Bake, Mix"), "Mix"),
    "headings were added": ("- [ ] Mix\n- [ ] Bake\n", markdown(A="Mix", B="Bake"), ""),
    "the heading went": (BREAD, BREAD.removeprefix("## Bread\n"), ""),
    "a new title on top": ("# Monday\n" + BREAD, "# Tuesday\n" + BREAD, ""),
    "ticked, and once more": (BREAD, BREAD + "- [x] Wash up\n", "Wash up"),
    "ticked elsewhere": (BREAD, BREAD + "## Done\n- [x] Wash up\n", "Wash up"),
    "only another body": (BREAD, BREAD + "  Use soap.\n- [ ] Sell\n", "Sell"),
    "another body, written anew": (
        BREAD,
        markdown(Bread="Mix, Sell, Wash up") + "  Use soap.\n",
        "Sell, Wash up",
    ),
    "other prose, written anew": (
        "No nuts.\n- [ ] Mix\n- [ ] Bake\n",
        "No eggs.\n- [ ] Mix\n- [ ] Sell\n",
        "Sell",
    ),
    "Task Master": (task_master("Mix", "Bake"), task_master("Chop", "Mix", "Fry"), "Chop, Fry"),
    "Task Master, anew": (
        task_master("Weigh", "Bake"),
        task_master("Weigh", "Ice", about=" for cakes"),
        "Ice, Weigh",
    ),
    "Task Master, like titles": (
        task_master("Weigh the rye", "Bake the rye"),
        task_master("Weigh the spelt", "Bake the spelt", "Sell"),
        "Bake the spelt, Sell, Weigh the spelt",
    ),
    "a new title on a flat plan": (
        "# Bread\n1. [ ] Mix\n2. [ ] Bake\n3. [ ] Wash up\n",
        "# Cakes\n1. [ ] Whisk\n2. [ ] Bake\n3. [ ] Wash up\n",
        "Bake, Wash up, Whisk",
    ),
    "GSD": (gsd("Bake bread"), gsd("Ice cakes"), "Ice cakes"),
    "Ralph": (ralph("bread", "Mix", "Test"), ralph("cakes", "Ice", "Test"), "Ice, Test"),
    "Spec Kit": (spec_kit("Mix", "Bake"), spec_kit("Mix", "Prove", "Bake"), "Prove"),
}


@pytest.mark.parametrize(("first", "second", "worked"), SECOND_NIGHTS.values(), ids=SECOND_NIGHTS)
def test_the_second_night_works_what_is_new_and_nothing_else(plan, first, second, worked):
    plan.import_(first)
    plan.work()
    plan.import_(second)
    assert ", ".join(sorted(title for each in plan.work() for title in each)) == worked
    log = plan.queue.records()
    assert (plan.import_().updated, plan.queue.records()) == (0, log)


def test_a_renumbered_task_keeps_its_ticket(plan):
    plan.import_("- [ ] 1. Mix\n- [ ] 2. Bake\n")
    plan.queue.ship("1", by="ada")
    plan.import_("- [ ] 1. Weigh\n- [ ] 2. Mix\n- [ ] 3. Bake\n")
    assert plan.queue.show("2").title == "Bake"
    assert plan.work() == [["Weigh"], ["Bake"]]


def test_a_task_inserted_above_one_under_way_holds_back_those_below(plan):
    plan.sync("1. [ ] Mix\n2. [ ] Bake\n")
    claim = plan.queue.claim("mix", by="ada")
    plan.sync("1. [ ] Light the oven\n2. [ ] Mix\n3. [ ] Bake\n")
    plan.queue.client("ada").complete(claim)
    assert plan.work() == [["Light the oven"], ["Bake"]]


def test_tasks_with_one_title_are_told_apart_by_what_they_follow(plan):
    plan.import_("1. [ ] Mix\n2. [ ] Wash up\n3. [ ] Bake\n4. [ ] Wash up\n")
    plan.queue.ship("mix", by="ada")
    plan.queue.ship("wash-up", by="ada")
    plan.import_(
        "1. [ ] Weigh\n1. [ ] Wash up\n1. [ ] Mix\n2. [ ] Wash up\n3. [ ] Bake\n4. [ ] Wash up\n"
    )
    assert plan.queue.show("wash-up").after == ("mix",)
    assert plan.work() == [["Weigh"], ["Wash up"], ["Bake"], ["Wash up"]]


def test_of_two_twins_the_one_that_was_cleared_away_is_the_finished_one(plan):
    plan.import_("1. [ ] Wash up\n2. [ ] Mix\n3. [ ] Wash up\n")
    plan.queue.ship("wash-up", by="ada")
    plan.queue.ship("mix", by="ada")
    plan.import_("1. [ ] Wash up\n")
    assert plan.work() == [["Wash up"]]


def test_a_finished_twin_stays_finished_when_its_neighbours_show_which_went(plan):
    plan.import_("1. [ ] Wash up\n2. [ ] Mix\n3. [ ] Wash up\n")
    plan.queue.ship("wash-up", by="ada")
    plan.import_("1. [ ] Wash up\n2. [ ] Mix\n")
    assert plan.work() == [["Mix"]]


def test_a_finished_task_counts_until_a_run_starts_without_it(plan):
    plan.sync(BREAD)
    plan.work()
    plan.sync(markdown(Bread="Mix, Bake"))
    plan.sync(BREAD)
    assert plan.ready() == []
    plan.import_(markdown(Bread="Mix, Bake"))
    plan.import_(BREAD)
    assert plan.work() == [["Wash up"]]


def test_the_agent_of_a_task_in_a_finished_ones_place_is_told(plan):
    plan.import_(markdown(Bread="Mix, Bkae, Wash up"))
    plan.work()
    plan.import_(markdown(Bread="Mix, Bake, Wash up, Sell"))
    (note,) = plan.queue.claim("bake", by="ada").notes
    assert "'Bkae'" in note.text
    assert "no_change" in note.text
    assert not plan.queue.claim("sell", by="bo").notes


def test_in_a_backlog_md_folder_the_id_is_the_task(queue, tmp_path):
    def import_(**titles):
        for file in tasks.iterdir():
            file.unlink()
        for id, title in titles.items():
            id = id.replace("_", "-")
            (tasks / f"{id}.md").write_text(f"---\nid: {id}\ntitle: {title}\nstatus: To Do\n---\n")
        Importer(queue.operator, tmp_path, sleep=lambda _: None).sync()
        return sorted(queue.show(id).title for id in queue.ready())

    (tasks := tmp_path / "tasks").mkdir()
    import_(task_1="Mix", task_2="Bake")
    for id in queue.ready():
        queue.ship(id, by="ada")
    assert import_(task_1="Knead", task_3="Bake") == ["Bake"]
    assert import_(shop_1="Knead", shop_2="Sell") == ["Sell"]


def test_subtasks_added_to_a_finished_task_are_worked(plan):
    plan.import_("- [ ] Bake\n")
    plan.work()
    plan.import_("- [ ] Bake\n  - [ ] Rolls\n")
    assert plan.work() == [["Rolls"]]


def test_a_task_whose_finished_subtasks_are_deleted_does_not_run(plan):
    plan.import_("- [ ] Sell\n- [ ] Bake\n  - [ ] Rolls\n")
    plan.work()
    for _ in range(3):
        plan.import_("- [ ] Sell\n- [ ] Bake\n")
        assert plan.ready() == []


def test_a_plan_can_change_to_sections_midway(plan):
    plan.import_("# Bread\n- [ ] Mix\n- [ ] Bake\n")
    plan.queue.ship("mix", by="ada")
    for _ in range(2):
        plan.import_(by_section=True)
    assert plan.work() == [["Bread"]]


def test_a_finished_task_may_be_deleted_while_another_names_it(plan):
    plan.import_("- [ ] Mix it\n- [ ] Bake (after Mix it)\n")
    plan.queue.ship("mix-it", by="ada")
    plan.import_("- [ ] Bake (after Mix it)\n")
    assert plan.work() == [["Bake"]]


def test_a_task_that_is_deleted_is_cancelled_and_opens_again_if_it_is_put_back(plan):
    plan.import_(BREAD)
    for _ in range(2):
        plan.import_(markdown(Bread="Mix, Wash up"))
        assert plan.queue.show("bake").status == "cancelled"
    assert plan.import_(BREAD).added == 0
    assert "Bake" in plan.ready()


def test_a_tick_whose_work_failed_its_checks_opens_nothing(plan):
    plan.sync("1. [ ] Bread\n   - [ ] Mix\n   - [ ] Sift\n2. [ ] Sell\n")
    ada = plan.queue.client("ada")
    claim = ada.send(requests.Take(Caller("ada"), "mix", supervised=True))
    plan.sync("1. [ ] Bread\n   - [x] Mix\n   - [ ] Sift\n2. [ ] Sell\n")
    ada.send(requests.Settle(Caller("ada"), "mix", claim.claim, outcome=requests.Outcome.RELEASED))
    plan.sync("1. [ ] Bread\n   - [x] Mix\n   - [x] Sift\n2. [ ] Sell\n")
    assert plan.work() == [["Mix"], ["Sell"]]


def test_a_plan_is_the_same_plan_when_it_is_moved_or_piped_in(plan, tmp_path):
    text = "1. [ ] Mix\n2. [ ] Bake\n3. [ ] Sell\n"
    plan.import_(text)
    plan.queue.ship("mix", by="ada")
    os.rename(plan.path, moved := tmp_path / "night.md")
    assert Importer(plan.queue.operator, moved).sync().added == 0
    assert plan.queue.shell.json("import", input=text + "4. [ ] Sweep\n")["added"] == 1
    assert plan.work() == [["Bake"], ["Sell"], ["Sweep"]]


def test_a_new_file_that_adds_and_drops_tasks_is_another_plan(plan, tmp_path):
    plan.import_(BREAD)
    plan.work()
    plan.path.unlink()
    plan.path = tmp_path / "next.md"
    assert plan.import_(markdown(Bread="Mix, Bake, Sell")).added == 4
    assert plan.work() == [["Bake", "Mix", "Sell"]]


def test_one_of_several_plans_is_the_same_plan_under_a_new_name(plan, tmp_path):
    (tmp_path / "cakes.md").write_text("- [ ] Whisk\n- [ ] Ice\n")
    plan.save("1. [ ] Mix\n2. [ ] Bake\n")
    Importer(plan.queue.operator, [plan.path, tmp_path / "cakes.md"]).sync()
    plan.queue.ship("plan/mix", by="ada")
    os.rename(plan.path, moved := tmp_path / "bread.md")
    assert Importer(plan.queue.operator, moved).sync().added == 0
    assert plan.work() == [["Bake", "Ice", "Whisk"]]


def test_a_plan_that_was_split_in_two_copies_keeps_its_tickets_in_one(plan, tmp_path):
    plan.import_("- [ ] Mix\n- [ ] Bake\n")
    plan.work()
    (tmp_path / "copy.md").write_text(plan.path.read_text())
    os.rename(plan.path, tmp_path / "moved.md")
    Importer(plan.queue.operator, [tmp_path / "moved.md", tmp_path / "copy.md"]).sync()
    assert sorted(plan.queue.ready()) == ["copy/bake", "copy/mix"]


def test_a_body_that_several_tasks_share_does_not_make_a_new_task_an_old_one(plan):
    rule = "  Run the whole suite before you stop, and write down in the log all that went wrong.\n"
    plan.import_(f"- [ ] 1. Mix\n{rule}- [ ] 2. Bake\n{rule}")
    plan.work()
    plan.import_(f"- [ ] 1. Mix\n{rule}- [ ] 2. Sell\n{rule}")
    assert plan.work() == [["Sell"]]


def test_a_claim_carries_the_prose_of_the_whole_plan(plan):
    plan.import_("# Shop\nNo nuts.\n## Bread\nUse rye.\n- [ ] Mix\n## Notes\nShut at six.\n")
    claim = plan.queue.claim("mix", by="ada")
    assert claim.parent.body == "Use rye."
    assert [each.body for each in claim.ancestors] == ["No nuts.\n## Notes\nShut at six."]


def test_the_id_of_a_finished_task_that_was_deleted_may_go_to_a_new_one(plan):
    plan.import_("- [ ] T001 Mix\n- [ ] T002 Bake\n")
    plan.work()
    for _ in range(2):
        plan.import_("- [ ] T001 Mix\n")
    plan.import_("- [ ] T001 Mix\n- [ ] T002 Sell\n")
    assert plan.work() == [["Sell"]]
