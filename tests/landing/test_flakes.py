"""The rule for running a failed check again, and the limit on a check's time."""

from pathlib import Path

import pytest

from dispatcher.run.landing.flakes import is_flake, names, steadiest
from dispatcher.run.time_limits import TimeLimits
from dispatcher.run.verdict import Rejected

OTHERS = Rejected("failed", "FAILED tests/test_clock.py::test_now", status=1)
OWN = Rejected("failed", "FAILED tests/test_cart.py::test_total", status=1)
TIMEOUT = Rejected("ran past its limit")


@pytest.mark.parametrize(
    ("failures", "passes", "retries", "answer"),
    [
        ([OTHERS], 0, 0, False),
        ([OTHERS], 0, 1, None),
        ([OTHERS], 1, 1, True),
        ([OTHERS, OTHERS], 0, 1, False),
        ([OTHERS, OTHERS], 1, 2, True),
        ([OWN], 2, 1, None),
        ([OWN], 3, 1, True),
        ([OWN, OTHERS], 0, 2, False),
        ([OTHERS, OWN], 1, 2, None),
        ([TIMEOUT], 0, 2, False),
    ],
)
def test_what_follows_a_failure(failures, passes, retries, answer):
    assert is_flake(failures, passes, retries, ["tests/test_cart.py"]) is answer


def test_the_failure_that_is_reported_is_the_one_that_every_run_had():
    with_a_flake = Rejected("failed", f"{OTHERS.output}\n{OWN.output}", status=1)
    assert steadiest([OWN, with_a_flake]) is steadiest([with_a_flake, OWN]) is OWN
    assert steadiest([OWN, OTHERS]) is OTHERS


@pytest.mark.parametrize(
    ("line", "path", "is_named"),
    [
        ("FAILED tests/test_cart.py::test_total", "tests/test_cart.py", True),
        ("FAIL: test_total (tests.test_cart.Totals.test_total)", "tests/test_cart.py", True),
        ("FAIL  src/cart.test.ts > totals", "src/cart.test.ts", True),
        ("test cart::tests::total ... FAILED", "src/cart.rs", True),
        ("FAILED tests/test_cart.py::test_total", "cart.py", False),
        ("FAILED tests/test_cart.py::test_total", "docs/test_cart.md", False),
        ("the cart is empty", "cart.py", False),
    ],
)
def test_whether_a_line_names_a_file(line, path, is_named):
    assert names(line, path) is is_named


def test_the_limit_follows_the_slowest_pass_of_any_run(tmp_path):
    limits, old, new = TimeLimits(tmp_path, None), Path("old"), Path("new")
    assert limits.limit("make", old) == 3600
    limits.note_pass("make", old, 2)
    assert limits.limit("make", old) == 300

    limits.note_new(new)
    assert limits.limit("make", new) == 3600  # it has yet to build everything
    limits.note_pass("make", new, 90)
    limits.note_pass("make", new, 3)

    later = TimeLimits(tmp_path, None)
    later.note_new(new)
    assert [later.limit(script, new) for script in ("make", "lint")] == [900, 3600]
    assert TimeLimits(tmp_path, 5).limit("make", new) == 5
