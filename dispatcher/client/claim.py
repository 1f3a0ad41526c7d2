"""Keeping a claim alive and settling it: the one way, for `working()`, MCP and `warp run`.

Claim with `lease=client.run(kept_lease(client.session))`, and make a `Keeper`. Work under
`keep_in_thread`, or beside a task that awaits `keep_awaiting`. Then run `keeper.settle`.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Protocol, TypeVar

from dispatcher.client import calls
from dispatcher.client.session import Session
from dispatcher.client.transport.steps import Call, Sleep
from events import requests
from events.attempts import NO_REPORT, Attempt, NewTicket, Outcome, Report, reported
from events.errors import Refused, Unreachable, WarpError
from events.replies import Settled
from events.values import TicketId
from projections.queries.attempts import attempt_with_token
from projections.queries.source import Source
from projections.readiness import is_split

T = TypeVar("T")

LEASE = 60.0
"""The seconds of a lease that warp renews: short, so that a dead agent's ticket soon reopens."""
_BEATS_PER_LEASE = 4
_LONGEST_PAUSE = 2.0  # a heartbeat is also how an agent learns that its claim was ended
_RETRY_PAUSE = 0.1
HOPELESS = frozenset({"no_store", "redis_missing", "unauthorized", "unsafe_socket"})


class BlockingRunner(Protocol):
    """A `Client`, as far as keeping a claim needs one."""

    @property
    def session(self) -> Session: ...

    def run(self, call: Call[T], /) -> T: ...


class AsyncRunner(Protocol):
    """The same of an `AsyncClient`."""

    @property
    def session(self) -> Session: ...

    async def run(self, call: Call[T], /) -> T: ...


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
    """One claim's heartbeats and its end. Once it is over, `ended` holds a refusal that says so.

    Its code is `claim_lost` if the claim was taken away, and `not_claimant` if the agent
    completed or released the ticket by itself.
    """

    def __init__(self, ticket: TicketId, token: str, lease: float) -> None:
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
                yield from self._refused(session, error)
                return None
        return self.pause

    def said(self, session: Session) -> Call[tuple[Outcome | None, Report]]:
        """What a supervised claim's command has asked for and reported since the last repair began.

        The outcome is `returned` if the claim is over.
        """

        def look(source: Source, _: object) -> tuple[Outcome | None, Report]:
            source.check_whole()
            ticket = source.tickets.get(self.ticket)
            if ticket is None or (claim := ticket.claim) is None or claim.token != self.token:
                return Outcome.RETURNED, NO_REPORT
            finished = claim.said in (None, Outcome.DONE)
            split = finished and is_split(ticket, source.families.get(ticket.id))
            return Outcome.SPLIT if split else claim.said, claim.told

        return session.read(look)

    def report(self, session: Session, report: Report) -> Call[None]:
        """Put these fields on record now, where a lapsed lease cannot lose them."""
        caller = session.identity.caller
        yield from session.send(
            requests.AddToReport(caller, self.ticket, self.token, **reported(report))
        )

    def settle(
        self,
        session: Session,
        outcome: Outcome,
        report: Report = NO_REPORT,
        *,
        subtasks: tuple[NewTicket, ...] = (),
        follow_ups: tuple[NewTicket, ...] = (),
        next: bool = False,
        patience: float = 0,
    ) -> Call[Settled]:
        """End the attempt, trying through an outage of `patience` seconds.

        If it had ended already the report is added to it, and the answer says how it ended.
        """
        ask = requests.Settle(
            session.identity.caller,
            self.ticket,
            self.token,
            outcome,
            subtasks,
            follow_ups,
            next,
            **reported(report),
        )
        give_up = monotonic() + patience
        while True:
            try:
                settled: Settled = yield from session.send(ask)
            except Unreachable as error:
                if monotonic() > give_up or error.code in HOPELESS:
                    raise
                yield Sleep(_RETRY_PAUSE)
            else:
                self.ended = self._ending(settled.attempt)
                return settled

    def _refused(self, session: Session, refusal: WarpError) -> Call[None]:
        """The attempt's record tells whose doing its end was, where a refusal cannot: a name that
        once lost this ticket gets `claim_lost` even after it has completed it."""

        def look(source: Source, _: object) -> Attempt | None:
            ticket = source.tickets.get(self.ticket)
            return attempt_with_token(source, ticket, self.token) if ticket else None

        if refusal.code in ("claim_lost", "not_claimant"):
            with contextlib.suppress(Unreachable):
                refusal = self._ending((yield from session.read(look)))
        self.ended = refusal

    def _ending(self, attempt: Attempt | None) -> Refused:
        if attempt is not None and not attempt.forced:
            return Refused("not_claimant", f"The claim on {self.ticket} is over.")
        cause = (
            attempt.reason or "an operator ended it" if attempt else "the queue has no record of it"
        )
        message = f"The claim on {self.ticket} was lost: {cause}."
        return Refused(
            "claim_lost", message, "Stop working on it, and take another with `warp next`."
        )


def keep_blocking(client: BlockingRunner, keeper: Keeper, stopped: Callable[[float], bool]) -> None:
    """Heartbeat until the claim is over, or `stopped`, which waits the given seconds, says so."""
    pause: float | None = keeper.pause
    while pause is not None and not stopped(pause):
        pause = client.run(keeper.beat(client.session))


@contextlib.contextmanager
def keep_in_thread(
    client: BlockingRunner, keeper: Keeper, on_end: Callable[[], object] = lambda: None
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


async def keep_awaiting(client: AsyncRunner, keeper: Keeper) -> None:
    """Heartbeat until the claim is over, then return. Cancel it to stop sooner."""
    import asyncio  # slow to load, and blocking callers have no use for it

    pause: float | None = keeper.pause
    while pause is not None:
        await asyncio.sleep(pause)
        pause = await client.run(keeper.beat(client.session))
