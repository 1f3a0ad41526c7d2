"""No two versions of a file are read with the same time, however quickly they follow each other."""

import pytest

from dispatcher.git import trees
from tests.git.project import edit, finish


def second_of(work, name="code"):
    return int((work.worktree.folder / name).stat().st_mtime)


def read(work):
    """As a command would, which keeps what it makes of the file under this time."""
    work.worktree.fresh.timestamps.before_command()
    return second_of(work)


def test_each_version_that_is_checked_has_a_second_of_its_own(project):
    commits = [project.advance({"code": f"{number}\n".encode()}) for number in range(3)]
    work = project.start()
    seconds = [read(work)]
    for commit in commits:
        work.worktree.reset(commit)
        seconds.append(read(work))
    trees.check_out_edited(
        work.worktree, commit, {"code": trees.Rewritten("100644", b"x\n")}, commit
    )
    seconds.append(read(work))
    work.worktree.reset(commit, work.worktree.repository.refs())  # which forgets that commit
    edit(work, {"code": b"y\n"})
    finish(work)
    seconds.append(read(work))
    work.vacate()
    project.kill()
    seconds.append(read(project.start()))
    assert seconds == sorted(set(seconds))


@pytest.mark.parametrize("name", ["code", "new"])
@pytest.mark.parametrize("then", [":", "git add --all", "git add --all; git commit -qm Mine"])
def test_a_version_that_only_the_agent_ran_passes_for_no_other(project, name, then):
    project.advance({"code": b"0\n"})
    work = project.start()
    edit(work, {name: b"1\n"})
    as_it_ran = second_of(work, name)
    edit(work, f"echo 2 > {name}; {then}")
    finish(work)
    work.stack_on(project.advance({"other": b""}))
    assert second_of(work, name) > as_it_ran


def test_files_that_have_not_changed_keep_their_time(project):
    project.advance({"code": b"0\n", "other": b"0\n"})
    work = project.start()
    before = read(work)
    edit(work, {"other": b"1\n", ".gitattributes": b"* text\n"})
    finish(work)
    assert read(work) == before
