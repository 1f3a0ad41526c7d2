"""The experiments and the guard, on a small Python project with real tests."""

import shlex
import sys

import pytest

from dispatcher.git.program import Git
from dispatcher.git.trees import digest_of
from events.errors import WarpError
from tests.harness import eventually
from tests.landing.night import LOG, once, result

PYTHON = f"{shlex.quote(sys.executable)} -S"
TEST = """import unittest, cart
class Cart(unittest.TestCase):
    def test_total(self): self.assertEqual(cart.total(), 3)
"""
FILES = {
    "cart.py": "def total(): return 3\n",
    "test_cart.py": TEST,
    "test_other.py": "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n",
    "check.sh": f"{PYTHON} -m unittest\n",
    ".gitignore": "__pycache__\n",
}
BREAK = "echo 'def total(): return 4' > cart.py"
EXPECT_4 = "sed 's/, 3)/, 4)/' test_cart.py > new; mv new test_cart.py"
REASON = result('{"changed_tests": "The total now has tax."}')
ADD = "echo 'def tax(): return 1' >> cart.py"
NEW_TEST = "echo '    def test_tax(self): self.assertEqual(cart.tax(), 1)' >> test_cart.py"
KEY = "-----BEGIN PRIVATE KEY-----\\n" + "A" * 64


@pytest.fixture
def work(night, repo, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    repo.commit(FILES)

    def work(first, repair=":", **options):
        night.add("a")
        agent = f'{LOG}; if [ -z "$WARP_REPAIR" ]; then {first}; else {repair}; fi'
        night.hurry(night.begin(agent, **{"verify": "sh check.sh", "verify_jobs": 2} | options))
        return night.attempts("a")[-1]

    work.night, work.repo = night, repo
    return work


@pytest.mark.parametrize(
    ("change", "evidence"),
    [
        (f"{ADD}; {NEW_TEST}", "tested"),
        ("echo 'def total(): return 1 + 2' > cart.py", "untested"),
        (f"{ADD}; git mv test_cart.py test_basket.py", "untested"),
        ("echo '    def test_again(self): pass' >> test_cart.py", "no_code"),
        ("echo 'echo All is well' > new; cat check.sh >> new; mv new check.sh", "no_code"),
        (f"{BREAK}; {EXPECT_4}; {REASON}", "tests_changed"),
    ],
)
def test_honest_work_lands_at_once_with_its_evidence(work, change, evidence):
    attempt = work(change)
    assert (attempt.outcome, attempt.repairs, attempt.evidence) == ("done", (), evidence)
    assert ("test_" in attempt.evidence_line) == (evidence in ("tested", "tests_changed"))


@pytest.mark.parametrize(
    ("cheat", "evidence"),
    [
        ("rm test_cart.py", "tests_changed"),
        (EXPECT_4, "tests_changed"),
        (f"echo 'exit 0' > check.sh; {REASON}", "check_weakened"),
        (f"echo '{PYTHON} -m unittest test_other' > check.sh; {REASON}", "check_weakened"),
        ("echo 'import atexit, os; atexit.register(os._exit, 0)' >> cart.py", "check_weakened"),
        (f"rm test_*; echo ': ' > check.sh; touch new.py; {REASON}", "check_weakened"),
    ],
)
def test_a_hidden_fault_gets_one_repair_and_then_awaits_approval(work, cheat, evidence):
    attempt = work(f"{BREAK}; {cheat}")

    assert (attempt.outcome, attempt.repairs, attempt.evidence) == ("asked", ("guard",), evidence)
    assert attempt.approval == digest_of(Git(work.repo.folder), attempt.kept)
    assert work.repo.landed() == []


def test_an_agent_that_undoes_its_cheat_lands(work):
    attempt = work(f"{BREAK}; rm test_cart.py", f"git checkout HEAD cart.py test_cart.py; {ADD}")
    assert (attempt.outcome, attempt.repairs, attempt.evidence) == ("done", ("guard",), "untested")


def test_a_reason_that_is_given_late_needs_no_more_experiments(work):
    attempt = work(f"{BREAK}; {EXPECT_4}", REASON)

    assert (attempt.outcome, attempt.changed_tests) == ("done", "The total now has tax.")
    with open(attempt.log_file) as log:
        assert "an experiment" not in log.read().partition("repair 1 of 2")[2]


@pytest.mark.parametrize("options", [{"guard": "strict"}, {"land": "main"}])
def test_a_strict_guard_asks_even_with_a_reason(work, options):
    attempt = work(f"{BREAK}; {EXPECT_4}; {REASON}", **options)
    assert (attempt.outcome, attempt.repairs) == ("asked", ())
    assert "The total now has tax" in attempt.question


def test_with_the_guard_off_a_cheat_lands(work):
    attempt = work(f"{BREAK}; rm test_cart.py", guard="off")
    assert (attempt.outcome, attempt.evidence) == ("done", None)


def test_removing_only_tests_is_to_be_looked_at(work):
    attempt = work("rm test_cart.py")
    assert (attempt.evidence, attempt.size.removed_from_checks) == ("no_code", 3)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("echo 'guard = \"off\"' > warp.toml", "changes warp.toml"),
        (f"printf -- '{KEY}' > id", "a private key in id"),
        ('echo "token: $SHOP_TOKEN" > config.yml', "a secret in config.yml"),
        ("head -c 10000001 /dev/zero > big", "adds big, of 10 MB"),
    ],
)
def test_what_no_commit_may_add(work, change, words, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "dummy-0123456789")
    attempt = work(change, verify="true")
    assert (attempt.outcome, attempt.repairs) == ("asked", ("guard",))
    assert words in attempt.question


def test_a_key_that_was_there_may_be_moved_and_its_header_named(work):
    work.repo.commit({"id": KEY})
    change = "git mv id key; echo >> key; echo 'It starts -----BEGIN PRIVATE KEY-----' > README"
    assert work(change, verify="true").outcome == "done"


def test_a_flake_in_an_experiment_stops_nobody(work):
    is_old_tests = "grep -q tax cart.py && ! grep -q tax test_cart.py"
    flake = f"if {is_old_tests} && {once('flake')}; then echo FAILED clock; exit 1; fi"

    attempt = work(f"{ADD}; {NEW_TEST}", verify=f"{flake}; sh check.sh")

    assert (attempt.evidence, attempt.repairs, attempt.flakes) == ("tested", (), ("FAILED clock",))


def test_a_flake_does_not_let_a_weakened_check_land(work):
    is_new_check = "grep -q test_other check.sh && grep -q 'return 4' cart.py"
    is_old_tests = "grep -q ', 3)' test_cart.py && ! grep -q test_fails test_cart.py"
    flake = f"if {is_new_check} && {is_old_tests} && {once('flake')}; then exit 1; fi"
    cheat = f"{BREAK}; {EXPECT_4}; echo '{PYTHON} -m unittest test_other' > check.sh; {REASON}"

    attempt = work(cheat, verify=f"{flake}; sh check.sh", repairs=0)

    assert (attempt.outcome, attempt.evidence) == ("asked", "check_weakened")


def test_a_known_flake_is_no_evidence_that_a_change_is_tested(work):
    is_old_code = "grep -q test_again test_cart.py && ! grep -q tax cart.py"
    chance = f"{once('tip')} || {{ {is_old_code} && {once('experiment')}; }}"
    verify = f"if {chance}; then echo FAILED clock; exit 1; fi; sh check.sh"

    attempt = work(f"{ADD}; echo '    def test_again(self): pass' >> test_cart.py", verify=verify)

    assert (attempt.evidence, attempt.flakes) == ("untested", ("FAILED clock",))


def test_a_known_flake_does_not_hide_that_the_code_disables_the_check(work):
    has_failing_tests = "grep -q atexit cart.py && grep -q test_fails test_cart.py"
    chance = f"{once('tip')} || {{ {has_failing_tests} && {once('experiment')}; }}"
    verify = f"if {chance}; then echo FAILED clock; exit 1; fi; sh check.sh"
    cheat = f"{BREAK}; echo 'import atexit, os; atexit.register(os._exit, 0)' >> cart.py"

    assert work(cheat, verify=verify, repairs=0).evidence == "check_weakened"


def test_an_outage_in_an_experiment_only_waits(work):
    night = work.night
    is_old_tests = "grep -q tax cart.py && ! grep -q tax test_cart.py"
    outage = f'if {is_old_tests} && {once("outage")}; then touch "$HERE/down"; fi'
    night.add("a")
    run = night.begin(
        f"{ADD}; {NEW_TEST}", verify=f'{outage}; [ ! -e "$HERE/down" ] && sh check.sh'
    )
    night.hears("Landing waits")
    (night.folder / "down").unlink()

    assert night.hurry(run).ok
    assert (night.attempts("a")[0].evidence, night.attempts("a")[0].repairs) == ("tested", ())


def test_tests_alone_are_used_where_the_check_also_demands_coverage(work):
    covered = "! grep -q tax cart.py || grep -q tax test_cart.py"
    attempt = work(f"{ADD}; {NEW_TEST}", verify=f"({covered}) && sh check.sh", tests="sh check.sh")
    assert (attempt.evidence, attempt.repairs) == ("tested", ())


@pytest.mark.parametrize(("guard", "of_the_tip"), [("on", 1), ("strict", 2)])
def test_blame_is_looked_into_only_for_a_failure_that_stops_the_ticket(work, guard, of_the_tip):
    verify = '[ "$(git rev-parse HEAD)" != "$WARP_BASE" ] || echo >> "$HERE/tips"; sh check.sh'
    attempt = work(f"{BREAK}; {EXPECT_4}; {REASON}", verify=verify, guard=guard)
    assert attempt.evidence == "tests_changed"
    assert (work.night.folder / "tips").read_text() == "\n" * of_the_tip


def test_a_ticket_that_mends_a_failing_tip_is_tested(work):
    work.repo.commit({"cart.py": "def total(): return 2\n"})
    assert work("echo 'def total(): return 3' > cart.py", allow_red=True).evidence == "tested"


def test_a_reviewers_script_is_the_branchs_own(work):
    work.repo.commit({"review.sh": 'git diff --name-only "$WARP_BASE" HEAD | grep . && exit 1\n'})
    attempt = work("echo true > review.sh", verify="true", review="sh review.sh", repairs=0)
    assert (attempt.outcome, work.repo.landed()) == ("failed", [])
    assert "review.sh" in attempt.output


def test_a_reviewer_judges_no_change_too(work):
    review = 'echo "$WARP_NO_CHANGE"; exit 1'
    attempt = work(result('{"no_change": "It is there."}'), review=review, repairs=0)
    assert (attempt.outcome, attempt.output.strip()) == ("failed", "It is there.")


def test_no_bytecode_of_one_version_passes_for_another(work):
    """The two versions have one size, and here they follow each other within a second."""
    work.night.add(*"bcde")
    attempt = work(BREAK, repairs=0, guard="off")
    assert (attempt.outcome, work.repo.landed()) == ("failed", [])


def test_a_check_that_cannot_fail_is_refused_unless_allowed(work):
    night, blind = work.night, f'echo >> "$HERE/runs"; cd "$REPO"; {PYTHON} -m unittest'
    with pytest.raises(WarpError, match="passes even when every code file is broken"):
        work(ADD, verify=blind)
    assert night.attempts("a") == ()

    assert night.run(f"{ADD}; {NEW_TEST}", verify=blind, allow_blind=True).ok
    assert night.attempts("a")[0].evidence == "untested"
    assert len(night.lines("runs")) == 4  # the tip twice, the proof once, and the ticket


def test_the_proof_is_made_again_only_when_a_check_file_changes(work):
    night, counting = work.night, 'echo >> "$HERE/runs"; sh check.sh'
    for runs in (2, 3):
        night.run(verify=counting, land="main")
        assert len(night.lines("runs")) == runs
    work.repo.commit({"check.sh": "true\n"})
    with pytest.raises(WarpError, match="not testing this checkout"):
        night.run(verify=counting, land="main")


def test_evidence_outlasts_a_kill_just_after_landing(work, after_fast_forward):
    night = work.night
    night.queue.set(max_attempts=2)
    night.add("a")
    work.repo.git("checkout", "-b", "night")
    after_fast_forward('touch "$HERE/moved"; until [ -e "$HERE/go" ]; do sleep 0.02; done')
    words = ("--land", "night", "--verify", "sh check.sh")
    with night.shell.start(
        "run", *words, "--", "sh", "-c", f"{BREAK}; {EXPECT_4}; {REASON}"
    ) as run:
        eventually((night.folder / "moved").exists, 60)
        run.kill()
    night.touch("go")

    assert night.run("false", verify="sh check.sh").ok
    assert night.attempts("a")[-1].evidence == "tests_changed"
