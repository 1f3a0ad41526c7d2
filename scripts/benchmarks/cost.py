"""What an epic of twelve tickets costs with a real agent program, by the stand-in's meter.

Each figure is one run on a new queue: the meter counts tokens, so a rerun gives the same.
"""

import argparse
import random
import tempfile
from dataclasses import replace
from pathlib import Path

from rig import heading, row

from dispatcher.simulation.shapes import Shapes, read_shapes
from tests.programs.project import PROGRAMS
from tests.programs.worlds import TICKETS, WORLDS, work_epic

ALL_TOOLS = {"claude": ["--tools", "default"], "codex": ["-c", "agents.enabled=true"]}
"""The words that give back the tools which warp leaves out."""


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with", dest="program", choices=PROGRAMS, default="claude")
    parser.add_argument("--world", action="append", choices=WORLDS, help="default: all six")
    parser.add_argument("--context", default="auto")
    parser.add_argument("--jobs", default="1")
    parser.add_argument(
        "--own-first", action="store_true", help="tickets read their own files first"
    )
    parser.add_argument(
        "--primes-too-much", action="store_true", help="priming also reads what no ticket needs"
    )
    parser.add_argument("--skip-tools", action="store_true", help="no run with all tools")
    parser.add_argument("--seed", type=int, help="draw the tickets' shapes; default: their means")
    parser.add_argument("--shapes", type=Path, help="a CSV file to draw them from")
    return parser.parse_args()


def main() -> None:
    given, sizes = arguments(), {}
    if given.seed is not None:
        shapes = read_shapes(given.shapes) if given.shapes else Shapes()
        draw = random.Random(given.seed)
        sizes = {
            "priming": shapes.priming(draw),
            "works": [shapes.work(draw) for _ in range(TICKETS)],
        }

    def work(world: str, context: str, words=()):
        with tempfile.TemporaryDirectory(dir=Path.home()) as folder:
            setting = replace(WORLDS[world], own_first=given.own_first)
            setting = replace(setting, primes_too_much=given.primes_too_much)
            options = ("--context", context, "--jobs", given.jobs)
            return work_epic(Path(folder), given.program, setting, *options, words=words, **sizes)

    heading(
        "world",
        "warm starts",
        "context: against fresh",
        "tools: fresh against the program's defaults",
        "both",
        "modelled time",
        "reported ÷ metered",
        "reading, writing, output",
    )
    baselines = {}
    for world in given.world or WORLDS:
        # A fresh start finds only the base in the cache, and every cache keeps that.
        alike = world if WORLDS[world].keeps == "prefixes" else "usual"
        if alike not in baselines:
            words = None if given.skip_tools else ALL_TOOLS.get(given.program)
            baselines[alike] = work(alike, "fresh"), words and work(alike, "fresh", words)
        (fresh, plain), ours = baselines[alike], work(world, given.context)
        kinds = ("cache_read", "cache_write", "output")
        parts = (sum(entry.dollars([kind]) for entry in ours.meter) for kind in kinds)
        reported = ours.reported["cost_usd"]
        row(
            world,
            f"{TICKETS - ours.contexts.count('fresh')} of {TICKETS}",
            f"{ours.dollars / fresh.dollars:.3f}",
            f"{fresh.dollars / plain.dollars:.3f}" if plain else "",
            f"{ours.dollars / plain.dollars:.3f}" if plain else "",
            f"{ours.seconds / fresh.seconds:.2f}",
            f"{reported / ours.dollars:.4f}" if reported else "no price",
            ", ".join(f"{part / ours.dollars:.0%}" for part in parts),
        )


if __name__ == "__main__":
    main()
