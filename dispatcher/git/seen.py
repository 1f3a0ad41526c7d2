"""The refs that keep landed commits from `git gc`, after a person has rewritten the branch.

`refs/warp/seen/QUEUE/BRANCH` is the last tip that a queue saw on a branch. A tip that the branch
no longer has goes to `refs/warp/old/QUEUE/SECONDS-COMMIT`, with the time at which that was noticed.
"""

import time
from collections.abc import Collection, Iterable

from msgspec import Struct

from dispatcher import locks
from dispatcher.files import file_name
from dispatcher.git.graph import is_ancestor, lines
from dispatcher.git.repository import Repository

KEPT_SECONDS = 90 * 24 * 3600


class SeenTip(Struct, frozen=True):
    """`at` is when it was set aside, or else when it was committed."""

    ref: str
    commit: str
    at: int


class Seen:
    """What one queue has seen of one branch. It can draw on what it saw of other branches."""

    def __init__(self, repository: Repository, queue: str, branch: str) -> None:
        self.repository, self._git = repository, repository.git
        self.queue = _component(queue)
        self._seen, self._old = f"refs/warp/seen/{self.queue}/", f"refs/warp/old/{self.queue}/"
        self._ref = self._seen + _component(branch)

    def last(self) -> str | None:
        return self.repository.commit(self._ref)

    def saw(self, tip: str) -> None:
        """Note the branch's tip. The last one is set aside, unless this one has all of it."""
        if self.last() == tip:
            return
        with locks.exclusively(self.repository.common):
            last = self.last()
            if last is not None and not is_ancestor(self._git, last, tip):
                self.set_aside(last)
            self._git("update-ref", self._ref, tip)

    def set_aside(self, commit: str) -> str:
        """Returns the ref that keeps it."""
        wanted = ("--count=1", "--format=%(refname)", f"--points-at={commit}", self._old)
        if not (ref := self._git("for-each-ref", *wanted)):
            ref = f"{self._old}{int(time.time())}-{commit[:12]}"
            self._git("update-ref", ref, commit)
        return ref

    def tips(self) -> list[SeenTip]:
        """Those of all the queue's branches, newest first."""
        wanted = "--format=%(refname) %(objectname) %(committerdate:unix)"
        tips = []
        for line in self._git("for-each-ref", wanted, self._seen, self._old).splitlines():
            ref, commit, committed = line.split()
            noticed = ref.removeprefix(self._old).partition("-")[0]
            tips.append(SeenTip(ref, commit, int(noticed if noticed.isdecimal() else committed)))
        return sorted(tips, key=lambda tip: -tip.at)

    def forget_old(self, tips: Iterable[SeenTip], needed: Collection[str]) -> None:
        """Delete the refs that are past their time, but for those of the commits in `needed`."""
        before = time.time() - KEPT_SECONDS
        spent = [
            f"delete {tip.ref}"
            for tip in tips
            if tip.at < before and tip.commit not in needed and tip.ref != self._ref
        ]
        if spent:
            self._git("update-ref", "--stdin", stdin=lines(spent))


def _component(name: str) -> str:
    """Any name makes one valid part of a ref."""
    return file_name(name).replace(".", "-")
