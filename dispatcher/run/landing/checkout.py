"""One attempt's worktree: from the branch's tip, through a commit, to what is kept afterwards."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from msgspec.structs import asdict, replace

from dispatcher.cancelling import in_thread
from dispatcher.git import kept, trailers
from dispatcher.git.diffs import size_of_landed
from dispatcher.git.work import Work
from dispatcher.run.attempt import Files
from dispatcher.run.checks import Checked
from dispatcher.run.claiming import patiently
from dispatcher.run.journal import Journal
from dispatcher.run.landing.committing import Committer
from dispatcher.run.landing.guard import Guard
from dispatcher.run.landing.history import History
from dispatcher.run.landing.lander import Change, conflict
from dispatcher.run.landing.review import Reviewer
from dispatcher.run.landing.shared import Shared
from dispatcher.run.landing.ticket_work import rejected_diff, work_of
from dispatcher.run.process.command import Command
from dispatcher.run.verdict import Broken, Passed, Rejected, Verdict
from events.attempts import Outcome, Repair, Size
from events.errors import WarpError

_MOST_NAMED = 10
_HIDDEN = (
    "You made files that git ignores, or empty folders: {}. They are not in the commit, so no "
    "check sees them. If one belongs there, change .gitignore, or give the folder a file."
)
_INSTALLED = (
    "Packages that you installed were removed before the check. It has only those that the "
    "project's own commands install, so name each new one in the manifest and the lock file."
)


class WorktreeCheckout:
    _history: History

    def __init__(self, shared: Shared, journal: Journal) -> None:
        self._shared, self._target, self._journal = shared, shared.target, journal
        self._committer, self._guard = Committer(shared, journal), Guard(shared.lab, journal)
        self._work: Work | None = None
        self._taken_up: list[str] = []  # the refs of earlier work that is part of this
        self._outside_moves = shared.target.outside_moves  # before this attempt

    # Before the agent.

    async def open(self) -> Files | Verdict:
        journal, shared, claim = self._journal, self._shared, self._journal.claim
        journal.enter("worktree")
        attempts = claim.attempts  # only the latest
        if attempts:
            attempts = (await patiently(lambda: shared.client.show(claim.id))).attempts
        self._history = history = History(shared.queue, claim.id, claim.claim, attempts)
        if isinstance(tip := await self._target.read(), Broken):
            return tip
        if shared.watch.may_object and (objection := await self._objection()):
            return objection
        if history.attempts and history.attempts[-1].outcome is Outcome.LOST:
            await shared.worktrees.rescue()
        occupant = shared.worktrees.occupant(journal.agent.caller, claim.id, claim.claim, history)
        work = await shared.worktrees.occupy(journal.worker, occupant)
        if isinstance(work, Broken):
            return work
        self._work = work
        if history.attempts:
            return await self._target.patiently(partial(self._go_on, work))
        return await self._hand_over(work, None)

    async def lay_out(self, repair: Repair) -> Files | Verdict:
        async def on_the_tip(work: Work) -> Files | Verdict:
            if isinstance(tip := await self._target.read(), Broken):
                return tip
            conflicts = await in_thread(work.put_on, tip, keep_both=repair.cause != "conflict")
            advice = (
                _HIDDEN.format(", ".join(work.hidden[:_MOST_NAMED])) if work.hidden else "",
                _INSTALLED if dependencies.undid_installs(work.worktree) else "",
                self._committer.take_advice(),
            )
            return await self._hand_over(work, _with(conflicts, _with_advice(repair, *advice)))

        assert self._work is not None
        self._guard.forget_approval()
        dependencies = self._shared.worktrees.dependencies
        return await self._target.patiently(partial(on_the_tip, self._work))

    async def _go_on(self, work: Work) -> Files | Passed:
        """Do nothing again that an earlier attempt did."""
        git, history, journal = self._shared.repository.git, self._history, self._journal
        earlier = history.to_go_on_from(await in_thread(kept.list_kept, git, history.stem))
        self._taken_up = [each.ref for _, each in earlier]
        last, left = earlier[-1] if earlier else (history.attempts[-1], None)
        # An attempt that was cut short may have kept approved work in another form.
        asked = history.asking_for(journal.claim.approved)
        last, left = next((each for each in earlier if each[0] is asked), (last, left))
        await self._target.search_for(history.key)
        landed = self._shared.lander.landed(history.key)
        if landed or (left and left.finished):
            journal.record(note=last.note)
        if landed:
            judged = (each for each in reversed(history.attempts) if each.evidence)
            self._guard.carry_over(next(judged, last))
        if landed or left is None:
            return landed or await self._hand_over(work, None)
        journal.log.say(f"going on from {left.ref}")
        if left.finished:
            [message] = await in_thread(trailers.log, git, "%B", "-1", left.commit)
            self._committer.keep_message(message)
        keep_both = last.repair is None or last.repair.cause != "conflict"
        repair = _with(await in_thread(work.go_on_from, left.commit, keep_both), last.repair)
        has_news = last is not asked and any(it.at > last.started_at for it in journal.claim.notes)
        files = await self._hand_over(work, repair)
        finished = left.finished and not (repair or has_news)
        await self._guard.take_up(last, left.commit if finished else None)
        return replace(files, finished=finished)

    async def _hand_over(self, work: Work, repair: Repair | None) -> Files:
        dependencies = self._shared.worktrees.dependencies
        if repair or work.commit is not None:  # or it holds the tip, and has just been set up
            verdict = await dependencies.set_up(work.worktree)
            if not isinstance(verdict, Passed):  # the agent may be about to mend that
                self._journal.log.say(verdict.reason)
        dependencies.before_agent(work.worktree)
        await in_thread(work.worktree.ignored.before_agent)
        repository, subjects = self._shared.repository, None
        if repository.has_hook("commit-msg"):
            subjects = await in_thread(repository.recent_subjects, work.base)
        return Files(
            directory=work.worktree.directory(),
            variables=dependencies.variables(work.worktree),
            base=work.base,
            repair=repair,
            earlier_work=work.commit is not None,
            subjects=subjects,
            rejected_diff=await self._rejected_diff(),
            scratch=None if repair or work.commit else partial(self._then_discard, work),
        )

    async def _rejected_diff(self) -> str:
        shared, claim = self._shared, self._journal.claim
        if claim.rejected is None:
            return ""
        work = await patiently(
            lambda: shared.client.read(lambda source, _: work_of(source, shared.queue, claim.id))
        )
        return await in_thread(rejected_diff, shared.repository.git, work)

    async def _objection(self) -> Verdict | None:
        asking = partial(self._shared.watch.objection, self._journal.claim.id)
        return await self._target.patiently(asking)

    async def _then_discard(
        self, work: Work, step: Callable[[Path], Awaitable[None]]
    ) -> Broken | None:
        await in_thread(work.disown_files)
        await step(work.worktree.directory())
        return await self._target.patiently(partial(in_thread, work.start_again))

    # After the agent.

    async def land(self, command: Command) -> Verdict:
        work = self._work
        assert work is not None
        for step in (self._committer.commit, self._review):
            verdict = await self._target.patiently(partial(step, work, command))
            if not isinstance(verdict, Passed):
                return verdict
        change = Change(
            work=work,
            verify=partial(self._verify, work, command),
            guard=partial(self._guard.judge, work),
            is_wanted=self._is_wanted,
            enter=self._journal.enter,
            note_flakes=self._journal.note_flakes,
            log=self._journal.log,
        )
        async with self._guard.examining(work, command):
            outcome = await self._shared.lander.land(change)
        if isinstance(outcome, Broken) or self._shared.lander.landed(self._history.key):
            return outcome
        return await self._objection() or outcome  # it may have failed for want of missing work

    async def _review(self, work: Work, command: Command) -> Verdict:
        shared = self._shared
        if self._committer.waits_for_the_tip and not isinstance(
            verdict := await self._committer.commit(work, command), Passed
        ):
            return verdict
        for reviewer in () if self._guard.is_approved else shared.reviewers:
            if not isinstance(verdict := await self._review_by(reviewer, work, command), Passed):
                return verdict
        return Passed()

    async def _review_by(self, reviewer: Reviewer, work: Work, command: Command) -> Verdict:
        shared = self._shared
        self._journal.enter("review")
        await in_thread(work.check_out, work.commit or work.base)
        ready = await shared.worktrees.prepared(work.worktree, command)
        if isinstance(ready, Command):
            await self._guard.shield_reviewer(work)
            if reviewer.is_agent:
                shared.worktrees.dependencies.before_agent(work.worktree)
                await in_thread(work.worktree.ignored.before_reviewer)
            return await reviewer.judge(ready, work, self._journal)
        return await self._committer.excuse(work, ready) if isinstance(ready, Rejected) else ready

    async def _verify(self, work: Work, command: Command, onto: str) -> Checked:
        ready = await self._shared.worktrees.prepared(work.worktree, command)
        if not isinstance(ready, Command):
            return ready
        verifying, own_check = ready.running(WARP_BASE=onto), self._journal.claim.check
        return await self._shared.checks.verify(verifying, self._shared.verify, own_check)

    async def _is_wanted(self) -> bool:
        """Even after a fresh look at the backlog, and at the work that it builds on."""
        await self._shared.backlog.sync()
        if await self._shared.watch.objection(self._journal.claim.id) is not None:
            return False
        publishing = self._journal.publish()  # or a kill just after landing would lose the evidence
        _, is_claimed = await asyncio.gather(publishing, self._journal.is_claimed())
        return is_claimed

    # At the end.

    async def close(self) -> Passed | None:
        if (work := self._work) is None:
            return None
        journal, landed = self._journal, self._shared.lander.landed(self._history.key)
        if landed:
            journal.log.say(f"landed on {self._target.name} as {landed.report.ref}")
            await self._note_size(landed.report.ref)
        try:
            await in_thread(self._keep, work, landed.report.ref if landed else None)
        except (WarpError, OSError) as error:
            journal.warn(f"its work stays in {work.worktree.folder}: {error}")
        else:
            journal.record(kept=work.refs[0] if work.refs else "")
            await self._guard.note_kept_both(work)
            for ref in work.refs:
                journal.log.say(f"work that did not land is kept as {ref}")
        return landed

    async def _note_size(self, commit: str) -> None:
        if self._journal.report.size is None:  # the guard measures it, unless it is off
            with contextlib.suppress(WarpError, OSError):
                size = await in_thread(size_of_landed, self._shared.repository.git, commit)
                self._journal.record(size=Size(**asdict(size)))

    def vacate(self) -> None:
        if self._target.outside_moves != self._outside_moves:
            self._shared.watch.search_again()  # the last search may have come before its settling
        if self._work is not None and self._work.occupant.unsaved_on is None:
            self._work.vacate()

    def _keep(self, work: Work, landed: str | None) -> None:
        """Save what has not landed, and clear away the rest."""
        work.save()
        own = [work.occupant.ref] if landed in work.stacked else []
        work.clear_away([*self._taken_up, *own] if landed else [])


def _with_advice(repair: Repair, *advice: str) -> Repair:
    if repair.cause == "conflict":
        return repair
    return Repair(repair.cause, "\n\n".join((repair.output, *filter(None, advice))))


def _with(conflicts: list[str], repair: Repair | None) -> Repair | None:
    if not conflicts:
        return repair
    output = conflict(conflicts).output
    if repair is not None and repair.cause != "conflict":
        output = f"{repair.output}\n\nThat is from {repair.cause}. Since then:\n{output}"
    return Repair("conflict", output)
