"""Comparing Redis with the log while agents work.

Each look at Redis is a transaction that also takes the log's length, and is compared with the log
at exactly that length. A commit is atomic, so no difference is ever a matter of timing.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from dispatcher.audit.expected import Expected
from dispatcher.audit.findings import Finding, Kind, readable
from dispatcher.progress import Progress
from dispatcher.redis import millis
from events.values import Millis
from projections.redis import contents, layout
from projections.redis.stored import Stored

PAGE = 2000
_EXAMPLES = 3

_ENTRIES = {
    "missing_entries": "lacks {} that the log calls for",
    "stray_entries": "has {} that the log does not call for",
    "wrong_entries": "differs from the log in {}",
}


class Looks:
    """Reads Redis and keeps `expected` and `now` in step with what was read."""

    def __init__(self, stored: Stored, expected: Expected, page: int) -> None:
        self.redis = stored.redis
        self.keys = stored.keys
        self.expected = expected
        self.page = page
        self.now: Millis = 0

    def take(self, *commands: tuple[Any, ...]) -> list[Any]:
        pipeline: Any = self.redis.pipeline()
        pipeline.xlen(self.keys.events)
        pipeline.hget(self.keys.progress, "offset")
        for command in commands:
            pipeline.execute_command(*command)
        pipeline.time()
        length, offset, *replies, time = pipeline.execute()
        self.expected.advance(length)
        self.now = max(millis(time) + int(offset or 0), self.expected.state.at)
        return list(replies)


def compare_projections(looks: Looks, progress: Progress) -> Iterator[Finding]:
    """Every projection but the affinity keys."""
    yield from _compare_summary(looks)
    collections = looks.expected.collections
    for done, key in enumerate(collections):
        progress("Comparing", done, len(collections))
        yield from _compare_collection(looks, key)


def _compare_summary(looks: Looks) -> Iterator[Finding]:
    key = looks.keys.summary
    kind, life, (found,) = looks.take(("TYPE", key), ("PTTL", key), ("MGET", key))
    state = looks.expected.state
    _, _, (wanted,) = layout.summary_write(state, looks.keys)
    if kind not in (b"string", b"none"):
        yield _wrong_type(key, kind, "string")
    elif found is None and state.seq:
        yield Finding(kind="missing_entries", key=key, message=f"{key} is missing.")
    elif found not in (None, wanted):
        yield Finding(kind="wrong_entries", key=key, message=f"{key} differs from the log.")
    elif life >= 0:
        yield _expiring(key)


def _compare_collection(looks: Looks, key: str) -> Iterator[Finding]:
    is_hash = key in contents.hashes(looks.keys)
    wanted_kind = "hash" if is_hash else "zset"
    kind, life = looks.take(("TYPE", key), ("PTTL", key))
    if kind not in (wanted_kind.encode(), b"none"):
        yield _wrong_type(key, kind, wanted_kind)
        return
    if life >= 0:
        yield _expiring(key)

    wanted = looks.expected.collections[key]
    faults: dict[Kind, set[bytes]] = defaultdict(set)
    for name, value in _entries(looks, key, is_hash):
        should_be = wanted.get(name)
        if value != should_be:
            faults[_fault(value, should_be)].add(name)
    for fault, names in faults.items():
        examples = [readable(name).replace("\0", " ") for name in sorted(names)[:_EXAMPLES]]
        count = f"{len(names):,} {'entry' if len(names) == 1 else 'entries'}"
        message = f"{key} {_ENTRIES[fault].format(count)}: {', '.join(examples)}"
        message += ", …" if len(names) > _EXAMPLES else "."
        yield Finding(kind=fault, key=key, message=message, count=len(names), examples=examples)


def _entries(looks: Looks, key: str, is_hash: bool) -> Iterator[tuple[bytes, bytes | None]]:
    """What a key holds, then what it holds for each name that should be there and was not met."""
    unmet = set(looks.expected.collections[key])
    cursor = None
    while cursor != 0:
        scan = ("HSCAN" if is_hash else "ZSCAN", key, cursor or 0, "COUNT", looks.page)
        ((cursor, found),) = looks.take(scan)
        page = found if is_hash else {name: _score(score) for name, score in found}
        unmet.difference_update(page)
        yield from page.items()
    for names in contents.in_groups(unmet, looks.page):
        (values,) = looks.take(("HMGET" if is_hash else "ZMSCORE", key, *names))
        yield from zip(names, values if is_hash else map(_score, values), strict=True)


def _score(score: float | bytes | None) -> bytes | None:
    return None if score is None else b"%g" % float(score)


def _fault(value: bytes | None, should_be: bytes | None) -> Kind:
    if value is None:
        return "missing_entries"
    return "stray_entries" if should_be is None else "wrong_entries"


def _wrong_type(key: str, kind: bytes, wanted: str) -> Finding:
    message = f"{key} is a {kind.decode()}, not a {wanted}."
    return Finding(kind="wrong_type", key=key, message=message)


def _expiring(key: str) -> Finding:
    return Finding(kind="unexpected_ttl", key=key, message=f"{key} is set to expire.")
