"""Simulated cold starts under each policy, on the given backlogs and on generated ones.

python scripts/benchmarks/routing.py [BACKLOG]... [--seeds 10] [--summed] [--ignore-blockers]
"""

import argparse
from functools import partial
from pathlib import Path

from rig import PUBLIC_BACKLOGS, heading, row

from dispatcher.simulation.model import Assumptions
from dispatcher.simulation.scoring import POLICIES
from dispatcher.simulation.study import Subject, of_files, study
from tests.simulation.backlogs import SHAPES, generated


def compare(name: str, subject: Subject, agents: int, given: argparse.Namespace) -> None:
    assumed = Assumptions(agents, ignore_blockers=given.ignore_blockers)
    found = study(subject, assumed, POLICIES, given.seeds)
    cold, spread = found.scores["cold"], found.scores["spread"]
    counts = (spread.floor, *(score.cold_starts for score in found.scores.values()))
    ratios = (
        ratio(getattr(spread, figure), getattr(cold, figure))
        for figure in ("makespan", "work", "urgent_finish")
    )
    row(name, agents, *(f"{count:,.0f}" for count in counts), *ratios)


def ratio(one: float, other: float) -> str:
    return f"{one / other:.2f}" if other else "-"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backlogs", nargs="*", type=Path, default=PUBLIC_BACKLOGS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--summed", action="store_true", help="only the sums over the files")
    parser.add_argument("--ignore-blockers", action="store_true")
    given = parser.parse_args()
    print(f"Cold starts, then spread ÷ cold in three times. Means of {given.seeds} seeds.")
    heading("backlog", "agents", "floor", *POLICIES, "makespan", "work", "P0-P1 done in")
    if given.backlogs:
        for agents in (6, 16):
            compare("all files, summed", of_files(given.backlogs), agents, given)
    if given.summed:
        return
    for path in given.backlogs:
        compare(path.stem, of_files([path]), 6, given)
    for shape in SHAPES:
        for agents in (6, 16):
            compare(shape, Subject([partial(generated, shape)]), agents, given)


if __name__ == "__main__":
    main()
