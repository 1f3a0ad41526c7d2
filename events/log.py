"""Reading the events stream. Event N is the entry `N-0`, with its record in the field `e`."""

from collections.abc import Iterable, Iterator
from typing import Any

from redis import Redis

from events.commands import run
from events.encoding import decode_record, gap
from events.facts import Record
from events.keys import Keys
from events.values import Millis

FIELD = "e"
_PAGE = 2000


class Log:
    """A queue's events, in order and without gaps."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis = redis
        self._key = keys.events

    def head(self) -> int:
        """The number of the last event, or 0."""
        last: Any = self._redis.xrevrange(self._key, count=1)
        return int(last[0][0].partition(b"-")[0]) if last else 0

    def pages(self, after: int = 0, through: int | None = None) -> Iterator[list[Record]]:
        """The records numbered above `after`, up to `through` or the end."""
        while through is None or after < through:
            last = "+" if through is None else through
            [entries] = run(self._redis, ("XRANGE", self._key, after + 1, last, "COUNT", _PAGE))
            if not entries:
                if through is not None:
                    raise gap(after + 1, None)
                return
            yield [
                decode_record(fields[1], seq) for seq, (_, fields) in enumerate(entries, after + 1)
            ]
            after += len(entries)

    def records(self, after: int = 0, through: int | None = None) -> Iterator[Record]:
        for page in self.pages(after, through):
            yield from page

    def pick(self, numbers: Iterable[int]) -> list[Record]:
        """These records, in one round trip."""
        numbers = list(numbers)
        found = run(self._redis, *(("XRANGE", self._key, seq, seq) for seq in numbers))
        records = []
        for seq, entries in zip(numbers, found, strict=True):
            if not entries:
                raise gap(seq, None)
            records.append(decode_record(entries[0][1][1], seq))
        return records

    def wait_beyond(self, seq: int, patience: Millis) -> bool:
        """Whether an event after this one is there, or comes within `patience`."""
        return bool(self._redis.xread({self._key: f"{seq}-0"}, count=1, block=patience))

    def count_before(self, time: Millis) -> int:
        """How many events happened before `time`. Event time never runs backwards."""
        low, high = 0, self.head()
        while low < high:
            middle = (low + high + 1) // 2
            if self.pick([middle])[0].at < time:
                low = middle
            else:
                high = middle - 1
        return low
