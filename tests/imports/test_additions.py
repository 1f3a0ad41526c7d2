"""The tasks that an agent adds to its copy of the plan."""

import json
import random

import pytest

from dispatcher.imports import Options
from dispatcher.imports.additions import added_tasks
from events.attempts import NewTicket
from events.limits import SUBTASKS


def lines(line):
    return lambda titles: "".join(line.format(*each) for each in enumerate(titles, 1)).encode()


def numbered(titles, **more):
    return [{"id": n, "title": title, **more} for n, title in enumerate(titles, 1)]


def folder(titles):
    task = "---\nid: task-{0}\ntitle: {1}\nstatus: To Do\n---\n"
    return {f"tasks/task-{len(t)}.md": task.format(len(t), t).encode() for t in titles}


FORMATS = {
    "Markdown": lines("{0}. [ ] {1}\n"),
    "Kiro": lines("- [ ] {0}. {1}\n"),
    "Spec Kit": lines("- [ ] T00{0} {1}\n"),
    "Task Master": lambda titles: json.dumps({"tasks": numbered(titles)}).encode(),
    "Ralph": lambda titles: json.dumps({"userStories": numbered(titles, passes=False)}).encode(),
    "Backlog.md": folder,
    "CSV": lambda titles: "".join(["id,title\n", *(f"{len(t)},{t}\n" for t in titles)]).encode(),
    "CSV without ids": lambda titles: "\n".join(["title", *titles]).encode(),
}


def added(before, after):
    return added_tasks("plan.md", before.encode(), after.encode(), Options())


@pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)
def test_an_inserted_task_is_found_though_the_rest_were_renumbered(write):
    before, after = write(["Mix", "Bake"]), write(["Mix", "Prove", "Bake"])
    assert added_tasks("plan", before, after, Options()) == (NewTicket("Prove"),)


def test_what_was_ticked_moved_or_done_already_was_not_added():
    before = "## Bread\n- [ ] Mix\n- [ ] Bake\n"
    assert added(before, "## Done\n- [x] Mix\n- [x] Sift\n## Loaves\n- [ ] **Bake**\n") == ()


def test_a_known_title_may_be_added_once_more():
    assert added("- [ ] Mix\n", "- [ ] Mix\n  Again.\n- [x] Mix\n") == (NewTicket("Mix", "Again."),)


def test_added_tasks_keep_their_text_and_their_blockers_among_themselves():
    after = "- [ ] Mix\n## Later\n- [ ] Chop (after Mix)\n  Finely.\n- [ ] Fry (after Chop)\n"
    wanted = (NewTicket("Chop", "Finely."), NewTicket("Fry", after=("Chop",)))
    assert added("- [ ] Mix\n", after) == wanted


def test_a_new_file_has_only_new_tasks_and_no_more_than_can_be_filed():
    assert len(added("", "".join(f"- [ ] Tray {n}\n" for n in range(SUBTASKS + 1)))) == SUBTASKS


def test_a_task_file_that_was_moved_to_completed_was_not_added():
    before = folder(["Mix"])
    after = {name.replace("tasks/", "completed/"): text for name, text in before.items()}
    assert added_tasks("backlog", before, after | {"config.yml": b"\xff"}, Options()) == ()


@pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)
def test_a_broken_file_never_raises(write):
    def broken(data):
        at = chance.randrange(len(data))
        junk = chance.choice([b"", b"\xff", b"\0", b'"', b"[" * 3000, b"\n<<<<<<< a\n", b"\\ud800"])
        return data[:at] + junk + data[at + chance.choice([0, 1, len(data)]) :]

    chance, before, whole = random.Random(1), write(["Mix"]), write(["Mix", "Bake"])
    for _ in range(60):
        after = {n: broken(d) for n, d in whole.items()} if type(whole) is dict else broken(whole)
        assert all(each.title for each in added_tasks("plan", before, after, Options()))
