"""A run's worktrees: one for each worker, made when first needed, and rescued after a kill."""

import contextlib
from collections.abc import AsyncIterator
from functools import partial

from dispatcher.cancelling import in_thread
from dispatcher.client.async_client import AsyncClient
from dispatcher.git.kept import Kept
from dispatcher.git.pool import Occupant, Pool, Slot
from dispatcher.git.program import GitError, Obstructed
from dispatcher.git.repository import Repository
from dispatcher.git.work import Work
from dispatcher.git.worktree import Worktree
from dispatcher.run.checks import Checks
from dispatcher.run.claiming import patiently
from dispatcher.run.config import Config
from dispatcher.run.control import Control
from dispatcher.run.landing.dependencies import Dependencies
from dispatcher.run.landing.history import History
from dispatcher.run.landing.target import Target
from dispatcher.run.process.command import Command
from dispatcher.run.verdict import Away, Broken, Rejected, Unavailable
from dispatcher.run.workspace import Workspace
from events.attempts import Outcome
from events.errors import BadInput, Refused, WarpError
from events.requests import Settle
from events.values import Caller, TicketId


class Worktrees:
    """`backlog` has the paths in the repository whose edits are left out of commits."""

    def __init__(
        self,
        config: Config,
        repository: Repository,
        backlog: list[str],
        target: Target,
        checks: Checks,
        workspace: Workspace,
        client: AsyncClient,
        control: Control,
    ) -> None:
        self.pool = Pool(repository)
        self.dependencies = Dependencies(config, repository, target.tip, checks, workspace)
        self._config, self._repository, self._backlog = config, repository, backlog
        self._target, self._workspace = target, workspace
        self._client, self._control = client, control
        self._slots: dict[int, Slot] = {}
        self._spares: list[Slot] = []
        self._were_set_up: set[int] = set()

    def occupant(self, caller: Caller, ticket: TicketId, claim: str, history: History) -> Occupant:
        return Occupant(
            workspace=str(self._workspace.root),
            caller=caller,
            ticket=ticket,
            claim=claim,
            key=history.key,
            ref=history.ref_for(claim),
            backlog=self._backlog,
        )

    async def occupy(self, worker: int, occupant: Occupant) -> Work | Broken:
        """The worker's worktree, on the tip and set up."""
        has_waited = False

        async def begin() -> Work | Unavailable | Broken:
            nonlocal has_waited
            tip = await self._target.look() if has_waited else self._target.tip
            has_waited = True
            worktree = await self.of_worker(worker, tip)
            verdict = await self.dependencies.set_up(worktree)
            if isinstance(verdict, Rejected):
                if worker and worker not in self._were_set_up:  # as when it needs a fixed port
                    return Broken("worker", f"it has no worktree: {verdict.reason}")
                return Unavailable(Away.SERVICE, verdict.reason, verdict.output)
            if isinstance(verdict, Unavailable):
                return verdict
            self._were_set_up.add(worker)
            work = Work(self._slots[worker], occupant)
            work.begin(tip)
            return work

        try:
            return await self._target.patiently(begin)
        except (WarpError, OSError) as error:
            return Broken("worker", f"it has no worktree: {error}")

    async def of_worker(self, worker: int, commit: str) -> Worktree:
        """The worker's worktree, holding this commit."""
        slot = self._slots.get(worker)
        if slot is not None and slot.occupant.read() is not None:
            # Its last work could not be saved, so it is left for a later run to rescue.
            self._slots.pop(worker).close()
        if worker not in self._slots:
            self._slots[worker] = self.pool.take()
        return await in_thread(self._check_out, self._slots[worker], commit)

    @contextlib.asynccontextmanager
    async def borrowed(self, commit: str) -> AsyncIterator[Worktree]:
        """A worktree of no worker's, holding this commit of the repository."""
        async with self.borrowed_slot(commit) as slot:
            yield slot.worktree

    @contextlib.asynccontextmanager
    async def borrowed_slot(self, commit: str) -> AsyncIterator[Slot]:
        slot = self._spares.pop() if self._spares else self.pool.take()
        try:
            await in_thread(self._check_out, slot, commit)
            yield slot
        finally:
            self._spares.append(slot)

    async def prepared(
        self, worktree: Worktree, command: Command
    ) -> Command | Rejected | Unavailable:
        """The way of every check into a worktree. This runs --setup first, if that is needed."""
        return await self.dependencies.prepared(worktree, command)

    def close(self) -> None:
        most = self._config.workers + len(self._spares)
        while self._slots:
            self._slots.popitem()[1].close()
        while self._spares:
            self._spares.pop().close()
        self.pool.trim(most)
        self.pool.remove_orphans()

    async def rescue(self) -> None:
        """Keep the work that a killed run left in its worktrees, and tell the queue where."""
        for slot, occupant in self.pool.abandoned():
            work = Work(slot, occupant)
            try:
                kept = await in_thread(work.rescue)
            except (GitError, Obstructed, OSError) as error:
                folder = slot.worktree.folder
                self._control.notice(f"The work on {occupant.ticket} stays in {folder}: {error}")
                continue
            if occupant.workspace == str(self._workspace.root):
                with contextlib.suppress(BadInput, Refused):  # the queue no longer knows the claim
                    await self._release(occupant, kept)
            work.vacate()

    async def _release(self, occupant: Occupant, kept: Kept | None) -> None:
        """The claim is ended now, if it has not lapsed: a restarted run should not wait for it."""
        client, ticket = self._client, occupant.ticket
        landed = await self._target.search_for(occupant.key)
        ref = kept.ref if kept and not landed else ""
        if ref:
            self._control.notice(f"A run was killed while on {ticket}. Its work is kept as {ref}.")
        claim = (occupant.caller, ticket, occupant.claim)
        release = Settle(*claim, Outcome.RELEASED, reason="its run was killed", kept=ref)
        await patiently(partial(client.send, release))
        if landed:
            shown = await patiently(partial(client.show, ticket))
            if shown.status == "parked" and shown.attempts[-1].token == occupant.claim:
                await patiently(partial(client.edit, ticket, status="open"))

    def _check_out(self, slot: Slot, commit: str) -> Worktree:
        """One that is damaged is made anew."""
        refs = self._repository.refs()
        if slot.was_made_for(self._config.setup):
            with contextlib.suppress(GitError, OSError):
                slot.worktree.reset(commit, refs)
                return slot.worktree
        slot.empty()
        slot.worktree.reset(commit, refs)
        return slot.worktree
