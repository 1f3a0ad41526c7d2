"""`released/finished.jsonl` is the log of warp b78b301, having finished all of `released/plans`."""

import shutil
from pathlib import Path

from dispatcher.audit import backup
from dispatcher.git.program import Git
from dispatcher.imports.importer import Importer
from events import facts

RELEASED = Path(__file__).with_name("released")
PLANS = ["plan.md", "steps.md", "kiro/tasks.md", "spec/tasks.md"]
PLANS += ["tasks.json", "prd.json", "backlog", "chores.csv"]


def test_what_the_last_release_finished_is_not_done_again(real_queue, tmp_path):
    shutil.copytree(RELEASED / "plans", root := tmp_path / "shop")
    Git(root)("init")
    with (RELEASED / "finished.jsonl").open("rb") as log:
        backup.restore(real_queue.operator, log)

    for plan in PLANS * 2:
        Importer(real_queue.operator, root / plan, sleep=lambda _: None).sync()
        assert real_queue.ready() == []
    assert not any(type(each.event) is facts.PlanRemarked for each in real_queue.records())

    with (root / "plan.md").open("a") as plan:
        plan.write("- [ ] Box the buns\n")
    Importer(real_queue.operator, root / "plan.md", sleep=lambda _: None).sync()
    assert real_queue.ready() == ["box-the-buns"]
