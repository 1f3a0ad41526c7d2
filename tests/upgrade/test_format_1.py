"""What was stored with the first release opens whole, and goes on working."""

import fcntl
import os
import subprocess

import pytest

from dispatcher import WarpError, __version__, locks
from dispatcher.embedded.server import EmbeddedServer
from events import requests
from events.keys import Keys
from tests.embedded.processes import folder_of
from tests.upgrade import release

KEYS = Keys("default")


def goes_on_working(shell):
    [attempt] = shell.json("show", "flaky")["attempts"]
    assert (attempt["outcome"], attempt["reason"]) == ("failed", "test_total fails")
    shell.run("complete", "tree", "--agent", "ada")
    claim = shell.json("next", "--agent", "ada")
    assert (claim["id"], claim["warm"]) == ("errors", True)
    assert [each["id"] for each in shell.json("ready", "--peek")] == ["print"]
    assert shell.json("drift")["findings"] == []


@pytest.fixture
def old_store(embedded):
    """Its Redis runs, and no projector does."""
    server = EmbeddedServer(folder_of(embedded))
    server.revive(Keys("absent"), must_exist=True)
    with server.connect() as redis:
        release.lay_out(redis, KEYS)
        yield redis


def test_a_store_that_was_stopped(embedded, old_store):
    embedded.run("stop")
    assert release.are_its_tickets(embedded.json("list"))
    [warmth] = embedded.json("affinity")
    assert (warmth["agent_id"], warmth["parent_id"]) == ("ada", "parser")
    goes_on_working(embedded)


@pytest.mark.parametrize("version", ["0.1.0", __version__])
def test_a_store_whose_old_projector_still_runs(embedded, old_store, version):
    lock = locks.take(folder_of(embedded).projector_lock("default"), fcntl.LOCK_EX)
    with subprocess.Popen(["sleep", "600"], pass_fds=[lock]) as old:
        try:
            locks.sign(lock, old.pid)
            os.close(lock)
            release.lead(old_store, KEYS, old.pid, embedded=True, version=version)
            assert embedded.json("drift")["findings"] == []
            assert old.poll() is not None
        finally:
            old.kill()
    assert release.are_its_tickets(embedded.json("list"))


def test_a_shared_queue_says_what_to_do_until_a_new_projector_takes_over(real_queue):
    queue = real_queue
    queue.stop_projector()
    queue.redis.delete(queue.keys.progress)
    release.lay_out(queue.redis, queue.keys)
    release.lead(queue.redis, queue.keys, 4242, embedded=False)
    events = queue.redis.xlen(queue.keys.events)
    for words in (["list"], ["add", "Too early"]):
        failure = queue.shell.json(*words, expect=5)
        assert failure["error"] == "older_projector"
        assert "0.1.0 (pid 4242 on old)" in failure["message"]
        assert "warp serve" in failure["hint"]
    assert queue.redis.xlen(queue.keys.events) == events

    queue.redis.delete(queue.keys.leader)
    queue.start_projector()
    assert release.are_its_tickets(queue.shell.json("list"))


def test_its_export_replays_and_restores(real_queue):
    shell = real_queue.shell
    then = shell.json("replay", release.EXPORT, "--check", "--at", "19")
    assert ([each["id"] for each in then["claims"]], then["findings"]) == (["tree"], [])
    assert [each["agent_id"] for each in then["affinities"]] == ["ada"]
    shell.run("restore", release.EXPORT)
    assert release.are_its_tickets(shell.json("list"))
    goes_on_working(shell)


def test_the_rebuild_that_an_older_warp_advises_is_refused_by_name(real_queue):
    with pytest.raises(WarpError, match="Upgrade warp") as refused:
        real_queue.operator.send(requests.Rebuild("without a format"))
    assert refused.value.code == "newer_format"
