"""The queue's clock: the server's, plus whatever keeps it from running backwards."""

from collections.abc import Callable

from events.values import Millis

ABSENCE: Millis = 1200
"""A longer silence between two ticks means that no projector was running."""


class QueueClock:
    def __init__(self, now: Millis, offset: Millis) -> None:
        self.now = now
        self.offset = offset
        self._absent_from = self._absent_until = 0

    def tick(self, server_time: Millis, taking_over: bool = False) -> Millis:
        """Move on to the server's time. Returns for how long no projector ran."""
        before = self.now
        self.offset = max(self.offset, before - server_time)
        self.now = server_time + self.offset
        if self.now - before <= ABSENCE and not taking_over:
            return 0
        self._absent_from, self._absent_until = before, self.now
        return self.now - before

    def appended(self, entry_id: bytes) -> Millis:
        """When a request was appended. Stream ids stand still after the clock is set back."""
        return min(self.now, int(entry_id.partition(b"-")[0]) + self.offset)

    def excused(self, time: Millis) -> Millis:
        """A moment, moved on by as much of the last absence as came after it."""
        return time + max(0, self._absent_until - max(time, self._absent_from))


MakeClock = Callable[[Millis, Millis], QueueClock]
"""Each leader makes its own clock, from the time and offset that the last one left."""
