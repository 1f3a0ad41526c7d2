"""Picking up after a run that was killed."""

import contextlib

from dispatcher.git.kept import Kept
from dispatcher.git.pool import Occupant, Pool
from dispatcher.git.program import GitError
from dispatcher.git.work import Work
from dispatcher.run.claiming import patiently
from dispatcher.run.landing.target import Target
from dispatcher.run.landing.threads import in_thread
from dispatcher.run.run import Run
from events.attempts import Outcome
from events.errors import BadInput, Refused
from events.requests import Settle


async def rescue(run: Run, pool: Pool, target: Target) -> None:
    """Keep the work that is in its worktrees, and tell the queue where."""
    for slot, occupant in pool.abandoned():
        work = Work(slot, occupant)
        try:
            kept = await in_thread(work.rescue)
        except (GitError, OSError) as error:
            run.notice(f"The work on {occupant.ticket} stays in {slot.worktree.folder}: {error}")
            continue
        if occupant.workspace == str(run.workspace.root):
            with contextlib.suppress(BadInput, Refused):  # the queue no longer knows the claim
                await _report(run, occupant, kept, await target.search_for(occupant.key))
        work.vacate()


async def _report(run: Run, occupant: Occupant, kept: Kept | None, landed: str | None) -> None:
    """The claim is ended now, if it has not lapsed: a restarted run should not wait for that."""
    ref = kept.ref if kept and not landed else ""
    if ref:
        run.notice(f"A run was killed while on {occupant.ticket}. Its work is kept as {ref}.")
    claim = (occupant.caller, occupant.ticket, occupant.claim)
    release = Settle(*claim, Outcome.RELEASED, reason="its run was killed", kept=ref)
    await patiently(lambda: run.client.send(release))
    if landed:
        ticket = await patiently(lambda: run.client.show(occupant.ticket))
        if ticket.status == "parked" and ticket.attempts[-1].token == occupant.claim:
            await patiently(lambda: run.client.edit(occupant.ticket, status="open"))
