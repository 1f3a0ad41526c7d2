"""Finding commits again by what they changed, after they were squashed or rewritten."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from dispatcher.git.graph import Commit, Graph
from dispatcher.git.marks import Mark, Patches, marks_of, one_name_each, opposite, telling


class Presence(StrEnum):
    THERE = "there"
    MISSING = "missing"
    UNSURE = "unsure"
    REVERTED = "reverted"


class Match(Struct, frozen=True):
    """`copies` are the commits that have the work, oldest first.

    It is `overwritten` if they show little of it, because later commits replaced its lines.
    `erased_by` are the commits that took all of it away again, and put nothing in its place.
    """

    presence: Presence
    copies: Sequence[str] = ()
    overwritten: bool = False
    erased_by: frozenset[str] = frozenset()


def find_copies(
    patches: Patches, graph: Graph, line: Sequence[Commit], candidates: Sequence[Commit]
) -> dict[str, Match]:
    """Look for each commit of `line` among `candidates`. Both are oldest first."""
    # Where a shallow clone begins, what the commit changed is not known.
    unknown = {commit.id: Match(Presence.UNSURE) for commit in line if not commit.parents}
    line = [commit for commit in line if commit.parents and not commit.is_merge]
    keys = {key for commit in line for key in commit.keys}
    # Another ticket's commit may have the same lines, but it is not this work.
    candidates = [
        commit
        for commit in candidates
        if not commit.is_merge and (not commit.keys or not keys.isdisjoint(commit.keys))
    ]
    may_be_earlier = {each.id for each in graph.reached_from(*(commit.id for commit in line))}

    def is_new_to(copy: str, commit: str) -> bool:
        """What a commit was built on cannot be a copy of it."""
        return copy not in may_be_earlier or commit not in graph.descendants(copy)

    if not any(is_new_to(copy.id, commit.id) for copy in reversed(candidates) for commit in line):
        return unknown | {commit.id: Match(Presence.MISSING) for commit in line}

    wanted = patches.of([commit.id for commit in line])
    touched = patches.files([commit.id for commit in candidates])
    files = [file for patch in wanted.values() for file in patch.files]
    names = one_name_each([*files, *(file for each in touched.values() for file in each)])
    paths = {names.get(file.path, file.path) for file in files}
    near = [
        commit
        for commit, changed in touched.items()
        if any(names.get(file.path, file.path) in paths for file in changed)
    ]
    offered = {commit: marks_of(patch, names) for commit, patch in patches.of(near).items()}
    marks = {commit: marks_of(patch, names) for commit, patch in wanted.items()}
    return unknown | _Search(line, marks, candidates, offered, is_new_to).matches


def _is_most(found: set[Mark], marks: set[Mark]) -> bool:
    """Whoever deletes a file removes the same lines, so the added ones are counted apart too."""
    if 2 * len(found) <= len(marks):
        return False
    absent = sum(line[0] == "+" for _, line in marks - found)
    return not absent or absent < sum(line[0] == "+" for _, line in found)


class _Search:
    """The rule, with no I/O. `matches` has its answers."""

    def __init__(
        self,
        line: Sequence[Commit],
        marks: Mapping[str, list[Mark]],
        candidates: Sequence[Commit],
        offered: Mapping[str, list[Mark]],
        is_new_to: Callable[[str, str], bool],
    ) -> None:
        self._is_new_to = is_new_to
        self._place = {commit.id: place for place, commit in enumerate(candidates)}
        self._naming: dict[str, list[Commit]] = {}
        for commit in candidates:
            for key in commit.keys:
                self._naming.setdefault(key, []).append(commit)
        self._follow(marks)
        self._holders: dict[Mark, list[str]] = {}
        self._offered: dict[Mark, list[str]] = {}
        for copy, its_marks in offered.items():
            for mark, count in Counter(its_marks).items():
                if mark in self._standing:
                    self._offered.setdefault(mark, []).append(copy)
                    # If two commits added the same line, one such line shows neither of them.
                    if count >= len(self._standing[mark]):
                        self._holders.setdefault(mark, []).append(copy)

        self.matches: dict[str, Match] = {}
        self._void: dict[str, frozenset[str]] = {}
        for commit in reversed(line):
            if match := self._match(commit, telling(marks[commit.id])):
                self.matches[commit.id] = match
        self._share_with_void(line)

    def _follow(self, marks: Mapping[str, list[Mark]]) -> None:
        """A line that one commit adds and a later one removes is in no squash of both."""
        self._standing: dict[Mark, list[str]] = {}
        self._overwriter: dict[str, dict[Mark, str]] = {commit: {} for commit in marks}
        self._overwriting: dict[str, set[Mark]] = {commit: set() for commit in marks}
        for commit, listed in marks.items():
            own, overwriting = set(listed), self._overwriting[commit]
            for mark in own:
                if makers := self._standing.get(other := opposite(mark)):
                    self._overwriter[makers.pop()][other] = commit
                    overwriting.add(mark)
            for mark in own:
                makers = self._standing.setdefault(mark, [])
                if mark not in overwriting:
                    makers.append(commit)

    def _match(self, commit: Commit, marks: set[Mark]) -> Match | None:
        """None if the commit is void: with those before and after it, it changes nothing."""
        naming = self._named_in(commit)
        if same := [each.id for each in naming if each.keys == commit.keys and each.only_key]:
            return Match(Presence.THERE, same)
        alone: tuple[list[str], ...] = ([], [commit.id])
        own = {mark for mark in marks if self._standing[mark] in alone} or marks
        held: dict[str, set[Mark]] = {}
        for mark in own:
            for copy in self._holders.get(mark, ()):
                held.setdefault(copy, set()).add(mark)
        held = {copy: found for copy, found in held.items() if self._is_new_to(copy, commit.id)}
        if copies := [copy for copy, found in held.items() if _is_most(found, own)]:
            return Match(Presence.THERE, sorted(copies, key=self._place.__getitem__))

        overwriter = self._overwriter[commit.id]
        left = {mark for mark in marks if not self._is_moot(commit.id, mark)}
        if not left:
            self._void[commit.id] = frozenset(
                overwriter[mark] for mark in marks & overwriter.keys()
            )
            return None
        left = left & own or left
        later = {mark: self.matches[overwriter[mark]] for mark in left & overwriter.keys()}
        replaced = {mark for mark, match in later.items() if match.presence is Presence.THERE}
        possible = {*held, *(later[mark].copies[-1] for mark in replaced)}
        for copy in sorted(possible, key=self._place.__getitem__, reverse=True):
            if _is_most((held.get(copy, set()) & left) | replaced, left):
                return Match(Presence.THERE, [copy], overwritten=bool(replaced))
        has_trace = (
            naming
            or any(self._is_offered(commit.id, mark) for mark in left)
            or any(match.presence is not Presence.MISSING for match in later.values())
        )
        return Match(Presence.UNSURE if has_trace else Presence.MISSING)

    def _named_in(self, commit: Commit) -> list[Commit]:
        naming = self._naming.get(commit.only_key or "", ())
        return [each for each in naming if self._is_new_to(each.id, commit.id)]

    def _is_offered(self, commit: str, mark: Mark) -> bool:
        return any(self._is_new_to(copy, commit) for copy in self._offered.get(mark, ()))

    def _is_moot(self, commit: str, mark: Mark) -> bool:
        """Whether the candidates are right to lack it."""
        if mark in self._overwriting[commit]:
            return not self._offered.get(opposite(mark))
        return self._overwriter[commit].get(mark) in self._void

    def _share_with_void(self, line: Sequence[Commit]) -> None:
        """A void commit leaves no trace, so it is taken to have gone where all the others went."""
        answers = {match.presence for match in self.matches.values()} or {Presence.MISSING}
        shared = answers.pop() if len(answers) == 1 else Presence.UNSURE
        nearest = next((match.copies for match in self.matches.values() if match.copies), ())
        for commit in reversed(line):
            if commit.id not in self._void:
                nearest = self.matches[commit.id].copies or nearest
                continue
            named = [each.id for each in self._named_in(commit)]
            presence = Presence.THERE if named else shared
            copies = (named or nearest) if presence is Presence.THERE else ()
            self.matches[commit.id] = Match(presence, copies, True, self._void[commit.id])
