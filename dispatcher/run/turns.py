"""How agents come by tickets: only from a seat, and with no seat while there are none."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncGenerator, Mapping

from dispatcher.client.async_client import AsyncClient
from dispatcher.client.calls import in_millis
from dispatcher.run.member import Member
from dispatcher.run.patience import patiently
from dispatcher.run.seating import Seating
from events.errors import Refused, Unreachable
from events.replies import Claim
from events.requests import Next, Ping
from events.values import Filters
from projections.redis.stored import Stored

_WAIT = 20.0
_NEWS_WAIT_MS = 300  # a hold lapses without an event, so a wait for one cannot be long

Claims = AsyncGenerator[tuple[Member, Claim], None]
"""Each claim comes with its agent seated. The seat is given up when the next one is asked for."""


class Turns:
    """`quiet` is set each time that every agent has found nothing to take."""

    def __init__(self, seating: Seating, clients: Mapping[Member, AsyncClient], lease: float):
        self.quiet = asyncio.Event()
        self._seating, self._clients, self._lease = seating, clients, lease
        self._called = {member: asyncio.Event() for member in clients}

    @property
    def is_quiet(self) -> bool:
        return all(member.activity == "waiting" for member in self._clients)

    async def is_truly_quiet(self) -> bool:
        """A ticket leaves the queue before its claim gets here, but a later ping comes after it."""
        client = next(iter(self._clients.values()))
        await patiently(lambda: client.send(Ping()))
        return self.is_quiet

    def wanted_while_quiet(self) -> set[Filters]:
        """The filters that the agents are waiting with, or none if any agent is busy."""
        live = (member for member in self._clients if not member.down)
        return {member.filters for member in live} if self.is_quiet else set()

    async def of(self, member: Member) -> Claims:
        """One agent's claims, as workers and tickets come free."""
        try:
            while not member.down:
                self._queue(member)
                while member.seat is None:
                    self._called[member].clear()
                    await self._called[member].wait()
                claim = await patiently(lambda: self._ask_or_wait(member))
                if claim is not None and await self._is_seated_for(member, claim):
                    self._begin(member)
                    yield member, claim
        finally:
            self._leave(member)

    async def in_fixed_order(self) -> Claims:
        """Everyone's claims, in the order of the members and one ticket a turn."""
        ring = deque(self._clients)
        passes, head = 0, 0
        while ring:
            member = ring.popleft()
            self._queue(member)
            passes += 1
            if claim := await self._ask(member):
                self._begin(member)
                passes = 0
                yield member, claim
            self._leave(member)
            if not member.down:
                ring.append(member)
            if passes >= len(ring) > 0:
                passes, head = 0, await self._news(member, head)

    async def _ask(self, member: Member) -> Claim | None:
        client = self._clients[member]
        request = Next(member.caller, member.filters, in_millis(self._lease))
        try:
            answer = await patiently(lambda: client.send(request))
        except Refused as refusal:
            if refusal.code != "paused":
                raise
            return None
        return answer if isinstance(answer, Claim) else None

    async def _ask_or_wait(self, member: Member) -> Claim | None:
        """A request that waits either claims at once, or is later answered with nothing. So when
        a ping sent behind it comes back first, no claim is coming and the seat can go."""
        client = self._clients[member]
        request = Next(member.caller, member.filters, in_millis(self._lease), in_millis(_WAIT))

        async def leave_if_kept_waiting() -> None:
            with contextlib.suppress(Unreachable):
                await patiently(lambda: client.send(Ping()))
                self._leave(member)

        leaving = asyncio.create_task(leave_if_kept_waiting())
        try:
            answer = await client.run(client.session.send(request, _WAIT))
        finally:
            leaving.cancel()
        return answer if isinstance(answer, Claim) else None

    async def _is_seated_for(self, member: Member, claim: Claim) -> bool:
        """A waiting request that is resent to a new projector can claim after the seat has gone."""
        if member.seat is None:
            self._queue(member)
        if member.seat is not None:
            return True
        self._seating.leave(member)
        member.activity = "queued"
        with contextlib.suppress(Refused):
            await patiently(lambda: self._clients[member].hand_back(claim))
        return False

    async def _news(self, member: Member, head: int) -> int:
        """Wait for an event after `head`, and return the number of the last."""

        def wait(stored: Stored, _: object) -> int:
            stored.redis.xread({stored.keys.events: f"{head}-0"}, count=1, block=_NEWS_WAIT_MS)
            return stored.log.head()

        return await patiently(lambda: self._clients[member].read(wait))

    def _queue(self, member: Member) -> None:
        after_a_turn = member.activity == "working"
        self._seating.leave(member)
        self._seating.join(member, after_a_turn)
        self._deal()

    def _begin(self, member: Member) -> None:
        self._seating.begin(member)
        self._deal()

    def _leave(self, member: Member) -> None:
        self._seating.leave(member)
        self._deal()
        if self.is_quiet:
            self.quiet.set()

    def _deal(self) -> None:
        for member in self._seating.deal():
            self._called[member].set()
