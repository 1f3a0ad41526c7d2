"""Which headings and boxes of a Markdown plan are tickets, and in what order they run."""

import textwrap

import pytest

from dispatcher.imports import Options
from dispatcher.imports.preview import preview_without_queue
from events.errors import BadInput


@pytest.fixture
def look(tmp_path):
    """A dry run of these plans, with no queue."""

    def look(*texts, name="plan{}.md", **options):
        paths = [tmp_path / name.format(number) for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(textwrap.dedent(text))
        return preview_without_queue(paths, Options(**options))

    return look


def work(preview):
    """Each work ticket's title, after `>` if it is ready and `x` if it is done."""
    signs = {"done": "x ", "open": "> "}
    return [signs.get(t.status, "") + t.title for t in preview.tickets if not t.epic]


def roles(preview):
    return [(each.line, each.role, each.ticket_id) for each in preview.not_tickets]


FERRY = """\
# Ferry

- [ ] Read the timetable first

## Outward
### Task 1: Sell tickets
- [x] **Step 1: Write a test**
- [x] **Step 2: Commit**

### Task 2: Count the cars
- [x] **Step 1: Write a test**
- [ ] **Step 2: Commit**

## Return
### Task 3: Raise the ramp
Slowly.
"""


def test_a_heading_that_names_a_task_is_one_ticket_with_its_boxes_in_its_body(look, read):
    preview = look(FERRY)
    assert work(preview) == [
        *("x Task 1: Sell tickets", "> Task 2: Count the cars", "Task 3: Raise the ramp")
    ]
    assert roles(preview)[:2] == [(3, "text", "ferry"), (7, "step", "task-1-sell-tickets")]
    tickets = read(FERRY)
    assert tickets["task-2-count-the-cars"].body.endswith("- [ ] **Step 2: Commit**")
    assert tickets["ferry"].body == "- [ ] Read the timetable first"


def test_by_section_leaves_such_tickets_as_they_are(look):
    assert work(look(FERRY, by_section=True)) == work(look(FERRY))


@pytest.mark.parametrize(
    "name",
    ["Task {}:", "US-00{}:", "Story 1.{} -", "[ ] T00{}", "**Task {}.**", "PAY-{}", "Step {}:"],
)
def test_headings_are_tickets_in_a_file_with_no_boxes_and_no_extension(look, name):
    preview = look(f"## {name.format(1)} Moor\nTightly.\n## {name.format(2)} Unload\n", name="p{}")
    assert [title[0] == ">" for title in work(preview)] == [True, False]


@pytest.mark.parametrize("heading", ["FR-001: Speed", "UTF-8 names", "ES-2020", "Task 3 notes"])
def test_a_heading_that_only_looks_like_a_task_leaves_the_boxes_alone(look, heading):
    assert work(look(f"## {heading}\n- [ ] Moor\n- [ ] Unload\n")) == ["> Moor", "> Unload"]


@pytest.mark.parametrize(
    "first", ["## Task 1: Moor \u2705", "## Task 1: Moor (done)", "## Task 1\n**Status:** Done"]
)
def test_a_heading_may_say_that_it_is_done(look, first):
    assert [title[0] for title in work(look(f"{first}\n## Task 2: Unload\n"))] == ["x", ">"]


def test_a_heading_may_say_that_it_is_put_off(look):
    preview = look("## Task 1: Moor\n**Status:** Deferred\n## Task 2: Unload\n")
    assert work(preview) == ["Task 1: Moor", "> Task 2: Unload"]
    assert preview.tickets[0].reason == "marked 'Deferred' in the plan"


def test_headings_as_people_type_them(look):
    text = "##Task 1: Moor\n- [ ] Tie\n## Task 1 notes\nWet.\n## task 2 unload\n- [ ] Lift\n"
    assert work(look(text)) == ["> Task 1: Moor", "task 2 unload"]
    assert work(look("**Task 1: Moor**\n- [ ] Throw\n- [ ] Tie\n")) == ["> Throw", "Tie"]


def test_the_import_names_what_might_be_a_task_and_is_only_text(look):
    assert look(FERRY).report.notes == [
        "Only text, under no heading that names a task: 'Read the timetable first'."
    ]
    hidden = look("## Task 1: Moor\n```md\n```sh\nls\n```\n```\n## Task 2: Unload\n")
    assert "These headings are in a code block: 'Task 2: Unload'." in hidden.report.notes[0]


def test_a_box_may_hold_a_word(look):
    text = (
        "- [Completed] Moor\n- [in_progress] Wave\n- [pending] Unload\n- [done](a.md) is a link\n"
    )
    assert work(look(text)) == ["x Moor", "Wave", "> Unload"]


def test_a_phase_with_no_boxes_among_phases_with_some_is_not_dropped_in_silence(look):
    preview = look("## Phase 1 (done)\n- Dig\n## Phase 2\n- [ ] Moor\n## Phase 3\n- Unload\n")
    assert work(preview) == ["> Moor"]
    assert preview.report.notes == ["Skipped, with no task in it: 'Phase 3'."]
    assert roles(preview) == [(5, "skipped", None)]


def test_a_task_that_depends_on_a_later_one_follows_it(look):
    text = "## Task 1: Sail\nDepends on: Task 3\n## Task 2: Moor\n## Task 3: Fuel\n"
    assert work(look(text)) == ["Task 1: Sail", "Task 2: Moor", "> Task 3: Fuel"]


@pytest.mark.parametrize(
    "label",
    [
        *("## Acceptance Criteria", "## 7. Definition of done", "## Before a release"),
        *("\n**Done when:**", "**Done when:**", "\nExit criteria:\n", "- Acceptance criteria"),
        *("## Success criteria by phase", "## Verification"),
    ],
)
def test_criteria_are_text_for_the_agent(look, read, label):
    indent = "  " * label.startswith("- ")
    text = f"# Ferry\n- [ ] Moor\n{label}\n{indent}- [ ] Nobody is wet\n"
    assert work(look(text)) == ["> Moor"]
    assert [each.role for each in look(text).not_tickets] == ["criterion"]
    assert [("Nobody is wet" in t.body, t.body == "") for t in read(text).values()] == [
        *((True, False), (False, True))
    ]


def test_a_label_holds_only_until_the_next(look):
    text = "**Done when:**\n- [ ] Nobody is wet\n**To do:**\n- [ ] Moor\n"
    assert work(look(text)) == ["> Moor"]


@pytest.mark.parametrize(
    "heading", ["Search criteria", "Phase 5: Verification", "4. Verification", "Blocked users page"]
)
def test_a_heading_that_merely_has_such_a_word_holds_work(look, heading):
    assert work(look(f"# Ferry\n## {heading}\n- [ ] Moor\n")) == ["> Moor"]


def test_a_phase_with_nothing_but_criteria_is_the_ticket(look):
    preview = look("""\
        ## Phase 1: Hull
        ### Success criteria
        - [x] It floats
        ## Phase 2: Engine
        ### Changes
        #### 1. Pistons
        ### Success criteria
        - [ ] It starts
        ## Phase 3: Paint
    """)
    assert work(preview) == ["x Phase 1: Hull", "> Phase 2: Engine", "Phase 3: Paint"]


def test_a_plan_of_nothing_but_criteria_is_one_ticket(look):
    assert work(look("# Moor\nTightly.\n## Done when\n- [ ] It stays\n")) == ["> Moor"]
    assert work(look("Moor.\n## Done when\n- [ ] It stays\n")) == ["> plan0"]


def test_numbered_headings_are_tickets_only_in_a_list_of_changes(look):
    text = "# Ferry\n## {}\n### 1. Hull\n### 2. Engine\n"
    assert work(look(text.format("Implementation"))) == ["> 1. Hull", "2. Engine"]
    with pytest.raises(BadInput, match="There are no tasks"):
        look(text.format("Goals"))


def test_out_of_scope_is_skipped_and_blocked_is_blocked_and_holds_up_nothing(plan):
    report = plan.import_("""\
        ## Phase 1
        - [ ] Moor
        ## Blocked (by the harbour)
        - [ ] Dredge
        ## Out of scope
        - [ ] Fly
        ## Phase 2
        - [ ] Unload
    """)
    assert report.skipped == 1
    assert "Skipped, under 'Out of scope': 'Fly'." in report.notes
    assert report.notes[0].startswith("Blocked, under 'Blocked (by the harbour)' in the plan: 'Dr")
    assert plan.work() == [["Moor"], ["Unload"]]
    plan.import_("## Phase 1\n- [ ] Moor\n## Phase 2\n- [ ] Unload\n- [ ] Dredge\n")
    assert plan.work() == [["Dredge"]]


def test_a_plan_whose_boxes_are_all_skipped_says_so(look):
    with pytest.raises(BadInput, match="no tasks, only boxes under 'Non-goals'"):
        look("## Non-goals\n- [ ] Fly\n")


@pytest.mark.parametrize("name", ["## Phase {}", "## 2b.{} Deck", "## {}. Deck", "**Week {}**"])
def test_numbered_sections_run_in_order(look, name):
    text = f"{name.format(1)}\n- [ ] Moor\n- [ ] Wave\n\n{name.format(2)}\n- [ ] Unload\n"
    assert work(look(text)) == ["> Moor", "> Wave", "Unload"]
    assert work(look(text, in_order=False))[2] == "> Unload"


@pytest.mark.parametrize(
    ("line", "rounds"),
    [
        ("Nothing (it stands alone)", ["AC", "B", "D"]),
        ("Phase 1 (for the ropes)", ["A", "BC", "D"]),
        ("Phases 1-2", ["A", "B", "C", "D"]),
        ("Phase 1 and the weather", ["A", "B", "C", "D"]),
    ],
)
def test_depends_on_replaces_a_sections_place_if_all_of_it_is_understood(plan, line, rounds):
    plan.import_(f"""\
        ## Phase 1: Bow
        - [ ] A
        ## Phase 2: Stern
        - [ ] B
        ## Phase 3: Mast
        **Depends on**: {line}
        - [ ] C
        ## Tidying up
        - [ ] D
    """)
    assert ["".join(titles) for titles in plan.work()] == rounds


def test_a_box_that_repeats_a_heading_is_no_ticket_but_its_tick_counts(look):
    preview = look("""\
        ## Overview
        - [x] **Phase 1: Hull** - so that it floats
        - [ ] **Phase 2: Engine** - so that it moves
        - [ ] **Phase 3: Paint**
        ## Details
        ### Phase 1: Hull
        - [x] Weld
        ### Phase 2: Engine
        - [ ] 02-01: Pistons
        - [ ] 02-02: Oil
        ### Phase 3: Paint
        Red.
    """)
    assert work(preview) == ["x Weld", "> 02-01: Pistons", "02-02: Oil", "Phase 3: Paint"]
    assert [each.why for each in preview.not_tickets] == ["repeating a heading"] * 3


def test_a_box_with_the_name_of_some_heading_is_still_a_task(look):
    text = "## Hull\n- [ ] Weld\n- [ ] Paint\n## Paint\n- [ ] Buy red\n"
    assert work(look(text)) == ["> Weld", "> Paint", "> Buy red"]


@pytest.mark.parametrize(
    ("task", "subtask"),
    [("Task {}:", "{}:"), ("**Task {} (AC: 2):**", "Subtask {}:"), ("Task {} -", "{}")],
)
def test_a_number_at_the_start_of_a_box_is_its_id_and_its_place(look, task, subtask):
    preview = look(f"""\
        # Story 3.1: Crossing
        - [ ] {task.format(1)} Leave
          - [ ] {subtask.format(1.1)} Untie
          - [ ] {subtask.format(1.2)} Push off
        - [ ] {task.format(2)} Arrive
    """)
    assert [ticket.id for ticket in preview.tickets][1:] == ["1", "1.1", "1.2", "2"]
    assert work(preview)[:2] == ["> Untie", "Push off"]
    assert len(preview.ready) == 1


@pytest.mark.parametrize("top", ["- [ ] Task 1: Leave", "- [ ] Task: Leave", "## Steps"])
def test_bullets_that_are_called_steps_run_in_order(look, top):
    assert work(look(f"{top}\n  - [ ] Untie\n  - [ ] Push off\n")) == ["> Untie", "Push off"]


FARES = """\
- [ ] 1. Work out fares
- [x] 1.1 Write unit tests for fares
- [ ] 2. Print passes
- [ ] 2.1 Test the passes
- [ ] 3. Test it all
- [ ] 3.1 Test by day
"""


def test_a_task_whose_subtasks_are_all_tests_has_work_of_its_own(plan):
    plan.import_(FARES)
    assert plan.queue.show("2.1").body.endswith("These are the tests of: Print passes")
    titles = ["Work out fares", "Print passes", "Test the passes", "Test by day"]
    assert plan.work() == [[title] for title in titles]


def test_own_work_goes_in_the_wave_of_its_tests_and_before_them(plan):
    plan.import_(FARES + '```json\n{"waves": [["1.1", "2.1"], ["3.1"]]}\n```\n')
    assert plan.work() == [["Print passes", "Work out fares"], ["Test the passes"], ["Test by day"]]


def test_a_subtask_that_is_more_than_tests_leaves_its_parent_an_epic(look):
    assert work(look("- [ ] Fares\n  - [ ] Round up and test it\n")) == ["> Round up and test it"]


def test_after_is_only_words_unless_it_names_a_task(look):
    preview = look("- [ ] Lower the ramp (after docking)\n- [ ] Wave (after the horn sounds)\n")
    assert work(preview) == ["> Lower the ramp (after docking)", "> Wave (after the horn sounds)"]
    assert "only words: 'docking', 'the horn sounds'" in preview.report.notes[0]


@pytest.mark.parametrize(
    "name", ["Lower teh ramp", "Lower ramp slowly", "Lower the", "Task 9", "9"]
)
def test_a_name_that_is_close_to_a_tasks_is_refused(look, name):
    text = f"- [ ] Lower the ramp{' slowly' * ('slowly' in name)}\n- [ ] Wave (after {name})\n"
    with pytest.raises(BadInput, match=f"line 2: The blocker '{name}'"):
        look(text)
    assert len(look(text, ignore_missing_blockers=True).ready) == 2


def test_after_may_name_a_ticket_of_the_queue(plan):
    plan.queue.add("fuel")
    for _ in range(2):
        report = plan.import_("- [ ] Sail (after fuel)\n- [ ] Wave (after lunch)\n")
    assert (report.added, report.updated) == (0, 0)
    assert (plan.queue.show("sail").title, plan.queue.ready()) == ("Sail", ["fuel", "wave"])


TODOS = """\
---
name: Night crossing
overview: Sail after dark.
todos:
  - id: lamps
    content: Fit the lamps
    status: completed
  - id: rota
    content: "Draw up a rota: two crews"
    status: pending
    dependencies: [hire]
  - id: hire
    content: Hire a crew
    status: pending
---
## Task 1: Background
- [ ] Lamps are bright
"""


def test_the_todos_of_the_front_matter_are_the_tickets(look, read):
    assert work(look(TODOS)) == ["x Fit the lamps", "Draw up a rota: two crews", "> Hire a crew"]
    assert [ticket.line for ticket in look(TODOS).tickets] == [1, 6, 9, 13]
    background = "Sail after dark.\n\n## Task 1: Background\n- [ ] Lamps are bright"
    assert read(TODOS)["night-crossing"].body == background


def test_todos_that_are_not_yaml_are_refused(look):
    with pytest.raises(BadInput, match="line 9: The front matter is not YAML"):
        look(TODOS.replace('"', ""))


GSD = """\
---
phase: 03-deck
plan: {}
depends_on: [{}]
truths:
  - "this" is: not YAML
---
<objective>
{}
</objective>

<tasks>
<task type="auto"><name>Task 1: Sand</name></task>
<task type="auto"><name>Task 2: Varnish</name></task>
</tasks>

- [ ] It shines
"""


def test_a_plan_of_task_elements_is_one_ticket_that_waits_for_the_plans_it_names(look, read):
    first, second = (
        GSD.format("01", '"02-04"', "Lay planks"),
        GSD.format("02", "03-01", "Add rails"),
    )
    assert work(look(first, second)) == ["> Lay planks", "Add rails"]
    assert "Task 2: Varnish" in read(first)["03-01"].body


def test_a_task_element_in_an_example_is_only_text(look):
    assert work(look("- [ ] Moor\n\n```xml\n<task>Sand</task>\n```\n")) == ["> Moor"]
