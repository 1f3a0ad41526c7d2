"""The ends of the cost table. `scripts/bench cost` measures all of it."""

from dataclasses import replace

import pytest

from tests.programs.worlds import WORLDS, work_epic

WORST = replace(WORLDS["no-cache"], own_first=True)


@pytest.mark.parametrize(
    ("program", "limits"),
    [("claude", [(WORLDS["usual"], 0.95), (WORST, 1.06)]), ("codex", [(WORLDS["usual"], 0.95)])],
    ids=["claude", "codex"],
)
def test_carrying_context_saves_where_it_can_and_costs_little_elsewhere(tmp_path, program, limits):
    fresh = work_epic(tmp_path / "fresh", program, WORLDS["usual"], "--context", "fresh")

    for world, limit in limits:
        auto = work_epic(tmp_path / world.keeps, program, world)

        assert auto.dollars / fresh.dollars <= limit
        assert auto.reported["cost_usd"] == pytest.approx(auto.dollars, rel=0.02)
