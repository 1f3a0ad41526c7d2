"""Places in earlier conversations that a ticket can start from, kept for all jobs and runs."""

import contextlib
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from dispatcher.files import file_name, write_whole
from dispatcher.run.agents.changes import View, sizes_of
from dispatcher.run.agents.context import Prices
from dispatcher.run.agents.prices import relative_prices
from dispatcher.run.agents.program import Start
from dispatcher.run.agents.reading import Reading, Stop
from dispatcher.run.agents.transcript import Transcript
from events.measures import Phase
from events.replies import Claim
from events.values import TicketId

Kind = Literal["fork", "resume", "unfinished"]
"""An epic has the first two. A ticket that was deferred, or asked a question, has the third."""

_KEPT_FOR = 7 * 24 * 3600


class Bookmark(msgspec.Struct, frozen=True, kw_only=True):
    session: str
    can_fork: bool
    ticket: TicketId
    tokens: int
    priming: Phase
    """That of the fresh start which the conversation began with."""
    prices: Prices
    files: dict[str, int]
    """The size of each that the conversation has read."""
    view: View
    used_at: float
    reading: Reading | None = None
    """Where in the conversation it is, if not at the end."""

    @property
    def start(self) -> Start:
        return Start(self.session, self.reading.carried[-1].mark if self.reading else "")

    def carrying(self, reading: Reading) -> "Bookmark":
        return replace(self, reading=reading, tokens=reading.carried[-1].tokens)

    def files_carried(self) -> dict[str, int]:
        if self.reading is None:
            return self.files
        names = (name for stop in self.reading.carried for name in stop.files)
        return {name: self.files.get(name, 0) for name in names}


def bookmark_of(
    transcript: Transcript, claim: Claim, view: View, earlier: Bookmark | None
) -> Bookmark:
    """At its end so far. `earlier` is where it started."""
    files = sizes_of(transcript.files, Path(view.directory))
    return Bookmark(
        session=transcript.session,
        can_fork=transcript.can_fork,
        ticket=claim.id,
        tokens=transcript.turns[-1].sent + transcript.turns[-1].output,
        priming=earlier.priming if earlier else transcript.priming,
        prices=relative_prices(transcript.model, transcript.cached_for_an_hour),
        files=earlier.files | files if earlier else files,
        view=view,
        used_at=time.time(),
    )


def bookmark_of_reading(transcript: Transcript, claim: Claim, view: View) -> Bookmark | None:
    """Before its first edit, which is its latest turn. None if it cannot be forked there."""
    stops, seen = [], frozenset[str]()
    for turns, (mark, words) in transcript.marks.items():
        if turns < len(transcript.turns):
            files = frozenset(sizes_of(words - seen, Path(view.directory)))
            stops.append(Stop(mark=mark, tokens=transcript.turns[turns].sent, files=files))
            seen = words
    if not stops:
        return None
    reading = Reading(transcript.turns[0].sent, tuple(stops))
    return bookmark_of(transcript, claim, view, None).carrying(reading)


class Bookmarks:
    """One file for each. Losing one costs only a fresh start, so no error here is reported."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, kind: Kind, claim: Claim) -> Bookmark | None:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            if path := self._path(kind, claim):
                return msgspec.json.decode(path.read_bytes(), type=Bookmark)
        return None

    def put(self, kind: Kind, claim: Claim, bookmark: Bookmark) -> None:
        with contextlib.suppress(OSError, UnicodeError):
            if path := self._path(kind, claim):
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_whole(path, msgspec.json.encode(bookmark))

    def update_fork(
        self, claim: Claim, session: str, change: Callable[[Bookmark], Bookmark]
    ) -> None:
        """Unless another conversation has taken its place meanwhile."""
        if (fork := self.get("fork", claim)) and fork.session == session:
            self.put("fork", claim, change(fork))

    def remove(self, kind: Kind, claim: Claim) -> None:
        with contextlib.suppress(OSError):
            if path := self._path(kind, claim):
                path.unlink()

    def remove_old(self, now: float, leftovers: Iterable[Path]) -> None:
        """With the files that were made for them elsewhere."""
        for path in (*self._folder.parent.glob("*/*"), *leftovers):
            with contextlib.suppress(OSError):
                if path.stat().st_mtime < now - _KEPT_FOR:
                    path.unlink()

    def _path(self, kind: Kind, claim: Claim) -> Path | None:
        owner = claim.id if kind == "unfinished" else claim.parent_id
        return None if owner is None else self._folder / f"{file_name(owner)}.{kind}.json"
