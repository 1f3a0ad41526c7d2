"""A night that commit b78b301 left half done goes on, with nothing lost or done twice.

That release wrote what is in night-b78b301/: its log, the repository's history, and the files
of its worktrees, with the paths changed. Each agent added the line `old` to its ticket's file.

    landed       is on the branch
    asked        asked a question
    deferred     met a usage limit
    mending      met one in a repair
    finished     was interrupted in its check
    interrupted  was interrupted in a repair
    killed       still has its claim and its worktree, since its run had kill -9
"""

import json
import string
import subprocess
from pathlib import Path

import pytest

from dispatcher.files import file_name
from tests.harness import Shell
from tests.landing.checkout import ISOLATED, Checkout

FOLDER = Path(__file__).with_name("night-b78b301")
AGENT = 'echo $WARP_TICKET $WARP_REPAIR >> "$HERE/seen"; rm -f wrong; echo new >> $WARP_TICKET.txt'


@pytest.fixture
def repo(tmp_path):
    (repo := Checkout(tmp_path / "shop")).folder.mkdir()
    repo.git("init", "--initial-branch=main")
    repo.introduce()
    with (FOLDER / "history.fast-export").open() as history:
        subprocess.run(
            ["git", "fast-import", "--quiet"], cwd=repo.folder, stdin=history, check=True
        )
    repo.git("reset", "--hard")

    common = repo.folder / ".git"
    pool = tmp_path / "state/warp/worktrees" / file_name("shop", str(common))
    workspace = common / "warp/runs/default.37a8eec1ce19"
    places = {"POOL": pool, "PROJECT": repo.folder, "WORKSPACE": workspace}
    files = json.loads((FOLDER / "worktrees.json").read_text())
    Checkout(pool).write(
        {name: string.Template(it).substitute(places) for name, it in files.items()}
    )
    (pool / "repository").symlink_to(common)
    (pool / "0.git/refs").mkdir()
    Checkout(pool / "0").git("read-tree", "HEAD")
    return repo


@pytest.fixture
def shell(tmp_path, repo):
    shell = Shell(ISOLATED | {"XDG_STATE_HOME": tmp_path / "state", "HERE": tmp_path}, repo.folder)
    shell.run("init")
    shell.run("restore", FOLDER / "export.jsonl")
    yield shell
    shell.run("stop", expect=None)


def test_it_goes_on(tmp_path, repo, shell):
    assert shell.json("show", "asked")["attempts"][0]["question"] == "Red or blue?"
    shell.run("reopen", "asked", "--note", "Blue.")

    landing = ("--land", "night", "--verify", "test ! -e wrong")
    shell.run("run", "--until-empty", *landing, "--", "sh", "-c", AGENT)

    starts = sorted((tmp_path / "seen").read_text().splitlines())
    assert starts == ["asked", "deferred", "interrupted", "killed", "mending verify"]
    assert {each: repo.read(f"{each}.txt").split() for each in repo.landed()} == {
        "landed": ["old"],
        "asked": ["old", "new"],
        "deferred": ["old", "new"],
        "mending": ["old", "old", "new"],
        "finished": ["old"],
        "interrupted": ["new"],
        "killed": ["new"],
    }
    assert len(repo.landed()) == 7
    # Work that was cut off in mid-thought is kept for a person, and not built on.
    interrupted, killed = repo.kept()
    assert repo.read("interrupted.txt", interrupted).split() == ["old", "old"]
    assert repo.read("killed.txt", killed) == "old"
    assert shell.json("drift")["findings"] == []
