"""How `why` and `replay` fare as the log grows.

Run it as `python scripts/benchmarks/explain.py [--events N]`. It starts a Redis of its own.
"""

import argparse
import random
import statistics
import time
from functools import partial

import msgspec
import rig

from dispatcher import Client
from dispatcher.explain.replay import replay_queue
from dispatcher.redis import Server
from dispatcher.rules.ledger import Ledger
from events import requests
from events.encoding import encode
from events.facts import Record
from events.keys import Keys
from events.log import FIELD
from events.values import Caller
from projections.redis import layout

SMALL = 1000
AGENTS = 16
EPIC = 8
QUESTIONS = 100


def fill(url, queue, events, pace=5000):
    """A fleet working through epics as they are added. Returns its claims: (ticket, holder)."""
    redis, keys, ledger = Server(url).connect(), Keys(queue), Ledger()
    layout.start_tracking(ledger.state)
    chance, now = random.Random(1), time.time_ns() // 1_000_000 - events * pace * 2 // 5
    callers = [Caller(f"sub-{n}", f"loop-{n}") for n in range(AGENTS)]
    working, claims = {}, []
    while ledger.state.seq < events:
        now += pace
        request = f"{chance.getrandbits(64):016x}:1"
        if ledger.state.counts["ready"] < 4 * AGENTS:
            epic = ledger.submit(requests.Add("An epic", epic=True), now, request, "operator").id
            for _ in range(EPIC):
                child = requests.Add("A ticket", parent=epic, priority=chance.randint(1, 3))
                ledger.submit(child, now, request, "operator")
        caller = chance.choice(callers)
        if caller in working:
            ledger.submit(
                requests.Complete(caller, working.pop(caller), cost_usd=0.5), now, request
            )
        else:
            working[caller] = ledger.submit(requests.Next(caller), now, request).id
            claims.append((working[caller], caller.holder))
        if len(ledger.records) >= 5000 or ledger.state.seq >= events:
            store(redis, keys, ledger, now)
    redis.close()
    return claims


def store(redis, keys, ledger, now):
    records, pipeline = ledger.take_records(), redis.pipeline(transaction=False)
    for record in records:
        pipeline.execute_command("XADD", keys.events, f"{record.seq}-0", FIELD, encode(record))
    for command, key, words in layout.take_writes(ledger.state, records, keys, now):
        pipeline.execute_command(command, key, *words)
    pipeline.execute()


def ask_why(client, claims, seed):
    """The median time of `why --not`, for claims from anywhere in the log."""
    chance = random.Random(seed)
    times = []
    for ticket, holder in chance.choices(claims, k=QUESTIONS):
        other = chance.choice([f"loop-{n}" for n in range(AGENTS) if f"loop-{n}" != holder])
        times.append(rig.seconds(partial(client.why, ticket, not_=other)))
    return statistics.median(times)


def read_and_decode(client):
    """The least that any reader must do: raw pages, and one call of the decoder for each entry."""
    link, decode = client.session.link, msgspec.json.Decoder(Record).decode
    connection, after = link.redis.connection_pool.get_connection(), 0
    while True:
        connection.send_command("XRANGE", link.keys.events, after + 1, "+", "COUNT", 2000)
        if not (page := [decode(fields[1]) for _, fields in connection.read_response()]):
            break
        after += len(page)
    link.redis.connection_pool.release(connection)


def replay(client):
    client.read(lambda stored, seen: replay_queue(stored, seen.now, limit=10))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help="size of the long log")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--replays", type=int, default=1)
    options = parser.parse_args()
    events = options.events
    on_short, on_long, reading, replaying = [], [], [], []
    with rig.durable_redis() as url, Client(url, "short") as short, Client(url, "long") as long:
        few, many = fill(url, "short", SMALL), fill(url, "long", events)
        for seed in range(options.rounds):
            on_short.append(1000 * ask_why(short, few, seed))
            on_long.append(1000 * ask_why(long, many, seed))
        for _ in range(options.replays):
            reading.append(events / rig.seconds(lambda: read_and_decode(long)))
            replaying.append(events / rig.seconds(lambda: replay(long)))

    rig.heading(f"`why --not` ms at {events:,} events", f"at {SMALL:,}", "ratio")
    rig.row(rig.spread(on_long), rig.spread(on_short), rig.ratios(on_long, on_short))
    rig.heading("replay, events a second", "only reading and decoding", "ratio")
    rig.row(rig.spread(replaying, 0), rig.spread(reading, 0), rig.ratios(replaying, reading))


if __name__ == "__main__":
    main()
