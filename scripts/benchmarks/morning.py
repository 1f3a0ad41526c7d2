"""How long the morning's commands take, from start to exit.

log    `report` and `stats` on a million events against a thousand, all within the last day
night  `report` after a real `warp run --land` of 2,000 tickets
"""

import argparse
import subprocess
from functools import partial

import rig
from explain import SMALL, fill
from landing import WRITE, night

COMMANDS = (["report"], ["stats", "--since", "24h"])
REPORTS = (["report"], ["report", "--json"], ["report", "--markdown"])


def warp(url, queue, words):
    environment = rig.environment(url, queue)
    subprocess.run([rig.BIN / "warp", *words], env=environment, check=True, capture_output=True)


def long_log(url, options):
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


def long_night(url, options):
    with night(url, {"README": ""}) as each:
        rig.fill(url, each.queue, rig.backlog("epics", options.tickets))
        each.run(WRITE, "true", "--until-empty")
        rig.heading("command", f"ms for {len(each.repo.landed()):,} landed tickets")
        for words in REPORTS:
            call = partial(each.call, [rig.BIN / "warp", *words], each.repo.folder, {})
            times = [1000 * rig.seconds(call) for _ in range(options.rounds)]
            rig.row(" ".join(words), rig.spread(times, 0))


def main():
    parts = {"log": long_log, "night": long_night}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--events", type=int, default=1_000_000, help="size of the long log")
    parser.add_argument("--tickets", type=int, default=2000, help="of the night")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    for name, measure in parts.items():
        if options.only in (None, name):
            with rig.durable_redis() as url:
                measure(url, options)


if __name__ == "__main__":
    main()
