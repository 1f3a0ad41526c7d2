"""Oversized and endless input is refused by name, with little memory."""

import subprocess

import pytest

from dispatcher.export_file import EXPORT_BYTES, EXPORT_EVENTS

HEADER = """echo '{"warp_export":1,"events":%d}'"""
EVENT = """'{"v":2,"seq":1,"at":1,"request":"r","by":"","event":{"type":"paused"}}'"""
ENDLESS = {
    "cat /dev/zero": "passes the limit",
    "yes": "not a warp export",
    "yes ''": "blank lines",
    f"{HEADER % 5}; yes ''": "blank lines",
    f"{HEADER % 5}; cat /dev/zero": "passes the limit",
    f"{HEADER % EXPORT_EVENTS}; yes {EVENT}": "has a gap",
    f"{HEADER % (EXPORT_EVENTS + 1)}; yes {EVENT}": "the limit is 30,000,000",
}


def refusal(shell, script):
    command = ["bash", "-c", f"ulimit -v 1000000; {script}"]
    done = subprocess.run(command, env=shell.env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    return done.stderr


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
    limit = "1 MiB" if "fleet" in command else "8 GiB"
    assert limit in refusal(real_queue.shell, f"warp {command} {huge}")


def test_an_endless_fleet_file_is_refused(real_queue):
    assert "fleet file may have" in refusal(real_queue.shell, "yes | warp fleet check /dev/stdin")


@pytest.mark.parametrize(
    "script",
    [
        "warp mcp </dev/zero",
        "warp fleet lsp </dev/zero",
        r"(printf 'Content-Length: 999999999999\r\n\r\n'; yes) | warp fleet lsp",
    ],
)
def test_an_endless_message_is_refused(real_queue, script):
    assert "A message passes the limit" in refusal(real_queue.shell, script)


def test_a_log_that_does_not_fit_in_memory_is_refused(real_queue):
    added = '{"type":"added","ticket":"t%d","title":"t","body":"%0200000d"}'
    event = '{"v":2,"seq":%d,"at":1,"request":"r","by":"","event":' + added + "}"
    log = f"{HEADER % 10**6}; n=0; while printf '{event}\\n' $((++n)) $n 0; do :; done"
    shown = refusal(real_queue.shell, f"ulimit -v 400000; ({log}) | warp restore -")
    assert "not enough memory" in shown
    assert real_queue.records() == []
