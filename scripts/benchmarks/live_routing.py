"""The simulator against life: the same workload on a real Redis, with a process for each agent.

python scripts/benchmarks/live_routing.py [BACKLOG]... [--agents 6] [--speed 3000]
"""

import argparse
import multiprocessing
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from rig import PUBLIC_BACKLOGS, heading, row

from dispatcher.demo.policies.agents import PolicyQueue
from dispatcher.demo.policies.workload import from_tickets
from dispatcher.demo.throwaway import throwaway_store
from dispatcher.imports import read_tickets
from dispatcher.simulation.model import Workload
from dispatcher.simulation.scoring import POLICIES, Runs, Stint, score
from dispatcher.simulation.simulator import simulate
from events.values import Settings

TOLERANCE = 0.15


def work(queue: PolicyQueue, agent: int, start_together) -> list[Stint]:
    start_together.wait()
    return list(queue.work(agent, time.monotonic()))


def live(workload: Workload, speed: int) -> Runs:
    processes = len(POLICIES) * workload.agents
    context = multiprocessing.get_context("spawn")
    with (
        throwaway_store(POLICIES),
        context.Manager() as shared,
        ProcessPoolExecutor(processes, context) as pool,
    ):
        barrier, parts = shared.Barrier(processes), {}
        for policy in POLICIES:
            queue = PolicyQueue(policy, workload, speed)
            queue.prepare()
            parts[policy] = [pool.submit(work, queue, n, barrier) for n in range(workload.agents)]
        return {policy: [s for part in parts[policy] for s in part.result()] for policy in parts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backlogs", nargs="*", type=Path, default=PUBLIC_BACKLOGS)
    parser.add_argument("--agents", type=int, default=6)
    parser.add_argument("--speed", type=int, default=3000, help="times faster than life")
    given = parser.parse_args()
    measured, simulated = Counter(), Counter()
    heading("cold starts, live / simulated", *POLICIES)
    for path in given.backlogs:
        workload = from_tickets(path.name, read_tickets(path), given.agents)
        cells = []
        for policy, stints in live(workload, given.speed).items():
            if sorted(stint.ticket for stint in stints) != sorted(workload.jobs):
                sys.exit(f"Under {policy}, not every ticket of {path} was claimed exactly once.")
            seen = score(workload, stints).cold_starts
            foreseen = score(workload, simulate(workload, Settings(policy))).cold_starts
            measured[policy] += seen
            simulated[policy] += foreseen
            cells.append(f"{seen} / {foreseen}")
        row(path.stem, *cells)
    off = {policy: measured[policy] / (simulated[policy] or 1) - 1 for policy in +measured}
    row("all", *(f"{measured[p]} / {simulated[p]} ({off.get(p, 0):+.1%})" for p in POLICIES))
    if any(abs(each) > TOLERANCE for each in off.values()):
        sys.exit(f"The live run is more than {TOLERANCE:.0%} off the simulation.")


if __name__ == "__main__":
    main()
