import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from dispatcher.embedded.folder import Folder
from dispatcher.embedded.program import install_command
from dispatcher.embedded.server import EmbeddedServer
from events.errors import BadInput
from tests.embedded.processes import folder_of, titles
from tests.harness import BIN, Shell, eventually

NOBODY = 65534


@pytest.fixture
def project(tmp_path):
    """Makes a shell in a folder, with a store that is stopped afterwards."""
    shells = []

    def initialised(path, **variables):
        path.mkdir(parents=True, exist_ok=True)
        shells.append(shell := Shell({"GIT_CEILING_DIRECTORIES": str(tmp_path), **variables}, path))
        shell.store = Path(shell.json("init")["dir"])
        return shell

    yield initialised
    for shell in shells:
        shell.run("stop")


def git(where, words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, *words.split()]
    return subprocess.run(command, cwd=where, check=True, capture_output=True, text=True).stdout


def test_worktrees_share_a_store_that_git_clean_spares(project, tmp_path):
    git(tmp_path, "init main")
    git(tmp_path / "main", "commit --allow-empty -m start")
    git(tmp_path / "main", "worktree add ../other")
    shell = project(tmp_path / "main")
    shell.run("add", "Shared")
    git(tmp_path / "main", "clean -xfd")
    (tmp_path / "other" / "src").mkdir()
    assert titles(shell, cwd=tmp_path / "other" / "src") == ["Shared"]


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("where", [{}, {"WARP_DIR": "state/[the] store"}], ids=["usual", "named"])
def test_a_store_older_than_its_repository_survives_git_clean(project, tmp_path, where, stopped):
    shell = project(tmp_path / "app", **where)
    shell.run("add", "Before")
    if stopped:
        shell.run("stop")
    git(shell.cwd, "init")
    assert git(shell.cwd, "status --porcelain") == ""
    git(shell.cwd, "clean -xfd")
    shell.run("add", "After")
    git(shell.cwd, "clean -xfd")
    git(shell.cwd, "add --all")
    assert git(shell.cwd, "status --porcelain") == ""
    assert titles(shell) == ["Before", "After"]
    assert shell.json("drift")["findings"] == []


def test_git_add_works_once_git_clean_has_stopped_a_store_older_than_the_repository(
    project, tmp_path
):
    shell = project(tmp_path / "app")
    shell.run("add", "Before")
    git(shell.cwd, "init")
    git(shell.cwd, "clean -xfd")
    eventually(lambda: git(shell.cwd, "status --porcelain") == "")
    git(shell.cwd, "add --all")
    assert (git(shell.cwd, "ls-files"), titles(shell)) == ("", ["Before"])


def test_a_store_is_found_from_subfolders_however_deep_it_lies(project, tmp_path):
    top = tmp_path / ("a deep földer, 100% " * 8) / "user@host?#"
    shell = project(top)
    assert shell.store == top / ".warp"
    (top / "src" / "lib").mkdir(parents=True)
    shell.run("add", "Found", cwd=top / "src" / "lib")
    assert titles(shell) == ["Found"]
    assert stat.S_IMODE(Folder(shell.store).socket().parent.stat().st_mode) == 0o700


def test_a_folder_with_other_content_is_left_as_it_is(project, tmp_path):
    theirs = tmp_path / "it's mine @ 100%"
    theirs.mkdir(mode=0o755)
    files = {name: f"My {name}" for name in ("store", "dump.rdb", "redis.log", ".gitignore")}
    for name, text in files.items():
        (theirs / name).write_text(text)
    mode = theirs.stat().st_mode
    Shell({"WARP_DIR": str(theirs)}).run("list", expect=2)

    shell = project(tmp_path, WARP_DIR=str(theirs))
    shell.run("add", "Harmless")
    assert shell.store == theirs / ".warp"
    assert {each.name: each.read_text() for each in theirs.iterdir() if each.is_file()} == files
    assert theirs.stat().st_mode == mode


def test_a_store_is_private_and_has_no_port_even_after_a_careless_copy(embedded):
    folder = folder_of(embedded)
    folder.path.chmod(0o777)
    embedded.run("add", "Private")
    for path in (folder.path, folder.socket()):
        assert stat.S_IMODE(path.stat().st_mode) == 0o700
    with EmbeddedServer(folder).connect() as redis:
        assert redis.info()["tcp_port"] == 0


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as another user")
def test_another_user_cannot_reach_a_store():
    with tempfile.TemporaryDirectory(prefix="warp-") as public:
        os.chmod(public, 0o755)
        shell = Shell({}, public)
        folder = Folder(Path(shell.json("init")["dir"]))
        try:
            shell.run("add", "Private")
            ping = [shutil.which("redis-cli"), "-s", folder.socket(), "PING"]
            assert subprocess.run(ping, capture_output=True).stdout == b"PONG\n"
            tried = subprocess.run(ping, user=NOBODY, group=NOBODY, capture_output=True)
            assert b"Permission denied" in tried.stderr
        finally:
            shell.run("stop")


def test_a_store_that_another_user_planted_is_refused(project, tmp_path, monkeypatch):
    monkeypatch.setenv("WARP_DIR", str(project(tmp_path / "app").store))
    monkeypatch.setattr(os, "getuid", lambda: NOBODY + 1)
    with pytest.raises(BadInput, match="belongs to another user"):
        Folder.find()


def test_without_redis_server_the_error_says_how_to_install_it(embedded):
    for command in ("init", "list"):
        failure = embedded.json(command, env={"PATH": str(BIN)}, expect=5)
        assert failure["error"] == "redis_missing"
        assert install_command() in failure["hint"]


def test_a_named_server_is_never_replaced_by_the_embedded_one(embedded, tmp_path):
    absent = {"WARP_REDIS_URL": f"unix://:hunter2@{tmp_path}/none"}
    for command in ("ready", "status", "serve"):
        assert "hunter2" not in embedded.run(command, env=absent, expect=5).stderr
    assert (
        embedded.json("ready", env={"WARP_REDIS_URL": "nonsense"}, expect=2)["error"] == "bad_url"
    )
    assert embedded.json("stop") == {"stopped": False}
