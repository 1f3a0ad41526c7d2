"""What the projections should hold, worked out from the log alone."""

from collections.abc import Callable, Iterable

from dispatcher.audit.soundness import fold_checked
from events import facts
from events.facts import Record
from events.keys import Keys
from events.log import Log
from projections.redis import contents, layout
from projections.redis.layout import Word, Write
from projections.state import State, Touched


class Expected:
    """Follows the log, and plays the projector's own writes into dictionaries.

    `collections` maps each key to its fields and values, or its members and scores. It is whole
    once `fill` has been called.
    """

    def __init__(self, log: Log, keys: Keys) -> None:
        self._log = log
        self._keys = keys
        self._filled = False
        self.state = State(indexed=False)
        self.repaired_through = 0
        names = contents.hashes(keys) + contents.sorted_sets(keys)
        self.collections: dict[str, dict[bytes, bytes]] = {name: {} for name in names}

    def advance(self, through: int, see: Callable[[Record], None] | None = None) -> None:
        for page in self._log.pages(self.state.seq, through):
            self.take(page, see)

    def take(self, records: list[Record], see: Callable[[Record], None] | None = None) -> None:
        state = self.state
        for record in records:
            fold_checked(state, record)
            if type(record.event) is facts.DriftRepaired:
                self.repaired_through = max(self.repaired_through, record.event.through)
            if see is not None:
                see(record)
        if self._filled:
            self._play(layout.take_writes(state, records, self._keys, state.at))
        else:
            state.touched = Touched()
            self._play(layout.history_writes(records, self._keys))

    def fill(self) -> None:
        """Write out the state once, which is quicker than writing each change that led to it."""
        for piece in contents.pieces(self.state, self._keys, lambda: self.state.at):
            self._play(piece)
        layout.start_tracking(self.state)
        self._filled = True

    def _play(self, writes: Iterable[Write]) -> None:
        for command, key, arguments in writes:
            entries = self.collections.get(key)
            if entries is None:  # the summary and affinities are compared with the state itself
                continue
            words = list(map(_as_sent, arguments))
            if command == "HSET":
                entries.update(zip(words[::2], words[1::2], strict=True))
            elif command == "ZADD":
                entries.update(zip(words[1::2], words[::2], strict=True))
            else:
                for name in words:
                    entries.pop(name, None)


def _as_sent(word: Word) -> bytes:
    return word if isinstance(word, bytes) else str(word).encode()
