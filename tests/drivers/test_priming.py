"""The priming turn in whole runs, with a fake Claude Code. tests/programs has the real one."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import Shell, eventually
from tests.run.project import Project

FAKE = Path(__file__).with_name("fake_claude.py")
LAND = ("--land", "night", "--verify", "true")


class Night(Project):
    """Runs start in `repo`, with the fake first on PATH, and unconfined so that it can record."""

    def __init__(self, queue, folder):
        super().__init__(queue, folder)
        self.script(f'exec {sys.executable} -S {FAKE} "$@"', "bin/claude")
        self.repo = folder / "repo"
        self.repo.mkdir()
        variables = {"WARP_REDIS_URL": queue.url, "WARP_QUEUE": queue.name, "HERE": str(folder)}
        variables |= {"XDG_STATE_HOME": str(folder / "state")}
        self.shell = Shell(variables | {"PATH": f"{folder}/bin:{os.environ['PATH']}"}, self.repo)
        (self.repo / "README.md").write_text("A project.")
        (self.repo / ".gitignore").write_text("*.log\n.claude/\n")
        self.git("init", "--initial-branch=main")
        self.git("config", "user.name", "test")
        self.git("config", "user.email", "test@example.invalid")
        self.git("add", ".")
        self.git("commit", "--message=Begin")
        queue.operator.add("The parser", id="e", body="It reads logs.", epic=True)

    def git(self, *words):
        done = subprocess.run(["git", *words], cwd=self.repo, check=True, capture_output=True)
        return done.stdout.decode().strip()

    def add(self, tickets):
        for name in tickets:
            self.queue.operator.add(f"Parse {name}", id=name, parent="e")

    def words(self, *options):
        return ("run", "--until-empty", "--sandbox", "off", *options, "--with", "claude")

    def run(self, *options, words=(), expect=0):
        self.shell.run(*self.words(*options), "--", *words, expect=expect)

    @property
    def calls(self):
        return list(map(json.loads, self.lines("calls")))

    @property
    def primings(self):
        return [call for call in self.calls if "Change nothing yet" in call["prompt"]]

    def attempts(self, tickets):
        return [attempt for name in tickets for attempt in self.queue.show(name).attempts]

    def contexts_of(self, tickets):
        return sorted(each.context for each in self.attempts(tickets) if each.outcome == "done")


@pytest.fixture
def night(real_queue, tmp_path):
    with contextlib.closing(Night(real_queue, tmp_path)) as made:
        yield made


def test_three_jobs_prime_once_and_every_ticket_forks_with_none_of_its_edits(night):
    night.add("abc")

    night.run(*LAND, "--jobs", "3")

    priming, *forks = night.calls
    assert night.primings == [priming]
    assert all(text in priming["prompt"] for text in ("It reads logs.", "Parse a", "Parse c"))
    assert "```warp" not in priming["prompt"]
    assert priming["claim"] is None
    forking = [*priming["words"], "--resume", priming["session"], "--fork-session"]
    assert [sorted(fork["words"]) for fork in forks] == [sorted(forking)] * 3
    assert [name for fork in forks for name in fork["files"] if "stray" in name] == []
    assert night.git("diff", "--name-only", "main", "night").split() == ["a.txt", "b.txt", "c.txt"]
    assert night.contexts_of("abc") == ["fork"] * 3
    report = night.shell.run("report", "--json").stdout
    assert json.loads(report)["spent"]["cost_usd"] == pytest.approx(0.2 + 3 * 0.1)
    assert "cannot tell" in night.shell.run("stats").stdout  # no ticket started fresh


def test_auto_does_not_prime_for_two_tickets_and_fork_does_for_one(night):
    night.add("ab")
    night.run()
    assert (night.primings, night.contexts_of("ab")) == ([], ["fresh"] * 2)

    night.add("c")
    night.run("--context", "fork")
    assert (len(night.primings), night.contexts_of("c")) == (1, ["fork"])


def test_a_later_run_forks_the_same_priming_unless_it_has_other_words(night):
    for ticket, words in (("a", ()), ("b", ()), ("c", ("--model", "other"))):
        night.add(ticket)
        night.run("--context", "fork", words=words)

    assert ["other" in call["words"] for call in night.primings] == [False, True]
    assert len({each.measures.program for each in night.attempts("abc")}) == 2


def test_one_fork_that_misses_the_cache_sends_every_job_back_to_fresh_starts(night):
    night.add("abcd")
    night.touch("no-cache")

    night.run(*LAND, "--jobs", "3")

    assert night.contexts_of("abcd") == ["fork", "fresh", "fresh", "fresh"]


def test_without_land_priming_reads_a_copy_and_the_users_files_stay_as_they_are(night):
    night.add("a")
    (night.repo / "README.md").write_text("Not committed yet.")
    (night.repo / "draft").write_text("Nor this.")
    (night.repo / ".claude").mkdir()
    (night.repo / ".claude/settings.local.json").write_text("{}")

    night.run("--context", "fork")

    priming, fork = night.calls
    assert {"draft", ".claude", ".git"} <= set(priming["files"])
    assert f"You now work in {night.repo}" in fork["prompt"]
    assert "draft" not in fork["prompt"]  # it has not changed since the copy was made
    assert night.git("status", "--porcelain").split() == [
        *("M", "README.md", "??", "a.txt", "??", "draft")
    ]
    assert (night.repo / "README.md").read_text() == "Not committed yet."


def test_the_budget_stops_a_priming_and_nothing_of_it_is_kept(night):
    night.add("abc")
    night.touch("endless")

    night.run(*LAND, "--max-cost", "0.3", expect=None)

    [attempt] = night.attempts("abc")
    assert (attempt.outcome, attempt.stopped_by, attempt.kept) == ("returned", "max_cost", "")
    assert 0.3 <= attempt.cost_usd <= 0.45
    assert night.calls == night.primings


def test_a_usage_limit_while_priming_defers_the_ticket(night):
    night.add("a")
    night.touch("limit")

    night.run(*LAND, "--context", "fork")

    deferred, done = night.attempts("a")
    assert (deferred.outcome, deferred.kept, done.context) == ("deferred", "", "fork")
    assert deferred.cost_usd > 0
    assert night.git("diff", "--name-only", "main", "night") == "a.txt"


@pytest.mark.parametrize("trouble", ["crash", "no-forks"])
def test_a_priming_that_is_of_no_use_fails_no_ticket_and_is_not_paid_for_again(night, trouble):
    night.add("ab")
    night.touch(trouble)

    night.run(*LAND, "--context", "fork")

    assert [(each.outcome, each.context) for each in night.attempts("ab")] == [
        ("done", "fresh")
    ] * 2
    assert len(night.primings) == 1
    assert night.git("diff", "--name-only", "main", "night").split() == ["a.txt", "b.txt"]


def test_the_edits_of_a_priming_whose_run_was_killed_are_not_taken_for_work(night):
    night.add("a")
    night.touch("hang")
    run = night.start(*night.words(*LAND, "--context", "fork"))
    eventually((night.folder / "hanging").exists)
    run.kill()
    run.wait()
    (night.folder / "hang").unlink()

    night.run(*LAND, "--context", "fork")

    assert night.git("diff", "--name-only", "main", "night") == "a.txt"
