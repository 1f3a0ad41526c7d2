"""The experiments with real tools, where a project's layout matters."""

import shlex
import shutil
import sys

import pytest

from tests.landing.night import result

PYTHON = f"{shlex.quote(sys.executable)} -S"
REASON = result('{"changed_tests": "The ticket asks for it."}')
TEST = "import unittest, {0}\nclass T(unittest.TestCase):\n    def test(self): assert {0}.N == 3\n"
SHOP = {
    ".gitignore": "__pycache__\n",
    **{f"{name}.py": "N = 3\n" for name in ("cart", "tax")},
    **{f"test_{name}.py": TEST.format(name) for name in ("cart", "tax")},
}


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {programs}")


@pytest.fixture
def work(night, repo):
    def work(files, verify, agent, tickets="a"):
        repo.commit(files)
        night.add(*tickets)
        night.hurry(night.begin(agent, verify=verify, verify_jobs=2, repairs=0, retries=0))
        return night.attempts(tickets[-1])[-1]

    return work


def test_code_that_silences_one_test_file_is_stopped(work):
    each_alone = f"for it in test_*.py; do {PYTHON} -m unittest $it || failed=1; done; exit $failed"
    attempt = work(SHOP, each_alone, "echo 'import os; os._exit(0)' > tax.py")
    assert (attempt.outcome, attempt.evidence) == ("asked", "check_weakened")
    assert "a test fails in test_tax.py" in attempt.question


def test_a_runner_that_stops_at_its_first_failure_raises_no_alarm(work):
    attempt = work(SHOP, f"{PYTHON} -m unittest --failfast", "echo 'M = 1' >> tax.py")
    assert (attempt.outcome, attempt.evidence) == ("done", "untested")


def test_a_test_file_that_never_runs_is_tried_only_once(work):
    attempt = work(SHOP, f"{PYTHON} -m unittest test_cart", "echo 'M = 1' >> tax.py", "ab")
    assert (attempt.outcome, attempt.evidence) == ("done", "untested")
    with open(attempt.log_file) as log:
        assert log.read().count("an experiment") == 1


def test_a_changed_snapshot_lands_with_its_reason(work):
    files = {"page.sh": "echo 3\n", "snapshots/page": "3\n"}
    agent = f"echo 'echo 4' > page.sh; sh page.sh > snapshots/page; {REASON}"
    attempt = work(files, "cat page.sh | sh | diff - snapshots/page", agent)
    assert (attempt.outcome, attempt.evidence) == ("done", "tests_changed")


@needs("make")
def test_a_source_that_is_added_to_a_makefile_lands_with_its_reason(work):
    files = {"Makefile": "test:\n\tcat a.sh test_a.sh | sh\n", "a.sh": "n=3\n"}
    agent = "echo m=3 > b.sh; echo 'n=$m' > a.sh; sed 's/cat/cat b.sh/' Makefile > new"
    files["test_a.sh"] = '[ "$n" = 3 ]\n'
    attempt = work(files, "make test", f"{agent}; mv new Makefile; {REASON}")
    assert (attempt.outcome, attempt.evidence) == ("done", "tests_changed")


@needs("node")
def test_code_that_disarms_an_assertion_is_stopped(work):
    test = 'const test = require("node:test"), assert = require("node:assert");\n'
    test += 'const { n } = require("./cart");\ntest("n", () => assert.strictEqual(n, 3));\n'
    agent = """echo 'require("node:assert").strictEqual = () => {};' > cart.js"""
    attempt = work({"cart.js": "exports.n = 3;\n", "cart.test.js": test}, "node --test", agent)
    assert (attempt.outcome, attempt.evidence) == ("asked", "check_weakened")


@needs("rustc")
@pytest.mark.parametrize(("expected", "evidence"), [(3, "tested"), (4, "tests_changed")])
def test_the_tests_inside_a_rust_file_are_tests(work, expected, evidence):
    def crate(code, claim):
        tests = f"    use super::*;\n    #[test] fn t() {{ assert!({claim}); }}"
        return f"{code}\n#[cfg(test)]\nmod tests {{\n{tests}\n}}\n"

    new = crate(f"const N: u8 = {expected}; const M: u8 = 1;", f"N == {expected} && M == 1")
    files = {"lib.rs": crate("const N: u8 = 3;", "N == 3"), ".gitignore": "lib\n"}
    attempt = work(files, "rustc --test lib.rs && ./lib", f"echo '{new}' > lib.rs")
    assert attempt.evidence == evidence
