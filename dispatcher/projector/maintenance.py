"""Rebuilding the projections between batches, one slice at a time.

The new projections grow in draft keys, which also get whatever requests change meanwhile, and
then replace the old ones in one step. Readers never see half of them, and whatever was stray or
of the wrong type goes with the old keys.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

import structlog

from dispatcher.projector.batch import Commit
from events import requests
from events.facts import AffinityCleared, AffinityShortened, Record
from events.keys import Keys
from events.replies import Answer, Done, Rebuilding
from events.values import Holder, Millis, TicketId
from projections.redis import contents, layout
from projections.redis.layout import Write
from projections.state import State

Pages = Callable[[int], Iterator[list[Record]]]

_WORK_PER_SLICE = 14_000  # in words of a write; at most about 50 ms, with its commit
_BYTES_PER_WORD = 200
_WORK_PER_EVENT = 2
_AFFINITIES_PER_SLICE = 1000
_ENDS_AFFINITY = (AffinityCleared, AffinityShortened)
_JOBS_REMEMBERED = 100
_PLACEHOLDER = ""  # Redis cannot rename an empty collection; no id or entry is empty

log = structlog.get_logger()


class Maintenance:
    """What one leader does for the projections besides keeping them up to date.

    `damaged` projections are known to be wrong. They are left without a summary, which makes
    readers refuse them, until they are replaced.
    """

    def __init__(self, keys: Keys, state: State, damaged: bool) -> None:
        self._keys = keys
        self._state = state
        self._damaged = damaged
        collections = contents.hashes(keys) + contents.sorted_sets(keys)
        self._drafts = {key: keys.draft(key) for key in collections}
        self._wanted = damaged
        self._job: Iterator[tuple[list[Write], int]] | None = None
        self._asked: set[str] = set()
        self._finished: deque[str] = deque(maxlen=_JOBS_REMEMBERED)
        self._affinity_keys: list[bytes] = []
        # Their keys ran on the server's clock, which may have been set forward and back unseen.
        self._inherited = [(holder, parent) for holder, parent, _ in state.affinities(state.at)]
        self._slices = 0
        self._now: Millis = 0
        self._first = True
        self.busy = True  # the first commit clears away any drafts of an earlier leader

    def accept(self, ask: requests.Rebuild | requests.RewriteAffinities) -> Answer:
        if isinstance(ask, requests.RewriteAffinities):
            self._affinity_keys += ask.names
        elif ask.job in self._finished:
            return Done()
        else:
            self._asked.add(ask.job)
            self._wanted = True
        self.busy = True
        return Rebuilding(self._slices) if isinstance(ask, requests.Rebuild) else Done()

    def extend(self, commit: Commit, pages: Pages, now: Millis) -> None:
        """Add one slice of work to a commit."""
        self._now = now
        writes = commit.writes
        starting = self._wanted and self._job is None
        copies = self._drafted(writes) if self._wanted else []
        if self._damaged:
            spared = {self._keys.summary, *self._drafts}
            writes[:] = [write for write in writes if write[1] not in spared]
            writes.append(("DEL", self._keys.summary, ()))
        if self._first or starting:
            writes += [("UNLINK", draft, ()) for draft in self._drafts.values()]
        if starting:
            log.info("rebuilding the projections", damaged=self._damaged)
            self._job, self._slices = self._pieces(pages, commit.head), 0
        writes += copies
        writes += map(self._affinity_write, self._affinity_keys)
        writes += self._rewritten(self._inherited[-_AFFINITIES_PER_SLICE:])
        del self._inherited[-_AFFINITIES_PER_SLICE:]
        if self._job is not None:
            writes += self._slice(self._job)
        self._affinity_keys, self._first = [], False
        self.busy = self._wanted or bool(self._inherited)

    def _slice(self, job: Iterator[tuple[list[Write], int]]) -> list[Write]:
        writes: list[Write] = []
        work = 0
        self._slices += 1
        for piece, reading in job:
            writes += [
                (command, self._drafts.get(key, key), words) for command, key, words in piece
            ]
            work += reading + _work(piece)
            if work >= _WORK_PER_SLICE:
                return writes
        return writes + self._finish()

    def _pieces(self, pages: Pages, head: int) -> Iterator[tuple[list[Write], int]]:
        """Each piece's writes, and the work that went into reading for it."""
        for piece in contents.pieces(self._state, self._keys, lambda: self._now):
            yield piece, 1
        after = 0
        while after < head and (page := next(pages(after), None)):
            after = page[-1].seq
            yield layout.history_writes(page, self._keys), len(page) * _WORK_PER_EVENT
            # A commit that broke off may have left the key of an affinity that it ended.
            ended = (each.event for each in page if isinstance(each.event, _ENDS_AFFINITY))
            yield self._rewritten({(event.holder, event.parent) for event in ended}), 0

    def _rewritten(self, pairs: Iterable[tuple[Holder, TicketId]]) -> list[Write]:
        return [layout.affinity_write(self._state, *pair, self._keys, self._now) for pair in pairs]

    def _finish(self) -> list[Write]:
        keys = self._keys
        writes: list[Write] = []
        for key, draft in self._drafts.items():
            if key in contents.hashes(keys):
                writes.append(("HSET", draft, (_PLACEHOLDER, "")))
                removal = "HDEL"
            else:
                writes.append(("ZADD", draft, (0, _PLACEHOLDER)))
                removal = "ZREM"
            # UNLINK frees the old key in the background, where RENAME would stall the server.
            writes += [("UNLINK", key, ()), ("RENAME", draft, (key,))]
            writes.append((removal, key, (_PLACEHOLDER,)))
        writes.append(layout.summary_write(self._state, keys))
        log.info("rebuilt the projections", events=self._state.seq, slices=self._slices)
        self._finished += self._asked
        self._job, self._asked, self._slices = None, set(), 0
        self._wanted = self._damaged = False
        return writes

    def _drafted(self, writes: list[Write]) -> list[Write]:
        drafts = self._drafts
        return [(command, drafts[key], words) for command, key, words in writes if key in drafts]

    def _affinity_write(self, name: bytes) -> Write:
        keys = self._keys
        raw = keys.affinities.encode() + name
        if pair := keys.affinity_named(raw):
            return layout.affinity_write(self._state, *pair, keys, self._now)
        return ("DEL", raw, ())  # type: ignore[return-value]  # a stray name may not be text


def _work(writes: list[Write]) -> int:
    words = [word for _, _, arguments in writes for word in arguments]
    size = sum(len(word) for word in words if not isinstance(word, int))
    return len(writes) + len(words) + size // _BYTES_PER_WORD
