"""Landing a change: verify it on top of those ahead of it, then move the branch to it."""

from collections.abc import Awaitable, Callable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.cancelling import in_thread, uninterrupted, unless
from dispatcher.git.branches import Rejected as PushRefused
from dispatcher.git.work import Work
from dispatcher.run.checks import Checked
from dispatcher.run.landing.blame import Blame
from dispatcher.run.landing.merge_queue import Candidate
from dispatcher.run.landing.push_hook import PushHook
from dispatcher.run.landing.target import Target
from dispatcher.run.process.failing_line import failure_reason
from dispatcher.run.process.log import Log
from dispatcher.run.verdict import CLAIM_ENDED, Away, Broken, Passed, Rejected, Verdict
from events.attempts import Report


class Change(Struct, frozen=True, kw_only=True):
    """Committed work, which need not be an attempt's. Work with no commit is only verified."""

    work: Work
    verify: Callable[[str], Awaitable[Checked]]
    """Checks the files in the work's worktree, given the commit under them."""
    guard: Callable[[], Awaitable[Verdict]] | None = None
    """Asked once the check has passed."""
    is_wanted: Callable[[], Awaitable[bool]]
    """Asked just before the branch moves."""
    enter: Callable[[str], None]
    """Told of each stage."""
    note_flakes: Callable[[tuple[str, ...]], None]
    log: Log


class Lander:
    def __init__(self, target: Target, blame: Blame, push_hook: PushHook) -> None:
        self._target, self._blame, self._push_hook = target, blame, push_hook

    async def land(self, change: Change) -> Verdict:
        """Each round that ends through no fault of the change is free."""
        target = self._target
        while (verdict := await target.patiently(partial(self._round, change))) is None:
            change.log.say(f"{target.name} has moved; rebasing this work and checking it again")
        return verdict

    def landed(self, key: str) -> Passed | None:
        """A change has passed if its key is on the branch, whoever put it there."""
        commit = self._target.commit_of(key)
        return None if commit is None else Passed(Report(ref=commit, branch=self._target.name))

    async def _round(self, change: Change) -> Verdict | None:
        """None if what it was put on is not going to be the tip."""
        target, work = self._target, change.work
        change.enter("verify")
        if isinstance(tip := await target.read(), Broken):
            return tip
        if verdict := self.landed(work.occupant.key) or await self._blame.failing_tip(work):
            return verdict
        if work.commit is None:
            await in_thread(work.check_out, tip)
            return await self._check(change, tip, tip)
        onto, candidate = await target.stack(partial(work.stack_on, keep_both=True))
        if candidate is None:
            return conflict(work.conflicts) if await target.may_fail(onto) else None
        try:
            return await self._verify_and_move(change, candidate)
        finally:
            target.leave(candidate)

    async def _verify_and_move(self, change: Change, candidate: Candidate) -> Verdict | None:
        """It stays in line while blame is decided, so a flake costs those behind it nothing."""
        target, kept_both = self._target, change.work.both_in_stacking
        checking = self._check(change, candidate.commit, candidate.onto)
        verdict: Verdict | None = await unless(target.until_stale(candidate), checking)
        if isinstance(verdict, Rejected) and kept_both:
            both = conflict(kept_both)
            tried = f"Keeping both sides whole was tried, and the check failed:\n{verdict.output}"
            return replace(both, output=f"{both.output}\n\n{tried}")
        if isinstance(verdict, Passed) and change.guard is not None:
            verdict = await unless(target.until_stale(candidate), change.guard())
        if not isinstance(verdict, Passed):
            return verdict
        self._blame.note_pass(candidate.commit)
        change.enter("land")
        if not await target.may_land(candidate):
            return None
        work = change.work
        hooked = await target.patiently(
            lambda: self._push_hook.judge(
                candidate.commit, work.worktree, work.check_out, change.log
            )
        )
        if isinstance(hooked, Rejected):  # a hook that runs the tests fails on a failing tip too
            return await self._blame.excuse(work, candidate.onto) or hooked
        if isinstance(hooked, Broken):
            return hooked
        work.worktree.look_ahead(candidate.commit)
        return await target.patiently(partial(self._move, change, candidate), Away.BRANCH)

    async def _check(self, change: Change, commit: str, onto: str) -> Checked | None:
        verdict = await self._verify(change, onto)
        if not isinstance(verdict, Rejected):
            return verdict
        if not await self._target.may_fail(onto):
            return None
        change.log.say("the check failed; finding out whether this work is to blame")
        verdict = await self._blame.judge(
            verdict, change.work, commit, onto, partial(change.verify, onto)
        )
        if isinstance(verdict, Passed):
            change.note_flakes(verdict.report.flakes)
            return Passed()
        return verdict

    async def _verify(self, change: Change, onto: str) -> Checked:
        async with self._blame.slots.one():
            return await change.verify(onto)

    async def _move(self, change: Change, candidate: Candidate) -> Verdict | None:
        key = change.work.occupant.key
        if landed := self.landed(key):
            return landed
        if not await change.is_wanted():
            return CLAIM_ENDED
        try:
            await uninterrupted(self._target.move(candidate, key))
        except PushRefused as said:
            return Rejected(failure_reason("the push was refused", str(said)), str(said), "hook")
        return self.landed(key)


def conflict(paths: list[str]) -> Rejected:
    files = "".join(f"  {path}\n" for path in paths)
    output = (
        f"Your work is in conflict in:\n{files}"
        "Resolve each so that both sides' purposes hold, and leave no conflict markers. A file "
        "without markers is binary, or was deleted or renamed on one side. It stays in conflict "
        "until you change it, or write a line `Keep: PATH` in your note to say that it is right "
        "as it stands. You need not commit."
    )
    return Rejected(f"a conflict in {', '.join(paths)}", output, "conflict")
