import os
import re
import shlex
import shutil
import subprocess

import pytest

from dispatcher import Client, Unreachable
from dispatcher.embedded.server import EmbeddedServer
from tests.embedded.processes import folder_of, is_alive, kill, pids, titles
from tests.harness import Shell


@pytest.mark.parametrize(
    "victims", [["projector"], ["redis"], ["projector", "redis"]], ids="+".join
)
def test_the_next_command_brings_back_what_was_killed_with_all_that_was_acknowledged(
    embedded, monkeypatch, victims
):
    monkeypatch.setenv("WARP_DIR", embedded.env["WARP_DIR"])
    with Client(agent="ada") as client:
        client.add("Epic", id="e", epic=True)
        for ticket in ("r0", "r1", "r2"):
            client.add("Part", id=ticket, parent="e")
        claim = client.complete(client.next(), next=True).next
        before = pids(embedded)
        kill(*(before[name] for name in victims))

        assert embedded.json("next", "--agent", "ada")["warm"]
        assert all(map(is_alive, pids(embedded).values()))
        client.complete(claim)
        assert [each.status for each in client.tickets()] == ["open", "done", "done", "claimed"]


def test_many_first_commands_at_once_start_one_redis_and_one_projector(embedded):
    commands = [embedded.start("add", f"Ticket {n}") for n in range(8)]
    outcomes = [(each.communicate()[1], each.returncode) for each in commands]
    assert [code for _, code in outcomes] == [0] * 8, outcomes
    folder = folder_of(embedded)
    assert folder.redis_log.read_text().count("Redis is starting") == 1
    assert folder.projector_log("default").read_text().count("leading") == 1
    assert len(titles(embedded)) == 8


def crash_leaving(shell, tail):
    shell.run("add", "Kept")
    running = pids(shell)
    kill(running["projector"], running["redis"])
    (file,) = folder_of(shell).path.glob("appendonlydir/*.incr.aof")
    with file.open("ab") as appending:
        appending.write(tail)


def test_a_half_written_command_is_dropped_with_a_word(embedded):
    crash_leaving(embedded, b"*1\r\n$5\r\nMULTI\r\n*3\r\n$3\r\nSET\r\n$1")
    assert "half-written" in embedded.run("add", "After").stderr
    embedded.run("stop")
    assert "half-written" not in embedded.run("status").stderr
    assert titles(embedded) == ["Kept", "After"]


def test_a_damaged_file_is_named_with_the_command_that_mends_it(embedded):
    crash_leaving(embedded, b"\0" * 300)
    failure = embedded.json("add", "During", expect=5)
    assert failure["error"] == "store_damaged"
    mend = shlex.split(failure["hint"].split("`")[1])
    subprocess.run(mend, input=b"y\n", check=True, capture_output=True)
    assert titles(embedded) == ["Kept"]


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", tmp_path]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a disk to fill can be mounted only by root, on Linux")
    shell = Shell({"WARP_DIR": str(tmp_path / "store")})
    try:
        yield shell
    finally:
        shell.run("stop", expect=None)
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_is_named_and_work_resumes_when_there_is_room(
    small_disk, tmp_path, monkeypatch
):
    small_disk.run("init")
    small_disk.run("add", "Before")
    with pytest.raises(OSError, match="No space"):
        (tmp_path / "ballast").write_bytes(b"x" * 3_000_000)
    monkeypatch.setenv("WARP_DIR", small_disk.env["WARP_DIR"])
    with Client(timeout=1) as client, pytest.raises(Unreachable, match=r"is full\. The request"):
        client.add("During", body="x" * 50_000)
    (tmp_path / "ballast").unlink()
    small_disk.run("add", "After")
    assert titles(small_disk) == ["Before", "After"]


def test_a_long_load_shows_progress_and_does_not_time_out(embedded, tmp_path, monkeypatch, capsys):
    embedded.run("add", "Before")
    with EmbeddedServer(folder_of(embedded)).connect() as redis:
        redis.eval("for n = 1, 3000 do redis.call('SET', 'ballast', n) end", 0)
    embedded.run("stop")
    slow = tmp_path / "bin" / "redis-server"
    slow.parent.mkdir()
    slow.write_text(f'#!/bin/sh\nexec {shutil.which("redis-server")} "$@" --key-load-delay 1200\n')
    slow.chmod(0o700)
    monkeypatch.setenv("PATH", f"{slow.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("WARP_DIR", embedded.env["WARP_DIR"])
    with Client(timeout=0.5) as client:
        client.add("After")
    assert re.search(r"(loading the store|reading the log) \(\d+ s\)", capsys.readouterr().err)


def test_a_sick_private_server_is_named_rather_than_waited_for(embedded, monkeypatch):
    embedded.run("add", "Before")
    monkeypatch.setenv("WARP_DIR", embedded.env["WARP_DIR"])
    with EmbeddedServer(folder_of(embedded)).connect() as redis:
        redis.config_set("maxmemory", 1)
        with Client(timeout=2) as client, pytest.raises(Unreachable, match="is full"):
            client.add("During")
        redis.config_set("maxmemory", 0)
    embedded.run("add", "After")
