"""Telling the queue how an attempt ended.

Each request follows a look at the claim, and so does each doubt: one whose reply was lost is
found in the log, so nothing is done twice or reported as lost when it was not.
"""

import contextlib
from collections.abc import Awaitable
from pathlib import Path

from dispatcher.client.async_client import AsyncClient
from dispatcher.run.handover import Report, clipped
from dispatcher.run.patience import patiently
from dispatcher.run.standing import Ended, Live, standing
from events.errors import Refused, Unreachable
from events.replies import Claim
from events.requests import Return

_SPLIT = Ended("split", "split into subtasks; it is offered again when they are finished")


class Settler:
    def __init__(self, client: AsyncClient, claim: Claim, log_file: Path) -> None:
        self._client, self._claim, self._log_file = client, claim, clipped(str(log_file))
        self._caller = client.session.identity.caller

    async def look(self) -> Live | Ended:
        return await patiently(self._read_standing)

    async def glance(self) -> Live | Ended:
        """A look that takes the claim to stand while the projections are damaged. Requests are
        served meanwhile, and one for a claim that is over is only refused."""

        async def read() -> Live | Ended:
            try:
                return await self._read_standing()
            except Unreachable as error:
                if error.code != "projections_damaged":
                    raise
                return Live(split=False)

        return await patiently(read)

    async def _read_standing(self) -> Live | Ended:
        return await self._client.read(lambda at, _: standing(at, self._claim, self._caller))

    async def settle(self, verdict: Ended, report: Report, verifying: bool, logged: bool) -> Ended:
        """Make the verdict the ticket's, unless its claim has ended another way."""
        found = await self.glance()
        if isinstance(found, Live):
            split = found.split and verdict.outcome == "done"
            try:
                return await self._send(_SPLIT if split else verdict, report, logged)
            except Refused as refusal:
                found = await self.look()
                if isinstance(found, Live):
                    if refusal.code != "unfinished_children":
                        raise
                    return await self._send(_SPLIT, report, logged)
        await self.return_extra(found)
        if verifying and found.outcome == "done" and verdict.outcome != "done":
            return await self._withdraw(verdict)
        return found

    async def return_extra(self, ended: Ended) -> None:
        """A command that completes with --next takes a ticket that nobody is going to work."""
        if (extra := ended.taken_along) is not None:
            with contextlib.suppress(Refused):
                await patiently(lambda: self._client.send(Return(self._caller, *extra)))

    async def _send(self, verdict: Ended, report: Report, logged: bool) -> Ended:
        # The token makes a repeat harmless: once the claim is over, it can only be refused.
        await patiently(lambda: self._request(verdict, report, self._log_file if logged else ""))
        return verdict

    def _request(self, verdict: Ended, report: Report, log_file: str) -> Awaitable[object]:
        client, claim = self._client, self._claim
        if verdict.outcome == "unstarted":
            return client.hand_back(claim)
        if verdict.outcome == "done":
            return client.complete(
                claim,
                note=report.note,
                ref=report.ref,
                tokens_used=report.tokens_used,
                log_file=log_file,
            )
        reason = clipped(f"{verdict.reason}: {report.note}" if report.note else verdict.reason)
        failed = verdict.outcome == "failed"
        return client.release(claim, failed=failed, reason=reason, log_file=log_file)

    async def _withdraw(self, verdict: Ended) -> Ended:
        """Reopening would forget the attempts and so could go round for ever; blocking cannot."""
        reason = f"the command completed it, but {verdict.reason}"
        with_log = clipped(f"{reason}; see {self._log_file}")
        await patiently(
            lambda: self._client.edit(self._claim.id, status="blocked", reason=with_log)
        )
        outcome = verdict.outcome if verdict.outcome == "interrupted" else "failed"
        return Ended(outcome, f"{reason}, so it is blocked")
