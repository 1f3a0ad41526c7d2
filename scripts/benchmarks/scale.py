"""A small queue against a large one: ranking, every command, the projector's start and memory."""

import argparse
import contextlib
import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import rig

from dispatcher import Client
from events.requests import Configure

FILTERS = {
    "no filter": {},
    "--label rare": {"labels": "rare"},
    "--without-label (7 areas of 8)": {"without_labels": [f"area-{n}" for n in range(1, 8)]},
}
CALLS = 100
DAY = 86_400_000
OWN = ("--agent", "timer")

# In this order, each leaves the queue as the next needs it. {n} is the round.
QUICK_COMMANDS = [
    ("ready", *OWN),
    ("add", "A ticket", "--id", "x{n}", "--parent", "e-0"),
    ("edit", "x{n}", "--priority", "1"),
    ("close", "x{n}"),
    ("reopen", "x{n}"),
    ("claim", "x{n}", *OWN),
    ("heartbeat", "x{n}", *OWN),
    ("release", "x{n}", *OWN),
    ("edit", "x{n}", "--label", "x{n}"),
    ("next", "--label", "x{n}", *OWN),
    ("complete", "x{n}", *OWN),
    ("show", "x{n}"),
    ("why", "x{n}"),
    ("log", "--ticket", "x{n}"),
    ("list", "--limit", "20"),
    ("list", "--status", "parked"),
    ("affinity",),
    ("status",),
    ("config",),
    ("pause",),
    ("resume",),
]
WHOLE_LOG_COMMANDS = [
    ("list",),
    ("stats",),
    ("report",),
    ("replay",),
    ("export",),
    ("drift",),
    ("rebuild",),
]


def time_next(client: Client, filters: dict) -> float:
    began = time.perf_counter()
    claim = client.next(**filters)
    took = time.perf_counter() - began
    client.hand_back(claim)
    return took


def time_ready(client: Client, filters: dict) -> float:
    # Five, because the small queue has no more than about ten rare tickets.
    return rig.seconds(partial(client.ready, 5, **filters))


def compare_ranking(url: str, rounds: int) -> None:
    """Whether P0s are overdue is set, so that it does not turn on how long the filling took."""
    rig.heading("Python call", "small p50 / p99 ms", "large p50 / p99 ms", "ratio")
    with Client(url, "small", "ada") as small, Client(url, "large", "ada") as large:
        for urgent_after, cases in ((DAY, FILTERS), (0, {"every P0 overdue": {}})):
            for client in (small, large):
                client.send(Configure("urgent_after", urgent_after))
            for timer, (name, filters) in itertools.product((time_ready, time_next), cases.items()):
                call = timer.__name__.removeprefix("time_")
                sides = [partial(timer, client, filters) for client in (small, large)]
                rig.row(f"`{call}`, {name}", *compared(sides, rounds))


def compared(sides: list[Callable[[], float]], rounds: int) -> tuple[str, ...]:
    """The two sides take turns call by call, so that a noisy moment falls on both."""
    pairs = [[side() for side in sides] for _ in range(rounds * CALLS)]
    small, large = map(list, zip(*pairs, strict=True))
    low, high = (
        [statistics.median(times[at : at + CALLS]) for at in range(0, len(times), CALLS)]
        for times in (small, large)
    )
    return rig.percentiles(small), rig.percentiles(large), rig.ratios(high, low)


def time_process(command: list, url: str, queue: str) -> float:
    quiet = {"stdout": subprocess.DEVNULL, "env": rig.environment(url, queue)}
    return rig.seconds(partial(subprocess.run, command, check=True, **quiet))


def compare_commands(url: str, commands: list[tuple[str, ...]], rounds: int) -> None:
    times = {(words, queue): [] for words in commands for queue in ("small", "large")}
    for n in range(rounds):
        for (words, queue), taken in times.items():
            command = [rig.BIN / "warp", *(word.format(n=n) for word in words)]
            taken.append(time_process(command, url, queue))
    for words in commands:
        shown = " ".join(word for word in words if word not in OWN).replace("x{n}", "X")
        sides = (statistics.median(times[words, queue]) for queue in ("small", "large"))
        rig.row(f"`{shown}`", *(f"{each * 1000:,.0f}" for each in sides))


def compare_start_up(url: str, rounds: int) -> None:
    bare = [sys.executable, "-c", "import redis, click, msgspec"]
    pairs = [
        [time_process(command, url, "small") for command in ([rig.BIN / "warp-ready", *OWN], bare)]
        for _ in range(rounds * 4)
    ]
    ours, theirs = map(list, zip(*pairs, strict=True))
    rig.heading("`warp-ready` ms", "importing redis, click and msgspec ms", "ratio")
    rig.row(
        *(f"{statistics.median(each) * 1000:.0f}" for each in (ours, theirs)),
        rig.ratios(ours, theirs),
    )


def resident_bytes(process: subprocess.Popen) -> int:
    return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)]))


def main(options: argparse.Namespace) -> None:
    sizes = {"small": 1000, "large": options.tickets}
    with rig.durable_redis() as url, contextlib.ExitStack() as stack:
        rig.heading(
            "tickets", "projector's start, s", "its memory after the import, MB", "after a start"
        )
        memory = {}
        for queue, size in sizes.items():
            with rig.projector(url, queue) as first:
                rig.fill(url, queue, rig.backlog("epics", size))
                filled = resident_bytes(first)
            began = time.perf_counter()
            started = resident_bytes(stack.enter_context(rig.projector(url, queue)))
            memory[queue] = max(filled, started)
            took = time.perf_counter() - began
            rig.row(f"{size:,}", f"{took:.1f}", f"{filled / 1e6:.0f}", f"{started / 1e6:.0f}")
        each = (memory["large"] - memory["small"]) / (sizes["large"] - sizes["small"])
        print(f"\nThe larger of the two comes to {each:.0f} bytes a ticket.")

        compare_ranking(url, options.rounds)
        if options.commands:
            compare_start_up(url, options.rounds)
            rig.heading("whole process", "small ms", "large ms")
            compare_commands(url, QUICK_COMMANDS, options.rounds)
            compare_commands(url, WHOLE_LOG_COMMANDS, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tickets", type=int, default=1_000_000)
    parser.add_argument("--commands", action="store_true", help="also time every command")
    main(parser.parse_args())
