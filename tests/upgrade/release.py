"""A queue as warp 0.1.0 left it.

That release wrote the files in release-0.1.0/: the export, the answer to `list --json`, and the
queue's other keys in Redis, as the commands that set them. Ada has finished `lex`, is warm in
`parser` and has a claim on `tree`, for which `print` waits. `flaky` is parked and `legal` blocked.
"""

import json
from pathlib import Path

from dispatcher.redis import millis

FOLDER = Path(__file__).with_name("release-0.1.0")
EXPORT = FOLDER / "export.jsonl"
TICKETS = json.loads((FOLDER / "list.json").read_text())
_SAME_FIELDS = TICKETS[0].keys() - {"attempts", "reason", "held_by"}


def lay_out(redis, keys):
    """Put its keys in Redis, with the queue's clock where the release left it."""
    for seq, event in enumerate(EXPORT.read_text().splitlines()[1:], 1):
        redis.xadd(keys.events, {"e": event}, id=f"{seq}-0")
    for command, name, *words in map(json.loads, (FOLDER / "keys.jsonl").read_text().splitlines()):
        redis.execute_command(command, keys.prefix + name, *words)
    clock = int(redis.hget(keys.progress, "clock"))
    redis.hset(keys.progress, "offset", clock - millis(redis.time()))


def lead(redis, keys, pid, embedded, version="0.1.0"):
    """Take the lease as the release's projector does."""
    leader = {"nonce": "0", "host": "old", "pid": pid, "version": version, "embedded": embedded}
    redis.set(keys.leader, token := json.dumps(leader))
    redis.hset(keys.progress, "leader", token)


def are_its_tickets(listed):
    def same(tickets):
        return [{name: each[name] for name in _SAME_FIELDS} for each in tickets]

    return same(listed) == same(TICKETS)
