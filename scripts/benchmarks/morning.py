"""`warp report` and `warp stats` after a night of a million events, against one of a thousand.

Every event lies within the last day, which is the worst case for both.
"""

import argparse
import subprocess
from functools import partial

import rig
from explain import SMALL, fill

COMMANDS = (["report"], ["stats", "--since", "24h"])


def warp(url, queue, words):
    environment = rig.environment(url, queue)
    subprocess.run([rig.BIN / "warp", *words], env=environment, check=True, capture_output=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help="size of the long log")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with rig.durable_redis() as url:
        fill(url, "short", SMALL, pace=20)
        fill(url, "long", options.events, pace=20)
        rig.heading("command", f"ms at {options.events:,} events", f"at {SMALL:,}", "ratio")
        for words in COMMANDS:
            times = {"long": [], "short": []}
            for _ in range(options.rounds):
                for queue, taken in times.items():
                    taken.append(1000 * rig.seconds(partial(warp, url, queue, words)))
            spreads = (rig.spread(taken, 0) for taken in times.values())
            rig.row(" ".join(words), *spreads, rig.ratios(times["long"], times["short"]))


if __name__ == "__main__":
    main()
