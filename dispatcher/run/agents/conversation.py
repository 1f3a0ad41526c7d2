"""The driver for programs that hold conversations: Claude Code, Codex and ACP agents."""

import asyncio
import contextlib
import time
from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec.structs import replace

from dispatcher.files import file_name
from dispatcher.run.agents.bookmarks import (
    Bookmark,
    Bookmarks,
    Kind,
    bookmark_of,
    bookmark_of_reading,
)
from dispatcher.run.agents.changes import View, changed_since, sizes_of, view_of
from dispatcher.run.agents.closing_block import conclude
from dispatcher.run.agents.command import cannot_start
from dispatcher.run.agents.context import HISTORY, Choice, Offer, measure
from dispatcher.run.agents.driver import Reply, Request, Setting
from dispatcher.run.agents.origin import Found, Origin, choose_origin
from dispatcher.run.agents.prices import relative_prices
from dispatcher.run.agents.program import Call, Program, Start
from dispatcher.run.agents.prompt import Opening, Prompts, Situation, siblings_of
from dispatcher.run.agents.transcript import Transcript
from dispatcher.run.agents.trouble import Cause
from dispatcher.run.budget import Spending
from dispatcher.run.journal import Journal
from dispatcher.run.verdict import Passed, Rejected
from events.attempts import Outcome
from events.measures import Context
from events.replies import Finished
from projections.queries.attempts import last_attempts

_REASONS_TO_START_AGAIN = {
    Cause.GONE: "The conversation that it was to go on from is gone.",
    Cause.TOO_LONG: "The conversation that it went on from is too long.",
}


class ProgramDriver:
    def __init__(self, setting: Setting, program: Program) -> None:
        self.setting, self.program = setting, program
        self.prompts = Prompts(setting.config.prompt)
        # With other words it may be another model, and a fork keeps the check that it was told of.
        name = file_name(program.name, setting.config.verify or "", *program.words)
        self.bookmarks = Bookmarks(setting.workspace.root / "conversations" / name)
        self.finished_at = 0.0  # when it last ended an answer with a block
        self._under_way: list[ProgramConversation] = []

    async def start(self) -> None:
        await asyncio.to_thread(self.program.check)
        await asyncio.to_thread(relative_prices, "")  # loads the price tables, which is slow
        await asyncio.to_thread(self.bookmarks.remove_old, time.time(), self.program.leftovers())

    @contextlib.contextmanager
    def conversation(self, journal: Journal) -> Iterator["ProgramConversation"]:
        self._under_way.append(conversation := ProgramConversation(self, journal))
        try:
            yield conversation
        finally:
            self._under_way.remove(conversation)
            if journal.halt():
                conversation.pause()

    def contexts(self) -> tuple[Context, ...]:
        """How the conversations under way started."""
        return tuple(each.context for each in self._under_way if each.context)


class ProgramConversation:
    """One attempt's conversation, through its repairs."""

    _origin: Origin
    _request: Request
    _siblings: Sequence[Finished]
    _view: View

    def __init__(self, driver: ProgramDriver, journal: Journal) -> None:
        self.context: Context | None = None
        self._driver, self._bookmarks, self._setting = driver, driver.bookmarks, driver.setting
        self._journal, self._claim = journal, journal.claim
        self._calls: list[Transcript] = []  # of the present try
        self._answers: list[Transcript] = []  # those of them that were not begun again
        self._session = ""
        self._end: Bookmark | None = None  # there is none if the program does not give its turns

    async def reply(self, request: Request) -> Reply:
        self._request = request
        if not request.is_reminder:
            self._calls, self._answers = [], []
        elif halt := self._journal.halt():
            return Reply(halt)
        if self.context is None:
            await self._choose_origin()
        try:
            return await self._converse()
        except OSError as error:
            return Reply(cannot_start(self._driver.program.name, error))

    async def _choose_origin(self) -> None:
        driver, claim, setting = self._driver, self._claim, self._setting
        history = await setting.client.read(lambda source, _: last_attempts(source, HISTORY))
        self._siblings = siblings_of(claim, history)
        self._origin = await choose_origin(
            claim,
            self._request.command.directory,
            setting.config,
            driver.program.name,
            self._bookmarks,
            history,
            driver.contexts,
        )
        self.context = self._origin.choice.context

    async def _converse(self) -> Reply:
        if self._request.is_reminder:
            transcript = await self._go_on("reminder")
            if transcript.trouble and transcript.trouble.cause in _REASONS_TO_START_AGAIN:
                transcript = self._answers.pop()  # it cannot be asked
        else:
            self._view = await view_of(self._request.command.directory, time.time())
            transcript = await self._work(self._view)
        self._session = transcript.session
        self._answers.append(transcript)
        reply = await self._conclude()
        if self._end is not None:
            is_paused = reply.report.question or reply.if_unsaid
            kind: Kind = "resume" if reply.verdict == Passed() and not is_paused else "unfinished"
            self._bookmarks.remove("unfinished", self._claim)
            if not isinstance(reply.verdict, Rejected):
                self._bookmarks.put(kind, self._claim, self._end)
        return reply

    async def _work(self, view: View) -> Transcript:
        repairing = bool(self._session)
        transcript = await (self._go_on("repair") if repairing else self._open(view))
        reason = transcript.trouble and _REASONS_TO_START_AGAIN.get(transcript.trouble.cause)
        if not (reason and (repairing or self._origin.found)):
            return transcript
        if self._origin.found and not repairing:
            self._bookmarks.remove(self._origin.found.kind, self._claim)
        offer = Offer(program=self._driver.program.name)
        self._origin, self._end = Origin(Choice("fresh", reason), offer), None
        return await self._open(view)

    async def _conclude(self) -> Reply:
        driver, transcript = self._driver, self._answers[-1]
        if transcript.was_stopped and (halt := self._journal.halt()):
            return Reply(halt)
        # A deferral with a note is one for want of a block.
        unsaid = takewhile(lambda it: it.outcome is Outcome.DEFERRED, self._claim.attempts[::-1])
        since = min((it.ended_at / 1000 for it in unsaid if it.note), default=transcript.began)
        worked = await self._worked(self._view)
        reply = conclude(self._answers, driver.program, worked, driver.finished_at > since)
        if isinstance(reply.verdict, Passed) and reply.if_unsaid is None:
            driver.finished_at = time.time()
        return reply

    def pause(self) -> None:
        """The budget has stopped the attempt, and the next is to go on in this conversation."""
        if self._end is not None:
            self._bookmarks.put("unfinished", self._claim, self._end)

    async def _open(self, view: View) -> Transcript:
        journal, choice, found = self._journal, self._origin.choice, self._origin.found
        self.context = choice.context
        journal.record(context=choice.context, context_reason=choice.reason)
        journal.log.say(f"context: {choice.context}. {choice.reason}")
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
        is_whole = transcript.trouble is None and not transcript.was_stopped
        if self._origin.offer and is_whole and not self._request.repair:
            journal.record(measures=measure(transcript.turns, self._origin.offer, choice.context))
        return transcript

    async def _go_on(self, opening: Opening) -> Transcript:
        transcript, start = self._new_transcript(), Start(self._session, shared=False)
        await self._ask(transcript, start, self._situation(opening))
        if transcript.turns and self._end is not None:
            self._end = bookmark_of(transcript, self._claim, self._end.view, self._end)
        return transcript

    async def _ask(self, transcript: Transcript, start: Start | None, situation: Situation) -> None:
        prompt = self._driver.prompts.write(self._claim, situation)
        try:
            call = Call(self._request.command, prompt, start)
            await self._driver.program.ask(self._setting.launcher, call, transcript)
        finally:
            self._spend()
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
            directory=str(self._request.command.directory),
            verify=self._setting.config.verify,
            repair=self._request.repair,
            siblings=self._siblings,
            earlier_work=self._request.earlier_work,
            subjects=self._request.subjects,
            rejected_diff=self._request.rejected_diff,
        )

    def _new_transcript(self) -> Transcript:
        transcript = Transcript(self._journal.log.write, time.time, self._journal.log.secrets)
        transcript.on_turn, transcript.must_stop = self._note_turn, self._journal.halt
        transcript.has_a_budget = self._setting.config.has_a_budget
        self._calls.append(transcript)
        return transcript

    def _note_turn(self) -> None:
        self._spend()
        self._journal.served()

    def _bookmark_reading(self, transcript: Transcript, view: View) -> None:
        """At once, so that siblings which start meanwhile can fork it."""
        reading = bookmark_of_reading(transcript, self._claim, view)
        if reading is not None and not self._request.earlier_work:
            self._bookmarks.put("fork", self._claim, reading)

    def _fit_reading(self, transcript: Transcript, found: Found) -> None:
        files = sizes_of(transcript.files, self._request.command.directory).keys() - found.changed

        def fitted(fork: Bookmark) -> Bookmark:
            return (
                fork.carrying(fork.reading.after_a_fork(transcript.priming, files))
                if fork.reading
                else fork
            )

        self._bookmarks.update_fork(self._claim, found.bookmark.session, fitted)

    async def _worked(self, view: View) -> bool:
        if self._request.earlier_work and not self._request.repair:  # it may have needed no more
            return True
        if not view.commit:
            return any(each.edited for each in self._answers)
        return bool(await changed_since(view, self._request.command.directory, ()))

    def _spend(self) -> None:
        self._journal.note_denied(tool for call in self._calls for tool in call.denied)
        self._journal.spend(sum((call.spending for call in self._calls), Spending()))


def _used_now(bookmark: Bookmark) -> Bookmark:
    return replace(bookmark, used_at=time.time())
