"""Agent starts for 30 good tickets, with four jobs and a check that fails at random."""

import argparse
import random

from landing import night
from rig import backlog, durable_redis, fill, heading, row

TICKETS = 30
AGENT = 'echo >> "$HERE/starts"; echo "$WARP_TICKET" > "$WARP_TICKET.txt"'
CHECK = """
n=$(flock "$HERE" sh -c 'echo >> "$HERE/checks"; wc -l < "$HERE/checks"')
[ "$(sed -n ${n}p "$HERE/dice")" = pass ] || { echo "FAILED test_timing"; exit 1; }
"""


def counts(url: str, percent: int, seed: int) -> tuple[int, int]:
    """The starts and the checks. The first check passes, or some nights would never begin."""
    draw = random.Random(seed)
    dice = ["pass", *("fail" if draw.random() < percent / 100 else "pass" for _ in range(2000))]
    with night(url, {"README": ""}) as each:
        (each.folder / "dice").write_text("\n".join(dice))
        fill(url, each.queue, backlog("flat", TICKETS))
        each.run(AGENT, CHECK, "--jobs", 4, "--until-empty")
        assert len(each.repo.landed()) == TICKETS
        starts, checks = ((each.folder / name).read_text() for name in ("starts", "checks"))
    return len(starts), len(checks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()

    heading("checks that fail", "starts, by seed", "checks, by seed")
    with durable_redis() as url:
        for percent in (10, 30):
            nights = [counts(url, percent, seed) for seed in range(options.seeds)]
            columns = zip(*nights, strict=True)
            row(f"{percent}%", *(", ".join(map(str, column)) for column in columns))


if __name__ == "__main__":
    main()
