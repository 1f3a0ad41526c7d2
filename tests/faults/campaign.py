"""Judge many simulated histories, and print the seed of each that fails."""

import argparse
import sys
import traceback
from collections import Counter

from tests.faults.checker import Violation, judge, outcomes
from tests.faults.simulation import Simulation

AFTER_LANDING = ("work_sighted", "rejected", "revert_ended", "plan_remarked", "remark_cleared")


def verdict(seed, tally=None):
    """What the history with this seed breaks. An error in warp itself counts."""
    simulation = Simulation(seed)
    try:
        history = simulation.run()
    except Exception:
        return [Violation("no crash", traceback.format_exc(limit=-3))]
    if tally is not None:
        tally.update(simulation.weather.struck, calls=len(history.calls), events=len(history.log))
        tally.update(outcomes(history))
        kinds = (record["event"]["type"] for record in history.log)
        tally.update(kind for kind in kinds if kind in AFTER_LANDING)
    errors = [line for line in simulation.said if line["log_level"] == "error"]
    return judge(history) + [Violation("no crash", str(line)) for line in errors]


def account(seed, violations):
    lines = [f"seed {seed} fails. Run it alone: scripts/simulate-faults --first {seed} --count 1"]
    return "\n  ".join(lines + [str(violation) for violation in violations[:3]])


def main():
    parser = argparse.ArgumentParser("scripts/simulate-faults", description=__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="histories (default 10000)")
    parser.add_argument("--first", type=int, default=0, help="the first seed (default 0)")
    given = parser.parse_args()
    tally, failed = Counter(), 0
    for number, seed in enumerate(range(given.first, given.first + given.count), 1):
        if violations := verdict(seed, tally):
            failed += 1
            print(account(seed, violations), flush=True)
        if number % 1000 == 0:
            print(f"{number:,} judged", file=sys.stderr)
    for name, number in sorted(tally.items()):
        print(f"{number:>12,}  {name}")
    print(f"{given.count:,} histories; {failed:,} broke a promise")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
