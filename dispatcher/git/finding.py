"""Whether the work of landed tickets is on a branch, whatever people have done to the branch."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from dispatcher.files import write_whole
from dispatcher.git.copies import Match, Presence, find_copies
from dispatcher.git.graph import (
    Commit,
    is_ancestor,
    read_commits,
    read_since,
    require_commit,
    resolve,
)
from dispatcher.git.marks import Patches
from dispatcher.git.program import Git
from dispatcher.git.reverts import Reverts, is_revert
from dispatcher.git.seen import Seen


class Landed(Struct, frozen=True, kw_only=True):
    """`original` is the commit that warp landed, and `commit` the one that last had the work."""

    ticket: str
    key: str
    original: str
    commit: str


class Found(Struct, frozen=True):
    """`commit` has the work, if that is there."""

    presence: Presence
    commit: str | None = None


class _Answers(Struct, frozen=True):
    """The last search's answers, by key and original commit."""

    tip: str
    found: dict[str, Found]


def find_work(seen: Seen, tip: str, landed: Sequence[Landed]) -> dict[str, Found]:
    """The answer for each ticket, by its id. It also notes `tip` as seen."""
    git = seen.repository.git
    seen.saw(tip)
    file = seen.repository.common / "warp" / f"found-{seen.queue}.json"
    last = _load(file)
    known = _still_true(git, last, tip) if last else {}
    if asked := [each for each in landed if _label(each) not in known]:
        tips = seen.tips()
        search = _Finding(git, tip, [each.commit for each in tips], asked)
        known = known | {_label(each): search.found[each] for each in asked}
        for end in search.needed - {each.commit for each in tips}:
            seen.set_aside(end)
        if len(asked) == len(landed):  # otherwise it is not known what the rest need
            seen.forget_old(tips, search.needed)
    answers = {each.ticket: known[_label(each)] for each in landed}
    # A fetch may settle a doubt without moving the branch.
    sure = {
        _label(each): answers[each.ticket]
        for each in landed
        if answers[each.ticket].presence is not Presence.UNSURE
    }
    if (now := _Answers(tip, sure)) != last:
        with contextlib.suppress(OSError):  # it only saves time
            file.parent.mkdir(exist_ok=True)
            write_whole(file, msgspec.json.encode(now))
    return answers


def own_commit(git: Git, landed: Landed) -> str:
    """The commit that has a ticket's work and no other's. Raises BadInput if there is none here.

    The original comes first: a later one may have had other work folded into it, unannounced.
    """
    ids = resolve(git, (landed.original, landed.commit))
    now = None if landed.original in ids else ids.get(landed.commit)
    if now and read_commits(git, [now], "--no-walk")[now].only_key == landed.key:
        return now
    return require_commit(git, landed.original)


def _label(landed: Landed) -> str:
    return f"{landed.key} {landed.original}"


def _load(file: Path) -> _Answers | None:
    try:
        return msgspec.json.decode(file.read_bytes(), type=_Answers)
    except (OSError, msgspec.DecodeError):
        return None


def _still_true(git: Git, last: _Answers, tip: str) -> dict[str, Found]:
    """Work stays there while the branch gains nothing but tickets."""
    if last.tip == tip:
        return last.found
    if not is_ancestor(git, last.tip, tip):
        return {}
    gained = read_commits(git, [tip, f"^{last.tip}"]).values()
    if any(is_revert(commit) or not commit.only_key for commit in gained):
        return {}
    return {name: each for name, each in last.found.items() if each.presence is Presence.THERE}


class _Finding:
    """One search. `needed` are the ends of the old histories on which its answers rest."""

    def __init__(self, git: Git, tip: str, old_tips: list[str], landed: Sequence[Landed]) -> None:
        self._git, self._patches = git, Patches(git)
        self._ids = resolve(git, (name for each in landed for name in (each.original, each.commit)))
        # A commit that this clone lacks could have been rebased to anywhere.
        has_all = all(each.commit in self._ids or each.original in self._ids for each in landed)
        present = set(self._ids.values())
        ends = old_tips if has_all else [*old_tips, *present]
        self._graph = graph = read_since(git, present if has_all else (), tip, *ends)
        self._branch = graph.reached_from(tip)
        self._on_branch = {commit.id for commit in self._branch}
        self._own = {each: own for each in landed if (own := self._own_commit(each))}
        self._lines = self._lines_with(set(self._own.values()), old_tips)
        self.needed = set(self._lines)
        self._reverts = Reverts(git, graph, self._branch, self._squashed_reverts(old_tips))

        by_key: dict[str | None, list[str]] = {}
        for commit in self._branch:
            by_key.setdefault(commit.only_key, []).append(commit.id)
        self._copies = {each: self._sure_copies(each, by_key) for each in landed}
        self._add_reverted_copies()
        self.found = {each: self._judge(each) for each in landed}
        doubted = [each for each in landed if self.found[each].presence is not Presence.THERE]
        self.found |= self._look_closer(doubted)

    def _own_commit(self, landed: Landed) -> str | None:
        """A commit that has this ticket's work and no other."""
        if landed.original in self._ids:
            return self._ids[landed.original]
        last = self._graph.commits.get(self._ids.get(landed.commit, ""))
        return last.id if last and last.only_key == landed.key else None

    def _lines_with(self, commits: set[str], old_tips: list[str]) -> dict[str, list[Commit]]:
        """By its end, each history that has some of these commits which the branch has not."""
        left, lines = commits - self._on_branch, {}
        ends = self._graph.ends()
        for end in sorted(ends, key=lambda end: [*old_tips, end].index(end)):
            if not left:
                break
            reached = self._graph.reached_from(end)
            line = [commit for commit in reached if commit.id not in self._on_branch]
            if here := left.intersection(commit.id for commit in line):
                lines[end] = line
                left -= here
        return lines

    def _squashed_reverts(self, old_tips: list[str]) -> dict[str, list[Commit]]:
        """A squash with a new message does not say that it undoes an earlier night's work."""
        reverts = {commit.id for commit in self._graph.commits.values() if is_revert(commit)}
        squashed: dict[str, list[Commit]] = {}
        for end, line in self._lines_with(reverts, old_tips).items():
            matches = find_copies(self._patches, self._graph, line, self._branch)
            for commit in line:
                match = matches.get(commit.id)
                if commit.id in reverts and match and match.copies and not match.overwritten:
                    reverts.remove(commit.id)
                    squashed.setdefault(match.copies[0], []).append(commit)
                    self.needed.add(end)
        return squashed

    def _commits_of(self, landed: Landed) -> list[str]:
        return [self._ids[name] for name in (landed.original, landed.commit) if name in self._ids]

    def _sure_copies(self, landed: Landed, by_key: Mapping[str | None, list[str]]) -> list[str]:
        known = [commit for commit in self._commits_of(landed) if commit in self._on_branch]
        return [*known, *by_key.get(landed.key, ())]

    def _add_reverted_copies(self) -> None:
        """A revert may name a squash of work that is also on the branch in its own commit."""
        undone = self._reverts.undone()
        squashes = [each for each in self._branch if each.id in undone and not each.only_key]
        if squashes:
            self._add_copies([each for each in self._own if self._copies[each]], squashes)

    def _add_copies(self, tickets: Sequence[Landed], candidates: Sequence[Commit]) -> None:
        """Those that show the tickets' own lines."""
        wanted = {self._own[each] for each in tickets}
        line = [commit for commit in reversed(self._graph.commits.values()) if commit.id in wanted]
        matches = find_copies(self._patches, self._graph, line, candidates)
        for each in tickets:
            if (match := matches.get(self._own[each])) and not match.overwritten:
                self._copies[each] += match.copies

    def _judge(self, landed: Landed) -> Found:
        copies = self._copies[landed]
        presence = self._reverts.judge(copies, [landed.key, *self._commits_of(landed)])
        if presence is not Presence.THERE:
            return Found(presence)
        standing = (each for each in copies if self._reverts.judge([each], ()) is Presence.THERE)
        return Found(presence, next(standing, copies[-1]))

    def _look_closer(self, doubted: Sequence[Landed]) -> dict[Landed, Found]:
        """Compare lines, where commits and keys have not shown that the work is there."""
        left = {each: self._own[each] for each in doubted if each in self._own}
        found = {
            each: Found(Presence.UNSURE)
            for each in doubted
            if each not in left and self.found[each].presence is Presence.MISSING
        }
        for line in self._lines.values():
            ids = {commit.id for commit in line}
            if here := [each for each, own in left.items() if own in ids]:
                matches = find_copies(self._patches, self._graph, line, self._branch)
                reverts = Reverts(self._git, self._graph, line)
                for each in here:
                    match = matches.get(left.pop(each), Match(Presence.UNSURE))
                    found[each] = self._judge_match(each, match, reverts)
        self._add_copies(list(left), self._branch)  # reverted, and perhaps done again by hand
        found |= {each: self._judge(each) for each in left}
        if doubted and self._is_cut_short():
            missing = (each for each in found if found[each].presence is Presence.MISSING)
            found |= dict.fromkeys(missing, Found(Presence.UNSURE))
        return found

    def _judge_match(self, landed: Landed, match: Match, old_reverts: Reverts) -> Found:
        if match.presence is not Presence.THERE or match.overwritten:
            before = old_reverts.judge([self._own[landed]], [landed.key])
            if before is Presence.REVERTED:
                return Found(before)
        # A person who took it all out again may have meant to revert it.
        is_erased = any(not self._graph.commits[each].keys for each in match.erased_by)
        if not is_erased:
            self._copies[landed] += match.copies
        found = self._judge(landed)
        if found.presence is Presence.MISSING and match.presence is not Presence.MISSING:
            return Found(Presence.UNSURE)
        return found

    def _is_cut_short(self) -> bool:
        """Whether a shallow clone hides some of the history that was searched."""
        ends_early = any(not commit.parents for commit in self._graph.commits.values())
        return ends_early and self._git("rev-parse", "--is-shallow-repository") == "true"
