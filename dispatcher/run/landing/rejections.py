"""Carrying out `warp reject`: each revert is checked and landed like any other change.

The branch is the only record of a revert that counts. It is asked before one is made and again
before one lands, so whoever is killed, and wherever, a ticket is reverted once.
"""

import asyncio
from functools import partial

from msgspec.structs import replace

from dispatcher.cancelling import in_thread
from dispatcher.files import readable
from dispatcher.git import kept
from dispatcher.git.finding import Landed
from dispatcher.git.pool import Occupant
from dispatcher.git.rejecting import find_revert, make_revert
from dispatcher.git.work import Work
from dispatcher.run.checks import Checked
from dispatcher.run.claiming import patiently
from dispatcher.run.control import Control
from dispatcher.run.landing.lander import Change
from dispatcher.run.landing.shared import Shared
from dispatcher.run.landing.ticket_work import landed_by
from dispatcher.run.process.command import Command
from dispatcher.run.result_file import clipped
from dispatcher.run.verdict import Broken, Rejected, Verdict
from dispatcher.run.workspace import Workspace
from dispatcher.secrets import masked
from events.errors import BadInput, WarpError
from events.requests import SettleRejection
from events.values import Caller
from projections.model import Ticket
from projections.queries.landings import pending_rejections
from projections.queries.source import Source

_PAUSE = 0.1


class Rejections:
    """Those whose work is on the run's branch, whichever plan they belong to."""

    def __init__(self, shared: Shared, workspace: Workspace, control: Control) -> None:
        self._shared, self._target = shared, shared.target
        self._workspace, self._control = workspace, control
        self._has_given_up = False

    async def carry_out(self) -> None:
        """Until none is pending."""
        while not self._has_given_up and await self._pending():
            with self._workspace.reserving("reverting", self._target.name) as is_alone:
                if not is_alone:
                    await asyncio.sleep(_PAUSE)
                elif broken := await self._try_next():
                    self._has_given_up = True
                    self._control.give_up(
                        f"Rejected work cannot be reverted now: {broken.reason.rstrip('.')}. "
                        "The next run tries again."
                    )

    async def _pending(self) -> list[tuple[Ticket, Landed]]:
        def query(source: Source) -> list[tuple[Ticket, Landed]]:
            name = self._target.name
            here = [each for each in pending_rejections(source) if each.landings[-1].branch == name]
            return list(zip(here, landed_by(source, self._shared.queue, here), strict=True))

        return await patiently(lambda: self._shared.client.read(lambda source, _: query(source)))

    async def _try_next(self) -> Broken | None:
        try:
            return await self._target.patiently(self._revert_next)
        except (WarpError, OSError) as error:
            return Broken("run", str(error))

    async def _revert_next(self) -> Broken | None:
        """A rejection that this leaves pending is looked at afresh."""
        self._shared.watch.search_again()
        await self._shared.watch.catch_up()
        for ticket, landed in (await self._pending())[:1]:
            is_needed = await self._is_needed(landed)
            verdict = await self._land(ticket, landed) if is_needed else None
            if revert := await self._revert_of(landed):
                await self._settle(ticket, True, commit=revert)
            elif not is_needed and ticket.landings[-1].state in ("missing", "reverted"):
                await self._settle(ticket, True)
            elif isinstance(verdict, Rejected):
                await self._settle(ticket, False, reason=verdict.reason)
            elif isinstance(verdict, Broken):
                return verdict
        return None

    async def _revert_of(self, landed: Landed) -> str | None:
        return await in_thread(find_revert, self._shared.repository.git, self._target.tip, landed)

    async def _is_needed(self, landed: Landed) -> bool:
        """Whether the work is still to be reverted, and may be on the branch."""
        await self._shared.watch.catch_up()
        states = [t.landings[-1].state for t, _ in await self._pending() if t.id == landed.ticket]
        return states not in ([], ["missing"], ["reverted"]) and not await self._revert_of(landed)

    async def _land(self, ticket: Ticket, landed: Landed) -> Verdict:
        shared, rejection = self._shared, ticket.landings[-1].rejection
        assert rejection is not None
        git = shared.repository.git
        try:
            commit = await in_thread(make_revert, git, landed, ticket.title, rejection.note)
        except BadInput as error:
            return Rejected(error.message)
        self._control.notice(f"Reverting {ticket.id}, which was rejected.")
        async with shared.worktrees.borrowed_slot(self._target.tip) as slot:
            work = Work(slot, self._occupant(landed, commit))
            await in_thread(work.adopt, commit)
            log = f"revert.{readable(ticket.id)}.{landed.key}"
            command = self._workspace.command(work.worktree.directory(), log)
            change = Change(
                work=work,
                verify=partial(self._verify, work, command),
                is_wanted=partial(self._is_needed, landed),
                enter=lambda _stage: None,
                note_flakes=self._note_flakes,
                log=command.log,
            )
            try:
                verdict = await shared.lander.land(change)
            finally:
                await in_thread(work.clear_away, [])
        if isinstance(verdict, Rejected) and verdict.cause != "conflict":
            return replace(verdict, reason=f"{verdict.reason} (see {command.log.path})")
        return verdict

    async def _verify(self, work: Work, command: Command, onto: str) -> Checked:
        shared = self._shared
        ready = await shared.worktrees.prepared(work.worktree, command)
        if not isinstance(ready, Command):
            return ready
        return await shared.checks.verify(ready.running(WARP_BASE=onto), shared.verify, "")

    def _note_flakes(self, lines: tuple[str, ...]) -> None:
        text = f"The check of a revert failed, and then passed when run again: {lines[0]}"
        self._control.notice(text)

    def _occupant(self, landed: Landed, commit: str) -> Occupant:
        """A revert can always be made again, so nothing of it is kept or rescued."""
        return Occupant(
            workspace="",
            caller=Caller("revert"),
            ticket=landed.ticket,
            claim="",
            key=f"revert {commit}",
            ref=f"{kept.stem_for(landed.ticket, landed.key)}revert",
            backlog=[],
        )

    async def _settle(
        self, ticket: Ticket, reverted: bool, commit: str = "", reason: str = ""
    ) -> None:
        attempt, branch = ticket.landings[-1].attempt, self._target.name
        reason = clipped(masked(reason, self._control.secrets))
        request = SettleRejection(ticket.id, attempt, reverted, commit, reason)
        await patiently(partial(self._shared.client.send, request))
        self._control.notice(_outcome(ticket.id, branch, commit, reason))


def _outcome(ticket: str, branch: str, commit: str, failure: str) -> str:
    if failure:
        return (
            f"{ticket} could not be reverted: {failure.rstrip('.')}. "
            f"Its work is still on {branch}, and undoing it is its next agent's first job."
        )
    if commit:
        return f"{ticket} is reverted by {commit[:8]} on {branch}."
    return f"{ticket} needed no revert: its work is no longer on {branch}."
