"""Where an attempt's conversation starts: the bookmarks at hand are offered to the chooser."""

import time
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.run.agents.bookmarks import Bookmark, Bookmarks, Kind
from dispatcher.run.agents.changes import changed_since
from dispatcher.run.agents.context import Choice, Offer, Point
from dispatcher.run.process.command import Command
from dispatcher.run.process.launcher import Launcher
from events.attempts import Attempt, Outcome
from events.replies import Claim

PAUSED = (Outcome.DEFERRED, Outcome.ASKED, Outcome.RETURNED)


class Found(Struct, frozen=True):
    """A bookmark, with the files that have changed since. Those that it read come first."""

    kind: Kind
    bookmark: Bookmark
    changed: list[str]

    def still_true(self) -> Bookmark:
        """Without the files that have changed."""
        return replace(self.bookmark, files=self.bookmark.files.difference(self.changed))

    def point(self) -> Point:
        idle = max(0, round((time.time() - self.bookmark.used_at) * 1000))
        return Point(tokens=self.bookmark.tokens, reading=self.bookmark.reading, idle=idle)


class Origin(Struct, frozen=True):
    """A fresh start has nothing `found`. One with no `offer` teaches the chooser nothing."""

    choice: Choice
    offer: Offer | None
    found: Found | None = None


class Finder(Struct, frozen=True):
    """Finds the bookmarks that one claim can use. `can_move` is that of the program."""

    bookmarks: Bookmarks
    claim: Claim
    launcher: Launcher
    command: Command
    can_move: bool

    async def own(self, work_moves: bool) -> Found | None:
        """The ticket's own conversation, if that was paused and its work is here."""
        if not self.claim.attempts or self.claim.attempts[-1].outcome not in PAUSED:
            self.bookmarks.remove("unfinished", self.claim)
        return await self._find("unfinished", self.can_move and work_moves)

    async def primed(self) -> Found | None:
        return await self._find("primed", self.can_move)

    async def last_ticket(self, history: Sequence[Attempt]) -> Found | None:
        """Only of a ticket that is done, or it would remember work that is not there."""
        found = await self._find("resume", self.can_move)
        done = {each.ticket for each in history if each.outcome is Outcome.DONE}
        return found if found and found.bookmark.ticket in done else None

    async def _find(self, kind: Kind, anywhere: bool) -> Found | None:
        bookmark = self.bookmarks.get(kind, self.claim)
        here = str(self.command.directory)
        if bookmark is None or not (anywhere or bookmark.view.directory == here):
            return None
        changed = await changed_since(bookmark.view, self.launcher, self.command, bookmark.files)
        return Found(kind, bookmark, sorted(changed, key=lambda name: name not in bookmark.files))
