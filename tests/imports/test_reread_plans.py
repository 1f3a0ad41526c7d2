"""Plans that warp b78b301 finished, and that today's rules read differently.

`released/reread.jsonl` is its log. It worked each plan of `released/reread` in two folders, and
imported those in `twice` again at the end, which closed their epics.
"""

import shutil
from pathlib import Path

import pytest

from dispatcher.audit import backup
from dispatcher.git.program import Git
from dispatcher.imports.importer import Importer
from dispatcher.imports.rereading import IN_DOUBT

RELEASED = Path(__file__).with_name("released")
NEVER_BOXES = {"Task 3: Raise the ramp", "Hire a crew", "Lay planks"}
NEVER_WORKED = {"Work out fares", "Print receipts", "Phase 3: Paint", "only-criteria"}


@pytest.fixture
def shop(real_queue, tmp_path):
    for folder in ("once", "twice"):
        shutil.copytree(RELEASED / "reread", tmp_path / "shop" / folder)
    Git(tmp_path / "shop")("init")
    with (RELEASED / "reread.jsonl").open("rb") as log:
        backup.restore(real_queue.operator, log)
    return tmp_path / "shop"


def import_(queue, plan):
    return Importer(queue.operator, plan, sleep=lambda _: None).sync().notes


def doubted(queue):
    return {t.id: t.title for t in queue.state.tickets.values() if t.reason == IN_DOUBT}


@pytest.mark.parametrize(
    ("box", "asked"), [("[ ]", NEVER_BOXES | NEVER_WORKED), ("[x]", NEVER_BOXES)]
)
def test_none_of_a_finished_plan_is_done_again(real_queue, shop, box, asked):
    for plan in sorted(shop.glob("*/*.md")) * 2:
        plan.write_text(plan.read_text().replace("[ ]", box))
        notes = import_(real_queue, plan)
        assert real_queue.ready() == [], plan
        assert not any("edited" in note for note in notes), plan
    assert sorted(doubted(real_queue).values()) == sorted([*asked, *asked])


def test_the_user_decides_about_a_task_that_may_have_been_done(real_queue, shop):
    plan = shop / "once" / "own-work.md"
    assert any(IN_DOUBT in note for note in import_(real_queue, plan))
    fares, receipts = doubted(real_queue)
    real_queue.shell.run("close", fares)
    real_queue.shell.run("reopen", receipts)
    assert not any(IN_DOUBT in note for note in import_(real_queue, plan))
    assert real_queue.ready() == [receipts]


def test_new_work_in_such_a_plan_still_runs(real_queue, shop):
    def append(name, text):
        plan = shop / "once" / name
        plan.write_text(plan.read_text() + text)
        import_(real_queue, plan)

    append("labels.md", "- [ ] Buy forks\n")
    append("stories.md", "")
    append("stories.md", "### US-003: Refund a pass\n")
    titles = {real_queue.show(id).title for id in real_queue.ready()}
    assert titles == {"Buy forks", "US-003: Refund a pass"}
