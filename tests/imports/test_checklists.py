"""Markdown checklists, Kiro and Spec Kit: what is a task, and what runs when."""

import pytest

from events.errors import BadInput

BAKERY = """\
# Bakery

## Bread
Use the rye flour.

1. [x] Feed the starter
2. [ ] Mix the dough
   Ten minutes by hand.
   - keep it cool
3. [ ] Bake
   - [ ] Rolls
   - [ ] Loaves

## Shop
- [ ] Wipe the counter
- [-] Order bags
- [ ] Open the door (after Wipe the counter, bake)

## Notes
```
- [ ] Only an example
```
<!--
- [ ] Left for later
-->
"""


def test_boxes_are_tickets_and_sections_are_epics(read):
    tickets = read(BAKERY)
    assert {id: ticket.parent for id, ticket in tickets.items()} == {
        "bakery": None,
        "bread": "bakery",
        "feed-the-starter": "bread",
        "mix-the-dough": "bread",
        "bake": "bread",
        "rolls": "bake",
        "loaves": "bake",
        "shop": "bakery",
        "wipe-the-counter": "shop",
        "order-bags": "shop",
        "open-the-door": "shop",
    }
    assert [id for id, ticket in tickets.items() if ticket.epic] == [
        *("bakery", "bread", "bake", "shop")
    ]
    assert tickets["bread"].body == "Use the rye flour."
    assert tickets["mix-the-dough"].body == "Ten minutes by hand.\n- keep it cool"
    assert tickets["open-the-door"].title == "Open the door"
    assert [tickets[id].status for id in ("feed-the-starter", "order-bags")] == ["done", "blocked"]


def test_numbered_items_run_in_order_and_bullets_in_any(plan):
    plan.import_(BAKERY)
    assert plan.work() == [
        ["Mix the dough", "Wipe the counter"],
        ["Loaves", "Rolls"],
        ["Open the door"],
    ]


def test_in_order_runs_one_at_a_time(plan):
    plan.import_(BAKERY.replace("[-]", "[x]"), in_order=True)
    titles = ["Mix the dough", "Rolls", "Loaves", "Wipe the counter", "Open the door"]
    assert plan.work() == [[title] for title in titles]


def test_any_order_keeps_only_the_blockers_that_are_named(plan):
    plan.import_(BAKERY, in_order=False)
    assert plan.work() == [
        ["Loaves", "Mix the dough", "Rolls", "Wipe the counter"],
        ["Open the door"],
    ]


def test_a_ticked_box_in_the_middle_does_not_break_the_order(plan):
    plan.import_("1. [ ] Weigh\n2. [x] Sift\n3. [ ] Mix\n")
    assert plan.work() == [["Weigh"], ["Mix"]]


def test_an_epic_is_done_when_its_tasks_are_and_holds_them_back_only_if_finished(plan):
    plan.import_("""\
        1. [ ] Bread
           - [x] Rye
        2. [-] Cakes
           - [ ] Lemon
        3. [x] Pies
           - [ ] Apple
        4. [ ] Close up
    """)
    assert plan.queue.show("bread").status == "done"
    assert plan.work() == [["Lemon"], ["Close up"]]


CLEAN = "# Day\n\n1. [x] Weigh\n2. [ ] Mix\n   - [ ] Café rolls\n\n- [ ] Sweep (after Mix)\n"
TYPED = {
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "no last line break": CLEAN.rstrip(),
    "stars and capitals": CLEAN.replace("- ", "* ").replace("[x]", "[X]"),
    "brackets after numbers": CLEAN.replace(". [", ") ["),
    "empty brackets": CLEAN.replace("[ ]", "[]"),
    "no space before a box": CLEAN.replace("- [", "-["),
    "no marker": CLEAN.replace("- [", "["),
    "two spaces under a number": CLEAN.replace("   -", "  -"),
    "a tab under a number": CLEAN.replace("   -", "\t-"),
    "colours": CLEAN.replace("2. [ ] Mix", "\x1b[1m2. [ ] Mix\x1b[0m\0"),
    "pasted spaces": CLEAN.replace(" ", "\xa0"),
    "all indented": "    " + CLEAN.replace("\n", "\n    "),
    "a code fence": f"```markdown\n{CLEAN}```\n",
    "front matter": "---\ntitle: Day\n---\n" + CLEAN,
    "an underlined heading": CLEAN.replace("# Day", "Day\n==="),
    "a blocker by its id": CLEAN.replace("after Mix", "After `mix`"),
    "a blocker by its number": CLEAN.replace("after Mix", "after 2"),
}


@pytest.mark.parametrize("content", TYPED.values(), ids=TYPED)
def test_a_checklist_reads_the_same_however_it_was_typed(read, content):
    assert read(content) == read(CLEAN)


FAULTS = [
    ("- [ ] Mix\n- [ ] Bake (after Mixx)\n", "line 2: The blocker 'Mixx' .* Did you mean Mix?"),
    (
        "1. [ ] Mix (after Bake)\n2. [ ] Bake\n",
        "line .: .* (mix -> bake -> mix|bake -> mix -> bake)",
    ),
    ("- [ ] Mix\n  - [ ] Sift (after Mix)\n", "for ever: (sift -> mix -> sift|mix -> sift -> mix)"),
    ("# A\n- [ ] Mix\n# B\n- [ ] Mix\n# C\n- [ ] Bake (after Mix)\n", "line 6: .* lines 2, 4"),
    ("- [ ] Mix\n<<<<<<< HEAD\n- [ ] Bake\n", "line 2: This is a merge conflict marker"),
    ("# Plan\n```\n- [ ] Mix\n```\nLater.\n", "line 1: There are no tasks"),
    ("---\nid: task-1\nstatus: To Do\n---\n- [ ] Mix\n", "Name its folder instead"),
    ('- [ ] 1. Mix\n```json\n{"waves": [{"tas\n```\n', "line 2: The waves .* cannot be read"),
    ("".join(f"{'  ' * n}- [ ] Step\n" for n in range(300)), "more than 64 levels"),
    ("- [ ] Mix\n" + "\n" * 250_001, "passes the limit of 250,000 lines"),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_a_fault_names_its_line_and_cause(read, content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


def test_a_box_that_markdown_takes_for_text_is_reported(read):
    assert list(read("- [ ] Mix\n          - [ ] Sift\n")) == ["mix"]
    assert "on these lines as text: 2." in read.notes[0]


def test_a_table_with_boxes_in_a_cell_is_still_a_table(read):
    assert list(read('id,title,body\na,Mix,"First:\n- [ ] sift"\n')) == ["a"]


KIRO = """\
# Implementation Plan

## Oven
- [ ] 1. Prepare
- [x] 1.1 Light the fire
  - _Requirements: 2.1_
- [ ] 1.2 Sweep the hearth
- [ ]* 1.3 Measure the heat
  - Use the probe

## Dough
- [ ] 2. Make
  - [ ] 2.1 Mix (after lunch)
  - [ ]\\* 2.2 Taste
  - [ ] 2.3 Shape
- [ ] 3. Checkpoint
"""
WAVES = """
## Task Dependency Graph
```json
{"waves": [{"id": 0, "tasks": ["1.1", "1.2", "2.1"]}, {"id": 1, "tasks": ["1.3", "2.3"]}]}
```
"""


def test_kiro_nests_by_number_and_runs_in_order_across_sections(plan):
    report = plan.import_(KIRO)
    assert (report.format, report.skipped) == ("Kiro", 2)
    assert plan.queue.show("1.2").parent_id == "1"
    assert "probe" not in plan.queue.show("oven").body
    assert plan.work() == [["Sweep the hearth"], ["Mix (after lunch)"], ["Shape"], ["Checkpoint"]]


def test_waves_replace_the_order_and_a_checkpoint_follows_what_is_above_it(plan):
    plan.import_(KIRO + WAVES)
    assert plan.work() == [["Mix (after lunch)", "Sweep the hearth"], ["Shape"], ["Checkpoint"]]


def test_edges_between_large_waves_grow_with_the_tasks(read):
    waves = [[str(n) for n in range(start, start + 300)] for start in (1, 301)]
    boxes = "".join(f"- [ ] {n}. Step {n}\n" for n in range(1, 601))
    tickets = read(f'{boxes}\n```json\n{{"waves": {waves}}}\n```\n'.replace("'", '"'))
    assert tickets["301"].after == tuple(waves[0])
    assert {tickets[id].after for id in waves[1][1:]} == {("301",)}


SPEC_KIT = """\
# Tasks: Till

## Phase 1: Setup
- [X] T001 Unpack it
- [ ] **T002** Plug it in

## Phase 2: Sales
### Tests
- [ ] T003 [P] [US1] Test cash
- [ ] T004 [P] [US1] Test cards
### Implementation
- [ ] T005 [P] [US1] Take cash
  - [ ] counts change
- [ ] T006 [P] [US1] Take cards
- [ ] T007 [P] Take both (depends on T005)
- [ ] T008 Print receipts

## Checklist
- [ ] Every story has a test
"""


def test_spec_kit_runs_phases_in_order_and_marked_neighbours_together(plan):
    report = plan.import_(SPEC_KIT)
    assert (report.format, report.skipped) == ("Spec Kit", 1)
    task = plan.queue.show("T005")
    assert (task.parent_id, task.labels) == ("phase-2-sales", ("US1",))
    assert task.body == "- [ ] counts change"
    assert plan.work() == [
        ["Plug it in"],
        ["Test cards", "Test cash"],
        ["Take cards", "Take cash"],
        ["Take both (depends on T005)"],
        ["Print receipts"],
    ]


def test_by_section_makes_a_phase_one_ticket_with_its_tests_and_its_code(plan):
    plan.import_(SPEC_KIT, by_section=True)
    body = plan.queue.show("phase-2-sales").body
    assert "T003 [P] [US1] Test cash" in body
    assert "T008 Print receipts" in body
    assert plan.work() == [["Phase 1: Setup"], ["Phase 2: Sales"]]


def test_by_section_keeps_blockers_between_sections_and_boxes_outside_any(plan):
    plan.import_(
        """\
        - [ ] Unlock
        # Bread
        - [x] Weigh
        - [ ] Mix (after Weigh, Unlock)
        ## Rolls
        - [ ] Shape (after Mix)
        # Cakes
        - [x] Ice
        """,
        by_section=True,
    )
    assert plan.queue.show("cakes").status == "done"
    assert plan.work() == [["plan"], ["Bread"], ["Rolls"]]


def test_prose_under_no_heading_reaches_each_outermost_ticket(read):
    tickets = read("---\ntags: x\n---\nNo nuts.\n- [ ] Mix\n## Shop\n- [ ] Sell\n## Notes\nHurry")
    told = "## From the plan\n\nNo nuts.\n## Notes\nHurry"
    assert [tickets[id].body for id in ("mix", "shop", "sell")] == [told, told, ""]


@pytest.mark.parametrize(
    "second",
    [
        "Bake it until it is\n  golden (after Mix the dough)",
        "Bake (after Mix\n  the dough)",
        "Bake (depends on Mix the dough)",
        "Bake (blocked by mix-the-dough and the weather)",
        "Bake\n\n  - **Depends on:** Mix the dough",
    ],
)
def test_a_blocker_is_found_wherever_a_task_names_it(read, second):
    *_, bake = read(f"- [ ] Mix the dough\n- [ ] {second}\n").values()
    assert bake.after == ("mix-the-dough",)


def test_prose_that_names_no_task_is_no_blocker(read):
    tickets = read("- [ ] Mix\n- [ ] Bake (depends on the oven)\n  After Mix, rest (after noon).\n")
    assert [ticket.after for ticket in tickets.values()] == [(), ()]


@pytest.mark.parametrize("number", ["{})", "Step {}:", "**Step {}:**"])
def test_boxes_that_are_numbered_in_their_titles_run_in_order(read, number):
    first, second = read(f"- [ ] {number.format(1)} Mix\n- [ ] {number.format(2)} Bake\n").values()
    assert second.after == (first.id,)


def test_a_heading_may_name_its_blockers(read):
    text = "## Phase 1\n- [ ] Mix\n## Phase 2\n- [ ] Bake\n## Phase 3 (after Phase 1)\n- [ ] Sell\n"
    assert read(text)["phase-3"].after == ("phase-1",)


@pytest.mark.parametrize("lost", ["# Shop\n\n    - [ ] Sell", "<details>\n<b>\n- [ ] Sell"])
def test_a_box_in_indented_code_or_html_is_reported(read, lost):
    assert "sell" not in read(f"{lost}\n\n# Bread\n- [ ] Mix\n")
    assert "on these lines as text: 3." in read.notes[0]


def test_a_letter_in_a_box_is_a_status_that_warp_does_not_know(read):
    assert read("- [ ] Mix\n- [o] Bake\n")["bake"].reason == "unknown status '[o]'"


def test_spec_kit_takes_a_mark_behind_other_tags(read):
    tickets = read("- [ ] T001 Mix\n- [ ] T002 [Oven] [P] Rolls\n- [ ] T003 [P] Loaves\n")
    assert [ticket.after for ticket in tickets.values()] == [(), ("T001",), ("T001",)]


@pytest.mark.parametrize("title", ["T{} Mix", "Task {}", "Step {}"])
def test_bullets_whose_titles_merely_hold_a_number_run_in_any_order(read, title):
    tickets = read("".join(f"- [ ] {title.format(n)}\n" for n in range(1, 13)))
    assert [ticket.after for ticket in tickets.values()] == [()] * 12


def test_spec_kit_does_not_run_a_task_again_for_being_listed_twice(read):
    tickets = read("## Phase 1\n- [x] T001 Mix well\n## Progress\n### Phase 1\n- [ ] T001 Mix\n")
    assert [ticket.status for ticket in tickets.values()] == ["done", "done"]
    assert read.notes == ["Skipped, listed a second time: 'Mix'."]
