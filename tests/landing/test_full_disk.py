"""A run whose worktrees are on a small disk, which really fills."""

import subprocess

import pytest

from tests.landing.night import LOG, WRITE, once

FILL = 'cat /dev/zero > "$XDG_STATE_HOME/filler" 2> /dev/null'
# Only the run and this script see the disk. It makes room once the run has said that it waits.
ON_A_SMALL_DISK = """
mount -t tmpfs -o size=4m tmpfs "$XDG_STATE_HOME" || exit
"$@" 2> "$HERE/told" & run=$!
until grep -qE 'waits|until there is room' "$HERE/told" || ! kill -0 $run; do sleep 0.1; done
rm "$XDG_STATE_HOME/filler"
wait $run
"""


@pytest.mark.parametrize(
    ("agent", "check", "starts"),
    [
        (f"{WRITE}; ! {once('fill')} || {FILL}; true", "true", ["a", "b"]),
        (WRITE, f"[ -e a.txt ] && {once('fill')} && {FILL}; echo > built", ["a", "b"]),
        (WRITE, f"[ -e a.txt ] && {once('fill')} && {FILL}; true", ["a", "b"]),
        (f"! {once('fill')} || {FILL}; {WRITE}", "true", ["a", "a", "b"]),
    ],
    ids=["finished work", "a check", "between tickets", "an agent"],
)
def test_the_run_waits_for_room_and_counts_no_failure(night, repo, agent, check, starts):
    (night.folder / "state").mkdir()
    unshared = ["unshare", "--map-root-user", "--mount"]
    mounting = ["env", *unshared, "mount", "-t", "tmpfs", "tmpfs", night.folder / "state"]
    if subprocess.run(mounting, capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    night.add("a", "b")
    run = [night.shell.programs / "warp", "run", "--until-empty", "--land", "night"]
    run += ["--verify", check, "--", "sh", "-c", f"{LOG}; {agent}"]

    ended = subprocess.run(
        [*unshared, "sh", "-c", ON_A_SMALL_DISK, "sh", *run], capture_output=True
    )

    assert ended.returncode == 0, (ended, night.lines("told"))
    assert "failed" not in night.outcomes("a") + night.outcomes("b")
    assert sorted(night.lines()) == starts
    assert sorted(repo.landed()) == ["a", "b"]
