"""A long chain of blockers, and one ticket that many wait for: opened, and then reopened.

Each runs at two sizes, to show that time and events grow in proportion.
"""

import argparse
import asyncio
from collections.abc import Callable, Iterator
from functools import partial

import rig
from bystanders import COLUMNS, Bystanders, spare_tickets

from dispatcher import AsyncClient, Client, WarpError
from events.requests import Edit
from events.values import SourceTicket

QUEUE = "blockers"
EDITS_AT_ONCE = 256

Jobs = dict[str, Callable[[], object]]


def chain(url: str, client: Client, size: int) -> Jobs:
    """It ranks behind the spare tickets, so that the bystanders leave it alone."""
    links = (
        SourceTicket(f"t-{n}", "A link", priority=4, after=(f"t-{n - 1}",) if n else ())
        for n in range(size)
    )
    return {
        "import": partial(rig.fill, url, QUEUE, links),
        "refuse a cycle through it": partial(refuse_cycle, client, size),
        "close each link": lambda: asyncio.run(edit_each(url, iter(range(size)), "closed")),
        "reopen each": lambda: asyncio.run(edit_each(url, reversed(range(size)), "open")),
    }


def fan_out(url: str, client: Client, size: int) -> Jobs:
    """Its waiters rank ahead of the spare tickets, so that each claim meets the cascade."""
    gate = SourceTicket("gate", "The blocker", priority=4)
    waiters = (SourceTicket(f"t-{n}", "A waiter", after=("gate",)) for n in range(size))
    return {
        "import": partial(rig.fill, url, QUEUE, [gate, *waiters]),
        "close the blocker": partial(rig.set_status, client, "gate", "closed"),
        "reopen it": partial(rig.set_status, client, "gate", "open"),
    }


def refuse_cycle(client: Client, size: int) -> None:
    try:
        client.edit("t-0", after=[f"t-{size - 1}"])
    except WarpError as error:
        if "cycle" in error.code:
            return
        raise
    raise SystemExit("the cycle was accepted")


async def edit_each(url: str, links: Iterator[int], status: str) -> None:
    async def edit() -> None:
        for link in links:
            await client.send(Edit(f"t-{link}", status=status))

    async with AsyncClient(url, QUEUE, timeout=60) as client:
        await asyncio.gather(*(edit() for _ in range(EDITS_AT_ONCE)))


def head(client: Client) -> int:
    return client.read(lambda stored, _: stored.log.head())


def events_since(client: Client, seq: int) -> int:
    """Those of the bystanders aside."""
    return client.read(
        lambda stored, _: sum("bystander" not in each.by for each in stored.log.records(seq))
    )


def measure(shape: Callable[[str, Client, int], Jobs], size: int) -> None:
    name = f"{shape.__name__.replace('_', '-')} of {size:,}"
    with (
        rig.durable_redis() as url,
        rig.projector(url, QUEUE),
        Client(url, QUEUE, timeout=60) as client,
    ):
        rig.fill(url, QUEUE, spare_tickets())
        for job, action in shape(url, client, size).items():
            before = head(client)
            cells = Bystanders(url, QUEUE).during(action)
            rig.row(f"{name}: {job}", f"{events_since(client, before):,}", *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--only", choices=["chain", "fan_out"])
    options = parser.parse_args()
    rig.heading("job", "events", *COLUMNS)
    for each in (chain, fan_out):
        for tickets in options.sizes if options.only in (None, each.__name__) else ():
            measure(each, tickets)
