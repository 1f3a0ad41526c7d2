"""A run's worktrees: one for each worker, made when first needed, and rescued after a kill."""

import contextlib
from functools import partial

from dispatcher.cancelling import in_thread
from dispatcher.client.async_client import AsyncClient
from dispatcher.git.kept import Kept
from dispatcher.git.pool import Occupant, Pool, Setup, Slot
from dispatcher.git.program import GitError, Obstructed
from dispatcher.git.repository import Repository
from dispatcher.git.work import Work
from dispatcher.run.checks import Checks
from dispatcher.run.claiming import patiently
from dispatcher.run.config import Config
from dispatcher.run.control import Control
from dispatcher.run.landing.history import History
from dispatcher.run.landing.target import Target
from dispatcher.run.verdict import Broken, Rejected, Unavailable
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
        self._config, self._repository, self._backlog = config, repository, backlog
        self._target, self._checks, self._workspace = target, checks, workspace
        self._client, self._control = client, control
        self._slots: dict[int, Slot] = {}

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

    async def occupy(self, worker: int, occupant: Occupant, tip: str) -> Work | Broken:
        async def begin() -> Work | Unavailable:
            if isinstance(slot := await self.prepare(worker, tip), Unavailable):
                return slot
            work = Work(slot, occupant)
            work.begin(tip)
            return work

        try:
            return await self._target.patiently(begin)
        except (WarpError, OSError) as error:
            return Broken("worker", f"it has no worktree: {error}")

    async def prepare(self, worker: int, commit: str) -> Slot | Unavailable:
        """The worker's worktree, holding this commit. Raises WarpError if --setup fails."""
        slot = self._slots.get(worker)
        if slot is not None and slot.occupant.read() is not None:
            # Its last work could not be saved, so it is left for a later run to rescue.
            self._slots.pop(worker).close()
        if worker not in self._slots:
            self._slots[worker] = self.pool.take()
        slot = self._slots[worker]
        if await in_thread(self._use_again, slot, commit):
            return slot
        return await self._make(slot, commit) or slot

    def close(self) -> None:
        while self._slots:
            self._slots.popitem()[1].close()
        self.pool.trim(self._config.workers)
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

    def _use_again(self, slot: Slot, commit: str) -> bool:
        """False if it is new or damaged."""
        refs = self._repository.refs()
        if slot.is_set_up(self._config.setup):
            with contextlib.suppress(GitError, OSError):
                slot.worktree.reset(commit, refs)
                return True
        return False

    async def _make(self, slot: Slot, commit: str) -> Unavailable | None:
        script, worktree = self._config.setup, slot.worktree
        await in_thread(slot.empty)
        await in_thread(lambda: worktree.reset(commit, self._repository.refs()))
        self._checks.limits.note_new(worktree.directory())
        if script is not None:
            command = self._workspace.command(worktree.directory(), f"setup.{worktree.folder.name}")
            verdict = await self._checks.chore(
                "--setup", command.in_shell(script, WARP_CHECKOUT=str(self._repository.top))
            )
            if isinstance(verdict, Unavailable):
                return verdict
            if isinstance(verdict, Rejected):
                hint = "It runs in a new checkout; yours is in $WARP_CHECKOUT."
                raise WarpError("setup_failed", f"{verdict.reason} (see {command.log.path}).", hint)
            await in_thread(worktree.exclude_untracked)
            await in_thread(worktree.reset, commit)
        made = list(map(str, await in_thread(worktree.ignored.untracked)))
        slot.setup.write(Setup(command=script, made=made, excluded=worktree.git_folder.excluded))
        return None
