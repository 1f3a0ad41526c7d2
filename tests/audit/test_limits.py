"""Oversized and endless input is refused by name, with little memory."""

import subprocess

import pytest

from dispatcher.audit.archive import EXPORT_BYTES, EXPORT_EVENTS

HEADER = """echo '{"warp_export":1,"events":%d}'"""
EVENT = """'{"v":2,"seq":1,"at":1,"request":"r","by":"","event":{"type":"paused"}}'"""
ENDLESS = {
    "cat /dev/zero": "too_large",
    "yes": "not_an_export",
    "yes ''": "too_large",
    f"{HEADER % 5}; yes ''": "too_large",
    f"{HEADER % 5}; cat /dev/zero": "too_large",
    f"{HEADER % EXPORT_EVENTS}; yes {EVENT}": "log_gap",
    f"{HEADER % (EXPORT_EVENTS + 1)}; yes {EVENT}": "too_large",
}


def refusal(shell, script):
    command = ["bash", "-c", f"ulimit -v 1000000; {script} --json"]
    done = subprocess.run(command, env=shell.env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ENDLESS)
def test_an_endless_export_is_refused(real_queue, source):
    for command in ("restore", "replay"):
        assert ENDLESS[source] in refusal(real_queue.shell, f"({source}) | warp {command} -")
    assert real_queue.records() == []


@pytest.mark.parametrize("command", ["restore", "replay", "fleet check", "fleet run"])
def test_an_oversized_file_is_refused(real_queue, tmp_path, command):
    with (huge := tmp_path / "huge").open("wb") as file:
        file.write(b'{"warp_export":1,"events":5}\n')
        file.truncate(EXPORT_BYTES + 1)
    assert "too_large" in refusal(real_queue.shell, f"warp {command} {huge}")


def test_an_endless_fleet_file_is_refused(real_queue):
    assert "too_large" in refusal(real_queue.shell, "yes | warp fleet check /dev/stdin")
