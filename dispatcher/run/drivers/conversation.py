"""The driver for programs that hold conversations: Claude Code, Codex and ACP agents."""

import asyncio
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dispatcher.files import file_name
from dispatcher.run.attempt import Attempt
from dispatcher.run.context import HISTORY, Choice, Offer, measure
from dispatcher.run.drivers.base import Driver, Try
from dispatcher.run.drivers.bookmarks import (
    Bookmark,
    Bookmarks,
    Kind,
    bookmark_of,
    bookmark_of_reading,
)
from dispatcher.run.drivers.changes import View, changed_since, sizes_of, view_of
from dispatcher.run.drivers.command import cannot_start
from dispatcher.run.drivers.ending import conclude
from dispatcher.run.drivers.origin import PAUSED, Found, Origin, choose_origin
from dispatcher.run.drivers.prices import relative_prices
from dispatcher.run.drivers.program import Program, Start
from dispatcher.run.drivers.prompt import Opening, Prompts, Situation, siblings_of
from dispatcher.run.drivers.transcript import Transcript
from dispatcher.run.drivers.trouble import Cause
from dispatcher.run.run import Run
from events.attempts import Outcome, Report, Usage
from events.measures import Context
from events.replies import Finished
from projections.queries.attempts import last_attempts

_REASONS_TO_START_AGAIN = {
    Cause.GONE: "The conversation that it was to go on from is gone.",
    Cause.TOO_LONG: "The conversation that it went on from is too long.",
}


class ConversationDriver(Driver):
    def __init__(self, run: Run, program: Program) -> None:
        super().__init__(run, program.words)
        self.program = program
        self.prompts = Prompts(run.options.prompt)
        self._under_way: dict[Attempt, Conversation] = {}

    async def start(self) -> None:
        await asyncio.to_thread(self.program.check)
        await asyncio.to_thread(relative_prices, "")  # loads the price tables, which is slow
        # With other words it may be another model, and a fork keeps the check that it was told of.
        setting = file_name(self.program.name, self.run.options.verify or "", *self.words)
        self.bookmarks = Bookmarks(self.run.workspace.root / "conversations" / setting)
        await asyncio.to_thread(self.bookmarks.remove_old, time.time(), self.program.leftovers())

    async def work(self, attempt: Attempt) -> Try:
        if attempt not in self._under_way:
            self._under_way[attempt] = await self._begin(attempt)
            attempt.cleanup.callback(self._under_way.pop, attempt)
        try:
            return await self._under_way[attempt].work()
        except OSError as error:
            return Try(Outcome.RETURNED, Report(reason=cannot_start(self.program.name, error)))

    async def _begin(self, attempt: Attempt) -> "Conversation":
        # The usual place may be inside .git, where Codex's sandbox lets nothing be written.
        folder = tempfile.mkdtemp(prefix="warp-result-")
        attempt.cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        attempt.result_file = Path(folder, "result.json")

        history = await self.run.client.read(lambda source, _: last_attempts(source, HISTORY))
        name = self.program.name
        origin = await choose_origin(attempt, name, self.bookmarks, history, self._contexts)
        return Conversation(self, attempt, origin, siblings_of(attempt.claim, history))

    def _contexts(self) -> tuple[Context, ...]:
        return tuple(each.origin.choice.context for each in self._under_way.values())


class Conversation:
    """One attempt's conversation, through its repairs."""

    def __init__(
        self,
        driver: ConversationDriver,
        attempt: Attempt,
        origin: Origin,
        siblings: Sequence[Finished],
    ) -> None:
        self.origin = origin
        self._driver, self._bookmarks = driver, driver.bookmarks
        self._attempt, self._claim, self._siblings = attempt, attempt.claim, siblings
        self._calls: list[Transcript] = []  # of the present try
        self._session = ""
        self._end: Bookmark | None = None  # there is none if the program does not give its turns

    async def work(self) -> Try:
        attempt, self._calls = self._attempt, []
        view = await view_of(attempt.directory, time.time())
        repairing = bool(self._session)
        transcript = await (self._repair() if repairing else self._open(view))

        reason = transcript.trouble and _REASONS_TO_START_AGAIN.get(transcript.trouble.cause)
        if reason and (repairing or self.origin.found):
            if self.origin.found and not repairing:
                self._bookmarks.remove(self.origin.found.kind, self._claim)
            offer = Offer(program=self._driver.program.name)
            self.origin, self._end = Origin(Choice("fresh", reason), offer), None
            transcript = await self._open(view)

        self._session = transcript.session
        ended = conclude(transcript, self._driver.program, await self._worked(transcript, view))
        if self._end is not None:
            kind: Kind = "unfinished" if ended.outcome in PAUSED else "resume"
            self._bookmarks.remove("unfinished", self._claim)
            if ended.outcome is not Outcome.FAILED:
                self._bookmarks.put(kind, self._claim, self._end)
        return replace(ended, report=replace(ended.report, **self._spent()))

    async def _open(self, view: View) -> Transcript:
        attempt, choice, found = self._attempt, self.origin.choice, self.origin.found
        attempt.record(context=choice.context, context_reason=choice.reason)
        attempt.log.say(f"context: {choice.context}. {choice.reason}")
        transcript = self._new_transcript()
        if found is None:
            transcript.on_first_edit = lambda: self._bookmark_reading(transcript, view)
            await self._ask(transcript, None, self._situation("fresh"))
        else:
            earlier = found.bookmark
            if not earlier.can_fork and found.kind == "resume":
                self._bookmarks.remove(found.kind, self._claim)  # no other ticket may add to it
            if found.kind == "fork":
                transcript.on_first_edit = lambda: self._fit_reading(transcript, found)
            moved = earlier.view.directory != view.directory
            situation = replace(self._situation(found.kind), changed=found.changed, moved=moved)
            await self._ask(transcript, earlier.start, situation)

        if transcript.turns:
            carried = found.still_true() if found else None
            self._end = bookmark_of(transcript, self._claim, view, carried)
            # The provider was just sent the epic's reading, so it may have that cached.
            self._bookmarks.update_fork(self._claim, (carried or self._end).session, _used_now)
        if self.origin.offer and transcript.trouble is None and not attempt.repair:
            attempt.record(measures=measure(transcript.turns, self.origin.offer, choice.context))
        return transcript

    async def _repair(self) -> Transcript:
        transcript, start = self._new_transcript(), Start(self._session, shared=False)
        await self._ask(transcript, start, self._situation("repair"))
        if transcript.turns and self._end is not None:
            self._end = bookmark_of(transcript, self._claim, self._end.view, self._end)
        return transcript

    async def _ask(self, transcript: Transcript, start: Start | None, situation: Situation) -> None:
        prompt = self._driver.prompts.write(self._claim, situation)
        try:
            await self._driver.program.ask(self._attempt, prompt, start, transcript)
        finally:
            self._attempt.spending(**self._spent())
        # What fails before the model's first answer is no fault of the ticket.
        trouble = transcript.trouble
        if trouble and trouble.cause is Cause.OTHER and not transcript.turns:
            if start is not None:
                transcript.trouble = replace(trouble, cause=Cause.GONE)
            elif not transcript.session:
                transcript.trouble = replace(trouble, cause=Cause.BROKEN)

    def _situation(self, opening: Opening) -> Situation:
        return Situation(
            opening=opening,
            directory=str(self._attempt.directory),
            verify=self._attempt.run.options.verify,
            repair=self._attempt.repair,
            siblings=self._siblings,
            earlier_work=self._has_earlier_work,
        )

    def _new_transcript(self) -> Transcript:
        transcript = Transcript(self._attempt.log.write, time.time)
        transcript.on_turn = self._note_turn
        self._calls.append(transcript)
        return transcript

    def _note_turn(self) -> None:
        self._attempt.spending(**self._spent())
        self._attempt.run.gate.served(self._attempt.agent)

    def _bookmark_reading(self, transcript: Transcript, view: View) -> None:
        """At once, so that siblings which start meanwhile can fork it."""
        reading = bookmark_of_reading(transcript, self._claim, view)
        if reading is not None and not self._has_earlier_work:
            self._bookmarks.put("fork", self._claim, reading)

    def _fit_reading(self, transcript: Transcript, found: Found) -> None:
        files = sizes_of(transcript.files, self._attempt.directory).keys() - found.changed

        def fitted(fork: Bookmark) -> Bookmark:
            return (
                fork.carrying(fork.reading.after_a_fork(transcript.priming, files))
                if fork.reading
                else fork
            )

        self._bookmarks.update_fork(self._claim, found.bookmark.session, fitted)

    async def _worked(self, transcript: Transcript, view: View) -> bool:
        if self._has_earlier_work and not self._attempt.repair:  # it may have needed no more
            return True
        if not view.commit:
            return transcript.edited
        return bool(await changed_since(view, self._attempt.directory, ()))

    @property
    def _has_earlier_work(self) -> bool:
        """Whether the files hold work on this ticket that has not landed."""
        goes_on = (*PAUSED, Outcome.SPLIT)
        kept = any(each.kept and each.outcome in goes_on for each in self._claim.attempts[-1:])
        return kept or self._attempt.repair is not None

    def _spent(self) -> dict[str, Any]:
        usages = [call.usage for call in self._calls if call.usage is not None]
        costs = [call.cost_usd for call in self._calls if call.cost_usd is not None]
        return {
            "usage": sum(usages, Usage()) if usages else None,
            "tokens_used": sum(call.tokens_used for call in self._calls) or None,
            "cost_usd": sum(costs) if costs else None,
        }


def _used_now(bookmark: Bookmark) -> Bookmark:
    return replace(bookmark, used_at=time.time())
