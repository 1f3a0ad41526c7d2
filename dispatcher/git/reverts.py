"""What the reverts in a stretch of history undid, going by their messages."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from dispatcher.git import trailers
from dispatcher.git.copies import Presence
from dispatcher.git.graph import Commit, Graph, read_commits, resolve
from dispatcher.git.program import Git

_NAMED = re.compile(
    r"^[ \t*]*This reverts commit ([0-9a-f]{7,64})\b"
    r"(?:(?: \(.*\))?, reversing\s+changes made to ([0-9a-f]{7,64}))?",
    re.MULTILINE,
)
_SUBJECT = re.compile(r'Revert "(.*)"(?: \(#\d+\))?')  # hosts add a pull request's number


def is_revert(commit: Commit) -> bool:
    return "evert" in commit.message and bool(
        _NAMED.search(commit.message)
        or _SUBJECT.fullmatch(commit.subject)
        or trailers.values(commit.message, trailers.REVERTS)
    )


class Reverts:
    """The reverts among some commits, which are given oldest first.

    A piece of work has several names: its key, and the id of each commit that has had it.
    `squashed` has, for a commit, the reverts that were squashed into it.
    """

    def __init__(
        self,
        git: Git,
        graph: Graph,
        commits: Sequence[Commit],
        squashed: Mapping[str, Sequence[Commit]] | None = None,
    ) -> None:
        self._git, self._graph, self._squashed = git, graph, squashed or {}
        self._effects: dict[str, Counter[str]] = {}
        self._by_name: dict[str, dict[str, int]] = {}
        self._known = {commit.id: commit for commit in commits}
        self._among = set(self._known)
        self._ids: dict[str, str] = {}
        self._read_targets([commit for commit in commits if is_revert(commit)])
        self._read_targets([revert for each in self._squashed.values() for revert in each])
        latest: dict[str, Commit] = {}
        for commit in commits:
            if is_revert(commit) or commit.id in self._squashed:
                for name, count in self._effect(commit, self._twin(commit, latest)).items():
                    self._by_name.setdefault(name, {})[commit.id] = count
            latest[commit.subject] = commit

    def undone(self) -> set[str]:
        """The names that any of them undid."""
        return {name for name, counts in self._by_name.items() if min(counts.values()) < 0}

    def judge(self, copies: Collection[str], names: Iterable[str]) -> Presence:
        """`copies` are the commits that brought the work, and `names` are its other names."""
        effects: dict[str, int] = {}
        for name in {*copies, *names}:
            for revert, count in self._by_name.get(name, {}).items():
                effects[revert] = effects.get(revert, 0) + count
        undoing = {revert for revert, count in effects.items() if count < 0}
        if not undoing:
            return Presence.THERE if copies else Presence.MISSING
        again = {revert for revert, count in effects.items() if count > 0}
        doing = {*copies, *again} - undoing
        after = self._graph.descendants
        if all(after(revert) & doing for revert in undoing):
            return Presence.THERE if copies else Presence.UNSURE
        # On two sides of a merge, neither came last.
        return (
            Presence.REVERTED if all(after(each) & undoing for each in doing) else Presence.UNSURE
        )

    def _read_targets(self, reverts: Iterable[Commit]) -> None:
        """After a rebase, a revert still names a commit that is no longer on the branch."""
        names = {name for commit in reverts for name, _ in _NAMED.findall(commit.message)}
        found = resolve(self._git, names - self._ids.keys())
        self._ids |= found
        if new := set(found.values()) - self._known.keys():
            read = read_commits(self._git, new, "--no-walk")
            self._known |= read
            self._read_targets(read.values())

    def _targets(self, revert: Commit) -> list[tuple[Commit, str]]:
        """Each with the parent that it was taken back to, if it is a merge."""
        named = _NAMED.findall(revert.message)
        return [(self._known[self._ids[name]], side) for name, side in named if name in self._ids]

    def _twin(self, revert: Commit, by_subject: dict[str, Commit]) -> Commit | None:
        """The commit that its subject names, where the id is absent or is from before a rebase."""
        quoted = _SUBJECT.fullmatch(revert.subject)
        twin = by_subject.get(quoted[1]) if quoted else None
        if twin is None or trailers.values(revert.message, trailers.REVERTS):
            return None
        targets = [target for target, _ in self._targets(revert)]
        is_rewritten = all(
            target.id not in self._among and target.written_at == twin.written_at
            for target in targets
        )
        return twin if is_rewritten else None

    def _effect(self, commit: Commit, twin: Commit | None = None) -> Counter[str]:
        """For each name, less than 0 if the commit undoes it, and more if it brings it back."""
        if commit.id not in self._effects:
            self._effects[commit.id] = effect = Counter[str]()
            effect.subtract(trailers.values(commit.message, trailers.REVERTS))
            for revert in self._squashed.get(commit.id, ()):
                effect.update(self._effect(revert))
            for target, side in [*self._targets(commit), *([(twin, "")] if twin else [])]:
                for each in self._brought_by(target, side):
                    effect.subtract(filter(None, (each.id, each.only_key)))
                    effect.subtract(self._effect(each))
        return self._effects[commit.id]

    def _brought_by(self, commit: Commit, side: str) -> Iterable[Commit]:
        if not commit.is_merge:
            return [commit]
        kept = next((each for each in commit.parents if each.startswith(side)), commit.parents[0])
        brought = read_commits(self._git, [commit.id, f"^{kept}"]).values()
        self._read_targets(brought)
        return brought
