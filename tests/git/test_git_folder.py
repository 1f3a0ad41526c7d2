"""A worktree's own git folder."""

import shutil

from tests.git.project import edit
from tests.landing.checkout import Checkout


def test_it_has_the_name_that_agents_know(project):
    folder = project.start().worktree.folder
    assert Checkout(folder).git("rev-parse", "--absolute-git-dir") == f"{folder}.repo/.git"


def test_work_is_rescued_from_where_earlier_versions_had_it(project):
    work = project.start()
    edit(work, "echo a > a; git add a; git commit -qm A; echo b > b; git stash -uq; echo c > c")
    folder = work.worktree.folder
    work.worktree.git_folder.path.rename(f"{folder}.git")
    shutil.rmtree(folder.with_suffix(".repo"))
    (folder / ".git").write_text(f"gitdir: {folder}.git\n")
    project.kill()

    [rescued] = project.rescue()
    assert project.files(rescued.commit) == ["a", "c", "plan.md"]
    [aside] = [each for each in project.kept_work() if each != rescued]
    assert project.blob(aside.commit, "b") == b"b\n"
    project.git("fsck")
