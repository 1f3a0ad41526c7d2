"""`--review`: a shell command that judges the ticket's commit, from `WARP_BASE` to HEAD."""

from dispatcher.run.attempt import Attempt
from dispatcher.run.landing.stage import LandingStage
from dispatcher.run.landing.threads import in_thread
from dispatcher.run.stages.verify import check


class ReviewStage(LandingStage):
    name = "review"

    async def work(self, attempt: Attempt) -> None:
        assert self.run.options.review is not None
        work = self.landing.jobs[attempt].work
        if work.commit is not None:
            directory = await in_thread(work.check_out, work.commit)
            variables = {"WARP_BASE": work.base}
            await check(attempt, "review", self.run.options.review, directory, variables)
