"""The ends of conversations that a ticket can start from, kept for all jobs and runs."""

import asyncio
import contextlib
import os
import time
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from dispatcher import locks
from dispatcher.files import file_name, write_whole
from dispatcher.run.agents.changes import View, files_among
from dispatcher.run.agents.context import first_edit, phase_of
from dispatcher.run.agents.transcript import Transcript
from events.measures import Phase
from events.replies import Claim
from events.values import TicketId

Kind = Literal["primed", "resume", "unfinished"]
"""An epic has the first two. A ticket that was deferred, or asked a question, has the third."""

_KEPT_FOR = 7 * 24 * 3600
_LOCK_POLL = 0.05


class Bookmark(msgspec.Struct, frozen=True, kw_only=True):
    session: str
    can_fork: bool
    ticket: TicketId
    tokens: int
    reading: Phase
    """What the conversation began with: a priming turn, or all before its first edit."""
    files: frozenset[str]
    """Those that the conversation has read."""
    epic: str
    """A digest of what it was told of the epic."""
    view: View
    used_at: float
    session_cost: float = 0.0
    was_in_a_copy: bool = False
    """Whether it ran in a throwaway copy of the directory that `view` names."""


def bookmark_of(
    transcript: Transcript, claim: Claim, view: View, earlier: Bookmark | None
) -> Bookmark:
    """At its end so far. `earlier` is where it started."""
    turns, files = transcript.turns, files_among(transcript.files, Path(view.directory))
    return Bookmark(
        session=transcript.session,
        can_fork=transcript.can_fork,
        ticket=claim.id,
        tokens=turns[-1].sent + turns[-1].output,
        reading=earlier.reading if earlier else phase_of(turns, 0, first_edit(turns)),
        files=earlier.files | files if earlier else files,
        epic=epic_digest(claim),
        view=view,
        used_at=time.time(),
        session_cost=transcript.session_cost,
    )


def epic_digest(claim: Claim) -> str:
    return file_name("epic", repr((claim.parent, claim.ancestors)))


class Bookmarks:
    """One file for each. Losing one costs only some reading, so no error here is reported."""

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

    def note_priming_sent(self, claim: Claim) -> None:
        """The provider has just been sent the epic's priming, so it may have that cached."""
        if primed := self.get("primed", claim):
            self.put("primed", claim, replace(primed, used_at=time.time()))

    def remove(self, kind: Kind, claim: Claim) -> None:
        with contextlib.suppress(OSError):
            if path := self._path(kind, claim):
                path.unlink()

    def remove_old(self, now: float) -> None:
        for path in self._folder.parent.glob("*/*"):
            with contextlib.suppress(OSError):
                if path.stat().st_mtime < now - _KEPT_FOR:
                    path.unlink()

    async def take_turn(self, epic: TicketId, deadline: float, held: contextlib.ExitStack) -> bool:
        """The turn to prime an epic, which one job of all runs has at a time, until `held` closes.

        False if it cannot be had by the deadline, on the monotonic clock.
        """
        path, lock = self._folder / f"{file_name(epic)}.lock", None
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch()  # so that it is not removed as old
            while (lock := locks.take(path)) is None and time.monotonic() < deadline:
                await asyncio.sleep(_LOCK_POLL)
        if lock is not None:
            held.callback(os.close, lock)
        return lock is not None

    def _path(self, kind: Kind, claim: Claim) -> Path | None:
        owner = claim.id if kind == "unfinished" else claim.parent_id
        return None if owner is None else self._folder / f"{file_name(owner)}.{kind}.json"
