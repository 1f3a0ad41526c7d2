"""`--review-with`: an agent that judges a ticket's work, in a conversation of its own."""

import asyncio
import time
from importlib.resources import files

import jinja2
from msgspec.structs import asdict, replace

from dispatcher.cancelling import in_thread, unless
from dispatcher.clock import Clock
from dispatcher.git.work import Work
from dispatcher.run.agents.closing_block import split_block
from dispatcher.run.agents.driver import Setting
from dispatcher.run.agents.prices import dollars
from dispatcher.run.agents.program import Call, Program, Start
from dispatcher.run.agents.transcript import Transcript
from dispatcher.run.agents.trouble import Cause
from dispatcher.run.budget import Spending
from dispatcher.run.journal import Journal
from dispatcher.run.masked_diff import masked_diff
from dispatcher.run.policy import undecided
from dispatcher.run.process.command import Command
from dispatcher.run.verdict import Away, Broken, Passed, Rejected, Unavailable, Verdict
from events.attempts import Usage

_DIFF_BYTES = 100 * 1024
_UNKNOWN_COST = "What the reviewer spends is not known, so --max-cost needs --max-tokens too"


class AgentReviewer:
    is_agent = True

    def __init__(self, setting: Setting, program: Program, clock: Clock) -> None:
        self._setting, self._program, self._clock = setting, program, clock
        text = files(__package__).joinpath("review.jinja").read_text()
        self._prompt = jinja2.Environment(trim_blocks=True).from_string(text)

    async def start(self) -> None:
        """Before anything is claimed. A `WarpError` ends the run."""
        await asyncio.to_thread(self._program.check)
        await asyncio.to_thread(dollars, "", Usage())  # loads the price tables, which is slow

    async def judge(self, command: Command, work: Work, journal: Journal) -> Verdict:
        """The work is checked out in the command's directory."""
        if halt := journal.halt():
            return halt
        journal.next_step()
        journal.log.say(f"{self._program.title} reviews the work")
        prompt = await in_thread(self._first_prompt, work, journal)
        config, call = self._setting.config, Call(command, prompt)
        verdict = await unless(self._clock.sleep(config.timeout), self._converse(call, journal))
        spent = journal.tab.step
        if spent.tokens_used and spent.cost_usd is None:
            if config.max_cost is not None and config.max_tokens is None:
                return Broken("run", _UNKNOWN_COST)
        elif spent.cost_usd:
            journal.log.say(f"the review cost ${spent.cost_usd:,.2f}")
        return verdict or undecided("it ran past --timeout")

    def _first_prompt(self, work: Work, journal: Journal) -> str:
        values = asdict(journal.claim) | {"base": work.base, "no_change": journal.report.no_change}
        if work.commit is not None:
            git = work.worktree.repository.git
            diff = masked_diff(git, work.commit, _DIFF_BYTES, journal.log.secrets)
            values |= {"diff": diff.text or "(too large to show)", "is_cut": diff.is_cut}
        return self._prompt.render(values, changed_tests=journal.report.changed_tests)

    async def _converse(self, call: Call, journal: Journal) -> Verdict:
        try:
            first = await self._ask(call, journal, Spending())
            if verdict := _verdict_of(first, journal):
                return verdict
            if halt := journal.halt():
                return halt
            journal.log.say("the reviewer gave no verdict, so it is asked for one")
            start = Start(first.session, shared=False, cost=first.session_cost)
            reminder = Call(call.command, self._prompt.render(is_reminder=True), start)
            second = await self._ask(reminder, journal, first.spending)
        except OSError as error:
            return Broken("run", f"The reviewer cannot start: {error}")
        if verdict := _verdict_of(second, journal):
            return verdict
        said = second.last_message or first.last_message or "nothing"
        if first.has_counted_tokens or second.has_counted_tokens:
            return undecided(f"it said: {said}")
        # Some agents give a rate limit as their last message.
        return Unavailable(Away.SERVICE, f"the reviewer's model may not have answered: {said}")

    async def _ask(self, call: Call, journal: Journal, before: Spending) -> Transcript:
        transcript = Transcript(journal.log.write, time.time, journal.log.secrets)
        transcript.on_turn = lambda: journal.spend(before + transcript.spending)
        transcript.must_stop = journal.halt
        transcript.has_a_budget = self._setting.config.has_a_budget
        try:
            await self._program.ask(self._setting.launcher, call, transcript)
        finally:
            transcript.on_turn()
        trouble = transcript.trouble
        if (
            trouble
            and trouble.cause is Cause.OTHER
            and not (transcript.turns or transcript.session)
        ):
            transcript.trouble = replace(trouble, cause=Cause.BROKEN)
        return transcript


def _verdict_of(transcript: Transcript, journal: Journal) -> Verdict | None:
    """None if it answered, and gave none."""
    if transcript.was_stopped and (halt := journal.halt()):
        return halt
    if transcript.trouble is None:
        return read_verdict(transcript.last_message)
    match transcript.trouble.verdict("the reviewer"):
        case Unavailable() as away:  # the work waits where it is, as for any other check
            return replace(away, away=Away.SERVICE)
        case Broken(_, reason):
            return Broken("run", reason[0].upper() + reason[1:])
    return undecided(transcript.trouble.message)


def read_verdict(message: str) -> Passed | Rejected | None:
    prose, block = split_block(message)
    fields = block or {}
    status, reason = str(fields.get("status")).strip().lower(), fields.get("reason")
    if status == "approve":
        return Passed()
    why = (reason.strip() if isinstance(reason, str) else "") or prose
    if status != "reject" or not why:
        return None
    return Rejected(f"the reviewer rejected it: {why.splitlines()[0]}", why, "review")
