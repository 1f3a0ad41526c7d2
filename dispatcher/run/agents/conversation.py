"""The driver for programs that hold conversations: Claude Code, Codex and ACP agents."""

import asyncio
import contextlib
import time
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from dispatcher.cancelling import unless
from dispatcher.explain.costs import amount
from dispatcher.files import file_name
from dispatcher.run.agents.bookmarks import Bookmark, Bookmarks, Kind, bookmark_of, epic_digest
from dispatcher.run.agents.changes import View, changed_since, files_among, view_of
from dispatcher.run.agents.closing_block import conclude
from dispatcher.run.agents.command import cannot_start
from dispatcher.run.agents.context import HISTORY, Choice, Offer, choose, measure, phase_of
from dispatcher.run.agents.driver import Reply, Request, Scratch, Setting
from dispatcher.run.agents.origin import Finder, Origin
from dispatcher.run.agents.prices import dollars
from dispatcher.run.agents.program import Call, Program, Start
from dispatcher.run.agents.prompt import Opening, Prompts, Situation, siblings_of
from dispatcher.run.agents.transcript import Transcript
from dispatcher.run.agents.trouble import Cause, Trouble
from dispatcher.run.budget import Spending
from dispatcher.run.journal import Journal
from dispatcher.run.verdict import Passed, Rejected, Verdict
from events.attempts import Attempt, Outcome, Spent, Usage
from events.measures import Measures
from events.replies import Finished
from events.values import TicketId
from projections.queries.attempts import last_attempts
from projections.queries.tickets import open_children

_LONGEST_PRIMING = 900.0  # seconds; and at most half of the ticket's own time
_MOST_TITLES = 50
_NAMES_THE_TICKET = ("WARP_TICKET", "WARP_CLAIM")
_CANNOT_FORK = "the agent cannot fork a conversation"
_STOPS_ANY_TURN = (Cause.LIMIT, Cause.OUTAGE, Cause.ACCOUNT)
_REASONS_TO_START_AGAIN = {
    Cause.GONE: "The conversation that it was to go on from is gone.",
    Cause.TOO_LONG: "The conversation that it went on from is too long.",
}


class ProgramDriver:
    def __init__(self, setting: Setting, program: Program) -> None:
        self.setting, self.program = setting, program
        self.prompts = Prompts(setting.config.prompt)
        # Its measures are kept under this name. With other words it may be another model.
        self.name = file_name(program.name, *program.words)
        # A conversation keeps the check that it was told of.
        folder = file_name(program.name, self.name, setting.config.verify or "")
        self.bookmarks = Bookmarks(setting.workspace.root / "conversations" / folder)
        self.began = time.time()
        self.finished_at = 0.0  # when it last ended an answer with a block
        self._under_way: list[ProgramConversation] = []
        self._obstacles: dict[TicketId | None, str] = {None: "It belongs to no epic."}

    async def start(self) -> None:
        await asyncio.to_thread(self.program.check)
        await asyncio.to_thread(dollars, "", Usage())  # loads the price tables, which is slow
        await asyncio.to_thread(self.bookmarks.remove_old, time.time())

    @contextlib.contextmanager
    def conversation(self, journal: Journal) -> Iterator["ProgramConversation"]:
        self._under_way.append(conversation := ProgramConversation(self, journal))
        try:
            yield conversation
        finally:
            self._under_way.remove(conversation)
            if journal.halt():
                conversation.pause()

    def measures(self, history: Sequence[Attempt]) -> list[Measures]:
        """Those of these attempts, and then what the conversations under way have shown so far."""
        ended = (each.measures for each in history)
        return [it for it in (*ended, *(each.measures for each in self._under_way)) if it]

    def obstacle(self, epic: TicketId | None) -> str:
        """Why this run does not prime the epic, if it does not."""
        return self._obstacles.get(epic, "")

    def give_up_priming(self, epic: TicketId | None, why: str) -> None:
        """Or each of its tickets would pay for another try."""
        self._obstacles.setdefault(epic, why)


class ProgramConversation:
    """One attempt's conversation, through its repairs."""

    _request: Request
    _siblings: Sequence[Finished]
    _view: View

    def __init__(self, driver: ProgramDriver, journal: Journal) -> None:
        self._driver, self._bookmarks, self._setting = driver, driver.bookmarks, driver.setting
        self._journal, self._claim = journal, journal.claim
        self._origin: Origin | None = None
        self._opening: Transcript | None = None  # its first answer, unless that was a repair
        self._turn_to_prime = contextlib.ExitStack()
        self._calls: list[Transcript] = []  # of the present try
        self._answers: list[Transcript] = []  # those of them that were not begun again
        self._session, self._session_cost = "", 0.0
        self._end: Bookmark | None = None  # there is none if the program does not give its turns

    @property
    def measures(self) -> Measures | None:
        origin = self._origin
        if self._opening is None or origin is None or origin.offer is None:
            return None
        return measure(self._opening.turns, origin.offer, origin.choice.context)

    async def reply(self, request: Request) -> Reply:
        self._request = request
        if not request.is_reminder:
            self._calls, self._answers = [], []
        elif halt := self._journal.halt():
            return Reply(halt)
        try:
            with self._turn_to_prime:
                if self._origin is None and (ending := await self._find_origin()):
                    return Reply(ending)
                return await self._converse()
        except OSError as error:
            return Reply(cannot_start(self._driver.program.name, error))

    # Where it starts.

    async def _find_origin(self) -> Verdict | None:
        """Prime the epic, if this ticket is the one to. A verdict says that the attempt is over."""
        config, epic = self._setting.config, self._claim.parent_id
        timeout = self._journal.agent.timeout or config.timeout
        deadline = time.monotonic() + min(_LONGEST_PRIMING, timeout / 2)
        has_turn = False
        if epic is not None and config.context in ("auto", "fork"):
            has_turn = await self._bookmarks.take_turn(epic, deadline, self._turn_to_prime)
        origin, titles = await self._choose(has_turn)
        scratch = self._request.scratch
        if origin.choice.context == "fork" and origin.found is None and scratch:
            if ending := self._journal.halt() or await self._prime(scratch, titles, deadline):
                return ending
            origin = await self._after_priming(origin)
        # The other jobs wait for this fork's first turn, which shows whether the cache has it.
        if not (self._calls and config.context == "auto" and self._driver.program.can_move):
            self._turn_to_prime.close()
        self._origin = origin
        return self._journal.halt()

    @property
    def _finder(self) -> Finder:
        launcher, command = self._setting.launcher, self._request.command
        return Finder(
            self._bookmarks, self._claim, launcher, command, self._driver.program.can_move
        )

    async def _choose(self, has_turn: bool) -> tuple[Origin, list[str]]:
        """With the titles of the epic's open tickets, if it might be primed."""
        driver, finder, epic = self._driver, self._finder, self._claim.parent_id
        client, config = self._setting.client, self._setting.config
        history = await client.read(lambda source, _: last_attempts(source, HISTORY))
        self._siblings = siblings_of(self._claim, history)
        if (own := await finder.own(bool(config.land))) and config.context != "fresh":
            return Origin(Choice("resume", "It goes on with its own conversation."), None, own), []

        fork = await finder.primed() if config.context in ("auto", "fork") else None
        resume = await finder.last_ticket(history) if config.context == "resume" else None
        titles = []
        if has_turn and epic is not None and fork is None:
            tickets = await client.read(lambda source, _: open_children(source, epic, _MOST_TITLES))
            titles = [each.title for each in tickets]
        offer = Offer(
            program=driver.name,
            fork=fork.point() if fork else None,
            resume=resume.point() if resume else None,
            open_tickets=len(titles),
            obstacle=driver.obstacle(epic) or self._obstacle(has_turn),
        )
        choice = choose(offer, driver.measures(history), config.context)
        return Origin(choice, offer, {"fork": fork, "resume": resume}.get(choice.context)), titles

    def _obstacle(self, has_turn: bool) -> str:
        """Why this attempt cannot prime its epic, though another might."""
        if not has_turn:
            return "Its epic's priming was not ready in time."
        if self._request.scratch is None:
            return "Its files hold earlier work, which priming would discard."
        if self._driver.program.can_move:
            return ""
        if not self._setting.config.land:
            return (
                "Without --land, priming needs a copy of the folder, which this agent cannot leave."
            )
        if self._bookmarks.get("primed", self._claim):
            return "Its epic was primed in another worktree, which this agent cannot leave."
        return ""

    async def _prime(self, scratch: Scratch, titles: list[str], deadline: float) -> Verdict | None:
        """The priming turn. If it goes well, it leaves the epic's bookmark."""
        driver, journal, claim = self._driver, self._journal, self._claim
        command, transcript = self._request.command, self._new_transcript()
        prompt = driver.prompts.priming(claim, titles, self._setting.config.verify)
        # No `warp complete` in this turn may speak for the ticket. In the sandbox that only writes
        # the result file, and without the names `warp mcp` would offer other tools than to a fork.
        hidden = () if self._setting.launcher.sandbox else _NAMES_THE_TICKET
        variables = {name: it for name, it in command.environment.items() if name not in hidden}
        view = await view_of(self._setting.launcher, command, time.time())

        async def read(directory: Path) -> None:
            surroundings = replace(command, directory=directory, environment=variables)
            call = Call(surroundings, prompt, is_for_forks=True)
            await unless(asyncio.sleep(deadline - time.monotonic()), self._call(call, transcript))
            if time.monotonic() >= deadline:
                transcript.trouble = Trouble(Cause.OTHER, "it took too long")
            if transcript.turns and not (transcript.trouble or transcript.was_stopped):
                whole = phase_of(transcript.turns, 0, len(transcript.turns))
                end = replace(
                    bookmark_of(transcript, claim, view, None),
                    reading=whole,
                    files=files_among(transcript.files, directory),
                    was_in_a_copy=directory != command.directory,
                )
                self._bookmarks.put("primed", claim, end)

        journal.log.say(f"priming {claim.parent_id}")
        try:
            broken = await scratch(read)
        finally:
            with contextlib.suppress(OSError):
                journal.receipt.result_file.unlink()
        if transcript.trouble and transcript.trouble.cause in _STOPS_ANY_TURN:
            return broken or transcript.trouble.verdict(driver.program.title)
        return broken or journal.halt()

    async def _after_priming(self, origin: Origin) -> Origin:
        [priming], offer = self._calls, origin.offer or Offer()
        if found := await self._finder.primed():
            spent = priming.spending
            paid = amount(Spent(spent.tokens_used or 0, spent.cost_usd or 0))
            reason = f"{origin.choice.reason} It primed its epic first, for {paid}."
            return Origin(Choice("fork", reason), replace(offer, fork=found.point()), found)
        cause = priming.trouble.message if priming.trouble else "no turn was counted"
        why = f"Its epic could not be primed: {cause if priming.can_fork else _CANNOT_FORK}."
        self._driver.give_up_priming(self._claim.parent_id, why)
        return Origin(Choice("fresh", why), offer)

    # The ticket's own turns.

    async def _converse(self) -> Reply:
        if self._request.is_reminder:
            transcript = await self._go_on("reminder")
            if transcript.trouble and transcript.trouble.cause in _REASONS_TO_START_AGAIN:
                transcript = self._answers.pop()  # it cannot be asked
        else:
            self._view = await view_of(self._setting.launcher, self._request.command, time.time())
            transcript = await self._work(self._view)
        self._session, self._session_cost = transcript.session, transcript.session_cost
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
        assert self._origin is not None
        repairing, found = bool(self._session), self._origin.found
        transcript = await (self._go_on("repair") if repairing else self._open(self._origin, view))
        reason = transcript.trouble and _REASONS_TO_START_AGAIN.get(transcript.trouble.cause)
        if not (reason and (repairing or found)):
            return transcript
        if found and not repairing:
            self._bookmarks.remove(found.kind, self._claim)
            if found.kind == "primed" and found.bookmark.view.at >= self._driver.began:
                why = "Its epic was primed, but the priming could not be forked."
                self._driver.give_up_priming(self._claim.parent_id, why)
        self._origin = Origin(Choice("fresh", reason), Offer(program=self._driver.name))
        self._end = None
        return await self._open(self._origin, view)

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

    async def _open(self, origin: Origin, view: View) -> Transcript:
        journal, choice, found = self._journal, origin.choice, origin.found
        journal.record(context=choice.context, context_reason=choice.reason)
        journal.log.say(f"context: {choice.context}. {choice.reason}")
        transcript = self._new_transcript()
        self._opening = None if self._request.repair else transcript
        if found is None:
            await self._ask(transcript, None, self._situation("fresh"))
        else:
            earlier = found.bookmark
            if not earlier.can_fork and found.kind == "resume":
                self._bookmarks.remove(found.kind, self._claim)  # no other ticket may add to it
            situation = replace(
                self._situation("fork" if found.kind == "primed" else found.kind),
                changed=found.changed,
                moved=earlier.was_in_a_copy or earlier.view.directory != view.directory,
                epic_changed=earlier.epic != epic_digest(self._claim),
            )
            start = Start(earlier.session, cost=earlier.session_cost)
            await self._ask(transcript, start, situation)

        if transcript.turns:
            carried = found.still_true() if found else None
            self._end = bookmark_of(transcript, self._claim, view, carried)
            if choice.context == "fork":
                self._bookmarks.note_priming_sent(self._claim)
        if transcript.trouble is None and not transcript.was_stopped and self.measures:
            journal.record(measures=self.measures)
        return transcript

    async def _go_on(self, opening: Opening) -> Transcript:
        transcript, start = self._new_transcript(), Start(self._session, False, self._session_cost)
        await self._ask(transcript, start, self._situation(opening))
        if transcript.turns and self._end is not None:
            self._end = bookmark_of(transcript, self._claim, self._end.view, self._end)
        return transcript

    async def _ask(self, transcript: Transcript, start: Start | None, situation: Situation) -> None:
        prompt = self._driver.prompts.write(self._claim, situation)
        await self._call(Call(self._request.command, prompt, start), transcript)
        # What fails before the model's first answer is no fault of the ticket.
        trouble = transcript.trouble
        if trouble and trouble.cause is Cause.OTHER and not transcript.turns:
            if start is not None:
                transcript.trouble = replace(trouble, cause=Cause.GONE)
            elif not transcript.session:
                transcript.trouble = replace(trouble, cause=Cause.BROKEN)

    async def _call(self, call: Call, transcript: Transcript) -> None:
        try:
            await self._driver.program.ask(self._setting.launcher, call, transcript)
        finally:
            self._spend()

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
        if self._origin is not None:
            self._turn_to_prime.close()

    async def _worked(self, view: View) -> bool:
        # It may have needed no more. Only with --land is it certain that there is earlier work.
        if self._setting.config.land and self._request.earlier_work and not self._request.repair:
            return True
        if not view.commit:
            return any(each.edited for each in self._answers)
        return bool(await changed_since(view, self._setting.launcher, self._request.command, ()))

    def _spend(self) -> None:
        if model := next((call.model for call in reversed(self._calls) if call.model), ""):
            self._journal.record(model=model)
        self._journal.note_denied(tool for call in self._calls for tool in call.denied)
        self._journal.spend(sum((call.spending for call in self._calls), Spending()))
