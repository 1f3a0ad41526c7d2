"""The `pre-push` hook, and Git LFS, which uploads through it."""

import subprocess

import pytest

from dispatcher.git.branches import branch_named
from dispatcher.git.repository import Repository
from tests.git.project import edit, finish


@pytest.fixture
def remote(project, tmp_path):
    made = project.clone(tmp_path / "remote.git", "--bare")
    project.git("remote", "add", "origin", made.folder.as_uri())
    return made


def run(hook, work):
    return subprocess.run(hook.words, input=hook.stdin, cwd=work.worktree.folder).returncode


def test_the_hook_judges_the_commit_and_is_told_what_git_would_tell_it(project, remote, tmp_path):
    told = tmp_path / "told"
    branch = branch_named(Repository(project.folder), "origin/night")
    work = project.start()
    edit(work, {"f": b"good"})
    finish(work)
    commit = work.stack_on(work.base)
    assert branch.pre_push(None, commit) is None

    project.hook("pre-push", f'{{ echo "$@"; cat; }} > {told}; grep -q good f')
    project.write({"f": "the user's edit"})
    project.git("push", "origin", f"{commit}:refs/heads/night", check=False)
    by_git = told.read_text()
    told.unlink()
    hook = branch.pre_push(None, commit)
    assert (run(hook, work), told.read_text()) == (0, by_git)
    branch.move(None, commit, hook_has_run=True)
    assert remote.git("rev-parse", "night") == commit
    edit(work, {"f": b"bad"})
    assert run(hook, work) == 1


@pytest.mark.parametrize("then", ["true", "git add --all; git commit -qm Mine", "git stash -uq"])
def test_lfs_files_are_checked_whole_and_uploaded(project, remote, then):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    tip = project.advance({"old.bin": b"old"})
    project.git("push", "origin", "main")
    branch = branch_named(Repository(project.folder), "origin/main")
    work = project.start()
    edit(
        work, f"rm old.bin; git checkout -q old.bin; {{ cat old.bin; echo new; }} > new.bin; {then}"
    )
    assert len(list(project.folder.glob(".git/lfs/objects/*/*/*"))) == 1
    finish(work)
    commit = work.stack_on(tip)
    assert project.files(commit) == [".gitattributes", "new.bin", "old.bin", "plan.md"]
    assert project.blob(commit, "new.bin").startswith(b"version https://git-lfs")
    assert (work.worktree.folder / "new.bin").read_bytes() == b"oldnew\n"

    assert run(branch.pre_push(tip, commit), work) == 0
    branch.move(tip, commit, hook_has_run=True)
    uploaded = {each.read_bytes() for each in remote.folder.glob("lfs/objects/*/*/*")}
    assert uploaded == {b"old", b"oldnew\n"}


def test_lfs_files_that_setup_fetched_stay_whole(project):
    project.git("lfs", "install", "--local", "--skip-smudge")
    project.git("lfs", "track", "*.bin")
    project.advance({"old.bin": b"old"})
    project.git("remote", "add", "origin", project.folder.as_uri())
    work = project.start()
    edit(work, "grep -q sha256 old.bin; git lfs pull; touch -t 203701010000 old.bin")
    work.worktree.after_setup(work.worktree.git("write-tree"))
    edit(work, {"new": b""})
    finish(work)
    assert (work.check_out(work.commit) / "old.bin").read_bytes() == b"old"


def test_the_hook_is_not_told_the_remotes_password(project):
    project.git("remote", "add", "origin", "https://me:dummy-token@example.invalid/shop.git")
    project.hook("pre-push", "true")
    branch = branch_named(Repository(project.folder), "origin/night")

    hook = branch.pre_push(None, project.git("rev-parse", "HEAD"))

    assert hook.words[-2:] == ["origin", "https://example.invalid/shop.git"]
