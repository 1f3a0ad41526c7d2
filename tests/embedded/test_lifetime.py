import os
import shutil
import signal
import subprocess
from itertools import pairwise

import pytest

from dispatcher import Client
from dispatcher.embedded import server as embedded_server
from events.keys import Keys
from tests.embedded.processes import await_exit, folder_of, is_alive, kill, pids, titles
from tests.harness import eventually

RESTLESS = {"WARP_IDLE_EXIT": "500ms"}


def test_an_idle_store_exits_and_the_next_command_starts_it(embedded):
    await_exit(*filter(None, pids(embedded, env=RESTLESS).values()))
    assert "idle" in folder_of(embedded).projector_log("default").read_text()
    embedded.run("add", "After")


def test_a_redis_whose_projector_was_killed_exits_when_it_is_idle(embedded):
    embedded.run("add", "Long", "--id", "t", env={"WARP_IDLE_EXIT": "2s"})
    embedded.run("claim", "t", "--agent", "ada", env={"WARP_IDLE_EXIT": "2s"})
    running = pids(embedded)
    kill(running["projector"])
    await_exit(running["redis"])
    assert titles(embedded) == ["Long"]


def test_a_claim_in_one_queue_keeps_redis_when_another_queue_goes_idle(embedded):
    embedded.run("add", "Long", "--id", "t", env={"WARP_IDLE_EXIT": "3s"})
    embedded.run("claim", "t", "--agent", "ada", env={"WARP_IDLE_EXIT": "3s"})
    busy = pids(embedded)
    other = {"WARP_IDLE_EXIT": "3s", "WARP_QUEUE": "idle"}
    embedded.run("add", "Short", env=other)
    await_exit(pids(embedded, env=other)["projector"])
    assert all(map(is_alive, busy.values()))


def test_a_request_that_meets_the_exit_is_sent_again_and_acts_once(embedded, monkeypatch):
    monkeypatch.setenv("WARP_DIR", embedded.env["WARP_DIR"])
    with Client() as client:
        client.add("Before")
        leaving = pids(embedded)
        os.kill(leaving["projector"], signal.SIGTERM)  # the way out that an idle one takes
        client.add("Meanwhile")
        await_exit(leaving["projector"])
        client.add("After")
    assert titles(embedded) == ["Before", "Meanwhile", "After"]


def test_an_idle_time_that_cannot_be_read_starts_nothing(embedded):
    assert "WARP_IDLE_EXIT" in embedded.run("list", env={"WARP_IDLE_EXIT": "soon"}, expect=2).stderr
    assert embedded.json("stop") == {"stopped": False}


@pytest.mark.parametrize("projector_killed", [False, True])
def test_orphan_daemon(embedded, projector_killed):
    running = pids(embedded)
    if projector_killed:
        kill(running["projector"])
    shutil.rmtree(folder_of(embedded).path)
    await_exit(*running.values())
    marker = str(folder_of(embedded).marker).encode()
    eventually(lambda: marker not in subprocess.check_output(["ps", "-Aww", "-o", "args="]))


def test_serve_stands_by_and_takes_over_from_the_embedded_projector(embedded):
    embedded.run("add", "Before")
    first = pids(embedded)
    with embedded.start("serve") as standby:
        try:
            assert "standing by" in standby.stderr.readline()
            kill(first["projector"])
            assert "leading" in standby.stderr.readline()
            embedded.run("add", "After")
            assert embedded.json("status")["projector"]["pid"] == standby.pid

            kill(first["redis"])
            assert titles(embedded) == ["Before", "After"]
            assert standby.poll() is None
            embedded.run("stop")
            assert standby.wait(20) == 0
        finally:
            standby.kill()


@pytest.mark.parametrize(("version", "replaces"), [("99.0.0", True), ("0.0.1", False)])
def test_only_a_newer_warp_replaces_the_projector_and_only_once(embedded, version, replaces):
    """This process poses as another version; the projectors that it starts are the real one."""
    embedded.run("add", "Before")
    before = pids(embedded)
    server = embedded_server.EmbeddedServer(folder_of(embedded), version)
    assert server.revive(Keys("default"))
    after = pids(embedded)
    assert server.revive(Keys("default"))
    assert pids(embedded) == after
    assert after["redis"] == before["redis"]
    assert (after["projector"] != before["projector"]) == replaces
    assert is_alive(before["projector"]) != replaces


def test_versions_are_ordered_by_number():
    versions = ["0.9.0", "0.10.0rc1", "0.10.0rc2", "0.10.0", "0.10.0.post1", "1.0.0"]
    assert all(a < b for a, b in pairwise(map(embedded_server._order, versions)))
