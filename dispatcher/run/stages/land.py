"""The last stages: verify the commit on top of those ahead of it, then move the branch to it."""

import asyncio

from dispatcher.git.branches import Rejected
from dispatcher.git.work import Work
from dispatcher.run.attempt import Attempt
from dispatcher.run.failing_line import failure_reason
from dispatcher.run.landing.merge_queue import Candidate
from dispatcher.run.landing.stage import LandingStage, conflict
from dispatcher.run.landing.threads import in_thread
from dispatcher.run.stage import EndAttempt, NeedsRepair
from dispatcher.run.stages.verify import check
from events.attempts import Outcome


class LandStage(LandingStage):
    name = "verify"

    async def work(self, attempt: Attempt) -> None:
        """Each round that ends through no fault of the ticket's is free."""
        landing, target = self.landing, self.landing.target
        work = landing.jobs[attempt].work
        while True:
            with attempt.untimed():
                await target.patiently(target.look)
                landing.end_if_landed(attempt)
                if work.commit is None:
                    onto, candidate = target.tip, None
                else:
                    onto, candidate = await target.stack(work.stack_on)
            try:
                if work.commit is None:
                    await in_thread(work.check_out, onto)
                    return await self._verify(attempt, onto)
                if candidate is None:
                    raise conflict(work.conflicts)
                if await self._try_to_land(attempt, candidate):
                    return None
            except NeedsRepair as failure:
                if await self._counts(attempt, work, onto, failure):
                    raise
            attempt.log.say(f"what it was on top of has changed, so it goes on {target.name} again")

    async def _try_to_land(self, attempt: Attempt, candidate: Candidate) -> bool:
        target = self.landing.target
        try:
            if not await self._passes_in_time(attempt, candidate):
                return False
            self.landing.tip_check.note_pass(candidate.commit)
            with attempt.stage("land"), attempt.untimed():
                if not await target.may_land(candidate):
                    return False
                return await target.patiently(lambda: self._move(attempt, candidate))
        finally:
            target.leave(candidate)

    async def _passes_in_time(self, attempt: Attempt, candidate: Candidate) -> bool:
        """A check whose commit can no longer land is stopped. One that fails raises."""
        verifying = asyncio.create_task(self._verify(attempt, candidate.onto))
        going_stale = asyncio.create_task(self.landing.target.until_stale(candidate))
        try:
            await asyncio.wait((verifying, going_stale), return_when="FIRST_COMPLETED")
        finally:
            verifying.cancel()
            going_stale.cancel()
            await asyncio.gather(verifying, going_stale, return_exceptions=True)
        if not verifying.cancelled():
            verifying.result()
        return not verifying.cancelled()

    async def _verify(self, attempt: Attempt, onto: str) -> None:
        assert self.run.options.verify is not None
        directory = self.landing.jobs[attempt].work.worktree.directory()
        with attempt.untimed():
            await self.landing.verifying.acquire()
        try:
            await check(attempt, "verify", self.run.options.verify, directory, {"WARP_BASE": onto})
        finally:
            self.landing.verifying.release()

    async def _move(self, attempt: Attempt, candidate: Candidate) -> bool:
        landing = self.landing
        landing.end_if_landed(attempt)
        if not await attempt.is_claimed():
            raise EndAttempt(Outcome.LOST, "its claim ended before it could land")
        with attempt.uninterrupted():
            try:
                moved = await landing.target.move(candidate, landing.jobs[attempt].history.key)
            except Rejected as said:
                reason = failure_reason("the push was refused", str(said))
                raise NeedsRepair("hook", reason, str(said)) from None
            if moved:
                attempt.log.say(f"landed on {landing.target.name} as {candidate.commit}")
                landing.note_landed(attempt, candidate.commit)
            return moved

    async def _counts(self, attempt: Attempt, work: Work, onto: str, failure: NeedsRepair) -> bool:
        """Whether the ticket is to blame, and not a commit ahead of it or a red tip."""
        with attempt.untimed():
            if not await self.landing.target.may_fail(onto):
                return False
            tip_check = self.landing.tip_check
            return failure.cause == "conflict" or not await tip_check.excuses(onto, work.check_out)
