"""How a queue bears big jobs and long use: what other agents feel, and what Redis keeps.

python scripts/benchmarks/endurance.py [--size 1000000] [--only night|closing]
"""

import argparse
import asyncio
import contextlib
import csv
import math
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import redis
import rig

from dispatcher import AsyncClient, Client, WarpError
from events.keys import Keys
from events.requests import Ping
from events.values import SourceTicket

QUEUE = "endurance"
KEYS = Keys(QUEUE)
LEASE = 3.0
WORKERS = 4
CYCLING_AGENTS = 256
SPARE_TICKETS = 20_000


class Bystanders:
    """Agents that take, renew and complete tickets, one that keeps a claim, and one that reads."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.times: list[float] = []
        self.readings: list[float] = []
        self.errors: Counter[str] = Counter()
        self._stop = threading.Event()

    def during(self, job: str, action: Callable[[], object]) -> None:
        """Print a row of the table for this job."""
        roles = [self._keep, self._read, *[self._work] * WORKERS]
        threads = [threading.Thread(target=self._act, args=each) for each in enumerate(roles)]
        for thread in threads:
            thread.start()
        time.sleep(0.5)
        try:
            took = f"{rig.seconds(action):.1f}"
        except WarpError as error:
            took = error.code
        finally:
            self._stop.set()
            for thread in threads:
                thread.join()
        lost = self.errors.pop("claim_lost", 0)
        worst = (f"{max(times, default=math.nan):.2f}" for times in (self.times, self.readings))
        rig.row(job, took, len(self.times), *worst, lost, dict(self.errors) or 0)

    def _act(self, number: int, role: Callable[[Client], None]) -> None:
        with Client(self.url, QUEUE, f"bystander-{number}") as client:
            while not self._stop.is_set():
                try:
                    role(client)
                except WarpError as error:
                    self.errors[error.code] += 1

    def _work(self, client: Client) -> None:
        if claim := self._timed(client.next, lease=LEASE):
            self._timed(client.heartbeat, claim)
            self._timed(client.complete, claim)
        time.sleep(0.1)

    def _keep(self, client: Client) -> None:
        if claim := self._timed(client.next, lease=LEASE):
            while not self._stop.wait(LEASE / 3):
                self._timed(client.heartbeat, claim)
            self._timed(client.complete, claim)

    def _read(self, client: Client) -> None:
        self.readings.append(rig.seconds(lambda: client.ready(peek=True)))
        self._stop.wait(0.5)

    def _timed(self, call: Callable, *arguments: object, **options: object):
        began = time.perf_counter()
        try:
            return call(*arguments, **options)
        finally:
            self.times.append(time.perf_counter() - began)


def spare_tickets(count: int) -> Iterator[SourceTicket]:
    return (SourceTicket(f"spare-{n}", f"Spare {n}", priority=4) for n in range(count))


def jobs_heading() -> None:
    slowest = ("slowest answer, s", "slowest `ready`, s")
    rig.heading("job", "took, s", "answers", *slowest, "leases lost", "other errors")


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
        Bystanders(url).during(
            f"import {size:,} tickets", lambda: subprocess.run(command, **options)
        )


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
        rig.fill(url, QUEUE, spare_tickets(SPARE_TICKETS))
        jobs_heading()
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


def set_status(client: Client, status: str) -> None:
    client.edit("huge", status=status)
    while client.read(lambda stored, _: stored.cascading):
        time.sleep(0.05)


def closing(size: int) -> None:
    jobs_heading()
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
                rig.fill(url, QUEUE, spare_tickets(SPARE_TICKETS))
                Bystanders(url).during(f"close {epic}", lambda: set_status(client, "closed"))
                Bystanders(url).during("reopen it", lambda: set_status(client, "open"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="the epic has a fifth of it")
    parser.add_argument("--only", choices=["night", "closing"])
    given = parser.parse_args()
    if given.only != "closing":
        night(given.size)
    if given.only != "night":
        closing(given.size // 5)
