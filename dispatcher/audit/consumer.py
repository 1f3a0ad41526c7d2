"""Drift's consumer group: each event is examined once, and acknowledged with what it showed."""

import contextlib
from typing import Any

import msgspec
from redis.exceptions import ResponseError

from dispatcher.audit.cascades import CascadeWatch
from dispatcher.audit.expected import Expected
from dispatcher.audit.findings import Finding
from dispatcher.progress import Progress
from events.encoding import decode_record
from events.facts import Record
from events.log import FIELD
from projections.redis.stored import Stored

GROUP = "drift"

_CONSUMER = "drift"  # one name, so that a run inherits whatever a killed one had in hand
_MARK = "started"  # a field that shows that the hash of findings has not been lost


class Consumer:
    """Findings are kept in a hash, in one step with the acknowledgement, until a repair."""

    def __init__(self, stored: Stored, expected: Expected, progress: Progress, page: int) -> None:
        self._redis = stored.redis
        self._keys = stored.keys
        self._expected = expected
        self._progress = progress
        self._page = page
        self._watch = CascadeWatch(expected.state)
        self._in_hand: list[bytes] = []
        self.examined = 0

    def run(self, length: int) -> list[Finding]:
        """Bring `expected` to the end of the log. Returns every finding not yet repaired."""
        if not length:
            return []
        state = self._expected.state
        resumed = self._resume_point()
        while state.seq < resumed:
            self._expected.advance(min(resumed, state.seq + 10 * self._page))
            self._progress("Reading the log", state.seq, length)
        self._examine_pending()
        while self._examine(self._read(">")) == self._page:
            self._progress("Reading the log", state.seq, length)
        # A commit is atomic, so the log's end is the end of a request.
        end: Any = self._redis.xlen(self._keys.events)
        self._expected.advance(end, self._watch.see)
        self._watch.settle()
        self._acknowledge()
        self.examined = state.seq - resumed
        return self._outstanding()

    def _resume_point(self) -> int:
        """The last event up to which all are acknowledged."""
        redis, keys = self._redis, self._keys
        with contextlib.suppress(ResponseError):  # it exists; any other cause comes up again below
            redis.xgroup_create(keys.events, GROUP, "0")
        if redis.type(keys.drift) != b"hash" or not redis.hexists(keys.drift, _MARK):
            # Findings may have gone with the hash, so the place in the log is worth nothing.
            redis.xgroup_setid(keys.events, GROUP, "0")
            redis.delete(keys.drift)
            redis.hset(keys.drift, _MARK, 1)
            return 0
        pipeline = redis.pipeline()
        pipeline.xinfo_groups(keys.events)
        pipeline.xpending(keys.events, GROUP)
        groups, pending = pipeline.execute()
        if pending["pending"]:
            return _number(pending["min"]) - 1
        group = next(each for each in groups if each["name"] == GROUP.encode())
        return _number(group["last-delivered-id"])

    def _examine_pending(self) -> None:
        past: bytes = b"0"
        while entries := self._read(past):
            self._examine(entries)
            past = entries[-1][0]

    def _read(self, past: str | bytes) -> Any:
        streams: Any = self._redis.xreadgroup(
            GROUP, _CONSUMER, {self._keys.events: past}, self._page
        )
        return streams[0][1] if streams else []

    def _examine(self, entries: list[tuple[bytes, dict[bytes, bytes]]]) -> int:
        expected, see = self._expected, self._watch.see
        records: list[Record] = []
        for entry_id, fields in entries:
            seq = _number(entry_id)
            if seq > expected.state.seq + len(records) + 1:  # another run was given those between
                expected.take(records, see)
                records = []
                expected.advance(seq - 1, see)
            if seq > expected.state.seq:
                records.append(decode_record(fields.get(FIELD.encode(), b""), seq))
        expected.take(records, see)
        self._in_hand += (entry_id for entry_id, _ in entries)
        if not self._watch.undecided:
            self._acknowledge()
        return len(entries)

    def _acknowledge(self) -> None:
        pipeline = self._redis.pipeline()
        for finding in self._watch.found:
            name = f"{finding.event}\0{finding.agent_id}\0{finding.parent_id}"
            pipeline.hset(self._keys.drift, name, msgspec.json.encode(finding))
        if self._in_hand:
            pipeline.xack(self._keys.events, GROUP, *self._in_hand)
        pipeline.execute()
        self._watch.found, self._in_hand = [], []

    def _outstanding(self) -> list[Finding]:
        kept = dict(self._redis.hscan_iter(self._keys.drift, count=self._page))
        kept.pop(_MARK.encode(), None)
        outstanding = []
        for name in sorted(kept, key=_event_of):
            if _event_of(name) > self._expected.repaired_through:
                outstanding.append(msgspec.json.decode(kept[name], type=Finding))
            else:
                self._redis.hdel(self._keys.drift, name)
        return outstanding


def _number(entry_id: bytes) -> int:
    return int(entry_id.partition(b"-")[0])


def _event_of(name: bytes) -> int:
    return int(name.partition(b"\0")[0])
