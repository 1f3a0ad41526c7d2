"""The ends of the cost table. `scripts/bench cost` measures all of it."""

import pytest

from tests.programs.worlds import WORLDS, work_epic


@pytest.mark.parametrize("program", ["claude", "codex"])
def test_carrying_context_saves_where_it_can_and_costs_little_where_it_cannot(tmp_path, program):
    fresh = work_epic(tmp_path / "fresh", program, WORLDS["usual"], "--context", "fresh")
    usual = work_epic(tmp_path / "usual", program, WORLDS["usual"])
    uncached = work_epic(tmp_path / "uncached", program, WORLDS["no-cache"])

    assert usual.contexts == ["fresh"] + ["fork"] * 11
    assert usual.dollars / fresh.dollars <= 0.95
    assert uncached.contexts.count("fresh") >= 10
    assert uncached.dollars / fresh.dollars <= 1.06
    for outcome in (fresh, usual, uncached):
        assert outcome.reported["cost_usd"] == pytest.approx(outcome.dollars, rel=0.02)
