"""An attempt under way, as the queue and the user see it: its claim, its log and its report."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Collection, Iterable
from typing import Any

from msgspec.structs import asdict, replace

from dispatcher.client.async_client import AsyncClient
from dispatcher.client.claim import Keeper, keep_awaiting
from dispatcher.run.agent import Agent
from dispatcher.run.budget import Spending
from dispatcher.run.control import Control
from dispatcher.run.health import Gate
from dispatcher.run.policy import Ending, stop_for
from dispatcher.run.process.log import Log
from dispatcher.run.receipts import Receipt
from dispatcher.run.result_file import clipped
from dispatcher.run.results import Progress
from dispatcher.run.verdict import NEEDS_AN_AGENT, Stopped
from dispatcher.secrets import MaskedStream, masked, masked_fields
from events.attempts import NO_REPORT, NewTicket, Outcome, Repair, Report, StageTime, reported
from events.checks import MOST_STAGES
from events.errors import BadInput, Refused, Unreachable, WarpError
from events.limits import NOTE_BYTES, SUBTASKS
from events.replies import Claim, Settled

_PUBLISH_DELAY = 0.25  # so that a quick attempt publishes nothing
_PUBLISH_EVERY = 1.0
_LONGEST_CHARACTER = 4  # bytes
_BUDGET_POLL = 0.05
_UNTIL_THE_END = ("no_change", "kept", "repair")  # the queue cannot take a field back


class Journal:
    """`has_worked` says that the agent's latest try was not at fault, whatever the checks said."""

    def __init__(
        self,
        claim: Claim,
        agent: Agent,
        client: AsyncClient,
        lease: float,
        log: Log,
        receipt: Receipt,
        gate: Gate,
        control: Control,
    ) -> None:
        assert agent.worker is not None
        self.claim, self.agent, self.worker, self.log = claim, agent, agent.worker, log
        self.began = agent.began
        self.report = Report(log_file=clipped(str(log.path)))
        self.tab, self.receipt = gate.budget.open(claim.spent.cost_usd), receipt
        self.has_worked = False
        self.lost = asyncio.Event()
        self._client, self._gate, self._control = client, gate, control
        self._keeper = Keeper(claim.id, claim.claim, lease)
        self._follow_ups: dict[str, NewTicket] = {}
        self._published = NO_REPORT
        self._unpublished = asyncio.Event()

    @property
    def stage(self) -> str:
        return "".join(each.name for each in self.report.stages[-1:] if each.ended_at is None)

    def enter(self, stage: str) -> None:
        """End the stage that it is in, and begin this one unless that is empty."""
        if stage != self.stage:
            now, stages = self._client.session.link.now(), list(self.report.stages)
            if self.stage:
                stages[-1] = replace(stages[-1], ended_at=now)
            if stage:
                stages.append(StageTime(stage, now))
            self.record(stages=tuple(stages[-MOST_STAGES:]))

    def record(self, **fields: Any) -> None:
        """Replace these fields of the report."""
        self.report = replace(self.report, **{name: self._fit(it) for name, it in fields.items()})
        self._unpublished.set()

    def note_denied(self, tools: Iterable[str]) -> None:
        if new := [tool for tool in tools if self._fit(tool) not in self.report.denied]:
            self.record(denied=(*self.report.denied, *dict.fromkeys(new)))

    def spend(self, so_far: Spending) -> None:
        """What the latest step has spent. The report holds the sum over all steps."""
        if (step := self.tab.step.corrected_by(so_far)) != self.tab.step:
            self.tab.step = step
            self.receipt.note(self.tab.earlier, step)
            self.record(**asdict(self.tab.total))

    def next_step(self) -> None:
        """The result file is the next command's from now on."""
        with contextlib.suppress(OSError):
            self.receipt.result_file.unlink()
        self.tab.next_step()
        self.receipt.note(self.tab.earlier, self.tab.step)

    def halt(self) -> Stopped | None:
        """How the attempt ends, if it may spend no more."""
        if not self._control.starts_agents:
            return NEEDS_AN_AGENT
        limit = self._gate.budget.reached(self.tab)
        return stop_for(limit) if limit else None

    async def turn_to_spend(self) -> Stopped | None:
        """The same, once the agents under way can no longer use up what is left."""
        while not self.halt() and self._gate.budget.is_spoken_for(self.tab):
            await asyncio.sleep(_BUDGET_POLL)
        return self.halt()

    def follow_up(self, tickets: Iterable[NewTicket]) -> None:
        self._follow_ups |= {each.title: each for each in tickets}

    def note_flakes(self, lines: Collection[str]) -> None:
        for line in lines:
            if line not in self.report.flakes:
                self.record(flakes=(*self.report.flakes, line))
                self.warn(f"its check failed, and then passed when run again: {line}")

    def served(self) -> None:
        self._gate.served(self.agent)

    def answered(self, has_worked: bool) -> None:
        self.has_worked = has_worked
        if has_worked:
            self._gate.worked(self.agent, self.worker)

    def warn(self, text: str) -> None:
        self._control.notice(f"{self.claim.id}: {text}")

    async def begin_repair(self, repair: Repair, reason: str, most: int) -> None:
        self.record(repair=repair, repairs=(*self.report.repairs, repair.cause))
        what = f"repair {len(self.report.repairs)} of {most}: {reason}"
        self.log.say(what)
        name, ticket = self.agent.name, self.claim.id
        self._control.tell(Progress("repair", f"{name} {ticket} {what}", name, self.worker, ticket))
        await self.publish()  # so the queue forgets what the command said of the old work

    @contextlib.asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """Send heartbeats and publish the report during the block."""
        self._unpublished.set()
        tasks = list(map(self._control.background, (self._beat(), self._keep_publishing())))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()

    async def is_claimed(self) -> bool:
        if await self._client.run(self._keeper.beat(self._client.session)) is None:
            self.lost.set()
        return self._keeper.ended is None

    async def said(self) -> tuple[Outcome | None, Report]:
        """What the agent has told the queue itself, through `warp complete` and the like."""
        try:
            return await self._client.run(self._keeper.said(self._client.session))
        except Unreachable:  # the projections are damaged; settling still finds a split
            return None, NO_REPORT

    async def publish(self) -> None:
        """Put the report so far on record. Its end does so too, so a failure here is no loss."""
        report, known = self.report, reported(self._published)
        news = {
            name: value
            for name, value in reported(report).items()
            if value != known.get(name) and name not in _UNTIL_THE_END
        }
        with contextlib.suppress(WarpError):
            await self._client.run(self._keeper.report(self._client.session, Report(**news)))
            self._published = report

    async def settle(self, ending: Ending) -> Settled | None:
        """None if the queue no longer knows the claim."""
        self.record(**reported(ending.report))
        if ending.outcome is not Outcome.DONE or ending.report.branch:
            self.record(no_change="")
        settling = self._keeper.settle(
            self._client.session,
            ending.outcome,
            self.report,
            subtasks=masked_fields(ending.subtasks, self.log.secrets),
            follow_ups=masked_fields(
                tuple(self._follow_ups.values())[-SUBTASKS:], self.log.secrets
            ),
            patience=math.inf,
        )
        try:
            return await self._client.run(settling)
        except (BadInput, Refused) as refusal:
            if not ending.subtasks:
                self.record(reason=refusal.message)
                return None
            refused = Report(reason=f"its subtasks were refused: {refusal}")
        return await self.settle(Ending(Outcome.FAILED, refused))

    async def _beat(self) -> None:
        await keep_awaiting(self._client, self._keeper)
        self.lost.set()

    async def _keep_publishing(self) -> None:
        while await self._unpublished.wait():
            await asyncio.sleep(_PUBLISH_DELAY)
            self._unpublished.clear()
            await self.publish()
            await asyncio.sleep(_PUBLISH_EVERY)

    def _fit(self, value: object) -> object:
        """As much of each text as a report can hold, with no secret in it."""
        match value:
            case str():
                data, secrets = value.encode(errors="replace"), self.log.secrets
                if len(data) > NOTE_BYTES - _LONGEST_CHARACTER:  # it may have been clipped in one
                    return clipped(MaskedStream(secrets).take(data).decode(errors="ignore"))
                return clipped(masked(value, secrets))
            case Repair():
                return replace(value, output=self._fit(value.output))
            case tuple():
                return tuple(map(self._fit, value[-MOST_STAGES:]))
        return value
