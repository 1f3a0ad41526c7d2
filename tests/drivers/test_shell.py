import pytest

from dispatcher.run.agents.shell import granted_by, simple_commands


def test_a_command_is_split_outside_its_quotes():
    parts = simple_commands("""a 2>&1 | b 'x && y' || c "p;\\"q"; d""")
    assert parts == ["a 2>&1", "b 'x && y'", 'c "p;\\"q"', "d"]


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
