"""Importing a long chain and a wide fan-out at two sizes, and a large file after a small change."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import redis
import rig

from dispatcher import Client
from dispatcher.imports import read_tickets
from dispatcher.imports.importer import Importer


def table(count: int, blocker: Callable[[int], int]) -> str:
    rows = (f"t{n},Ticket {n},open,t{blocker(n)}\n" for n in range(1, count))
    return "id,title,status,blocked_by\nt0,Ticket 0,open,\n" + "".join(rows)


SHAPES: dict[str, Callable[[int], str]] = {
    "a chain, CSV": lambda count: table(count, lambda n: n - 1),
    "a chain from its end, CSV": lambda count: table(count, lambda n: (n + 1) % count),
    "a fan-out, CSV": lambda count: table(count, lambda n: 0),
    "a chain, Markdown": lambda count: "".join(f"1. [ ] Step {n}\n" for n in range(count)),
}


def import_seconds(url: str, file: Path) -> float:
    rig.flush(url)
    with rig.projector(url, "bench"):
        command, env = [rig.BIN / "warp", "import", file], rig.environment(url, "bench")
        return rig.seconds(lambda: subprocess.check_output(command, env=env))


def growth(url: str, file: Path, count: int) -> None:
    rig.heading("import, seconds", f"{count // 10:,}", f"{count:,}", "ratio")
    for name, shape in SHAPES.items():
        took = []
        for size in (count // 10, count):
            file.write_text(shape(size))
            took.append(import_seconds(url, file))
        rig.row(name, *(f"{each:.1f}" for each in (*took, took[1] / took[0])))


def small_change(url: str, file: Path, count: int) -> None:
    """As a run does it: one importer, and a row closed in the file each time."""
    rig.flush(url)
    file.write_text(text := table(count, lambda n: n - 1))
    with rig.projector(url, "bench"), Client(url, "bench") as client:
        importer = Importer(client, file, sleep=lambda _: None)  # nothing else writes the file
        server = redis.Redis.from_url(url)
        importer.sync()
        rig.heading(f"one of {count:,} rows changed", "reading, s", "importing, s", "Redis, bytes")
        for change in range(1, 4):
            file.write_text(text.replace("open", "done", change))
            reading = rig.seconds(lambda: read_tickets(file))
            before = server.info("stats")["total_net_output_bytes"]
            importing = rig.seconds(importer.sync)
            sent = server.info("stats")["total_net_output_bytes"] - before
            rig.row(f"change {change}", f"{reading:.2f}", f"{importing:.2f}", f"{sent:,}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    with rig.durable_redis() as address, tempfile.TemporaryDirectory() as folder:
        growth(address, Path(folder, "backlog"), rows)
        small_change(address, Path(folder, "backlog"), rows // 2)
