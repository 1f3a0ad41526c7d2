"""An author edits a plan at random while it is worked, and knows by itself which task is which."""

import json
import os
import random
from dataclasses import dataclass
from itertools import count

import pytest

from dispatcher.imports.importer import Importer

CHORE = "wash up"  # every section has a task of this title


@dataclass(eq=False)
class Task:
    title: str
    spelling: str = "{}"
    ticked: bool = False
    finished: bool = False

    def __str__(self):
        return self.spelling.format(self.title)


def checklist(line):
    def write(sections):
        lines = []
        for at, (heading, tasks) in enumerate(sections, 1):
            lines.append(f"## Phase {at}: {heading}")
            boxes = ((at, n, " x"[task.ticked], task) for n, task in enumerate(tasks, 1))
            lines += (line.format(*box) for box in boxes)
        return "\n".join(lines) + "\n"

    return write


def task_master(sections):
    def subtask(n, task):
        status = "done" if task.ticked else "pending"
        return {"id": n, "title": str(task), "status": status, "dependencies": list(range(1, n))}

    tasks = [
        {"id": at, "title": heading, "subtasks": [subtask(*each) for each in enumerate(tasks, 1)]}
        for at, (heading, tasks) in enumerate(sections, 1)
    ]
    return json.dumps({"tasks": tasks})


STYLES = {
    "Markdown": checklist("{1}. [{2}] {3}"),
    "Kiro": checklist("- [{2}] {0}.{1} {3}"),
    "Spec Kit": checklist("- [{2}] T{0}{1:02} {3}"),
    "Task Master": task_master,
}


class Author:
    def __init__(self, chance):
        self.chance, self.numbers = chance, count()
        self.sections = [self.section() for _ in range(3)]

    def name(self, what):
        return f"{what} number {next(self.numbers)}"

    def section(self):
        return [self.name("Oven"), [Task(self.name("tray")), Task(self.name("tray")), Task(CHORE)]]

    def edit(self):
        chance = self.chance
        section = chance.choice(self.sections)
        tasks = section[1]
        task = chance.choice(tasks)
        may_go = task.title != CHORE and len(tasks) > 2
        match chance.randrange(11):
            case 0:
                tasks.insert(chance.randint(0, len(tasks)), Task(self.name("tray")))
            case 1:
                chance.shuffle(tasks)
            case 2:
                task.ticked = task.finished = True
            case 3 if task.title != CHORE:
                tasks[tasks.index(task)] = Task(task.title + " again")
            case 4:
                section[0] = self.name("Oven")
            case 5 if may_go:
                tasks.remove(task)
                chance.choice(self.sections)[1].append(task)
            case 6 if may_go:
                tasks.remove(task)
            case 7:
                task.spelling = chance.choice(["{}", "{}.", "_{}_"])
            case 8:
                section[:] = self.section()
            case 9:
                chance.shuffle(self.sections)
            case 10:
                self.sections.insert(chance.randint(0, len(self.sections)), self.section())

    def finish(self, heading, title):
        (tasks,) = (tasks for name, tasks in self.sections if heading.endswith(name))
        place = list(map(str, tasks)).index(title)
        assert not tasks[place].finished, f"{title} ran again"
        assert all(task.finished for task in tasks[:place]), f"{title} ran early"
        tasks[place].finished = True


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seed", range(int(os.environ.get("PLAN_SEEDS", "3"))))
def test_every_task_runs_once_and_in_order_whatever_is_edited(plan, seed, style):
    chance, queue = random.Random(f"{style} {seed}"), plan.queue
    author = Author(chance)

    def finish_one():
        for id in chance.sample(ready := sorted(queue.ready()), min(1, len(ready))):
            ticket = queue.show(id)
            author.finish(queue.show(ticket.parent_id).title, ticket.title)
            queue.ship(id, by="ada")
            return True
        return False

    for _ in range(30):
        before = STYLES[style](author.sections)
        author.edit()
        if chance.random() < 0.3:  # the next night
            plan.importer = Importer(queue.operator, plan.path)
        plan.sync(text := STYLES[style](author.sections))
        # A run passes over an unchanged file, where a new import drops blockers that have finished.
        if chance.random() < 0.3 and text != before:
            again = plan.import_()
            assert (again.added, again.updated) == (0, 0)
        while chance.random() < 0.5 and finish_one():
            pass
    while finish_one():
        pass
    assert [task for _, tasks in author.sections for task in tasks if not task.finished] == []
