"""What the benchmarks stand on: a durable Redis, projectors, backlogs and a way to compare."""

import contextlib
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import redis

from dispatcher import Client
from dispatcher.embedded.program import redis_environment
from events.requests import Import
from events.values import SourceTicket

BIN = Path(sys.executable).parent
HERE = Path(__file__).parent
PUBLIC_BACKLOGS = sorted((HERE.parents[2] / "shared/backlogs").glob("*.jsonl"))
"""The beads files that docs/routing.md names, if they lie beside the checkout."""


@contextlib.contextmanager
def running(command: list, **options) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def durable_redis() -> Iterator[str]:
    """The URL of a fresh server on loopback that syncs every write to disk."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    command += ["--appendonly", "yes", "--appendfsync", "always"]
    # A rewrite would land on whichever side happened to cross the threshold.
    command += ["--auto-aof-rewrite-percentage", "0"]
    with (
        tempfile.TemporaryDirectory() as folder,
        running(command, cwd=folder, env=redis_environment(), stdout=subprocess.DEVNULL),
        redis.Redis(port=port) as client,
    ):
        while True:
            with contextlib.suppress(redis.ConnectionError):
                client.ping()
                break
        yield f"redis://127.0.0.1:{port}"


def flush(url: str) -> None:
    with redis.Redis.from_url(url, socket_timeout=None) as client:
        client.flushall()


def environment(url: str, queue: str) -> dict[str, str]:
    others = {name: value for name, value in os.environ.items() if not name.startswith("WARP_")}
    return {**others, "WARP_REDIS_URL": url, "WARP_QUEUE": queue}


@contextlib.contextmanager
def projector(url: str, queue: str) -> Iterator[subprocess.Popen]:
    """`warp serve`, once it serves."""
    serve = running([BIN / "warp", "serve"], env=environment(url, queue), stderr=subprocess.DEVNULL)
    with serve as process, Client(url, queue) as client:
        while getattr(client.read(lambda _, seen: seen.leader), "pid", None) != process.pid:
            if process.poll() is not None:
                raise SystemExit("warp serve exited")
            time.sleep(0.01)
        yield process
        process.terminate()
        process.wait()


def backlog(shape: str, count: int, seed: int = 0) -> Iterator[SourceTicket]:
    """`count` tickets to work. `flat` has only ids and titles. `epics` adds parents of 1 to 40
    children, priorities, one of eight areas as a label, and `rare` on one ticket in a hundred.
    `blockers` is the same, but a third of the tickets wait for one of the fifty before them."""
    draw, links = random.Random(seed), random.Random(seed + 1)
    left, parent, area = 0, None, ""
    for number in range(count):
        if shape == "flat":
            yield SourceTicket(f"t-{number}", f"Ticket {number}")
            continue
        if not left:
            left, parent, area = draw.randint(1, 40), f"e-{number}", f"area-{draw.randrange(8)}"
            yield SourceTicket(parent, f"Epic {number}", epic=True)
        left -= 1
        labels = (area, "rare") if draw.random() < 0.01 else (area,)
        priority = draw.choices(range(5), (1, 20, 50, 20, 9))[0]
        waits = shape == "blockers" and number % 3 == 2
        yield SourceTicket(
            id=f"t-{number}",
            title=f"Ticket {number}",
            parent=parent,
            priority=priority,
            labels=labels,
            after=(f"t-{links.randrange(max(0, number - 50), number)}",) if waits else (),
        )


def fill(url: str, queue: str, tickets: Iterable[SourceTicket]) -> None:
    tickets = iter(tickets)
    with Client(url, queue, timeout=120) as client:
        while rows := tuple(islice(tickets, 2000)):
            client.send(Import(rows))


def set_status(client: Client, ticket: str, status: str) -> None:
    """Close or reopen a ticket, and wait for the end of its cascade."""
    client.edit(ticket, status=status)
    while client.read(lambda stored, _: stored.cascading):
        time.sleep(0.02)


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def spread(values: list[float], digits: int = 2) -> str:
    """The median, and the range."""
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f})"


def ratios(ours: list[float], theirs: list[float]) -> str:
    return spread([one / other for one, other in zip(ours, theirs, strict=True)])


def percentiles(times: list[float]) -> str:
    """p50 and p99, in milliseconds."""
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    return f"{cuts[49] * 1000:.2f} / {cuts[98] * 1000:.2f}"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|" + "---|" * len(cells))
