import os
import re
import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urljoin
from urllib.request import urlopen

import pytest

from dispatcher import locks
from dispatcher.demo.night import running
from dispatcher.demo.policies.workload import abridged, speed_for
from dispatcher.embedded.folder import Folder
from dispatcher.embedded.server import EmbeddedServer
from dispatcher.imports.importer import Importer
from dispatcher.simulation.model import Assumptions, modelled
from events.values import SourceTicket
from tests.harness import Shell, eventually


@pytest.fixture
def scratch():
    """The demo's TMPDIR. Short, so that the store's socket lies inside it."""
    with tempfile.TemporaryDirectory() as path:
        yield Path(path)
        assert list(Path(path).iterdir()) == []


@pytest.fixture
def shell(scratch, tmp_path):
    """Its settings would each break a demo that heeded them."""
    settings = {
        "WARP_REDIS_URL": f"unix://{tmp_path}/none",
        "WARP_DIR": str(tmp_path / "store"),
        "WARP_LOOP": "one-loop",
        "WARP_AFFINITY_SCOPE": "nonsense",
        "WARP_IDLE_EXIT": "nonsense",
        "GIT_DIR": str(tmp_path / "elsewhere"),
        "GIT_AUTHOR_NAME": "",
        "XDG_STATE_HOME": str(scratch / "state"),
        "HOME": str(scratch),
    }
    return Shell({"TMPDIR": str(scratch), "BROWSER": "true", **settings}, tmp_path)


def test_a_plan_lands_through_a_conflict_a_bug_a_flake_and_a_hidden_fault(shell):
    done = shell.run("demo")
    assert "a conflict in settings.py" in done.stderr
    assert "FAIL: test_search_by_title" in done.stderr
    repairs = re.findall(r"repair \d of 2: (.*)", done.stderr)
    assert len(repairs) == 3  # none is for the flake
    assert any(re.match("the tests as they were fail .* test_money", each) for each in repairs)
    report = done.stdout.partition("$ warp report\n")[2]
    assert "test_the_mail_server_answers" in report.partition("Look first")[2]
    assert "9 done" in report
    assert "nothing needs you" in report
    assert len(set(re.findall(r"  ([0-9a-f]{8})  \$", report))) == 9
    assert "forked or resumed" in report
    assert "modelled" in report
    assert "warp-demo-" not in done.stdout + done.stderr


def test_the_plan_lands_though_an_operator_closes_and_reopens(real_queue, tmp_path, monkeypatch):
    monkeypatch.setenv("WARP_REDIS_URL", real_queue.url)
    monkeypatch.setenv("WARP_QUEUE", real_queue.name)

    def run():
        summary = running.run_to_the_end(running.scripted_runner(3, 100_000, lambda _: None))
        assert summary.problems == []
        return summary.counts["done"]

    with running.in_a_new_repository(tmp_path):
        Importer(real_queue.operator, "plan.md").sync()
        real_queue.operator.edit("search-by-title", status="closed")  # its neighbours run together
        assert run() == 8
        real_queue.operator.edit("add-a-book", status="open")
        assert run() == 1
    assert real_queue.show("add-a-book").attempts[-1].no_change == "add_a_book.py has it already."


def test_a_demo_that_fails_names_the_cause_and_no_log(shell, tmp_path_factory):
    programs = tmp_path_factory.mktemp("bin")
    (programs / "git").write_text(
        '#!/bin/sh\ncase "$*" in *"worktree"*" add "*) echo "fatal: no room" >&2; exit 1;; esac\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    (programs / "git").chmod(0o755)
    shell.env["PATH"] = f"{programs}:{os.environ['PATH']}"
    error = shell.run("demo", "--agents", 1, expect=1).stderr
    assert "no room" in error.splitlines()[-1]
    assert not re.search(r"\.log|Log", error)


def test_the_dashboard_outlives_the_store_and_shows_the_largest_saving_under_spread(shell, scratch):
    rows = [f"e{epic},Epic," for epic in range(2)]
    rows += [f"t{n},Task,e{n % 2}" for n in range(4)]
    (shell.cwd / "b.csv").write_text("\n".join(["id,title,parent", *rows]))
    with shell.start("demo", "b.csv", "--agents", 1, "--web") as demo:
        try:
            address = next(line for line in demo.stdout if "until Ctrl-C" in line).split()[4]
            [store] = scratch.glob("*/store")
            server = EmbeddedServer(Folder(store))
            server.stop()  # as it does when it has been idle
            eventually(lambda: answers(urljoin(address, "/healthz")) and server.is_running())
            inside = Shell({"WARP_DIR": str(store)})
            cold, spread = (
                inside.json("stats", "--queue", queue)["cost_usd"]["saved"]
                for queue in ("cold", "spread")
            )
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert spread > (cold or 0)


def answers(address):
    with suppress(HTTPError), urlopen(address):
        return True


def test_a_backlog_of_ones_own_is_worked_in_order_under_each_policy(shell):
    (shell.cwd / "b.csv").write_text(
        "id,title,parent,status,blocked_by\ne,Epic,,,\na,A,e,done,c\nb,B,e,,a\nc,C,,,\n"
    )
    policies = shell.json("demo", "b.csv", "--agents", 2)["policies"]
    assert list(policies) == ["cold", "affinity", "spread"]
    for run in policies.values():
        assert [claim["id"] for claim in run["claims"]] == ["c", "a", "b"]
        cold = [claim for claim in run["claims"] if claim["parent_id"] and not claim["warm"]]
        assert (run["cold_starts"], run["floor"]) == (len(cold), 1)


def test_a_backlog_of_ones_own_gets_progress_bars_and_its_text_stays_text(shell):
    (shell.cwd / "b.csv").write_text("id,title,parent\ne,Epic,\na,\x1b[2J[red]Wipe,e\n")
    done = shell.run("demo", "b.csv")
    assert len(re.findall(r"(cold|affinity|spread) .* 1/1", done.stderr)) == 3
    assert "[red]Wipe" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("moment", "ending"),
    [("starting", signal.SIGINT), ("working", signal.SIGTERM), ("working", signal.SIGHUP)],
)
def test_an_interrupted_demo_leaves_no_process_and_no_file(shell, scratch, ending, moment):
    with shell.start("demo") as demo:
        redis_lock = eventually(lambda: next(scratch.glob("*/store/redis.lock"), None))
        while moment == "working" and "agent-1" not in (line := demo.stderr.readline()):
            assert line
        # A second name for each lock outlives the store, and tells whether its process does.
        kept = {shell.cwd / lock.name: lock for lock in redis_lock.parent.glob("*.lock")}
        for name, lock in kept.items():
            name.hardlink_to(lock)
        demo.send_signal(ending)
        demo.send_signal(signal.SIGINT)  # impatience must not cut the clean-up short
        _, err = demo.communicate()
    assert demo.returncode == 130
    assert "Traceback" not in err
    assert not any(map(locks.is_held, kept))


INTERRUPTED_IN_A_THREADS_START = """
import signal, threading
from dispatcher.demo.throwaway import EmbeddedServer, throwaway_store

def telling(method):
    return lambda *args: (method(*args), print(method.__name__))

def start(thread, real=threading.Thread.start):
    threading.Thread.start = real
    real(thread)
    signal.raise_signal(signal.SIGINT)

threading.Thread.start = start
EmbeddedServer.revive = telling(EmbeddedServer.revive)
EmbeddedServer.stop = telling(EmbeddedServer.stop)
try:
    with throwaway_store(["q"]):
        print("went on")
except KeyboardInterrupt:
    print("interrupted")
"""


def test_an_interruption_waits_until_the_store_has_started(shell):
    done = shell.run("-c", INTERRUPTED_IN_A_THREADS_START, program="python")
    assert done.stdout.split() == ["revive", "stop", "interrupted"], done.stderr


def test_a_bad_file_is_refused_before_anything_starts(shell):
    (shell.cwd / "b.csv").write_text("id,title,epic\ne,Epic,true\n")
    assert "no ticket to work on" in shell.run("demo", "b.csv", expect=2).stderr
    assert "Cannot read missing.csv" in shell.run("demo", "missing.csv", expect=2).stderr


def test_a_large_backlog_is_cut_to_its_oldest_tickets():
    tickets = [
        SourceTicket(f"t{n}", "x", parent=f"e{n // 50}", created_at=999 - n) for n in range(900)
    ]
    played = abridged(modelled("large", tickets, Assumptions(agents=2)))
    assert set(played.jobs) == {f"t{n}" for n in range(700, 900)}
    assert set(played.epics) == {"e14", "e15", "e16", "e17"}


def test_a_long_chain_is_cut_to_what_fits_half_a_minute():
    tickets = [SourceTicket(f"t{n}", "x", after=(f"t{n - 1}",), created_at=n) for n in range(500)]
    played = abridged(modelled("chain", tickets, Assumptions(agents=6)))
    assert list(played.jobs) == [f"t{n}" for n in range(len(played.jobs))]
    took = sum(job.effort(warm=False) + job.gap for job in played.jobs.values())
    assert 20_000 < took / speed_for(played) < 30_000
