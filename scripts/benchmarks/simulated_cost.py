"""Simulated cost and time against a fresh conversation for each ticket, in six worlds.

python scripts/benchmarks/simulated_cost.py [BACKLOG]... [--seeds 5] [--agents 6] [--shapes FILE]
"""

import argparse
import sys
from functools import partial
from pathlib import Path
from statistics import median

from msgspec.structs import replace
from rig import PUBLIC_BACKLOGS, heading, row, spread

from dispatcher.simulation.conversations import Prices, World
from dispatcher.simulation.costs import Bills, bills
from dispatcher.simulation.model import Assumptions
from dispatcher.simulation.shapes import read_shapes
from dispatcher.simulation.study import Subject, of_files
from tests.simulation.backlogs import SHAPES, generated

# Of Claude Code's base, by the meter of `scripts/bench cost`: what the driver's list of tools
# leaves out, and how much of the rest is always cached.
LEFT_OUT, STILL_CACHED = 7_200, 5_000
WARM = ("resume", "fork", "auto")
# Each world, and the most that `auto` may cost in it.
WORLDS = {
    "usual": (World(), 0.98),
    "cache reads at 0.05": (World(prices=Prices(cache_read=0.05)), 0.92),
    "a base of 41,000": (World(base_tokens=41_000), 0.92),
    "only a conversation's end stays cached": (World(cache="end"), 1.06),
    "no cache between tickets": (World(cache="none"), 1.06),
    "60% is read again": (World(reread=0.6), 1.06),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backlogs", nargs="*", type=Path, default=PUBLIC_BACKLOGS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--agents", type=int, default=6)
    parser.add_argument("--shapes", type=Path)
    given = parser.parse_args()
    subject, missed = of_files(given.backlogs), []
    if not given.backlogs:
        print("No backlog is named, so these are generated.")
        subject = Subject([partial(generated, shape) for shape in SHAPES])
    assumed = Assumptions(given.agents)
    print(f"Tickets in epics, against fresh. The median of {given.seeds} seeds, and the range.")
    heading("world", "resume", "fork", "auto", "limit", "auto's time", "auto, fewer tools")
    for name, (world, limit) in WORLDS.items():
        if given.shapes:
            world = replace(world, shapes=read_shapes(given.shapes))
        found = bills(replace(subject, world=world), assumed, given.seeds)
        costs = {each: ratios(found, each, "cost_usd_in_epics") for each in WARM}
        times = ratios(found, "auto", "work_in_epics")
        lean = replace(world, base_tokens=world.base_tokens - LEFT_OUT, cached_base=STILL_CACHED)
        found |= bills(replace(subject, world=lean), assumed, given.seeds, ["auto"])
        both = ratios(found, "auto", "cost_usd_in_epics")
        row(name, *map(spread, costs.values()), limit, spread(times), spread(both))
        if median(costs["auto"]) > limit:
            missed.append(name)
    if missed:
        sys.exit(f"Over the limit: {'; '.join(missed)}.")


def ratios(found: Bills, strategy: str, figure: str) -> list[float]:
    pairs = zip(found[strategy], found["fresh"], strict=True)
    return [getattr(warm, figure) / getattr(fresh, figure) for warm, fresh in pairs]


if __name__ == "__main__":
    main()
