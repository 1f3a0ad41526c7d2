"""`--on-done`: a command that follows each completion, at least once.

A file is written before the queue is told of a completion, and removed when the command has
succeeded. So what a killed run or a failing command leaves is found, by this run or the next.
"""

import asyncio
import contextlib
from pathlib import Path

import msgspec

from dispatcher.files import file_name, write_whole
from dispatcher.presenting import to_json
from dispatcher.run.attempt import Attempt
from dispatcher.run.result_file import clipped
from dispatcher.run.run import Run
from dispatcher.run.shell_command import failure_of
from dispatcher.run.stage import Hooks
from events.attempts import MADE_GOOD, Outcome
from events.errors import BadInput, Refused, Unreachable
from events.requests import AddToReport
from events.values import TERMINAL, Caller
from projections.queries.tickets import TicketView

_FIRST_DELAY, _LONGEST_DELAY = 1.0, 900.0
_LAST_TRIES = 3


class Owed(msgspec.Struct, frozen=True):
    caller: Caller
    ticket: str
    claim: str


class OnDone(Hooks):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._wake = asyncio.Event()
        self._delivering: asyncio.Task[None] | None = None
        self._retries: dict[Path, tuple[float, float]] = {}  # when, and after what delay
        self._closing = False

    async def start(self) -> None:
        self._delivering = asyncio.create_task(self._keep_delivering())

    async def before_settle(self, attempt: Attempt, outcome: Outcome) -> None:
        if outcome is Outcome.DONE:
            owed = Owed(attempt.agent.caller, attempt.claim.id, attempt.claim.claim)
            self._folder.mkdir(parents=True, exist_ok=True)
            path = self._folder / f"{file_name(owed.ticket, owed.claim)}.json"
            write_whole(path, msgspec.json.encode(owed))

    async def after_settle(self, attempt: Attempt, outcome: Outcome) -> None:
        self._wake.set()

    async def close(self) -> None:
        if self._delivering is None:
            return
        self._closing = True
        self._wake.set()
        while not self._delivering.done():
            if self.run.ending == "interrupted":
                self._delivering.cancel()
            await asyncio.wait([self._delivering], timeout=0.1)
        if not self._delivering.cancelled():
            self._delivering.result()
        if self._retries:
            self.run.notice(
                f"--on-done has yet to succeed for {len(self._retries)} of the tickets that are "
                "done. The next run with --on-done tries again."
            )

    @property
    def _folder(self) -> Path:
        return self.run.workspace.root / "on-done"

    async def _keep_delivering(self) -> None:
        clock = self.run.clock
        while not self._closing:
            self._wake.clear()
            await self._deliver_all(due_by=clock.now())
            soonest = min((when for when, _ in self._retries.values()), default=None)
            delay = _LONGEST_DELAY if soonest is None else soonest - clock.now()
            waits = [asyncio.create_task(each) for each in (self._wake.wait(), clock.sleep(delay))]
            try:
                await asyncio.wait(waits, return_when="FIRST_COMPLETED")
            finally:
                for each in waits:
                    each.cancel()
        for tries in range(_LAST_TRIES):
            if tries and self._retries:
                await clock.sleep(_FIRST_DELAY)
            await self._deliver_all(due_by=float("inf"))

    async def _deliver_all(self, due_by: float) -> None:
        """One at a time, since trackers do not like more, and oldest first."""
        files = _oldest_first(self._folder)
        self._retries = {file: self._retries[file] for file in files if file in self._retries}
        for file in files:
            when, delay = self._retries.get(file, (0.0, _FIRST_DELAY / 2))
            if when > due_by:
                continue
            self._retries.pop(file, None)
            with self.run.workspace.reserving("on-done") as ours:
                if not ours or not await self._deliver(file):
                    delay = min(2 * delay, _LONGEST_DELAY)
                    self._retries[file] = self.run.clock.now() + delay, delay

    async def _deliver(self, file: Path) -> bool:
        """False if it is to be tried again."""
        try:
            owed = msgspec.json.decode(file.read_bytes(), type=Owed)
            ticket = await self.run.client.show(owed.ticket)
            attempt = next((each for each in ticket.attempts if each.token == owed.claim), None)
            if attempt is None and ticket.claimed_by is not None:
                return True  # it is being settled, which brings us back here
            if (
                attempt is not None
                and attempt.outcome is Outcome.DONE
                and ticket.status in TERMINAL
            ):
                failure = await self._execute(ticket, attempt.ref, f"on-done.{file.stem}")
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

    async def _execute(self, ticket: TicketView, ref: str, log_name: str) -> str | None:
        assert self.run.options.on_done is not None
        failure = await failure_of(
            self.run,
            "--on-done",
            self.run.options.on_done,
            directory=Path.cwd(),
            log_name=log_name,
            env={"WARP_TICKET": ticket.id, "WARP_REF": ref},
            stdin=to_json(ticket).encode() + b"\n",
        )
        if failure is not None:
            self.run.notice(f"{ticket.id} is done, but {failure}", f"on-done {ticket.id}")
        return failure

    async def _put_on_record(self, owed: Owed, ending: str) -> None:
        """For `warp report` and `warp show`. Raises only Unreachable."""
        addition = AddToReport(owed.caller, owed.ticket, owed.claim, on_done=clipped(ending))
        with contextlib.suppress(BadInput, Refused):
            await self.run.client.send(addition)


def _oldest_first(folder: Path) -> list[Path]:
    made = {}
    for file in folder.glob("*.json"):
        with contextlib.suppress(FileNotFoundError):  # another run has just dealt with it
            made[file] = file.stat().st_mtime_ns
    return sorted(made, key=made.__getitem__)
