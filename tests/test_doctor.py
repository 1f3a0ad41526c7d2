"""`warp doctor`, on a PATH of the test's own, so that no real agent program is run."""

import json
import shutil
import subprocess

import pytest

from dispatcher.doctor import low_disk
from tests.embedded.processes import folder_of
from tests.harness import BIN, RedisServer
from tests.landing.checkout import Checkout


class Machine:
    def __init__(self, shell, folder):
        self.shell, self.programs = shell, folder / "bin"
        self.programs.mkdir()
        for name in ("redis-server", "git"):
            (self.programs / name).symlink_to(shutil.which(name))
        (self.programs / "warp").symlink_to(BIN / "warp")
        shell.env |= {"PATH": str(self.programs), "HOME": str(folder)}
        self.install("bwrap", "")

    def install(self, name, script):
        (program := self.programs / name).unlink(missing_ok=True)
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o700)

    def warp(self, words, limits=":"):
        command = ["/bin/sh", "-c", f"{limits}; warp {words}"]
        options = {"env": self.shell.env, "cwd": self.shell.cwd, "timeout": 60}
        return subprocess.run(command, capture_output=True, text=True, **options)

    def faults(self, words="", status="failed", **options):
        done = self.warp(f"doctor --json {words}", **options)
        report = json.loads(done.stdout)
        assert done.returncode == (0 if report["ok"] else 1)
        return {each["name"]: each for each in report["checks"] if each["status"] == status}


@pytest.fixture
def machine(embedded, tmp_path):
    return Machine(embedded, tmp_path)


def test_a_sound_machine_passes(machine):
    machine.install("claude", """echo '{"loggedIn": true}'""")
    checks = machine.faults(status="ok")
    assert {"redis", "store", "disk", "open files", "git", "claude"} <= set(checks)
    assert machine.warp("doctor").stdout.endswith("Ready for a night's work.\n")


def test_every_fault_is_shown_at_once_with_its_cure(machine):
    machine.install("redis-server", "echo Redis server v=6.0.16")
    machine.install("git", "echo git version 2.25.1")
    machine.install("claude", """echo '{"loggedIn": false}'""")
    faults = machine.faults("--jobs 64 --with claude --with codex", limits="ulimit -n 256")
    assert {name: each["error"] for name, each in faults.items()} == {
        "redis": "redis_too_old",
        "open files": "too_few_files",
        "git": "git_too_old",
        "claude": "no_login",
        "codex": "no_program",
    }
    assert all(each["hint"] for each in faults.values())
    assert "at most 12 jobs" in faults["open files"]["hint"]


def test_an_agent_program_that_was_not_asked_for_is_only_warned_of(machine):
    assert "agents" in machine.faults(status="warning")
    machine.install("claude", """echo '{"loggedIn": false}'""")
    assert "claude" in machine.faults(status="warning")
    assert machine.faults() == {}


@pytest.fixture
def checkout(machine, tmp_path):
    files = {"Makefile": "test:\n\tsh check.sh\n", "check.sh": "", "a.py": "", "test_a.py": ""}
    machine.shell.cwd = tmp_path / "project"
    return Checkout.create(machine.shell.cwd, files)


def test_a_repository_with_no_settings_is_given_some_to_start_from(machine, checkout):
    machine.install("claude", """echo '{"loggedIn": true}'""")
    printed = machine.warp("doctor").stdout.partition("`warp run`:")[2]
    assert not (checkout.folder / "warp.toml").exists()

    checkout.write({"warp.toml": printed})

    checks = machine.faults(status="ok")
    assert {"settings", "claude"} <= set(checks)
    assert [checks[kind]["message"] for kind in ("test files", "check files", "code")] == [
        "1 test file: test_a.py.",
        "2 check files: Makefile, check.sh.",
        "1 code file: a.py.",
    ]


def test_a_manifests_test_settings_are_named_with_the_check_files(machine, tmp_path):
    machine.shell.cwd = tmp_path / "project"
    Checkout.create(machine.shell.cwd, {"pyproject.toml": "", "test_a.py": ""})
    message = machine.faults(status="ok")["check files"]["message"]
    assert message == "0 check files. Any test settings in pyproject.toml count too."


def test_nothing_is_used_of_settings_that_came_with_a_clone(machine, checkout):
    checkout.commit({"warp.toml": '[[agents]]\nname = "theirs"\ncommand = ["./missing"]\n'})
    assert "--trust" in machine.faults(status="warning")["settings"]["hint"]
    assert machine.faults() == {}
    assert list(machine.faults("--config warp.toml")) == ["theirs"]


def test_a_low_soft_limit_is_no_fault(machine):
    assert machine.faults("--jobs 16", limits="ulimit -Sn 64") == {}


def test_a_missing_damaged_or_mistyped_store_is_named(machine, tmp_path):
    assert machine.faults("--queue typo")["store"]["error"] == "no_such_queue"
    machine.shell.run("add", "Kept")
    machine.shell.run("stop")
    folder_of(machine.shell).manifest.unlink()
    assert machine.faults()["store"]["error"] == "store_damaged"
    machine.shell.env["WARP_DIR"] = str(tmp_path / "elsewhere")
    assert machine.faults() == {}


def test_a_shared_server_is_judged_by_its_own_settings(machine, real_queue):
    shared = f"--redis-url {real_queue.url} --queue {real_queue.name}"
    (machine.programs / "redis-server").unlink()
    assert machine.faults(shared) == {}
    with RedisServer("--maxmemory-policy", "allkeys-lru") as server:
        assert machine.faults(f"--redis-url {server.url}")["redis"]["error"] == "evicting_server"


def test_a_run_refuses_in_the_same_words_before_it_claims(machine):
    machine.shell.run("add", "Untouched", "--id", "t")
    check = machine.faults("--jobs 64", limits="ulimit -n 256")["open files"]
    run = machine.warp("run --jobs 64 --worker-dir . --until-empty -- git", "ulimit -n 256")
    assert (run.returncode, check["message"] in run.stderr) == (2, True)
    assert machine.shell.json("status")["events"] == 1


@pytest.mark.parametrize(
    ("total", "free", "low"),
    [(10**11, 199 * 10**6, True), (10**11, 210 * 10**6, False), (10**8, 11 * 10**6, False)],
)
def test_a_disk_is_low_below_its_reserve(tmp_path, monkeypatch, total, free, low):
    usage = shutil.disk_usage(tmp_path)._replace(total=total, free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert bool(low_disk(tmp_path / "not" / "made")) == low


def test_the_reserve_holds_a_second_copy_of_the_store(embedded, monkeypatch):
    folder = folder_of(embedded)
    usage = shutil.disk_usage(folder.path)._replace(total=10**11, free=300 * 10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with (folder.data / "appendonly.aof.1.incr.aof").open("wb") as file:
        file.truncate(150 * 10**6)
    assert "pauses below 350 MB" in low_disk(folder.path / "runs")
