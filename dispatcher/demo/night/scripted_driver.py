"""A driver with no agent program behind it: its edits are scripted, and its costs modelled."""

import asyncio
import contextlib

from dispatcher.demo.night import project
from dispatcher.run.attempt import Attempt
from dispatcher.run.drivers.base import Driver, Try
from dispatcher.run.run import Run
from dispatcher.simulation.conversations import Conversation, Conversations, World
from dispatcher.simulation.model import Assumptions, drawn
from dispatcher.simulation.shapes import MEDIAN_SHAPE, Shapes
from events.attempts import Outcome, Report, Usage
from events.values import Millis, SourceTicket, TicketId

# Near the median task. Real ones differ tenfold, and nine of those would show mostly chance.
_WORKS = [MEDIAN_SHAPE.works[0].part(turns=size, tokens=size) for size in (0.9, 1, 1.1)]
_WORLD = World(shapes=Shapes(primings=MEDIAN_SHAPE.primings, works=_WORKS))
_REPAIR_TURNS, _REPAIR_TOKENS, _REPAIR_OUTPUT = 4, 2_000, 700
_REPAIR_TAKES: Millis = 60_000
_LONGEST_WAIT_FOR_A_RIVAL = 10.0


class ScriptedDriver(Driver):
    """Time runs `speed` times as fast as in the model."""

    def __init__(self, run: Run, speed: int) -> None:
        super().__init__(run, ())
        self._pace = 1000 * speed
        self._changes = project.changes()
        self._model = Conversations(_WORLD, "auto", seed=0)
        self._conversations: dict[TicketId, Conversation] = {}
        rivals = sum(bool(change.setting) for change in self._changes.values())
        self._rivals = asyncio.Barrier(min(rivals, run.options.workers))

    async def work(self, attempt: Attempt) -> Try:
        return Try(Outcome.DONE, await (self._repair if attempt.repair else self._write)(attempt))

    async def _write(self, attempt: Attempt) -> Report:
        claim, change = attempt.claim, self._changes[attempt.claim.title]
        module = project.module_for(claim.title, attempt.directory)
        if module.exists():  # somebody reopened the ticket on the dashboard
            return Report(no_change=f"{module.name} has it already.")
        job = drawn(SourceTicket(claim.id, claim.title, parent=claim.parent_id), Assumptions())
        self._conversations[claim.id] = conversation = self._model.at_once(job)
        choice = conversation.choice
        attempt.record(context=choice.context, context_reason=choice.reason)
        attempt.log.say(f"context: {choice.context}. {choice.reason}")
        if change.setting:  # they start from one commit, and so conflict, on any machine
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._rivals.wait(), _LONGEST_WAIT_FOR_A_RIVAL)
        await asyncio.sleep(conversation.took / self._pace)
        change.write(module, change.first_try)
        attempt.log.write(f"Wrote {module.name}:\n{change.first_try}")
        return conversation.report

    async def _repair(self, attempt: Attempt) -> Report:
        await asyncio.sleep(_REPAIR_TAKES / self._pace)
        title, change = attempt.claim.title, self._changes[attempt.claim.title]
        change.write(project.module_for(title, attempt.directory), change.code)
        attempt.log.write("Repaired it.\n")
        usage = Usage(
            cache_read=_REPAIR_TURNS * self._conversations[attempt.claim.id].measures.last_size,
            cache_write=_REPAIR_TOKENS,
            output=_REPAIR_OUTPUT,
        )
        return Report(cost_usd=round(_WORLD.cost_usd(usage), 4), usage=usage)
