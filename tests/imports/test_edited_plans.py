"""A plan that is edited while it is worked neither repeats nor skips anything."""

import contextlib
import os
import random

import pytest

from dispatcher.imports.importer import SETTLING_SECONDS, Importer
from events import requests
from events.errors import BadInput
from events.values import Caller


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


def test_a_reworded_task_is_the_same_and_a_replaced_one_is_not(plan):
    same = "- [ ] Dust\n- [ ] Mop\n- [ ] Lock\n"
    plan.import_(f"# Shop\n{same}- [ ] Add the login pgae\n- [ ] Sweep\n- [ ] Test oven 1\n")
    plan.work()
    plan.import_(f"# Front\n{same}- [ ] Add the login page\n- [ ] Sweep up\n- [ ] Test oven 2\n")
    assert plan.ready() == ["Test oven 2"]
    assert plan.queue.show("shop").title == "Front"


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


def test_a_task_is_cancelled_by_the_second_import_that_lacks_it(plan):
    plan.import_("- [ ] Mix\n- [ ] Bake\n- [ ] Sell\n")
    assert "Missing from the plan: bake." in plan.import_("- [ ] Mix\n- [ ] Sell\n").notes[0]
    assert (plan.queue.show("bake").status, plan.ready()) == ("blocked", ["Mix", "Sell"])
    assert plan.import_().notes == ["Cancelled, as gone from the plan: bake."]
    assert plan.queue.show("bake").status == "cancelled"
    log = plan.queue.records()
    assert (plan.import_().notes, plan.queue.records()) == ([], log)

    assert plan.import_("- [ ] Mix\n- [ ] Bake\n- [ ] Sell\n").added == 0
    assert "Bake" in plan.ready()


def test_a_run_cancels_a_task_only_once_the_file_has_settled(plan):
    plan.sync("- [ ] Mix\n- [ ] Bake\n")
    for _ in range(3):
        plan.sync("- [ ] Mix\n")
    assert (plan.queue.show("bake").status, plan.importer.unsettled) == ("blocked", True)
    plan.ahead += SETTLING_SECONDS
    plan.sync()
    assert (plan.queue.show("bake").status, plan.importer.unsettled) == ("cancelled", False)


def test_a_half_saved_section_is_not_done(plan):
    whole = "- [ ] Sell (after Bread)\n# Bread\n- [x] Mix\n- [ ] Bake\n"
    plan.sync(whole)
    plan.sync(whole.removesuffix("- [ ] Bake\n"))
    assert plan.ready() == []
    plan.sync(whole)
    assert plan.work() == [["Bake"], ["Sell"]]


def test_the_last_task_loses_a_blocker_only_at_the_second_reading_if_no_line_break_follows(plan):
    plan.import_("- [ ] Mix\n- [ ] Bake (after Mix)")
    assert "may be cut short" in plan.import_("- [ ] Mix\n- [ ] Bake").notes[0]
    assert plan.ready() == ["Mix"]
    plan.import_()
    assert plan.ready() == ["Mix", "Bake"]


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


def test_a_run_says_that_a_finished_task_with_more_words_stays_finished(plan):
    plan.sync("- [ ] Mix\n- [ ] Bake\n")
    plan.work()
    plan.save("- [ ] Mix\n- [ ] Bake the rolls\n")
    assert "though the source has them open: bake." in plan.importer.sync().notes[0]


def test_the_id_of_a_finished_task_that_was_deleted_may_go_to_a_new_one(plan):
    plan.import_("- [ ] T001 Mix\n- [ ] T002 Bake\n")
    plan.work()
    for _ in range(2):
        plan.import_("- [ ] T001 Mix\n")
    plan.import_("- [ ] T001 Mix\n- [ ] T002 Sell\n")
    assert plan.work() == [["Sell"]]


WORDS = [
    "mix",
    "bake",
    "sift",
    "chop",
    "ice",
    "fold",
    "whisk",
    "grate",
    "peel",
    "stew",
    "boil",
    "fry",
    "toast",
    "brew",
    "cool",
]
THINGS = [
    "rye",
    "buns",
    "tarts",
    "pears",
    "limes",
    "nuts",
    "oats",
    "figs",
    "cream",
    "eggs",
    "salt",
    "jam",
]
STYLES = {
    "Markdown": lambda at, n, box, title: f"{n}. [{box}] {title}",
    "Kiro": lambda at, n, box, title: f"- [{box}] {at}.{n} {title}",
    "Spec Kit": lambda at, n, box, title: f"- [{box}] T{at}{n:02} {title}",
}


class Author:
    """Edits a plan at random, and knows by itself which task is which."""

    def __init__(self, seed, style):
        self.chance, self.style = random.Random(seed), style
        self.unused = [f"{word} the {thing}" for word in WORDS for thing in THINGS]
        self.chance.shuffle(self.unused)
        self.sections = [[self.task(), self.task(), self.task("wash up")] for _ in range(3)]
        self.headings = [f"Phase {n}" for n in (1, 2, 3)]
        self.finished = set()

    def task(self, title=None):
        return {"title": title or self.unused.pop(), "box": " ", "name": object()}

    def edit(self):
        chance = self.chance
        at = chance.randrange(3)
        section = self.sections[at]
        task = chance.choice(section)
        match chance.randrange(6):
            case 0:
                section.insert(chance.randint(0, len(section)), self.task())
            case 1:
                chance.shuffle(section)
            case 2 if task["name"] in self.finished or chance.random() < 0.3:
                task["box"] = "x"
                self.finished.add(task["name"])
            case 3 if task["title"] != "wash up":
                task["title"] += " well"
            case 4:
                self.headings[at] += " again"
            case 5 if task["title"] != "wash up":
                section.remove(task)
                chance.choice(self.sections).append(task)

    def text(self):
        lines = []
        for at, section in enumerate(self.sections, 1):
            lines.append(f"## {self.headings[at - 1]}")
            lines += (self.style(at, n, t["box"], t["title"]) for n, t in enumerate(section, 1))
        return "\n".join(lines) + "\n"

    def finish(self, heading, title, across_sections):
        at = [each.split()[1] for each in self.headings].index(heading.split()[1])
        section = self.sections[at]
        place = [task["title"] for task in section].index(title)
        above = section[:place] + [t for s in self.sections[:at] for t in s if across_sections]
        assert section[place]["name"] not in self.finished, f"{title} ran again"
        assert {task["name"] for task in above} <= self.finished, f"{title} ran early"
        self.finished.add(section[place]["name"])


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seed", range(int(os.environ.get("PLAN_SEEDS", "2"))))
def test_every_task_runs_once_and_in_order_whatever_is_edited(plan, seed, style):
    author, queue = Author(seed, STYLES[style]), plan.queue
    chance = author.chance
    take_in = plan.sync if seed % 2 else plan.import_

    def finish_one():
        for id in sorted(queue.ready())[:1]:
            ticket = queue.show(id)
            author.finish(queue.show(ticket.parent_id).title, ticket.title, style != "Markdown")
            queue.ship(id, by="ada")
            return True
        return False

    take_in(author.text())
    for _ in range(25):
        if chance.random() < 0.4:
            text = author.text()
            with contextlib.suppress(BadInput):
                take_in(text[: chance.randrange(len(text))])
            finish_one()
        author.edit()
        take_in(author.text())
        if chance.random() < 0.3:
            finish_one()
    while finish_one():
        pass
    assert author.finished == {task["name"] for section in author.sections for task in section}
