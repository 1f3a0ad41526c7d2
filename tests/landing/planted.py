"""`warp`, with a bug planted in landing: python -m tests.landing.planted BUG ARGUMENTS..."""

import sys

from dispatcher.cli.main import main
from dispatcher.git import trailers
from dispatcher.git.branches import LocalBranch
from dispatcher.git.work import Work
from dispatcher.run.stages.land import LandStage


def no_compare_and_swap():
    def move(self, old, new):
        self._git("update-ref", "-m", "warp: land", self._ref, new)

    LocalBranch.move = move


def verify_before_the_merge():
    verify = LandStage._verify

    async def verify_alone(self, attempt, onto):
        work = self.landing.jobs[attempt].work
        work.check_out(work.commit)
        await verify(self, attempt, onto)

    LandStage._verify = verify_alone


def no_trailer_check():
    trailers.find_keys = lambda *_, **__: {}


def no_rescue():
    Work.rescue = lambda _: None


if __name__ == "__main__":
    globals()[sys.argv.pop(1)]()
    main()
