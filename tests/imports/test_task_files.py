"""Task Master, Ralph and Backlog.md, and several plans at once."""

import json

import pytest

from dispatcher.imports import Options, read_tickets
from dispatcher.imports.importer import Importer
from events.errors import BadInput


def task(id, title, after=(), **fields):
    return {"id": id, "title": title, "status": "pending", "dependencies": list(after)} | fields


TASKS = [
    task(1, "Fire", status="in-progress", priority="high", subtasks=[
        task(1, "Chop", status="done"), task(2, "Light", [1])]),
    task(2, "Dough", description="Rye.", details="Slowly.", testStrategy="Poke it.", subtasks=[
        task(1, "Mix", [2]), task(2, "Weigh", [2]), task(3, "Prove", ["1.2", "2.1"])]),
    task("3", "Bake", ["1", 2]),
    task(4, "Cakes", status="deferred", subtasks=[task(1, "Ice")]),
]  # fmt: skip


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("content", [{"tasks": TASKS}, {"master": {"tasks": TASKS}}])
def test_task_master(real_source, content, indent):
    assert real_source.import_(json.dumps(content, indent=indent)).format == "Task Master"
    show = real_source.queue.show
    assert show("2").body == "Rye.\n\n## Details\n\nSlowly.\n\n## Test strategy\n\nPoke it."
    assert (show("1").epic, show("1.2").priority) == (True, 1)
    assert real_source.work() == [["Light", "Weigh"], ["Mix"], ["Prove"], ["Bake"]]


def test_tags_are_separate_plans(real_source):
    tags = json.dumps(
        {"master": {"tasks": [task(1, "Bake")]}, "shop": {"tasks": [task(1, "Sell")]}}
    )
    assert "--tag reads 'shop'" in real_source.import_(tags).notes[0]
    for tag in ("shop", "master", "shop"):
        real_source.import_(tag=tag)
    assert real_source.ready() == ["Bake", "Sell"]
    with pytest.raises(BadInput, match=r"no tag 'shp'. Choose from 'master', 'shop'"):
        real_source.import_(tag="shp")


def test_a_repeated_subtask_id_gets_a_suffix(read):
    subtasks = [task(1, "Mix"), task(1, "Knead")]
    tickets = read(json.dumps({"tasks": [task(7, "Dough", subtasks=subtasks)]}))
    assert [(id, each.title) for id, each in tickets.items()][1:] == [
        ("7.1", "Mix"),
        ("7.1-2", "Knead"),
    ]
    assert read.notes == ["These ids are repeated, and get a suffix: 7.1."]


def test_a_fault_in_a_task_names_its_line(read):
    content = json.dumps({"tasks": [task(10, "Mix"), task(2, "Bake", [100])]}, indent=1)
    with pytest.raises(BadInput, match=r"line 9: The blocker '100' .* Did you mean 10\?"):
        read(content)
    assert read(content, ignore_missing_blockers=True)["2"].after == ()


def stories(*titles, **fields):
    return [
        {"id": f"US-00{n}", "title": title, "priority": n, "passes": False} | fields
        for n, title in enumerate(titles, 1)
    ]


@pytest.mark.parametrize("wrapped", [True, False])
def test_ralph_is_one_epic_in_the_order_of_its_priorities(real_source, wrapped):
    listed = stories(*"ABCDEFG", acceptanceCriteria=["It is golden"])[::-1]
    listed[-1]["passes"] = True
    real_source.import_(
        json.dumps({"project": "Oven", "userStories": listed} if wrapped else listed)
    )
    story = real_source.queue.show("US-007")
    assert (story.priority, story.body) == (2, "## Acceptance criteria\n\n- It is golden")
    assert real_source.queue.show(story.parent_id).epic
    assert real_source.work() == [[title] for title in "BCDEFG"]


def test_stories_may_be_called_so(read):
    assert list(read(json.dumps({"title": "Oven", "stories": stories("A")}))) == ["oven", "US-001"]


def test_the_next_prd_in_the_same_file_is_new_work(real_source):
    def prd(branch, *titles):
        return json.dumps({"branchName": branch, "userStories": stories(*titles)})

    real_source.import_(prd("ralph/till", "Take cash", "Take cards", "Write the docs"))
    real_source.work()
    real_source.import_(prd("ralph/oven", "Light it", "Time it", "Write the docs"))
    assert real_source.work() == [["Light it"], ["Time it"], ["Write the docs"]]


@pytest.fixture
def project(tmp_path):
    def add(name, front, body=""):
        path = tmp_path / "backlog" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"---\n{front}\n---\n{body}")

    add("completed/task-1 - Weigh.md", "id: task-1\ntitle: Weigh\nstatus: Shipped")
    add(
        "tasks/bun-2 - Mix.md",
        "id: BUN-2\ntitle: Mix\nstatus: To Do\nassignee: @ada\npriority: high\n"
        "labels: [dough]\ndependencies: [TASK-001, task-9]",
        "<!-- AC:BEGIN -->\n- [ ] It is smooth\n",
    )
    add("tasks/bun-10 - Bake.md", "id: BUN-10\ntitle: Bake\nstatus: To Do\ndependencies: [task-2]")
    add("tasks/bun-10.1 - Rolls.md", "id: BUN-10.1\ntitle: Rolls\nparent_task_id: bun-10")
    add("tasks/bun-11 - Ice.md", "id: BUN-11\ntitle: Ice\ndependencies:\n  - draft-1")
    add("drafts/draft-1 - Cakes.md", "id: draft-1\ntitle: Cakes")
    add("archive/tasks/task-9 - Pies.md", "id: task-9\ntitle: Pies\nstatus: To Do")
    (tmp_path / "backlog/tasks/readme.md").write_text("# Tasks\n")
    return add


@pytest.mark.parametrize("named", ["", "backlog", "backlog/tasks"])
def test_backlog_md(real_source, project, tmp_path, named):
    report = Importer(real_source.queue.operator, tmp_path / named).sync()
    assert (report.format, report.added, report.skipped) == ("Backlog.md", 5, 2)
    mix = real_source.queue.show("BUN-2")
    assert (mix.body, mix.priority, mix.labels) == ("- [ ] It is smooth", 1, ("dough",))
    assert real_source.work() == [["Mix"], ["Rolls"]]


BOMB = "a0: &a0 x\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 61))


@pytest.mark.parametrize(
    ("front", "message"),
    [
        ("id: bun-3\ntitle: Fix: this", "line 3: The front matter is not YAML"),
        ("id: bun-3", "line 1: .* missing required field `title`"),
        ("id: bun-3\ntitle: Tin\ndependencies: [bun-22]", "line 1: .* Did you mean BUN-2?"),
        (f"{BOMB}id: bun-3\ntitle: Tin\nlabels: *a60", "line 1: .* not a task's"),
        ("title: " + "[\n" * 5000, "line 1: .* nested too deeply"),
        ("# " + "x" * 70_000, "line 1: .* passes the limit"),
    ],
    ids=["a colon", "no title", "a missing blocker", "aliases", "nesting", "size"],
)
def test_a_fault_in_a_folder_names_its_file(project, tmp_path, front, message):
    project("tasks/bun-3 - Tin.md", front)
    with pytest.raises(BadInput, match=f"tasks/bun-3 - Tin.md, {message}"):
        read_tickets(tmp_path / "backlog")


@pytest.fixture
def specs(tmp_path):
    for name in ("oven", "till"):
        (tmp_path / "specs" / name).mkdir(parents=True)
        (tmp_path / "specs" / name / "tasks.md").write_text(
            f"- [ ] 1. Buy the {name}\n- [ ] 2. Write the tests\n"
        )
    return tmp_path / "specs"


def test_plans_with_the_same_ids_are_kept_apart_together_or_alone(real_queue, specs):
    assert Importer(real_queue.operator, specs).sync().added == 4
    assert real_queue.ready() == ["oven/1", "till/1"]
    alone = Importer(real_queue.operator, specs / "till/tasks.md").sync()
    assert (alone.added, alone.updated, real_queue.show("till/2").after) == (0, 0, ("till/1",))


def test_a_later_plan_does_not_overwrite_an_earlier_one(real_queue, specs):
    for name in ("oven", "till", "oven"):
        Importer(real_queue.operator, specs / name / "tasks.md").sync()
    assert real_queue.ready() == ["1", "till/1"]
    assert Importer(real_queue.operator, specs).sync().unchanged == 4


def test_tables_share_an_id_only_for_the_same_ticket(tmp_path):
    (tmp_path / "a.csv").write_text("id,title,after\n1,Mix,\n2,Bake,1\n3,Sell,4\n")
    (tmp_path / "b.csv").write_text("id,title,after\n1,Chop,\n3,Sell,4\n4,Light,1\n")
    tickets = read_tickets([tmp_path / "a.csv", tmp_path / "b.csv"], Options())
    assert {each.id: each.after for each in tickets} == {
        "1": (),
        "2": ("1",),
        "3": ("4",),
        "b/1": (),
        "4": ("b/1",),
    }


def test_ralph_keeps_what_its_forks_add(read):
    stories = [
        {"id": "a", "passes": False, "status": "done", "testSteps": ["Knock", "Listen"]},
        {"id": "b", "passes": False, "blocked": True},
        {"id": "c", "passes": False, "status": "skipped"},
        {"id": "d", "status": "completed"},
    ]
    tickets = read(json.dumps({"userStories": [each | {"title": "Bake"} for each in stories]}))
    assert [tickets[id].status for id in "abcd"] == ["open", "blocked", "cancelled", "done"]
    assert tickets["a"].body == "## Test steps\n\n- Knock\n- Listen"
