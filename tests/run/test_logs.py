"""What a log keeps, for how long, and which of its lines names a failure."""

import contextlib
import os
import time
from pathlib import Path

import pytest

from dispatcher.redis import Server
from dispatcher.run.process.failing_line import failing_line
from dispatcher.run.process.log import LOG_BYTES
from dispatcher.run.workspace import ALL_LOGS_BYTES, LOG_DAYS, Workspace
from tests.harness import LiveQueue, RedisServer
from tests.run.project import Project, read_log


def test_a_log_keeps_to_its_size_with_its_start_and_its_end(project):
    project.queue.add("t")
    summary = project.drain(f"echo first; yes | head -c {5 * LOG_BYTES}; echo last")
    log = read_log(summary["results"][0])
    assert len(log) <= LOG_BYTES
    assert (log[:6], log[-5:], log.count("left out here")) == ("first\n", "last\n", 1)


def test_old_logs_go_and_so_do_the_oldest_beyond_the_total(tmp_path, monkeypatch):
    monkeypatch.setenv("WARP_DIR", str(tmp_path))
    workspace, now = Workspace(Server("redis://localhost"), "q"), time.time()
    workspace.create()

    def kept(*logs):
        for name, days, size in logs:
            (workspace.logs / name).touch()
            os.truncate(workspace.logs / name, size)
            os.utime(workspace.logs / name, (0, now - days * 86_400))
        workspace.remove_old_logs(now)
        return sorted(log.name for log in workspace.logs.iterdir())

    assert kept(("old", LOG_DAYS + 1, 1), ("young", LOG_DAYS - 1, 1)) == ["young"]
    assert kept(("big", 2, ALL_LOGS_BYTES // 2), ("new", 1, ALL_LOGS_BYTES // 2)) == ["big", "new"]


def test_a_shared_servers_password_reaches_neither_log_nor_report(tmp_path):
    with RedisServer("--requirepass", "s3cret/word") as server:
        url = f"{server.url}?password=s3cret%2Fword"
        with LiveQueue(url, "q") as queue, contextlib.closing(Project(queue, tmp_path)) as project:
            queue.add("t")
            body = "env | grep REDIS; printf s3cr; sleep 0.1; echo et/word; exit 1"
            summary = project.drain(body, "--max-tickets", 1, expect=1)
            assert read_log(summary["results"][0]).endswith("?password=***\n***\n")
            assert "s3cr" not in str(queue.records())


def test_a_log_is_found_after_the_project_has_moved(tmp_path, embedded):
    embedded.run("add", "One", "--id", "t")
    embedded.run("run", "--until-empty", "--", "echo", "said before the move")
    embedded.run("stop")
    embedded.env["WARP_DIR"] = str(Path(embedded.env["WARP_DIR"]).rename(tmp_path / "moved"))
    assert "said before the move" in embedded.run("output", "t").stdout


OUTPUTS = {
    "pytest": """E   assert 1 == 2
        t.py:3: AssertionError
        > FAILED t.py::test_total - assert 1 == 2
        ===== 1 failed, 3 passed in 0.1s =====
        make: *** [Makefile:2: test] Error 1""",
    "pytest, on an import that fails": """E   ImportError: cannot import name 'tax' from 'cart'
        > ERROR tests/test_tax.py
        !!!!! Interrupted: 1 error during collection !!!!!
        1 error in 1.35s""",
    "unittest": """> FAIL: test_total (t.Cart.test_total)
        AssertionError: 1 != 2
        FAILED (failures=1)""",
    "go": """> --- FAIL: TestTotal (0.00s)
        cart_test.go:9: got 1
        FAIL\texample.com/cart\t0.002s""",
    "cargo": """test ok_one ... ok
        > test cart::total ... FAILED
        test result: FAILED. 1 passed; 1 failed
        error: test failed, to rerun pass `--lib`""",
    "a traceback": """Traceback (most recent call last):
        raise ValueError("no")
        > ModuleNotFoundError: No module named 'cart'
        make: *** [Makefile:2: test] Error 1""",
    "a compiler": """> cart.c:3:5: error: expected ';'
        1 error generated.""",
    "an API": """> API Error: 401 invalid x-api-key
        Goodbye""",
    "nothing to go by": """0 errors so far
        > the last line""",
}


@pytest.mark.parametrize("marked", OUTPUTS.values(), ids=OUTPUTS)
def test_the_failing_line_is_the_one_that_names_the_cause(marked):
    cause = marked.partition("> ")[2].partition("\n")[0]
    assert failing_line(marked.replace("> ", "\x1b[31m")) == cause
