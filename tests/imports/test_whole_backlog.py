"""A backlog of the size and shape that a beads project has, through the command line."""

import json
import random
import sys
from collections import Counter

import pytest

from dispatcher.imports import read_tickets
from events import facts

WORKER = """
import sys
from dispatcher import Client
from dispatcher.imports.importer import Importer

with Client() as warp:
    backlog = Importer(warp, sys.argv[1])
    backlog.sync()
    while (claim := warp.next(wait=0.5)) or warp.ready(peek=True) or warp.tickets(status="claimed"):
        if claim:
            warp.complete(claim)
            print(claim.id)
        backlog.sync()
"""


@pytest.fixture
def beads():
    """Epics of dotted children, some closed or under way, and some waiting for an earlier one."""
    chance, rows = random.Random(7), {}
    for epic in range(30):
        earlier = [id for id in rows if "." in id]
        rows[f"w-{epic}"] = {"issue_type": "epic", "status": "open"}
        for child in range(chance.randint(1, 12)):
            blockers = chance.sample(earlier, min(len(earlier), chance.choice([0, 0, 1, 2])))
            rows[f"w-{epic}.{child}"] = {
                "issue_type": "task",
                "status": chance.choices(["open", "closed", "in_progress"], [14, 5, 1])[0],
                "dependencies": [{"type": "blocks", "depends_on_id": id} for id in blockers],
            }
    return [{"id": id, "title": f"Bead {id}"} | row for id, row in rows.items()]


def saved(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def workable(beads, finished):
    over = finished | {row["id"] for row in beads if row["status"] == "closed"}
    return {
        row["id"]
        for row in beads
        if (row["issue_type"], row["status"]) == ("task", "open")
        and all(edge["depends_on_id"] in over for edge in row["dependencies"])
    }


def test_it_arrives_whole_and_importing_again_changes_nothing(real_queue, beads, tmp_path):
    path = saved(tmp_path / "issues.jsonl", beads)
    assert real_queue.shell.json("import", path)["added"] == len(beads)
    assert set(real_queue.ready()) == workable(beads, set())

    log = real_queue.records()
    assert real_queue.shell.json("import", path)["unchanged"] == len(beads)
    assert real_queue.records() == log


def test_row_order_does_not_matter(beads, tmp_path):
    forwards, backwards = saved(tmp_path / "a", beads), saved(tmp_path / "b", beads[::-1])
    assert set(read_tickets(backwards)) == set(read_tickets(forwards))


def test_four_importing_processes_complete_every_ticket_that_can_be_exactly_once(
    real_queue, beads, tmp_path
):
    real_queue.set(hold=200)
    path, start = saved(tmp_path / "issues.jsonl", beads), real_queue.shell.start
    workers = [
        start("-c", WORKER, path, program=sys.executable, env={"WARP_AGENT": f"w{n}"})
        for n in range(4)
    ]
    try:
        outputs = [worker.communicate(timeout=120) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [err for _, err in outputs] == [""] * 4

    expected = set()
    while (more := workable(beads, expected)) != expected:
        expected = more
    assert expected > workable(beads, set())
    assert Counter(id for out, _ in outputs for id in out.split()) == Counter(expected)
    assert sum(type(each.event) is facts.Added for each in real_queue.records()) == len(beads)
