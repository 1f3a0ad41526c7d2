"""A driver with no agent program behind it: its edits are scripted, and its costs modelled."""

import asyncio
import contextlib
import os
from pathlib import Path

from dispatcher.demo.night import project
from dispatcher.run.agents.context import WORTH_PRIMING
from dispatcher.run.agents.driver import Reply, Request
from dispatcher.run.journal import Journal
from dispatcher.run.verdict import Passed
from dispatcher.simulation.conversations import Conversation, Conversations, World
from dispatcher.simulation.model import Assumptions, drawn
from dispatcher.simulation.shapes import MEDIAN_SHAPE, Shapes
from events.attempts import Report, Usage
from events.values import Millis, SourceTicket, TicketId

# Near the median task. Real ones differ tenfold, and nine of those would show mostly chance.
_WORKS = [MEDIAN_SHAPE.works[0].part(turns=size, tokens=size) for size in (0.9, 1, 1.1)]
_WORLD = World(shapes=Shapes(primings=MEDIAN_SHAPE.primings, works=_WORKS))
_REPAIR_TURNS, _REPAIR_TOKENS, _REPAIR_OUTPUT = 4, 2_000, 700
_REPAIR_TAKES: Millis = 60_000
_LONGEST_WAIT_FOR_A_RIVAL = 10.0


class ScriptedDriver:
    """Time runs `speed` times as fast as in the model."""

    def __init__(self, jobs: int, speed: int) -> None:
        self.pace = 1000 * speed
        self.changes = project.changes()
        self.model = Conversations(_WORLD, "auto", seed=0)
        self.modelled: dict[TicketId, Conversation] = {}
        rivals = sum(bool(change.setting) for change in self.changes.values())
        self.rivals = asyncio.Barrier(min(rivals, jobs))

    async def start(self) -> None:
        pass

    def conversation(self, journal: Journal) -> contextlib.nullcontext["ScriptedConversation"]:
        return contextlib.nullcontext(ScriptedConversation(self, journal))


class ScriptedConversation:
    def __init__(self, driver: ScriptedDriver, journal: Journal) -> None:
        self._driver, self._journal = driver, journal
        self._change = driver.changes[journal.claim.title]

    async def reply(self, request: Request) -> Reply:
        module = project.module_for(self._journal.claim.title, request.command.directory)
        return Reply(Passed(), await (self._repair if request.repair else self._write)(module))

    async def _write(self, module: Path) -> Report:
        journal, claim, change = self._journal, self._journal.claim, self._change
        if module.exists():  # somebody reopened the ticket on the dashboard
            return Report(no_change=f"{module.name} has it already.")
        job = drawn(SourceTicket(claim.id, claim.title, parent=claim.parent_id), Assumptions())
        conversation = self._driver.model.at_once(job, open_tickets=WORTH_PRIMING)
        self._driver.modelled[claim.id] = conversation
        choice = conversation.choice
        journal.record(
            context=choice.context, context_reason=choice.reason, measures=conversation.measures
        )
        journal.log.say(f"context: {choice.context}. {choice.reason}")
        if change.setting:  # they start from one commit, and so conflict, on any machine
            # The first of them to be checked has nothing ahead of it, so its flake is judged.
            with Path(os.environ[project.FLAKE]).open("a") as unlucky:
                print(module.parent.resolve(), file=unlucky)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._driver.rivals.wait(), _LONGEST_WAIT_FOR_A_RIVAL)
        await asyncio.sleep(conversation.took / self._driver.pace)
        change.write(module, change.first_try)
        change.hide_a_fault(module.parent)
        journal.log.write(f"Wrote {module.name}:\n{change.first_try}")
        return conversation.report

    async def _repair(self, module: Path) -> Report:
        await asyncio.sleep(_REPAIR_TAKES / self._driver.pace)
        self._change.write(module, self._change.code)
        self._change.undo_the_hiding(module.parent)
        self._journal.log.write("Repaired it.\n")
        measures = self._driver.modelled[self._journal.claim.id].measures
        usage = Usage(
            cache_read=_REPAIR_TURNS * measures.last_size,
            cache_write=_REPAIR_TOKENS,
            output=_REPAIR_OUTPUT,
        )
        return Report(cost_usd=round(_WORLD.cost_usd(usage), 4), usage=usage)
