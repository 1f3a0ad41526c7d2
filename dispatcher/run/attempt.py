"""One attempt at one ticket: run the command, keep the claim, and settle it exactly once."""

import asyncio
import contextlib
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from dispatcher.client.async_client import AsyncClient
from dispatcher.client.claim import Keeper, keep_awaiting
from dispatcher.presenting import to_json
from dispatcher.run.handover import Report, read_report, ticket_variables
from dispatcher.run.member import Member
from dispatcher.run.process import Launcher, describe_exit
from dispatcher.run.settling import Settler
from dispatcher.run.standing import Ended, Live
from dispatcher.run.terms import Happening, Listener, Result, Terms
from dispatcher.run.workspace import Workspace
from events.replies import Claim
from events.times import spell_duration

_LAST_WORDS = 5.0  # the seconds that an interrupted attempt waits for an absent queue


class Site(Struct, frozen=True):
    """What the attempts of one run share."""

    terms: Terms
    workspace: Workspace
    lease: float
    tell: Listener


class Attempt:
    def __init__(
        self, site: Site, member: Member, client: AsyncClient, launcher: Launcher, claim: Claim
    ) -> None:
        assert member.seat is not None
        self.claim = claim
        self.worker = member.seat
        self.began = time.monotonic()
        self.log_file = site.workspace.log_file(claim)
        self._site, self._member, self._client, self._launcher = site, member, client, launcher
        self._settler = Settler(client, claim, self.log_file)
        self._result_file = self.log_file.with_suffix(".result.json")
        self._halt: asyncio.Future[Ended] = asyncio.get_running_loop().create_future()
        self._settling: asyncio.Timeout | None = None
        self._interrupted = False

    async def run(self, environment: dict[str, str]) -> Result:
        keeping = asyncio.create_task(self._keep())
        try:
            ended = await self._work_and_settle(environment)
        finally:
            keeping.cancel()
        return self._result(ended)

    async def decline(self, reason: str) -> Result:
        """Fail the ticket without starting the command."""
        return self._result(await self._settle(Ended("failed", reason), Report(), logged=False))

    def interrupt(self) -> None:
        """End the command now, and release its ticket."""
        self._stop(Ended("interrupted", "the run was interrupted"))
        if self._settling is not None and not self._interrupted:
            self._settling.reschedule(asyncio.get_running_loop().time() + _LAST_WORDS)
        self._interrupted = True

    async def _work_and_settle(self, environment: dict[str, str]) -> Ended:
        site, claim = self._site, self.claim
        # The context stays locked until the affinity that keeps it from a sweep is granted.
        with contextlib.ExitStack() as stack:
            try:
                holder = self._member.caller.holder
                context = stack.enter_context(site.workspace.context(holder, claim))
                variables = ticket_variables(claim, self.worker, context, self._result_file)
                verdict = await self._work(environment | variables)
            except OSError as error:
                verdict = Ended("unstarted", _cannot_start(self._member.command[0], error))
            return await self._settle(verdict, self._take_report())

    async def _work(self, environment: dict[str, str]) -> Ended:
        terms = self._site.terms
        limit = self._member.timeout or terms.timeout
        late = Ended("failed", f"timed out after {spell_duration(round(limit * 1000))}")
        timer = asyncio.get_running_loop().call_later(limit, self._stop, late)
        try:
            verdict = await self._execute("the command", self._member.command, environment)
            if terms.verify is not None and await self._needs_verifying(verdict):
                command = ("/bin/sh", "-c", terms.verify)
                verdict = await self._execute("--verify", command, environment)
            return verdict
        finally:
            timer.cancel()

    async def _needs_verifying(self, verdict: Ended) -> bool:
        looking = asyncio.ensure_future(self._settler.glance())
        await asyncio.wait((looking, self._halt), return_when="FIRST_COMPLETED")
        if looking.cancel():
            return verdict.outcome == "done"
        found = looking.result()
        if isinstance(found, Live):
            return verdict.outcome == "done" and not found.split
        return found.outcome == "done"

    async def _execute(self, what: str, command: Sequence[str], variables: dict[str, str]) -> Ended:
        if self._halt.done():
            return self._halt.result()
        directory = self._site.terms.directory(self.worker)
        directory.mkdir(parents=True, exist_ok=True)
        self._site.workspace.lay_out()
        # A file, not a pipe: a command need not read it, however long the ticket is.
        with tempfile.TemporaryFile() as ticket, self.log_file.open("ab", buffering=0) as log:
            ticket.write(to_json(self.claim).encode() + b"\n")
            ticket.seek(0)
            if what == "--verify":
                log.write(b"warp: running --verify\n")
            variables = variables | {"PWD": str(directory)}
            status = await self._launcher.run(
                command, directory, variables, ticket, log, self._halt
            )
        if status is None:
            return self._halt.result()
        return Ended("failed", f"{what} {describe_exit(status)}") if status else Ended("done")

    async def _settle(self, verdict: Ended, report: Report, logged: bool = True) -> Ended:
        self._settling = asyncio.timeout(_LAST_WORDS if self._interrupted else None)
        verifying = self._site.terms.verify is not None
        try:
            async with self._settling:
                return await self._settler.settle(verdict, report, verifying, logged)
        except TimeoutError:
            doubt = f"the queue could not be told that it was {verdict.outcome}"
            return Ended("interrupted", f"{doubt}; if the claim stands, its lease will lapse")

    async def _keep(self) -> None:
        """Heartbeat until the claim is over. A command that ended it itself may still tidy up."""
        found: Live | Ended = Live(False)
        while isinstance(found, Live):
            keeper = Keeper(self.claim.id, self.claim.claim, self._site.lease)
            await keep_awaiting(self._client, keeper)
            found = await self._settler.look()
        if found.outcome == "lost":
            self._stop(found)
        await self._settler.return_extra(found)

    def _stop(self, verdict: Ended) -> None:
        if not self._halt.done():
            self._halt.set_result(verdict)

    def _take_report(self) -> Report:
        report, faults = read_report(self._result_file)
        if faults:
            text = f"{self.claim.id}: ignored in {self._result_file}: {'; '.join(faults)}"
            self._site.tell(Happening("notice", text, self._member.name, ticket=self.claim.id))
        else:
            self._result_file.unlink(missing_ok=True)
        return report

    def _result(self, ended: Ended) -> Result:
        claim, seconds = self.claim, round(time.monotonic() - self.began, 3)
        who = (self._member.name, self.worker, claim.warm)
        return Result(claim.id, *who, ended.outcome, ended.reason, seconds, str(self.log_file))


def _cannot_start(program: str, error: OSError) -> str:
    cause = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if error.filename == program and Path(program).is_file():
        cause = f"{error.strerror}; check its #! line, and that it has no Windows line ends"
    return f"{program} cannot start ({cause})"
