"""How agents come by claims: only on a worker, and holding none while there is no ticket."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from functools import partial
from typing import TypeVar, cast

from dispatcher.client.async_client import AsyncClient
from dispatcher.client.calls import in_millis
from dispatcher.client.claim import HOPELESS
from dispatcher.run.agent import Agent
from dispatcher.run.health import Gate
from dispatcher.run.roster import Roster
from dispatcher.run.scheduler import Scheduler
from events.errors import Refused, Unreachable
from events.replies import Claim
from events.requests import Next, Ping, Take
from events.values import Filters
from projections.queries.runs import untried_ticket

T = TypeVar("T")

CALL_TIMEOUT = 24 * 3600.0
"""A request is resent under its first id for this long, so that it gets its first answer."""
_WAIT = 20.0
_PAUSE = 0.25

Claims = AsyncGenerator[tuple[Agent, Claim], None]
"""Each claim comes with its agent on a worker, which it gives up when the next is asked for."""


class Claiming:
    """`went_idle` is set each time that the last busy agent leaves its worker."""

    def __init__(
        self,
        gate: Gate,
        roster: Roster,
        clients: Mapping[Agent, AsyncClient],
        lease: float,
        deterministic: bool,
    ) -> None:
        self.scheduler = Scheduler(list(clients), gate)
        self.went_idle = asyncio.Event()
        self._gate, self._clients, self._lease = gate, clients, in_millis(lease)
        self._assigned = {agent: asyncio.Event() for agent in clients}
        self._roster, self._deterministic = roster, deterministic
        self._handing_back = 0

    def wanted_while_idle(self) -> set[Filters]:
        """The filters that the agents are waiting with, or none if any agent is busy."""
        if self.scheduler.busy or self._handing_back:
            return set()
        return {agent.filters for agent in self._clients if not agent.down}

    async def is_truly_idle(self) -> bool:
        """A ticket leaves the queue before its claim gets here, but a later ping comes after it."""
        client = next(iter(self._clients.values()))
        await patiently(lambda: client.send(Ping()))
        return bool(self.wanted_while_idle())

    def assign(self) -> None:
        """Give workers to the agents that may now have them."""
        for agent in self.scheduler.assign():
            self._assigned[agent].set()

    def sources(self) -> list[Claims]:
        """One for each job that works claims."""
        if self._deterministic:
            return [self._in_fixed_order()]
        return [self._claims_of(agent) for agent in self._clients]

    async def _claims_of(self, agent: Agent) -> Claims:
        """One agent's claims, as workers and tickets come free."""
        try:
            while not agent.down:
                self._queue(agent)
                while agent.worker is None:
                    self._assigned[agent].clear()
                    await self._assigned[agent].wait()
                claim = await patiently(lambda: self._claim(agent, _WAIT))
                if claim is not None and await self._has_worker_for(agent, claim):
                    self._begin(agent)
                    yield agent, claim
        finally:
            self._leave(agent)

    async def _in_fixed_order(self) -> Claims:
        """Everyone's claims, in the order of the agents and one ticket a turn."""
        ring, passes = deque(self._clients), 0
        while ring:
            agent = ring.popleft()
            self._queue(agent)
            passes += 1
            if agent.worker is not None and (claim := await patiently(partial(self._claim, agent))):
                self._begin(agent)
                passes = 0
                yield agent, claim
            self._leave(agent)
            if not agent.down:
                ring.append(agent)
            if passes >= len(ring):
                passes = 0
                await asyncio.sleep(_PAUSE)

    async def _claim(self, agent: Agent, wait: float = 0) -> Claim | None:
        """After failures, a ticket that has not failed yet: so that a good one is not parked."""
        client, gate, worker = self._clients[agent], self._gate, agent.worker
        if len(agent.profiles) > 1 and (
            ticket := await self._roster.ticket_to_take_over(agent, self.scheduler.busy.values())
        ):
            with contextlib.suppress(Refused):
                take = Take(agent.caller, ticket, self._lease, supervised=True, despite_rest=True)
                return cast(Claim, await client.send(take))
        is_suspect = worker is not None and gate.is_suspect(agent, worker)
        if is_suspect or gate.wants_untried(agent):
            ticket = await client.read(
                lambda source, seen: untried_ticket(source, agent.caller, agent.filters, seen.now)
            )
            if ticket is not None:
                with contextlib.suppress(Refused):
                    take = Take(agent.caller, ticket, self._lease, supervised=True)
                    return cast(Claim, await client.send(take))
            elif gate.is_in_outage(agent.account):
                gate.found_nothing_untried(agent)
            if is_suspect and worker is not None:
                gate.put_off(worker)
            if ticket is not None or is_suspect or gate.hopeless(agent.account):
                self._leave(agent)
                await asyncio.sleep(_PAUSE)
                return None
        return await self._next(agent, wait)

    async def _next(self, agent: Agent, wait: float) -> Claim | None:
        """A request that waits either claims at once, or is later answered with nothing. So when
        a ping sent behind it comes back first, no claim is coming and the worker can go."""
        client = self._clients[agent]
        request = Next(agent.caller, agent.filters, self._lease, in_millis(wait), supervised=True)

        async def leave_if_kept_waiting() -> None:
            with contextlib.suppress(Unreachable):
                await patiently(lambda: client.send(Ping()))
                self._leave(agent)

        leaving = asyncio.create_task(leave_if_kept_waiting()) if wait else None
        try:
            answer = await client.run(client.session.send(request, wait))
        except Refused as refusal:
            if refusal.code != "paused":
                raise
            return None
        finally:
            if leaving is not None:
                leaving.cancel()
        return answer if isinstance(answer, Claim) else None

    async def _has_worker_for(self, agent: Agent, claim: Claim) -> bool:
        """A waiting request that is resent to a new projector can claim after the worker went."""
        if agent.worker is None:
            self._queue(agent)
        if agent.worker is not None:
            return True
        self.scheduler.leave(agent)
        self._handing_back += 1
        with contextlib.suppress(Refused):
            await patiently(lambda: self._clients[agent].hand_back(claim))
        self._handing_back -= 1
        return False

    def _queue(self, agent: Agent) -> None:
        after_a_turn = agent.activity == "working"
        self.scheduler.leave(agent)
        self.scheduler.join(agent, after_a_turn)
        self._reassign()

    def _begin(self, agent: Agent) -> None:
        self.scheduler.begin(agent)
        self.assign()

    def _leave(self, agent: Agent) -> None:
        self.scheduler.leave(agent)
        self._reassign()

    def _reassign(self) -> None:
        self.assign()
        if not self.scheduler.busy:
            self.went_idle.set()


async def patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Repeat a call until it is answered, through any outage. Repeating it must do no harm."""
    while True:
        try:
            return await call()
        except Unreachable as error:
            if error.code in HOPELESS:
                raise
        await asyncio.sleep(_PAUSE)
