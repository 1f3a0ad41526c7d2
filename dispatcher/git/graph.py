"""A stretch of history, read from git once and then asked about in memory."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property

from msgspec import Struct

from dispatcher.git import trailers
from dispatcher.git.program import Git
from events.errors import BadInput


class Commit(Struct, frozen=True, gc=False):
    """`written_at` is the author's time, which a rebase keeps. `keys` are its `Warp-Key`s."""

    id: str
    parents: tuple[str, ...]
    is_merge: bool
    written_at: str
    message: str
    keys: frozenset[str]

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def only_key(self) -> str | None:
        return next(iter(self.keys)) if len(self.keys) == 1 else None


class Graph:
    """`commits` has children before their parents."""

    def __init__(self, commits: dict[str, Commit]) -> None:
        self.commits = commits
        self._descendants: dict[str, set[str]] = {}

    def reached_from(self, *ends: str) -> list[Commit]:
        """These commits and their ancestors, oldest first."""
        wanted, found = set(ends), []
        for commit in self.commits.values():
            if commit.id in wanted:
                wanted.update(commit.parents)
                found.append(commit)
        return found[::-1]

    def descendants(self, commit: str) -> set[str]:
        """The commit is one of them."""
        if commit not in self._descendants:
            found, left = {commit}, [commit]
            while left:
                children = [
                    each for each in self._children.get(left.pop(), ()) if each not in found
                ]
                found.update(children)
                left += children
            self._descendants[commit] = found
        return self._descendants[commit]

    def ends(self) -> list[str]:
        """The commits that have no child."""
        return [commit for commit in self.commits if commit not in self._children]

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {}
        for commit in self.commits.values():
            for parent in commit.parents:
                children.setdefault(parent, []).append(commit.id)
        return children


def read_commits(git: Git, revisions: Iterable[str], *options: str) -> dict[str, Commit]:
    """`rev-list` takes no notice of the user's settings for a log."""
    words = ("--encoding=UTF-8", "--format=%P%n%at%n%B%x00", "--stdin", *options)
    listed = git("rev-list", *words, stdin=lines(revisions))
    commits = (_commit(entry) for entry in listed.split("\0")[:-1])
    return {commit.id: commit for commit in commits}


def read_graph(git: Git, *revisions: str) -> Graph:
    return Graph(read_commits(git, revisions, "--topo-order"))


def read_since(git: Git, commits: Collection[str], tip: str, *others: str) -> Graph:
    """These commits, and all that `tip` and `others` have gained since the first of them."""
    if not commits:
        return read_graph(git, tip, *others)
    listed = git("rev-list", "--no-walk", "--parents", "--stdin", stdin=lines(commits))
    rows = [line.split() for line in listed.splitlines()]
    named = {row[0] for row in rows}
    firsts = [row[0] for row in rows if named.isdisjoint(row[1:])]
    base = git.ask("merge-base", "--octopus", *firsts, tip).out
    return read_graph(git, tip, *others, *commits, *([f"^{base}^@"] if base else []))


def resolve(git: Git, names: Iterable[str]) -> dict[str, str]:
    """The full id for each name of a commit that this repository has."""
    asked = [name for name in dict.fromkeys(names) if name and name.isprintable()]
    if not asked:
        return {}
    words = ("cat-file", "--buffer", "--batch-check=%(objecttype) %(objectname)")
    answers = git(*words, stdin=lines(asked)).split("\n")
    return {
        name: answer.removeprefix("commit ")
        for name, answer in zip(asked, answers, strict=True)
        if answer.startswith("commit ")
    }


def require_commit(git: Git, name: str) -> str:
    """Its full id. Raises BadInput."""
    if commit := resolve(git, [name]).get(name):
        return commit
    raise BadInput(
        "no_commit",
        f"This repository does not have the commit {name}.",
        "Fetch it from the clone where it was made. A shallow clone needs `git fetch --unshallow`.",
    )


def first_parent(git: Git, commit: str) -> str | None:
    """Raises BadInput where a shallow clone begins, although git takes that commit to have none."""
    heading = git("cat-file", "commit", commit).partition("\n\n")[0]
    named = re.search(r"^parent (\w+)", heading, re.MULTILINE)
    return require_commit(git, named[1]) if named else None


def is_ancestor(git: Git, commit: str, of: str) -> bool:
    return not git.ask("merge-base", "--is-ancestor", commit, of).status


def lines(words: Iterable[str]) -> str:
    return "".join(f"{word}\n" for word in words)


def _commit(entry: str) -> Commit:
    heading, listed, written_at, message = entry.lstrip("\n").split("\n", 3)
    parents = tuple(listed.split())
    is_merge = len(parents) > 1
    # A restart has only its source's files, so its other parent stands for nothing that it holds.
    if len(parents) == 2 and parents[1] in trailers.values(message, trailers.RESTART):
        parents = parents[1:]
    keys = frozenset(trailers.values(message, trailers.KEY))
    return Commit(heading.removeprefix("commit "), parents, is_merge, written_at, message, keys)
