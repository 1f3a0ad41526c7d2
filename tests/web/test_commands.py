"""`warp web`, as installed."""

import json
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.harness import eventually
from tests.web.asking import api, get


def test_web_prints_its_address_on_loopback_and_stops_cleanly(embedded):
    embedded.run("add", "A ticket")
    with embedded.start("web", "--port", 0, "--json", "--allow-host", "web") as web:
        try:
            site = json.loads(web.stdout.readline())["url"]
            assert urlsplit(site).hostname == "127.0.0.1"
            assert api(site, "board")["ready"]["rows"][0]["title"] == "A ticket"
            assert get(site, "/healthz", Host="web:9277").status == 200
        finally:
            web.terminate()
        assert web.communicate() == ("", "")
    assert web.returncode == 0


SIGNAL_WHILE_PRINTING = """
import signal, threading
from dispatcher.cli import main, web
def stop(): signal.raise_signal(signal.SIGTERM)
class Finalized:
    def __del__(self): stop()
web.answer = lambda *_: {}
main.main()
"""


@pytest.mark.parametrize("where", ["Finalized()", "threading.Timer(0.2, stop).start()"])
def test_web_stops_wherever_the_signal_arrives(real_queue, where):
    command = [sys.executable, "-c", SIGNAL_WHILE_PRINTING.format(where), "web", "--port", "0"]
    done = subprocess.run(command, env=real_queue.shell.env, capture_output=True, timeout=30)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_taken_port_and_a_bad_name_are_refused(real_queue):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = real_queue.shell.run("web", "--port", taken.getsockname()[1], expect=2)
    assert "already in use" in refused.stderr
    refused = real_queue.shell.run("web", "--port", 0, "--allow-host", "*", expect=2)
    assert "is not a host name" in refused.stderr


@pytest.mark.parametrize("words", [["web"], ["demo", "--web"]])
def test_without_the_extra_it_says_what_to_install(words):
    code = "import sys; sys.modules['uvicorn'] = None; from dispatcher.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert done.returncode == 2
    assert "warp-dispatcher[web]" in done.stderr


def test_a_browser_is_opened_without_the_key_among_its_arguments(real_queue, tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$@" > {opened}\n')
    browser.chmod(0o755)
    real_queue.add("t")
    words = ["web", "--port", 0, "--json", "--open"]
    with real_queue.shell.start(*words, env={"BROWSER": str(browser)}) as web:
        try:
            site = json.loads(web.stdout.readline())["url"]
            given = eventually(lambda: opened.exists() and opened.read_text().strip())
            assert urlsplit(site).path not in given
            page = Path(urlsplit(given).path)
            assert site in page.read_text()
            assert page.parent.stat().st_mode & 0o077 == 0
        finally:
            web.terminate()
        web.communicate()
    assert not page.parent.exists()
