"""`working()`: take a ticket, keep its claim alive during a block, and settle it afterwards."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from functools import cached_property
from typing import Any

from msgspec.structs import astuple

from dispatcher.client import calls
from dispatcher.client.arguments import report_fields, type_checked
from dispatcher.client.calls import Labels
from dispatcher.client.claim import (
    AsyncRunner,
    BlockingRunner,
    Keeper,
    keep_awaiting,
    keep_in_thread,
    kept_lease,
)
from dispatcher.client.session import Session
from dispatcher.client.transport.steps import Call
from events.attempts import Outcome, Report
from events.checks import check_report
from events.errors import WarpError
from events.replies import Claim
from events.values import TicketId

_REASON_LENGTH = 1000


class KeptClaim(Claim, frozen=True, dict=True, gc=True, tag="claim"):
    """A claim whose heartbeats warp sends."""

    def report(self, **fields: Any) -> None:
        """Add a `note`, `ref`, `tokens_used`, `cost_usd` or any other field to the report.

        It is kept however the block ends. With a `question` or `retry_at`, the attempt ends as
        asked or deferred, and not as done.
        """
        fields = report_fields(fields)
        check_report(Report(**fields))
        self._reported.update(fields)

    @property
    def lost(self) -> bool:
        """Whether the claim has been taken away, so that further work on it is wasted."""
        return self._keeper.lost

    @cached_property
    def _reported(self) -> dict[str, Any]:
        return {}

    @property
    def _keeper(self) -> Keeper:
        keeper: Keeper = vars(self)["keeper"]
        return keeper


@contextlib.contextmanager
def work_blocking(
    client: BlockingRunner,
    wait: float | None = 0,
    *,
    lease: float | None = None,
    labels: Labels = (),
    without_labels: Labels = (),
    parent: TicketId | None = None,
) -> Iterator[KeptClaim | None]:
    """Claim the best ticket for a block, or give it None. The block's end completes the ticket;
    an exception releases it as failed, and an interruption releases it with no attempt counted."""
    claim = client.run(_begin(client.session, wait, lease, labels, without_labels, parent))
    if claim is None:
        yield None
        return
    with keep_in_thread(client, claim._keeper):
        try:
            yield claim
        except BaseException as error:
            client.run(_give_up(client.session, claim, error))
            raise
        client.run(_finish(client.session, claim))


@contextlib.asynccontextmanager
async def work_awaiting(
    client: AsyncRunner,
    wait: float | None = 0,
    *,
    lease: float | None = None,
    labels: Labels = (),
    without_labels: Labels = (),
    parent: TicketId | None = None,
) -> AsyncIterator[KeptClaim | None]:
    """`Client.working` under `async with`. Its heartbeats need the event loop to keep turning."""
    import asyncio  # slow to load, and blocking callers have no use for it

    claim = await client.run(_begin(client.session, wait, lease, labels, without_labels, parent))
    if claim is None:
        yield None
        return
    heartbeats = asyncio.create_task(keep_awaiting(client, claim._keeper))
    try:
        try:
            yield claim
        except BaseException as error:
            await client.run(_give_up(client.session, claim, error))
            raise
        await client.run(_finish(client.session, claim))
    finally:
        heartbeats.cancel()


@type_checked
def _begin(
    session: Session,
    wait: float | None,
    lease: float | None,
    labels: Labels,
    without_labels: Labels,
    parent: TicketId | None,
) -> Call[KeptClaim | None]:
    lease = yield from kept_lease(session, lease)
    taken = yield from calls.take_next(
        session, wait, lease=lease, labels=labels, without_labels=without_labels, parent=parent
    )
    if taken is None:
        return None
    claim = KeptClaim(*astuple(taken))
    vars(claim)["keeper"] = Keeper(claim.id, claim.claim, lease)
    return claim


def _finish(session: Session, claim: KeptClaim) -> Call[None]:
    """Finished work is worth more patience than one call has, so this tries for a whole lease."""
    keeper, report = claim._keeper, Report(**claim._reported)
    outcome = Outcome.ASKED if report.question else Outcome.DONE
    if report.retry_at is not None and not report.question:
        outcome = Outcome.DEFERRED
    yield from keeper.settle(session, outcome, report, patience=keeper.lease)
    if keeper.ended and keeper.lost:
        raise keeper.ended


def _give_up(session: Session, claim: KeptClaim, error: BaseException) -> Call[None]:
    failed = bool(error.code) if isinstance(error, SystemExit) else isinstance(error, Exception)
    reason = f"{type(error).__name__}: {error}".removesuffix(": ")[:_REASON_LENGTH]
    reason = reason.encode(errors="replace").decode()
    # The block's own exception is the one to see. If the release is lost, the lease lapses.
    with contextlib.suppress(WarpError):
        outcome = Outcome.FAILED if failed else Outcome.RELEASED
        claim.report(reason=reason)
        yield from claim._keeper.settle(session, outcome, Report(**claim._reported))
