"""The ends of the cost table, with Claude Code. `scripts/bench cost` measures all of it."""

from dataclasses import replace

import pytest

from tests.programs.worlds import WORLDS, work_epic

WORST = replace(WORLDS["no-cache"], read_again=0.6, primes_too_much=True)


@pytest.mark.timeout(600)
def test_carrying_context_saves_where_it_can_and_costs_little_elsewhere(tmp_path):
    for world, limit in [(WORLDS["usual"], 0.88), (WORST, 1.06)]:
        fresh = work_epic(tmp_path / f"fresh-{world.keeps}", "claude", world, "--context", "fresh")
        auto = work_epic(tmp_path / world.keeps, "claude", world)

        assert auto.dollars / fresh.dollars <= limit
        assert auto.reported["cost_usd"] == pytest.approx(auto.dollars, rel=0.02)
