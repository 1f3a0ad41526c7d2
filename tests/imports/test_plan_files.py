"""Which file is a run's plan, and when it is read."""

import os

import pytest

from dispatcher.git.program import Git
from dispatcher.imports.importer import FIRST_STILL_SECONDS, STILL_SECONDS, Importer
from events.errors import BadInput
from events.values import Filters

PLAN = "- [ ] Mix\n- [ ] Bake\n"
OTHER = "- [ ] Chop\n- [ ] Fry\n"


@pytest.fixture
def queue(real_queue):
    return real_queue


@pytest.fixture
def git(tmp_path):
    """A repository whose branch `old` has another plan, and whose branch `bare` has none."""
    (root := tmp_path / "shop").mkdir()
    alone = {"GIT_CONFIG_GLOBAL": os.devnull}
    git = Git(root, "-c", "user.name=a", "-c", "user.email=a@example.test", variables=alone)
    git("init", "--initial-branch=main")
    for branch, text in {"bare": None, "old": OTHER, "": PLAN}.items():
        if text:
            (root / "plan.md").write_text(text)
        git("add", "--all")
        git("commit", "--allow-empty", "--message=Plan")
        if branch:
            git("branch", branch)
    return git


def importer_of(queue, path, sleep=lambda _: None):
    return Importer(queue.operator, path, sleep=sleep)


def ready(queue):
    return sorted(queue.ready())


def test_a_file_is_read_only_once_it_stands_still(queue, tmp_path):
    def sleep(seconds):
        slept.append(seconds)
        if pieces:
            path.write_text(pieces.pop(0))

    (path := tmp_path / "plan.md").write_text("- [ ] Mi")
    slept, pieces = [], [PLAN]
    importer = importer_of(queue, path, sleep)
    importer.sync()
    assert (ready(queue), max(slept) <= FIRST_STILL_SECONDS) == (["bake", "mix"], True)

    log, pieces = queue.records(), ["- [ ] Mix\n", PLAN + "- [ ] Sell\n"]
    path.unlink()
    for _ in range(2):
        importer.sync()
        assert (importer.unsettled, queue.records()) == (True, log)
    assert (importer.sync().added, importer.unsettled) == (1, False)
    assert FIRST_STILL_SECONDS < max(slept) <= STILL_SECONDS

    slept.clear()
    importer.sync()
    os.utime(path, (0, 0))
    importer_of(queue, path, sleep).sync()
    assert slept == []


def test_a_first_import_gives_up_on_a_file_that_never_stands_still(queue, tmp_path):
    (path := tmp_path / "plan.md").write_text(PLAN)
    with pytest.raises(BadInput, match="keeps changing"):
        importer_of(queue, path, lambda _: path.write_text(path.read_text() + "\n")).sync()


@pytest.mark.parametrize("words", [["old"], ["bare"], ["--detach", "old"]], ids=" ".join)
def test_checking_out_another_branch_does_not_change_the_plan(queue, git, words):
    importer = importer_of(queue, path := git.folder / "plan.md")
    importer.sync()
    log = queue.records()
    git("checkout", *words)
    (note,) = importer.sync().notes + importer.sync().notes
    assert "The plan stays as it was" in note
    assert (queue.records(), importer.unsettled) == (log, False)
    git("checkout", "main")
    path.write_text(PLAN + "- [ ] Sell\n")
    importer.sync()
    assert ready(queue) == ["bake", "mix", "sell"]


@pytest.mark.parametrize("words", [["-b", "today"], ["--detach"]], ids=" ".join)
def test_edits_are_followed_on_a_branch_that_had_the_same_plan(queue, git, words):
    importer = importer_of(queue, path := git.folder / "plan.md")
    importer.sync()
    git("checkout", *words)
    for title in ("Sell", "Sweep"):
        path.write_text(f"{path.read_text()}- [ ] {title}\n")
        assert importer.sync().added == 1
        git("commit", "--all", "--message=More")
    git("checkout", "main")
    importer.sync()
    assert ready(queue) == ["bake", "mix", "sell", "sweep"]


@pytest.mark.parametrize("first", ["shop", "stall"])
def test_another_worktrees_plan_of_the_same_path_is_refused(queue, git, tmp_path, first):
    git("worktree", "add", str(tmp_path / "stall"), "old")
    (second,) = {"shop", "stall"} - {first}
    importer_of(queue, tmp_path / first / "plan.md").sync()
    log = queue.records()
    with pytest.raises(BadInput, match=f"{first}/plan.md") as refusal:
        importer_of(queue, tmp_path / second / "plan.md").sync()
    assert ("--queue" in refusal.value.hint, queue.records()) == (True, log)


def test_a_plan_can_go_on_in_another_worktree(queue, git, tmp_path):
    git("worktree", "add", "-b", "today", str(stall := tmp_path / "stall"))
    importer_of(queue, git.folder / "plan.md").sync()
    assert importer_of(queue, stall / "plan.md").sync().unchanged == 2
    (stall / "plan.md").write_text(PLAN + "- [ ] Sell\n")
    assert importer_of(queue, stall / "plan.md").sync().added == 1

    (stall / "plan.md").unlink()
    with pytest.raises(BadInput, match="stall"):
        importer_of(queue, git.folder / "plan.md").sync()
    git("worktree", "remove", "--force", str(stall))
    importer_of(queue, git.folder / "plan.md").sync()
    assert ready(queue) == ["bake", "mix"]


def test_a_file_that_is_only_in_another_worktree_is_not_gone(queue, git, tmp_path):
    git("worktree", "add", str(stall := tmp_path / "stall"), "bare")
    (stall / "todo.md").write_text(PLAN)
    importer_of(queue, git.folder / "plan.md").sync()
    assert importer_of(queue, stall / "todo.md").sync().added == 2


def test_each_file_is_a_plan_of_its_own_and_a_piped_export_is_none(real_queue, git):
    def offered(importer):
        filters = Filters(plans=importer.plans)
        tickets = real_queue.state.tickets.values()
        return sorted(ticket.id for ticket in tickets if filters.admit_plan(ticket.plan))

    (git.folder / "monday.csv").write_text("id,title\na,Dust\nb,Mop\n")
    (git.folder / "tuesday.csv").write_text("id,title\nb,Mop\nc,Lock\n")
    names = ["plan.md", "monday.csv", "tuesday.csv"]
    importers = [importer_of(real_queue, git.folder / name) for name in names]
    assert [each.sync().updated for each in importers] == [0, 0, 0]
    real_queue.shell.json("import", input="id,title\nz,Shop\n")
    assert [each.plans for each in importers] == [(name,) for name in names]
    assert list(map(offered, importers)) == [["bake", "mix", "z"], ["a", "z"], ["b", "c", "z"]]
