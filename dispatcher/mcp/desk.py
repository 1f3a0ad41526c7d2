"""One agent's tool calls, and the claims that are kept alive for it meanwhile."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import cached_property
from typing import Any

from dispatcher.client.async_client import AsyncClient
from dispatcher.client.claim import Keeper, keep_awaiting, kept_lease
from dispatcher.mcp import tools
from events.attempts import Outcome, Report, reported
from events.errors import Refused
from events.replies import Claim, Completion, Pending, Settled, Standing
from events.values import TicketId

_NOTHING = "Nothing to take. Call next with wait, or stop."
_SPLIT = "It has subtasks, and is offered again after them."
_PENDING = "Noted. Stop now: the run completes it if its checks pass."
_PARTING = 1.5  # seconds: a client kills a server that has not left two seconds after its goodbye


class Desk:
    offered, instructions = tools.TOOLS, tools.INSTRUCTIONS

    def __init__(self, connect: Callable[[], AsyncClient]) -> None:
        self._connect = connect
        self._keepers: dict[TicketId, Keeper] = {}
        self._heartbeats: dict[TicketId, asyncio.Task[None]] = {}

    @cached_property
    def _client(self) -> AsyncClient:
        """Made on first use: a client shows a tool's error, but hides why a server never came."""
        return self._connect()

    async def serve(self, call: tools.Tool) -> Any:
        client = self._client
        match call:
            case tools.Next():
                wait, lease = min(call.wait, tools.LONGEST_WAIT), await self._lease()
                claim = await client.next(wait, lease=lease, **_filters(call))
                return self._keep(claim, lease) if claim else {"message": _NOTHING}
            case tools.Claim():
                lease = await self._lease()
                return self._keep(await client.claim(call.id, lease=lease), lease)
            case tools.Ready():
                return await client.ready(call.limit, **_filters(call))
            case tools.Complete():
                return await self._complete(call)
            case tools.Release():
                return await self._release(call)
            case tools.Ask() if call.id in self._keepers:
                settled = await self._settle(call.id, Outcome.ASKED, Report(question=call.question))
                return Standing(call.id, settled.status)
            case tools.Ask():
                return await client.ask(call.id, call.question)
            case tools.Add():
                fields: dict[str, Any] = {
                    "body": call.body,
                    "labels": call.labels,
                    "after": call.after,
                }
                fields |= {"parent": call.parent or None, "priority": call.priority}
                return {"id": await client.add(call.title, **fields)}
            case tools.Show():
                return await client.show(call.id)

    def reminders(self, call: tools.Tool) -> list[str]:
        """The claims that the agent has lost, or may have forgotten."""
        said = []
        for ticket, keeper in self._keepers.items():
            if keeper.ended and self._heartbeats.pop(ticket, None) and keeper.lost:
                said.append(f"You lost your claim on {ticket}. Stop working on it.")
        live = len(self._heartbeats)
        if (isinstance(call, tools.Next | tools.Claim) and live > 1) or (
            isinstance(call, tools.Ready) and live
        ):
            said.append(f"You hold {', '.join(self._heartbeats)}. Complete or release each.")
        return said

    async def close(self) -> None:
        """Release what is unfinished. Closing a client is no fault of the ticket's."""
        if "_client" not in vars(self):
            return
        reason = "the MCP client closed"
        releases = [self._release(tools.Release(id, reason=reason)) for id in self._heartbeats]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PARTING):
                await asyncio.gather(*releases, return_exceptions=True)
                await self._client.close()

    async def _lease(self) -> float:
        return await self._client.run(kept_lease(self._client.session))

    async def _complete(self, call: tools.Complete) -> Completion | dict[str, Any]:
        report = Report(
            note=call.note, ref=call.ref, tokens_used=call.tokens_used, cost_usd=call.cost_usd
        )
        if call.id in self._keepers:
            lease = self._keepers[call.id].lease
            settled = await self._settle(call.id, Outcome.DONE, report, call.next)
            done = Completion(settled.id, settled.affinity, settled.up_next, settled.next)
            if settled.attempt.outcome is Outcome.SPLIT:
                taken = self._keep(done.next, lease) if done.next else None
                advice = "" if taken else " Call next."
                return {"id": call.id, "message": _SPLIT + advice, "next": taken}
        else:  # claimed by `warp run`, or by an earlier server under this name
            lease = await self._lease()
            done = await self._client.complete(call.id, next=call.next, **reported(report))
        if done.next:
            self._keep(done.next, lease)
        return {"id": call.id, "message": _PENDING} if isinstance(done, Pending) else done

    async def _release(self, call: tools.Release) -> Standing:
        if call.id in self._keepers:
            outcome = Outcome.FAILED if call.failed else Outcome.RELEASED
            settled = await self._settle(call.id, outcome, Report(reason=call.reason))
            return Standing(call.id, settled.status)
        # Without a token, releasing an unclaimed parent would cancel it, which no agent means.
        if (await self._client.show(call.id)).claimed_by is None:
            raise Refused("not_claimant", f"Nobody has a claim on {call.id}.")
        return await self._client.release(call.id, failed=call.failed, reason=call.reason)

    async def _settle(
        self, ticket: TicketId, outcome: Outcome, report: Report, next: bool = False
    ) -> Settled:
        keeper, client = self._keepers[ticket], self._client
        settled = await client.run(keeper.settle(client.session, outcome, report, next=next))
        if keeper.ended and keeper.lost:
            raise keeper.ended
        if heartbeats := self._heartbeats.pop(ticket, None):
            heartbeats.cancel()
        if outcome is settled.attempt.outcome:  # after a split, a `release` is still understood
            del self._keepers[ticket]
        return settled

    def _keep(self, claim: Claim, lease: float) -> Claim:
        self._forget(claim.id)
        self._keepers[claim.id] = keeper = Keeper(claim.id, claim.claim, lease)
        self._heartbeats[claim.id] = asyncio.create_task(keep_awaiting(self._client, keeper))
        return claim

    def _forget(self, ticket: TicketId) -> None:
        self._keepers.pop(ticket, None)
        if heartbeats := self._heartbeats.pop(ticket, None):
            heartbeats.cancel()


def _filters(call: tools.Next | tools.Ready) -> dict[str, Any]:
    labels = {"labels": call.labels, "without_labels": call.without_labels}
    return {**labels, "parent": call.parent or None}
