import re
import signal
import tempfile
from pathlib import Path

import pytest

from dispatcher.demo import script
from dispatcher.embedded import locks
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
    }
    return Shell({"TMPDIR": str(scratch), **settings}, tmp_path)


def test_the_demo_tells_each_claim_and_ends_with_the_cold_starts_that_it_saw(shell):
    out = shell.run("demo").stdout
    claims = re.findall(r"agent-\d  (warm|cold)  (\S+)", out)
    assert sorted(id for _, id in claims) == sorted(script.cast(script.SAMPLE, 3).jobs)
    counts = {line.split()[0]: int(line.split()[1]) for line in out.splitlines()[-3:]}
    assert counts["spread"] == sum(warmth == "cold" for warmth, _ in claims)
    assert counts["spread"] < counts["cold"]
    assert list(shell.cwd.iterdir()) == []


def test_a_backlog_of_ones_own_is_worked_once_under_each_policy(shell):
    (shell.cwd / "b.csv").write_text(
        "id,title,parent,status\ne,Epic,,\na,A,e,done\nb,B,e,\nc,C,,\n"
    )
    policies = shell.json("demo", "b.csv", "--agents", 2)["policies"]
    assert list(policies) == ["cold", "affinity", "spread"]
    for run in policies.values():
        assert sorted(claim["id"] for claim in run["claims"]) == ["a", "b", "c"]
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
        redis_lock = eventually(lambda: next(scratch.glob("*/redis.lock"), None))
        while moment == "working" and "agent-1" not in (line := demo.stdout.readline()):
            assert line, demo.stderr.read()
        # A second name for each lock outlives the store, and tells whether its process does.
        kept = {shell.cwd / lock.name: lock for lock in redis_lock.parent.glob("*.lock")}
        for name, lock in kept.items():
            name.hardlink_to(lock)
        demo.send_signal(ending)
        demo.send_signal(signal.SIGINT)  # impatience must not cut the clean-up short
        _, err = demo.communicate()
    assert (demo.returncode, err.strip()) == (130, "")
    assert not any(map(locks.is_held, kept))


def test_a_bad_file_is_refused_before_anything_starts(shell):
    (shell.cwd / "b.csv").write_text("id,title,epic\ne,Epic,true\n")
    assert "no ticket to work on" in shell.run("demo", "b.csv", expect=2).stderr
    assert "Cannot read missing.csv" in shell.run("demo", "missing.csv", expect=2).stderr


def test_a_large_backlog_is_cut_to_its_oldest_tickets():
    tickets = [
        SourceTicket(f"t{n}", "x", parent=f"e{n // 50}", created_at=999 - n) for n in range(900)
    ]
    played = script.abridged(modelled("large", tickets, Assumptions(agents=2)))
    assert set(played.jobs) == {f"t{n}" for n in range(700, 900)}
    assert set(played.epics) == {"e14", "e15", "e16", "e17"}
