"""Claim and complete pairs a second, and imported tickets a second, beside BullMQ.

BullMQ's worker finishes one job and takes the next in one call, so warp's agents do too.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec
import redis
import rig

from dispatcher import Client

LONGEST_RUN = 300

# The client, the arrangements (processes, agents in each) and the share of `--tickets`.
# Each side is tried in each arrangement, and keeps its best.
CASES = {
    "1 agent": ("blocking", [(1, 1)], 1 / 3),
    "64 async agents": ("async", [(2, 32), (4, 16)], 1),
    "64 processes": ("blocking", [(64, 1)], 1),
}


def drain(command: list, processes: int, env: dict, done: Callable[[], int], count: int):
    """Pairs a second, from the starting signal until `done` has counted them all."""
    with contextlib.ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": env}
        agents = [stack.enter_context(rig.running(command, **pipes)) for _ in range(processes)]
        for agent in agents:
            agent.stdout.readline()
        began = time.perf_counter()
        for agent in agents:
            print(file=agent.stdin, flush=True)
        while done() < count:
            if time.perf_counter() - began > LONGEST_RUN:
                raise SystemExit(f"{command} did not drain its queue")
            time.sleep(0.02)
        rate = count / (time.perf_counter() - began)
        return rate, [each for agent in agents for each in json.loads(agent.communicate()[0])]


def warp_pairs(
    url: str, shape: str, style: str, calls: str, processes: int, agents: int, count: int
):
    rig.flush(url)
    command = [sys.executable, rig.HERE / "warp_agents.py", style, agents, calls]
    with rig.projector(url, "bench"), Client(url, "bench") as client:
        rig.fill(url, "bench", rig.backlog(shape, count))
        done = partial(client.read, lambda stored, _: stored.summary.counts["done"])
        return drain(command, processes, rig.environment(url, "bench"), done, count)


def peer_add(url: str, python: str, count: int, batch: int = 1000) -> float:
    rig.flush(url)
    command = [python, rig.HERE / "peer_agents.py", "add", str(count), str(batch)]
    return count / float(subprocess.check_output(command, env=rig.environment(url, "")))


def peer_pairs(url: str, python: str, processes: int, agents: int, count: int):
    peer_add(url, python, count)
    command = [python, rig.HERE / "peer_agents.py", "work", agents]
    with redis.Redis.from_url(url) as client:
        done = partial(client.zcard, "bull:peer:completed")
        return drain(command, processes, rig.environment(url, ""), done, count)


def best(runs: dict[tuple[int, int], list]) -> tuple[str, list[float], list[float]]:
    (processes, agents), results = max(
        runs.items(), key=lambda item: statistics.median(rate for rate, _ in item[1])
    )
    times = [each for _, times in results for each in times]
    return f"{processes}x{agents}", [rate for rate, _ in results], times


def compare_pairs(url: str, options: argparse.Namespace) -> None:
    against = ("against BullMQ", "with blockers, against none")
    rig.heading("agents", "warp", "BullMQ", *against, "warp p50 / p99 ms")
    for name, (style, arrangements, share) in CASES.items():
        if options.case not in (None, name):
            continue
        count = int(options.tickets * share)
        sides = {"peer": partial(peer_pairs, url, options.peer)}
        for shape in ("epics", "blockers"):
            sides[shape] = partial(warp_pairs, url, shape, style, options.calls)
        runs: dict[str, dict] = {side: {each: [] for each in arrangements} for side in sides}
        for _ in range(options.rounds):
            for each in arrangements:
                for side, pairs in sides.items():
                    runs[side][each].append(pairs(*each, count))
        peer_as, theirs, _ = best(runs["peer"])
        warp_as, ours, times = best(runs["epics"])
        _, blocked, _ = best(runs["blockers"])
        rig.row(
            name,
            f"{statistics.median(ours):,.0f} ({warp_as})",
            f"{statistics.median(theirs):,.0f} ({peer_as})",
            rig.ratios(ours, theirs),
            rig.ratios(blocked, ours),
            rig.percentiles(times),
        )


def warp_import(url: str, file: Path, count: int) -> float:
    """The whole `warp import` process, its start and its checking of the file included."""
    rig.flush(url)
    with rig.projector(url, "bench"):
        command = [rig.BIN / "warp", "import", file]
        env = rig.environment(url, "bench")
        return count / rig.seconds(lambda: subprocess.check_output(command, env=env))


def compare_imports(url: str, options: argparse.Namespace) -> None:
    count = options.rows
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "backlog.jsonl")
        file.write_bytes(msgspec.json.Encoder().encode_lines(rig.backlog("epics", count)))
        for _ in range(options.rounds):
            theirs.append(peer_add(url, options.peer, count, options.batch))
            ours.append(warp_import(url, file, count))
    rig.heading("tickets imported", "warp", "BullMQ addBulk", "ratio")
    medians = (f"{statistics.median(each):,.0f}" for each in (ours, theirs))
    rig.row(f"{count:,}", *medians, rig.ratios(ours, theirs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer", default=os.environ.get("PEER_PYTHON"), help="a Python with bullmq"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tickets", type=int, default=6000)
    parser.add_argument("--only", choices=["pairs", "imports"])
    parser.add_argument("--case", choices=CASES, help="of the pairs")
    parser.add_argument("--calls", choices=["fused", "separate"], default="fused", help="warp's")
    parser.add_argument("--batch", type=int, default=1000, help="of each addBulk")
    parser.add_argument("--rows", type=int, default=100_000, help="of each import")
    arguments = parser.parse_args()
    with rig.durable_redis() as server:
        for name, compare in (("pairs", compare_pairs), ("imports", compare_imports)):
            if arguments.only in (None, name):
                compare(server, arguments)
