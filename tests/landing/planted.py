"""`warp`, with a bug planted in landing: python -m tests.landing.planted BUG ARGUMENTS..."""

import sys

from dispatcher.cli.main import main
from dispatcher.git import trailers
from dispatcher.git.branches import LocalBranch
from dispatcher.git.work import Work
from dispatcher.run.landing import flakes
from dispatcher.run.landing.blame import Blame
from dispatcher.run.landing.lander import Lander


def no_compare_and_swap():
    def move(self, old, new, hook_has_run=False):
        self._git("update-ref", "-m", "warp: land", self._ref, new)

    LocalBranch.move = move


def verify_before_the_merge():
    verify = Lander._verify

    async def verify_alone(self, change, onto):
        change.work.check_out(change.work.commit)
        return await verify(self, change, onto)

    Lander._verify = verify_alone


def no_trailer_check():
    trailers.find_keys = lambda *_, **__: {}


def no_rescue():
    Work.rescue = lambda _: None


def no_tip_check():
    async def no_excuse(*_):
        return None

    Blame._excuse = no_excuse


def no_retry():
    flakes.retries = lambda *_: 0


def retry_on_the_tip():
    judge = Blame.judge

    async def judge_the_tip(self, failure, work, commit, tip, again):
        return await judge(self, failure, work, tip, tip, again)

    Blame.judge = judge_the_tip


if __name__ == "__main__":
    globals()[sys.argv.pop(1)]()
    main()
