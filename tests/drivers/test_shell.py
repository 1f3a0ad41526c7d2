import pytest

from dispatcher.run.agents.shell import granted_by


@pytest.mark.parametrize(
    ("check", "steps"),
    [
        ("ruff check && pytest -k 'a; (b)'", ["ruff check", "pytest -k 'a; (b)'"]),
        ("cat checks | sh && mypy", ["cat checks", "mypy"]),
        ("cd docs && make clean", []),
        ("make test || git reset --hard", ["make test"]),
        ("make test # && make install", []),
        ("DIR=build && rm -r $DIR/", []),
        ("python - <<END\nreboot\nEND", []),
    ],
)
def test_a_check_grants_only_steps_that_stand_alone(check, steps):
    assert granted_by(check) == [check, *steps]
