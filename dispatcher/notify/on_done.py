"""`--on-done`: a command that follows each completion, at least once."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

import msgspec

from dispatcher.client.async_client import AsyncClient
from dispatcher.clock import Clock
from dispatcher.files import file_name
from dispatcher.notify.outbox import Outbox
from dispatcher.presenting import to_json
from events.attempts import MADE_GOOD, Outcome
from events.errors import BadInput, Refused, Unreachable
from events.requests import AddToReport
from events.values import TERMINAL, Caller
from projections.queries.tickets import TicketView

Execute = Callable[[dict[str, str], bytes, str], Awaitable[str | None]]
"""Runs the command with these variables, this input and this log. Returns why it failed."""


class Owed(msgspec.Struct, frozen=True):
    caller: Caller
    ticket: str
    claim: str


class OnDone:
    def __init__(
        self,
        folder: Path,
        client: AsyncClient,
        execute: Execute,
        notice: Callable[[str, str | None], None],
        clock: Clock,
    ) -> None:
        self._outbox = Outbox(folder, self._deliver, clock)
        self._client, self._execute, self._notice = client, execute, notice
        self.wake = self._outbox.wake

    def owe(self, caller: Caller, ticket: str, claim: str) -> None:
        """Before the queue is told of the completion. Call `wake` once it has been."""
        self._outbox.put(file_name(ticket, claim), msgspec.json.encode(Owed(caller, ticket, claim)))

    @contextlib.asynccontextmanager
    async def delivering(self, interrupted: asyncio.Event) -> AsyncIterator[None]:
        async with self._outbox.delivering(interrupted.wait):
            yield
        if count := self._outbox.undelivered:
            self._notice(
                f"--on-done has yet to succeed for {count} of the tickets that are done. "
                "The next run with --on-done tries again.",
                None,
            )

    async def _deliver(self, file: Path) -> bool:
        try:
            owed = msgspec.json.decode(file.read_bytes(), type=Owed)
            ticket = await self._client.show(owed.ticket)
            attempt = next((each for each in ticket.attempts if each.token == owed.claim), None)
            if attempt is None and ticket.claimed_by is not None:
                return True  # it is being settled, which brings us back here
            if attempt and attempt.outcome is Outcome.DONE and ticket.status in TERMINAL:
                failure = await self._run(ticket, attempt.ref, f"on-done.{file.stem}")
                if failure or attempt.on_done_failure:
                    await self._put_on_record(owed, failure or MADE_GOOD)
                if failure:
                    return False
        except Unreachable:
            return False
        except (FileNotFoundError, msgspec.DecodeError, BadInput, Refused):
            pass  # another run has dealt with it, or the queue no longer knows the ticket
        file.unlink(missing_ok=True)
        return True

    async def _run(self, ticket: TicketView, ref: str, log_name: str) -> str | None:
        variables = {"WARP_TICKET": ticket.id, "WARP_REF": ref}
        failure = await self._execute(variables, to_json(ticket).encode() + b"\n", log_name)
        if failure is not None:
            self._notice(f"{ticket.id} is done, but {failure}", f"on-done {ticket.id}")
        return failure

    async def _put_on_record(self, owed: Owed, ending: str) -> None:
        """For `warp report` and `warp show`. Raises only Unreachable."""
        with contextlib.suppress(BadInput, Refused):
            await self._client.send(
                AddToReport(owed.caller, owed.ticket, owed.claim, on_done=ending)
            )
