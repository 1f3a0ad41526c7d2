"""`--notify`: telling a person that a ticket needs them, or that the run has paused or ended."""

import contextlib
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from pathlib import Path
from typing import Literal

import msgspec

from dispatcher.clock import Clock
from dispatcher.explain.needs import Need
from dispatcher.files import JsonFile, file_name
from dispatcher.notify.outbox import Outbox
from dispatcher.presenting import clock as time_of_day
from dispatcher.presenting import counted, inline
from events.values import Millis

Event = Literal["needs_you", "paused", "ended"]
Execute = Callable[[Event, bytes], Awaitable[str | None]]
"""Runs the command for this event, with this input. Returns why it failed."""

LONG_PAUSE = 600.0
_LONGEST_LINE = 500
_LAST_CHANCE = 10.0  # the seconds for which a run's end waits for the command


class Notice(msgspec.Struct, frozen=True):
    event: Event
    text: str


class Told(msgspec.Struct, frozen=True):
    """Of the needs that have come up `since`, those that have their notice."""

    since: Millis
    needs: frozenset[str] = frozenset()
    has_ended: bool = False


class Notices:
    """A run keeps a file of what it has told until it has told all. So one that finds such a file
    under its own name follows a run that was cut short, and tells what that one could not."""

    def __init__(
        self, folder: Path, run: str, execute: Execute, report: Callable[[str], None], clock: Clock
    ) -> None:
        self._outbox = Outbox(folder / "outbox", self._deliver, clock)
        self._record = JsonFile(folder / file_name(run), Told)
        self._run, self._execute, self._report, self._clock = run, execute, report, clock
        self._paused_since: float | None = None
        self._has_told_of_pause = self._has_failed = False

    def begin(self, now: Millis) -> None:
        earlier = self._record.read() or Told(now, has_ended=True)
        if not earlier.has_ended:
            self._put("ended", f"An earlier run of {self._run} was killed. It is starting again.")
        self._told = Told(earlier.since, earlier.needs)
        self._record.write(self._told)

    def note_needs(self, needs: Iterable[Need]) -> None:
        told = self._told
        recent = {f"{it.kind} {it.id} {it.at}": it for it in needs if it.id and it.at >= told.since}
        for need in (recent[key] for key in recent if key not in told.needs):
            waiting = f", and holds up {counted(need.waiting, 'ticket')}" * bool(need.waiting)
            self._put("needs_you", f"{need.id} needs you{waiting}: {need.title}", need.text)
        if not told.needs.issuperset(recent):
            self._told = Told(told.since, told.needs.union(recent))
            self._record.write(self._told)

    def note_wait(self, why: str) -> None:
        """Called often, with why the run is paused, if it is."""
        now = self._clock.now()
        if not why:
            self._paused_since, self._has_told_of_pause = None, False
        elif self._paused_since is None:
            self._paused_since = now
        elif now - self._paused_since > LONG_PAUSE and not self._has_told_of_pause:
            self._has_told_of_pause = True
            since = time_of_day(round(1000 * self._paused_since))
            self._put("paused", f"The run has been paused since {since}.", why)

    def end(self, *lines: str, has_told_all: bool) -> None:
        self._put("ended", *lines)
        with contextlib.suppress(OSError):
            if has_told_all:
                self._record.remove()
            else:
                self._record.write(Told(self._told.since, self._told.needs, has_ended=True))

    def could_not_start(self, cause: str) -> None:
        self._put("ended", "The run could not start.", cause)

    @contextlib.asynccontextmanager
    async def delivering(self) -> AsyncIterator[None]:
        async with self._outbox.delivering(lambda: self._clock.sleep(_LAST_CHANCE)):
            yield
        if count := self._outbox.undelivered:
            what = counted(count, "notice")
            self._report(f"--notify has yet to deliver {what}. The next run with it tries again.")

    def _put(self, event: Event, *lines: str) -> None:
        text = "".join(f"{inline(' '.join(it.split())[:_LONGEST_LINE])}\n" for it in lines if it)
        with contextlib.suppress(OSError):  # a full disk must not end the run
            self._outbox.put(uuid.uuid4().hex, msgspec.json.encode(Notice(event, text)))
        self._outbox.wake()

    async def _deliver(self, file: Path) -> bool:
        if (notice := JsonFile(file, Notice).read()) is not None:
            failure = await self._execute(notice.event, notice.text.encode())
            if failure is not None:
                if not self._has_failed:
                    self._report(failure)
                self._has_failed = True
                return False
        file.unlink(missing_ok=True)
        return True
