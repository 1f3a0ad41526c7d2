"""Queues with a past, and ways to look at and damage them."""

import contextlib
import io
import random
import threading

from dispatcher import WarpError
from dispatcher.audit import backup
from dispatcher.audit.drift import find_drift
from dispatcher.export_file import read_header, read_records
from events import requests
from events.encoding import encode
from events.facts import FORMAT, Record
from events.keys import Keys
from events.values import SourceTicket
from projections.redis import contents


def evening(queue):
    """Ada and a loop are warm, a ticket is claimed, one is blocked and an epic is closed."""
    queue.epic("e", children=["r0", "r1", "r2"], labels=["py"], body="Read the parser first.")
    queue.epic("f: {ü}", children=["s0", "s1", "s2"], priority=1)
    queue.epic("old", children=["o0", "o1"])
    queue.add("loose", priority=0)
    queue.add("stuck")
    queue.operator.edit("stuck", status="blocked")
    queue.ship("r0", by="ada", note="Parser is in.")
    queue.ship("s0", by="night/sub-1")
    queue.ship("o0", by="cy")
    queue.operator.edit("old", status="closed")
    queue.claim("r2", by="bob")


def bulk(queue, epics, children, prefix="b"):
    for first in range(0, epics, 10):
        rows = []
        for epic in (f"{prefix}{n}" for n in range(first, min(epics, first + 10))):
            rows.append(SourceTicket(epic, epic, epic=True))
            rows += [SourceTicket(f"{epic}-{n}", "t", "body", epic) for n in range(children)]
        queue.operator.send(requests.Import(tuple(rows)))


def projection_keys(keys):
    return [keys.summary, *contents.hashes(keys), *contents.sorted_sets(keys)]


def delete_projections(queue):
    affinities = queue.redis.scan_iter(Keys.pattern(queue.keys.affinities))
    queue.redis.delete(*projection_keys(queue.keys), *affinities)


def dump(queue):
    """Every projection as Redis holds it, under names that leave the queue out."""
    redis, keys = queue.redis, queue.keys
    found = {key: redis.hgetall(key) for key in contents.hashes(keys)}
    found |= {key: redis.zrange(key, 0, -1, withscores=True) for key in contents.sorted_sets(keys)}
    strings = [keys.summary, *map(bytes.decode, redis.scan_iter(Keys.pattern(keys.affinities)))]
    found |= {key: redis.get(key) for key in strings}
    return {key.removeprefix(keys.prefix): value for key, value in found.items()}


def outlook(queue):
    """What users see."""
    lists = [queue.ready(by) for by in (None, "ada", "night/sub-2", "bob")]
    return lists, queue.operator.affinities(), queue.operator.tickets()


def kinds(queue, **options):
    return sorted(finding.kind for finding in find_drift(queue.operator, **options).findings)


def append(queue, event):
    """Log an event without the rules, as a faulty projector would."""
    last = queue.records()[-1]
    record = Record(FORMAT, last.seq + 1, last.at + 1, f"faulty:{last.seq}", "", event)
    queue.redis.xadd(queue.keys.events, {"e": encode(record)}, id=f"{record.seq}-0")


def meddle(queue, dice, agent):
    """One random step by an agent or an operator, which the rules may refuse."""
    client, operator = queue.client(agent), queue.operator
    ticket, other = (f"t{dice.randrange(40)}" for _ in range(2))
    fields = {"priority": dice.randrange(5), "labels": dice.sample("abc", dice.randrange(3))}
    parent = f"t{dice.randrange(8)}"

    def work(finish, **options):
        if claim := client.next():
            finish(claim, **options)

    steps = [
        lambda: operator.add("x", id=ticket, parent=dice.choice([None, parent]), **fields),
        lambda: operator.add("x", id=ticket, parent=parent, body=other),
        lambda: operator.add("x", id=parent, epic=dice.random() < 0.5),
        lambda: operator.edit(ticket, parent=dice.choice([None, parent]), **fields),
        lambda: operator.edit(ticket, body=dice.choice(["", other])),
        lambda: operator.edit(ticket, status="open"),
        lambda: operator.edit(dice.choice([ticket, parent]), after=[other][: dice.randrange(2)]),
        lambda: operator.edit(parent, status=dice.choice(["open", "open", "closed", "blocked"])),
        lambda: operator.send(requests.ExpireAffinity(agent, parent, dice.randrange(50))),
        lambda: work(client.complete),
        lambda: work(client.complete, next=True),
        lambda: work(client.release, failed=dice.random() < 0.5),
        lambda: work(client.ask, question="Which?", cost_usd=0.1),
        lambda: client.complete(ticket),
        lambda: client.ready(),
    ]
    with contextlib.suppress(WarpError):
        dice.choice(steps)()


@contextlib.contextmanager
def agents_at_work(queue, seed):
    """Random work goes on in the background."""
    queue.set(retry_after=1, max_attempts=1000)
    stop, dice = threading.Event(), random.Random(seed)

    def work():
        while not stop.is_set():
            meddle(queue, dice, dice.choice(["ada", "bob", "night/sub-1", "night/sub-2"]))

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def exported(queue):
    file = io.BytesIO()
    backup.export(queue.operator, file)
    return file.getvalue()


def read_export(file):
    return read_records(file, read_header(file))
