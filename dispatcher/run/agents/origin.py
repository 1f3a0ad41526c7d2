"""Where an attempt's conversation starts: the bookmarks at hand are offered to the chooser."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.run.agents.bookmarks import Bookmark, Bookmarks, Kind
from dispatcher.run.agents.changes import changed_since
from dispatcher.run.agents.context import Choice, Offer, Point, Prices, choose
from dispatcher.run.config import Config
from events import attempts
from events.attempts import Outcome
from events.measures import Context
from events.replies import Claim

PAUSED = (Outcome.DEFERRED, Outcome.ASKED, Outcome.RETURNED)


class Found(Struct, frozen=True):
    """A bookmark, with the files that have changed since. Those that it read come first."""

    kind: Kind
    bookmark: Bookmark
    changed: list[str]

    def still_true(self) -> Bookmark:
        """Without the files that have changed."""
        files = self.bookmark.files_carried()
        return replace(self.bookmark, files={n: files[n] for n in files.keys() - self.changed})

    def point(self) -> Point:
        bookmark, files = self.bookmark, self.bookmark.files_carried()
        return Point(
            tokens=bookmark.tokens,
            reading=bookmark.priming,
            idle=max(0, round((time.time() - bookmark.used_at) * 1000)),
            changed=sum(files.get(name, 0) for name in self.changed) / (sum(files.values()) or 1),
        )


class Origin(Struct, frozen=True):
    """A fresh start has nothing `found`. One with no `offer` teaches the chooser nothing."""

    choice: Choice
    offer: Offer | None
    found: Found | None = None


async def choose_origin(
    claim: Claim,
    directory: Path,
    config: Config,
    program: str,
    bookmarks: Bookmarks,
    history: Sequence[attempts.Attempt],
    under_way: Callable[[], tuple[Context, ...]],
) -> Origin:
    async def find(kind: Kind) -> Found | None:
        if (bookmark := bookmarks.get(kind, claim)) is None:
            return None
        changed = await changed_since(bookmark.view, directory, bookmark.files)
        return Found(kind, bookmark, sorted(changed, key=lambda name: name not in bookmark.files))

    if not claim.attempts or claim.attempts[-1].outcome not in PAUSED:
        bookmarks.remove("unfinished", claim)
    elif config.context != "fresh" and (own := await find("unfinished")):
        work_is_here = config.land or own.bookmark.view.directory == str(directory)
        if work_is_here:
            return Origin(Choice("resume", "It goes on with its own conversation."), None, own)

    fork, resume = await find("fork"), await find("resume")
    done = {each.ticket for each in history if each.outcome is Outcome.DONE}
    if resume and resume.bookmark.ticket not in done:  # it remembers work that is not there
        resume = None
    either = fork or resume
    offer = Offer(
        program=program,
        fork=fork.point() if fork else None,
        resume=resume.point() if resume else None,
        prices=either.bookmark.prices if either else Prices(),
        under_way=under_way(),
    )
    choice = choose(offer, [each.measures for each in history if each.measures], config.context)
    return Origin(choice, offer, {"fork": fork, "resume": resume}.get(choice.context))
