"""How a queue bears big jobs and long use: what other agents feel, and what Redis keeps.

python scripts/benchmarks/endurance.py [--size 1000000] [--only night|closing]
"""

import argparse
import asyncio
import contextlib
import csv
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import redis
import rig
from bystanders import COLUMNS, Bystanders, spare_tickets

from dispatcher import AsyncClient, Client
from events.keys import Keys
from events.requests import Ping
from events.values import SourceTicket

QUEUE = "endurance"
KEYS = Keys(QUEUE)
CYCLING_AGENTS = 256


def bear(url: str, job: str, action: Callable[[], object]) -> None:
    rig.row(job, *Bystanders(url, QUEUE).during(action))


def run_import(url: str, size: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "backlog.csv")
        with path.open("w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["id", "title", "parent_id", "priority", "labels"])
            for each in rig.backlog("epics", size):
                rows.writerow(
                    [each.id, each.title, each.parent, each.priority, ",".join(each.labels)]
                )
        command = [rig.BIN / "warp", "import", path]
        options = {"env": rig.environment(url, QUEUE), "check": True, "capture_output": True}
        bear(url, f"import {size:,} tickets", lambda: subprocess.run(command, **options))


async def cycle(url: str, cycles: int) -> None:
    turns = iter(range(cycles))

    async def agent(number: int) -> None:
        async with AsyncClient(url, QUEUE, f"agent-{number}", timeout=120) as client:
            for _ in turns:
                await client.complete(await client.next(wait=120))

    await asyncio.gather(*map(agent, range(CYCLING_AGENTS)))


def census(server: redis.Redis) -> None:
    """Every key, once the last request's deadline has passed."""
    give_up = time.monotonic() + 120
    while server.exists(KEYS.answers) and time.monotonic() < give_up:
        time.sleep(1)
    sizes = {b"stream": server.xlen, b"hash": server.hlen, b"zset": server.zcard}
    passing: Counter[str] = Counter()
    rig.heading("key", "entries", "MB")
    for key in sorted(server.scan_iter(count=10_000)):
        name = key.decode().removeprefix(KEYS.prefix)
        if server.pttl(key) != -1:
            passing[name.partition(":")[0]] += 1
        else:
            entries = sizes.get(server.type(key), lambda _: 1)(key)
            rig.row(name, f"{entries:,}", f"{server.memory_usage(key, samples=2000) / 1e6:.1f}")
    events, used = server.xlen(KEYS.events), server.info("memory")["used_memory"]
    log = server.memory_usage(KEYS.events, samples=0)
    print(f"\nKeys that expire by themselves: {dict(passing)}")
    print(f"{used / 1e6:,.0f} MB in all: {used / events:.0f} bytes an event,", end=" ")
    print(f"of which the log has {log / events:.0f}", flush=True)


@contextlib.contextmanager
def standby(url: str) -> Iterator[subprocess.Popen]:
    """`warp serve`, once it has caught up with the log."""
    with tempfile.NamedTemporaryFile("w+") as said:
        options = {"env": rig.environment(url, QUEUE), "stderr": said}
        with rig.running([rig.BIN / "warp", "serve"], **options) as process:
            while "standing by" not in Path(said.name).read_text():
                if process.poll() is not None:
                    raise SystemExit("the standby exited")
                time.sleep(0.1)
            yield process


def takeover(url: str, leader: subprocess.Popen, events: int) -> None:
    began = time.perf_counter()
    with standby(url), Client(url, QUEUE, timeout=120) as client:
        print(f"\nA new standby read {events:,} events in {time.perf_counter() - began:.0f} s")
        client.send(Ping())
        leader.kill()
        took = rig.seconds(lambda: client.send(Ping()))
        print(f"It answered {took:.1f} s after kill -9 of the projector", flush=True)


def night(size: int) -> None:
    """One queue imports a backlog, works it off, and then loses its projector."""
    with (
        rig.durable_redis() as url,
        rig.projector(url, QUEUE) as leader,
        redis.Redis.from_url(url, socket_timeout=None) as server,
    ):
        rig.fill(url, QUEUE, spare_tickets())
        rig.heading("job", *COLUMNS)
        run_import(url, size)
        took = rig.seconds(lambda: asyncio.run(cycle(url, size)))
        print(f"\n{size:,} claim and complete cycles took {took:.0f} s")
        census(server)
        takeover(url, leader, server.xlen(KEYS.events))


def huge_epic(size: int, per_sub_epic: int | None, label_sets: int) -> Iterator[SourceTicket]:
    yield SourceTicket("huge", "A huge epic", epic=True)
    parent = "huge"
    for number in range(size):
        if per_sub_epic and number % per_sub_epic == 0:
            parent = f"sub-{number}"
            yield SourceTicket(parent, f"Sub-epic {number}", parent="huge", epic=True)
        kind = number % label_sets
        labels = (f"area-{kind % 500}", f"topic-{kind // 500}")
        yield SourceTicket(f"t-{number}", f"Ticket {number}", parent=parent, labels=labels)


def closing(size: int) -> None:
    rig.heading("job", *COLUMNS)
    for per_sub_epic in (None, 10):
        for label_sets in (8, size):
            shape = f"{size // per_sub_epic:,} sub-epics" if per_sub_epic else "flat"
            epic = f"{size:,} tickets, {shape}, {label_sets:,} label sets"
            with (
                rig.durable_redis() as url,
                rig.projector(url, QUEUE),
                Client(url, QUEUE, timeout=60) as client,
            ):
                rig.fill(url, QUEUE, huge_epic(size, per_sub_epic, label_sets))
                rig.fill(url, QUEUE, spare_tickets())
                bear(url, f"close {epic}", lambda: rig.set_status(client, "huge", "closed"))
                bear(url, "reopen it", lambda: rig.set_status(client, "huge", "open"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="the epic has a fifth of it")
    parser.add_argument("--only", choices=["night", "closing"])
    given = parser.parse_args()
    if given.only != "closing":
        night(given.size)
    if given.only != "night":
        closing(given.size // 5)
