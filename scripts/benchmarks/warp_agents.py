"""One process of no-op warp agents: STYLE COUNT CALLS. It starts on a line of input, drains the
queue, and prints how long each claim and completion took together."""

import asyncio
import json
import os
import sys
from time import perf_counter

from dispatcher import AsyncClient, Client

times: list[float] = []


def await_the_start() -> None:
    print("ready", flush=True)
    sys.stdin.readline()


def blocking(fused: bool) -> None:
    with Client(agent=f"agent-{os.getpid()}") as warp:
        await_the_start()
        began = perf_counter()
        claim = warp.next()
        while claim:
            completion = warp.complete(claim, next=fused)
            claim = completion.next if fused else warp.next()
            times.append(-began + (began := perf_counter()))


async def agent(number: int, fused: bool) -> None:
    async with AsyncClient(agent=f"agent-{os.getpid()}-{number}") as warp:
        began = perf_counter()
        claim = await warp.next()
        while claim:
            completion = await warp.complete(claim, next=fused)
            claim = completion.next if fused else await warp.next()
            times.append(-began + (began := perf_counter()))


async def tasks(count: int, fused: bool) -> None:
    await_the_start()
    await asyncio.gather(*(agent(number, fused) for number in range(count)))


if __name__ == "__main__":
    style, count, calls = sys.argv[1:]
    if style == "async":
        asyncio.run(tasks(int(count), calls == "fused"))
    else:
        blocking(calls == "fused")
    sys.stdin.read()
    print(json.dumps(times))
