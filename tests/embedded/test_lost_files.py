"""A store that has lost some of Redis's files is refused, and never opened empty."""

import shutil
import subprocess

import pytest

from dispatcher.embedded import datafiles
from dispatcher.embedded.folder import Folder
from dispatcher.embedded.server import EmbeddedServer
from events.errors import Unreachable
from events.keys import Keys
from tests.embedded.processes import folder_of, titles
from tests.harness import eventually

BASE, INCREMENT = "appendonly.aof.2.base.rdb", "appendonly.aof.2.incr.aof"
LINES = [f"file {BASE} seq 2 type b\n", f"file {INCREMENT} seq 2 type i\n"]


def test_a_lost_manifest_is_refused_with_the_command_that_writes_it_again(embedded):
    folder = folder_of(embedded)
    embedded.run("add", "Compacted")
    with EmbeddedServer(folder).connect() as redis:
        redis.bgrewriteaof()
    eventually(lambda: not list(folder.data.glob("*.1.*")))
    embedded.run("add", "Appended")
    embedded.run("stop")
    folder.manifest.unlink()

    for words in (["list"], ["add", "Lost"]):
        failure = embedded.json(*words, expect=5)
        assert failure["error"] == "store_damaged"
    assert not folder.manifest.exists()
    subprocess.run(failure["hint"].split("`")[1], shell=True, check=True)
    assert titles(embedded) == ["Compacted", "Appended"]


def test_a_lost_socket_is_not_waited_for_without_end(embedded, monkeypatch):
    folder = folder_of(embedded)
    embedded.run("add", "Kept")
    folder.socket().unlink()
    monkeypatch.setattr("dispatcher.embedded.server._SOCKET_PATIENCE", 0)

    with pytest.raises(Unreachable, match=r"its socket .* is gone") as refusal:
        EmbeddedServer(folder).revive(Keys("default"))

    embedded.run(*refusal.value.hint.split("`")[1].split()[1:])
    assert titles(embedded) == ["Kept"]


def test_the_single_file_of_an_older_redis_is_no_loss(embedded):
    folder = folder_of(embedded)
    embedded.run("add", "Old")
    embedded.run("stop")
    (folder.data / "appendonly.aof.1.incr.aof").rename(folder.path / "appendonly.aof")
    shutil.rmtree(folder.data)
    for _ in range(2):
        assert titles(embedded) == ["Old"]
        embedded.run("stop")


@pytest.fixture
def used(tmp_path):
    folder = Folder(tmp_path)
    folder.create()
    folder.projector_lock("default").touch()
    folder.manifest.write_text("".join(LINES))
    for name in (BASE, INCREMENT):
        (folder.data / name).write_text("data")
    return folder


LOSSES = {
    "an empty manifest": lambda folder: folder.manifest.write_text(""),
    "its first line": lambda folder: folder.manifest.write_text(LINES[1]),
    "its last line": lambda folder: folder.manifest.write_text(LINES[0]),
    "the base": lambda folder: (folder.data / BASE).unlink(),
    "the increment": lambda folder: (folder.data / INCREMENT).unlink(),
    "the folder": lambda folder: shutil.rmtree(folder.data),
    "an old manifest": lambda folder: (folder.data / "appendonly.aof.3.incr.aof").write_text("x"),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_every_other_loss_is_refused_too(used, loss):
    LOSSES[loss](used)
    with pytest.raises(Unreachable) as refused:
        datafiles.check_whole(used)
    assert refused.value.code == "store_damaged"


def test_what_an_interrupted_compaction_leaves_is_no_loss(used):
    (used.data / "appendonly.aof.1.incr.aof").write_text("replaced, and not yet deleted")
    (used.data / "appendonly.aof.3.incr.aof").touch()
    (used.data / "appendonly.aof.3.base.rdb").write_text("finished, and not yet listed")
    used.manifest.write_text("".join(["file appendonly.aof.1.base.rdb seq 1 type h\n", *LINES]))
    assert datafiles.check_whole(used) is None
