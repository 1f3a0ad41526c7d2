"""Keeping a claim alive for an agent that sends no heartbeats of its own.

Claim with `lease=client.run(kept_lease(client.session))`, then work under `keep_in_thread`, or
beside a task that awaits `keep_awaiting`.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from dispatcher.client import calls
from dispatcher.client.session import Session
from dispatcher.client.transport.steps import Call
from events import facts
from events.errors import Refused, Unreachable, WarpError
from events.values import TicketId
from projections.redis import catalog
from projections.redis.stored import Stored

if TYPE_CHECKING:
    from dispatcher.client.async_client import AsyncClient
    from dispatcher.client.sync_client import Client

LEASE = 60.0
"""The seconds of a lease that warp renews: short, so that a dead agent's ticket soon reopens."""
_BEATS_PER_LEASE = 4
_LONGEST_PAUSE = 2.0  # a heartbeat is also how an agent learns that its claim was ended
_RETRY_PAUSE = 0.1


def kept_lease(session: Session, given: float | None = None) -> Call[float]:
    """The lease to claim with: the one given, else 60 s or the queue's own if that is shorter."""
    if given is not None:
        return given
    try:
        configured = yield from session.read(lambda stored, _: stored.settings.lease)
    except Unreachable:  # the claim that follows rides the outage out, or reports it
        return LEASE
    return min(LEASE, configured / 1000)


class Keeper:
    """One claim's heartbeats. Once the claim is over, `ended` holds the refusal that said so.

    Its code is `claim_lost` if the claim was taken away, and `not_claimant` if the agent
    completed or released the ticket by itself.
    """

    def __init__(self, ticket: TicketId, token: str | None, lease: float) -> None:
        self.ticket = ticket
        self.token = token
        self.lease = lease
        self.pause = min(lease / _BEATS_PER_LEASE, _LONGEST_PAUSE)
        self.ended: WarpError | None = None

    @property
    def lost(self) -> bool:
        """Whether the claim ended against the agent's will."""
        return self.ended is not None and self.ended.code != "not_claimant"

    def beat(self, session: Session) -> Call[float | None]:
        """Send one heartbeat. Returns the seconds until the next, or None if the claim is over.

        An outage ends nothing: time without a projector is not counted against a lease.
        """
        try:
            yield from calls.heartbeat(session, self.ticket, claim=self.token, lease=self.lease)
        except Unreachable:
            return min(self.pause, _RETRY_PAUSE)
        except WarpError as error:
            if error.code != "internal_error":
                yield from self.refused(session, error)
                return None
        return self.pause

    def refused(self, session: Session, refusal: WarpError) -> Call[None]:
        """Record the end of the claim. The log tells whose doing it was, where a refusal cannot:
        a name that once lost this ticket gets `claim_lost` even after it has completed it."""
        if self.token is not None and refusal.code in ("claim_lost", "not_claimant"):
            with contextlib.suppress(Unreachable):
                if (yield from session.read(lambda stored, _: self._was_given_up(stored))):
                    refusal = Refused("not_claimant", f"The claim on {self.ticket} is over.")
                else:
                    refusal = Refused("claim_lost", refusal.message, refusal.hint)
        self.ended = refusal

    def _was_given_up(self, stored: Stored) -> bool:
        ending = ending_of(stored, self.ticket, self.token)
        match ending and ending.event:
            case facts.Completed() | facts.Returned() | facts.Released(forced=False):
                return True
        return False


def ending_of(stored: Stored, ticket: TicketId, token: str | None) -> facts.Record | None:
    """The event that ended a claim: the first after it of the kinds that can."""
    ending = None
    for number in stored.history(catalog.ticket_history(ticket)):  # newest first
        for record in stored.log.pick([number]):
            if isinstance(record.event, facts.Claimed) and record.event.token == token:
                return ending
            if isinstance(record.event, facts.CLAIM_ENDINGS):
                ending = record
    return None


def keep_blocking(client: "Client", keeper: Keeper, stopped: Callable[[float], bool]) -> None:
    """Heartbeat until the claim is over, or `stopped`, which waits the given seconds, says so."""
    pause: float | None = keeper.pause
    while pause is not None and not stopped(pause):
        pause = client.run(keeper.beat(client.session))


@contextlib.contextmanager
def keep_in_thread(
    client: "Client", keeper: Keeper, on_end: Callable[[], object] = lambda: None
) -> Iterator[Keeper]:
    """Heartbeat during the block. If the claim ends first, `on_end` runs on the other thread."""
    stop = threading.Event()

    def keep() -> None:
        keep_blocking(client, keeper, stop.wait)
        if not stop.is_set():
            on_end()

    # Never joined: in an outage that would hold the caller up, and a late heartbeat is harmless.
    threading.Thread(target=keep, name=f"heartbeats of {keeper.ticket}", daemon=True).start()
    try:
        yield keeper
    finally:
        stop.set()


async def keep_awaiting(client: "AsyncClient", keeper: Keeper) -> None:
    """Heartbeat until the claim is over, then return. Cancel it to stop sooner."""
    import asyncio  # slow to load, and blocking callers have no use for it

    pause: float | None = keeper.pause
    while pause is not None:
        await asyncio.sleep(pause)
        pause = await client.run(keeper.beat(client.session))
