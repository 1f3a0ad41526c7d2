"""The worktree stage: it gives an attempt the branch's tip, and keeps what the attempt leaves."""

from dispatcher.git import kept, trailers
from dispatcher.git.pool import Occupant
from dispatcher.git.work import Work
from dispatcher.run.attempt import Attempt
from dispatcher.run.claiming import patiently
from dispatcher.run.landing.history import History
from dispatcher.run.landing.landing import Job
from dispatcher.run.landing.rescue import rescue
from dispatcher.run.landing.stage import LandingStage, conflict
from dispatcher.run.landing.threads import in_thread
from dispatcher.run.stage import EndAttempt
from events.attempts import Outcome, Repair
from events.errors import WarpError

_MOST_NAMED = 10
_HIDDEN = (
    "You made files that git ignores, or empty folders: {}. They are not in the commit, so no "
    "check sees them. If one belongs there, change .gitignore, or give the folder a file."
)


class WorktreeStage(LandingStage):
    name = "worktree"
    repeats = False

    async def work(self, attempt: Attempt) -> None:
        landing, target = self.landing, self.landing.target
        with attempt.untimed():
            history = await self._history(attempt)
            tip = await target.patiently(target.look)
            if history.attempts and history.attempts[-1].outcome is Outcome.LOST:
                await rescue(self.run, landing.worktrees.pool, target)
            work = await self._occupy(attempt, history, tip)
            landing.jobs[attempt] = Job(history=history, work=work, taken_up=[])
            work.begin(tip)
            if history.attempts:
                await self._go_on(attempt, landing.jobs[attempt])
            await self._hand_over(attempt, work)

    async def before_repair(self, attempt: Attempt) -> None:
        target, work = self.landing.target, self.landing.jobs[attempt].work
        with attempt.untimed():
            tip = await target.patiently(target.look)
        self._note_hidden(attempt, work.hidden)
        self._note_conflicts(attempt, await in_thread(work.put_on, tip))
        await self._hand_over(attempt, work)

    async def before_settle(self, attempt: Attempt, outcome: Outcome) -> None:
        if (job := self.landing.jobs.get(attempt)) is None:
            return
        try:
            left = await in_thread(self._keep, job)
        except (WarpError, OSError) as error:
            folder = job.work.worktree.folder
            self.run.notice(f"The work on {attempt.claim.id} stays in {folder}: {error}")
        else:
            attempt.record(kept=left[0] if left else "")
            for ref in left:
                attempt.log.say(f"work that did not land is kept as {ref}")

    async def after_settle(self, attempt: Attempt, outcome: Outcome) -> None:
        job = self.landing.jobs.pop(attempt, None)
        if job is not None and job.work.occupant.unsaved_on is None:
            job.work.vacate()

    async def _history(self, attempt: Attempt) -> History:
        claim, attempts = attempt.claim, attempt.claim.attempts
        if attempts:  # a claim has only the latest
            attempts = (await patiently(lambda: self.run.client.show(claim.id))).attempts
        return History(self.run.queue, claim.id, claim.claim, attempts)

    async def _occupy(self, attempt: Attempt, history: History, tip: str) -> Work:
        try:
            slot = await self.landing.worktrees.prepare(attempt.worker, tip)
        except (WarpError, OSError) as error:
            reason = f"it has no worktree: {error}"
            raise EndAttempt(Outcome.RETURNED, reason, label="unstarted") from None
        occupant = Occupant(
            workspace=str(self.run.workspace.root),
            caller=attempt.agent.caller,
            ticket=attempt.claim.id,
            claim=attempt.claim.claim,
            key=history.key,
            ref=history.ref_for(attempt.claim.claim),
            backlog=self.landing.backlog,
        )
        return Work(slot, occupant)

    async def _go_on(self, attempt: Attempt, job: Job) -> None:
        """Do nothing again that an earlier attempt did."""
        git, history = self.landing.repository.git, job.history
        earlier = history.to_go_on_from(await in_thread(kept.list_kept, git, history.stem))
        job.taken_up = [work.ref for _, work in earlier]
        last, work = earlier[-1] if earlier else (history.attempts[-1], None)
        landed = await self.landing.target.search_for(history.key)
        if landed or (work and work.finished):
            attempt.record(note=last.note)
        self.landing.end_if_landed(attempt)
        if work is None:
            return
        attempt.log.say(f"going on from {work.ref}")
        if work.finished:
            [job.message] = await in_thread(trailers.log, git, "%B", "-1", work.commit)
        attempt.repair = last.repair
        self._note_conflicts(attempt, await in_thread(job.work.go_on_from, work.commit))
        has_news = any(note.at > last.started_at for note in attempt.claim.notes)
        attempt.skip_command = work.finished and not (attempt.repair or has_news)

    async def _hand_over(self, attempt: Attempt, work: Work) -> None:
        await in_thread(work.worktree.ignored.before_agent)
        attempt.directory = work.worktree.directory()
        attempt.environment["WARP_BASE"] = work.base

    def _note_hidden(self, attempt: Attempt, paths: list[str]) -> None:
        if paths and (repair := attempt.repair) is not None and repair.cause != "conflict":
            advice = _HIDDEN.format(", ".join(paths[:_MOST_NAMED]))
            attempt.repair = Repair(repair.cause, attempt.fit(f"{repair.output}\n\n{advice}"))

    def _note_conflicts(self, attempt: Attempt, paths: list[str]) -> None:
        if paths:
            repair, output = attempt.repair, conflict(paths).output
            if repair is not None and repair.cause != "conflict":
                output = f"{repair.output}\n\nThat is from {repair.cause}. Since then:\n{output}"
            attempt.repair = Repair("conflict", attempt.fit(output))

    def _keep(self, job: Job) -> list[str]:
        """Returns the refs of what has not landed, and clears away the rest."""
        work = job.work
        work.save()
        cleared = [*job.taken_up] if job.landed else []
        if job.landed in work.stacked:
            cleared.append(work.occupant.ref)
        work.clear_away(cleared)
        return work.refs
