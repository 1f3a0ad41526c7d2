"""Each step meets a disk that is really full, at one point after another, and is called again."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dispatcher.git.program import Obstructed
from tests.git.project import Project, edit
from tests.landing.checkout import ISOLATED

MOUNT = 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"'
PAGE = 4096


@pytest.mark.parametrize("holding", ["worktrees", "repository"])
def test_nothing_is_lost(tmp_path, holding):
    disk = tmp_path / holding
    disk.mkdir()
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, disk]
    if subprocess.run(["env", *on_small_disk, "true"], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    env = os.environ | ISOLATED | {"XDG_STATE_HOME": str(tmp_path / "worktrees")}
    subprocess.run([*on_small_disk, sys.executable, "-m", __name__, disk], env=env, check=True)


def land_a_ticket(disk):
    causes = []

    def with_ever_more_room(step, *arguments):
        filler = disk / "filler"
        for pages in range(200):
            with contextlib.suppress(OSError):
                filler.write_bytes(bytes(4 * 1024 * 1024))
            os.truncate(filler, filler.stat().st_size - pages * PAGE)
            try:
                return step(*arguments)
            except Obstructed as cause:
                causes.append(str(cause))
            finally:
                filler.unlink()
        raise AssertionError(causes[-1])

    project = Project(disk.parent / "repository/project")
    project.advance({"log": b"a\n", "binary": b"\0"})
    work = project.start()
    edit(work, "echo ticket | tee -a log binary plan.md > new; git add -A; git commit -qm Mine")
    staged = with_ever_more_room(work.stage, True)
    assert (staged.messages, len(staged.plan_edits)) == (["Mine\n"], 1)
    tip = project.advance({"binary": b"\0tip"})
    for _ in range(2):
        assert with_ever_more_room(work.put_on, tip) == ["binary"]
    edit(work, "git show :2:binary :3:binary > binary")
    assert with_ever_more_room(work.stage, True).conflicts == []
    with_ever_more_room(work.commit_without_hooks, work.message("The ticket", ""))
    commit = with_ever_more_room(work.stack_on, project.advance({"log": b"a\ntip\n"}), True)
    with_ever_more_room(work.check_out, tip)
    with_ever_more_room(work.clear_away, [])

    files = [project.blob(commit, name) for name in ("log", "binary", "new", "plan.md")]
    assert files == [b"a\ntip\nticket\n", b"\0tip\0ticket\n", b"ticket\n", b"- [ ] One\n"]
    assert [each.finished for each in project.kept_work()] == [True]
    project.git("fsck")
    assert {cause.partition(":")[0] for cause in causes} == {"the disk is full"}


if __name__ == "__main__":
    land_a_ticket(Path(sys.argv[1]))
