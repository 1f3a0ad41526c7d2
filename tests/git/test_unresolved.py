"""A conflict lasts until the agent has dealt with it, and the ticket's side with it."""

import pytest

from tests.git.project import edit, finish

LONG = b"".join(b"line %d\n" % number for number in range(20))
BINARY = {"f": b"\0base"}, {"f": b"\0ticket"}, {"f": b"\0tip"}
KINDS = {
    "binary": BINARY,
    "both add a binary": ({"other": b""}, *BINARY[1:]),
    "text": ({"f": b"base\n"}, {"f": b"ticket\n"}, {"f": b"tip\n"}),
    "the tip deletes": ({"f": b"base\n"}, {"f": b"ticket\n"}, {"f": None}),
    "the ticket deletes": ({"f": b"base\n"}, {"f": None}, {"f": b"tip\n"}),
    "renamed and deleted": ({"f": LONG}, "mv f g", "rm f"),
    "deleted and renamed": ({"f": LONG}, "rm f", "mv f g"),
    "renamed twice": ({"f": LONG}, "mv f g", "mv f h"),
    "a folder for a file": ({"other": b""}, {"f/in": b"ticket\n"}, {"f": b"tip\n"}),
    "a file for a folder": ({"other": b""}, {"f": b"ticket\n"}, {"f/in": b"tip\n"}),
    "links": ("ln -s a f", "ln -sf b f", "ln -sf c f"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_outlasts_neglect_a_second_repair_and_a_kill(project, kind):
    work, tip = project.race(*KINDS[kind])
    conflicts = work.put_on(tip)
    staged = work.stage(take_aside=True)
    assert (staged.conflicts, staged.is_empty) == (conflicts, False)
    assert work.put_on(project.advance({"later": b""})) == conflicts != []
    edit(work, "echo more > more; git add --all; git commit -qm Resolved")
    assert work.stage(take_aside=True).conflicts == conflicts
    project.kill()
    [kept] = project.rescue()
    later = project.start()
    assert later.go_on_from(kept.commit) == later.stage(take_aside=True).conflicts == conflicts
    assert (later.worktree.folder / "more").exists()


def test_the_tickets_side_is_in_the_kept_work_and_in_the_next_agents_reach(project):
    work, tip = project.race(*BINARY)
    work.put_on(tip)
    edit(work, "cp f copy; mv copy f; git add f")
    work.save()
    assert project.blob(work.occupant.ref, "f") == b"\0ticket"
    later = project.start()
    later.go_on_from(work.commit)
    edit(later, "git show :2:f :3:f > f")
    finish(later)
    assert project.blob(later.stack_on(tip), "f") == b"\0tip\0ticket"


def test_deleting_the_file_resolves_it_for_good(project):
    work, tip = project.race(*KINDS["the tip deletes"])
    work.put_on(tip)
    edit(work, {"f": None, "new": b""})
    assert work.put_on(tip) == []
    finish(work)
    assert project.files(work.stack_on(tip)) == ["new", "plan.md"]


@pytest.mark.parametrize(("kind", "left"), [("binary", []), ("text", ["f"])])
def test_the_agent_may_say_that_a_file_without_markers_is_right(project, kind, left):
    work, tip = project.race(*KINDS[kind])
    work.put_on(tip)
    assert work.stage(take_aside=True, as_they_stand=["f"]).conflicts == left
    assert work.put_on(tip) == []
