"""Noticing that another queue has landed the tasks that this one has yet to do."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct

from dispatcher.git import trailers
from dispatcher.git.copies import Presence
from dispatcher.git.graph import Commit, Graph, read_commits
from dispatcher.git.program import Git
from dispatcher.git.reverts import Reverts

_RECENT = "--since=7.days.ago"
_ENDS_A_TICKET = re.compile(rf"^[ \t*]*{trailers.KEY}: *(\S+).*$", re.MULTILINE)
_KIND = re.compile(r"^\w+(\(.*?\))?!?: ")  # as in `feat(api): `


class Duplicate(Struct, frozen=True, kw_only=True):
    """Another queue's commit for one of this queue's tickets."""

    ticket: str
    commit: str


def find_duplicates(
    git: Git,
    tip: str,
    unfinished: Mapping[str, str],
    own_keys: Collection[str],
    *,
    source: str | None = None,
    plan: Sequence[str] = (),
) -> list[Duplicate]:
    """Commits, not reverted, that have an unfinished ticket's id and title, and another's key.

    `unfinished` has the title for each id. Earlier plans may have had the same of both, so only
    these commits count: those that the commit `source` lacks, and those made since the files of
    `plan` last changed. If neither can be known, the last week's count.
    """
    if not unfinished:
        return []
    starts = list(filter(None, (source, _last_change(git, tip, plan))))
    ranges = [read_commits(git, [tip, f"^{start}"], "--topo-order") for start in starts]
    commits: dict[str, Commit] = {}
    for found in ranges or [read_commits(git, [tip], "--topo-order", _RECENT)]:
        commits |= found  # the first range has every child of its commits, so the order holds
    graph = Graph(commits)
    on_branch = graph.reached_from(tip)
    reverts, own = Reverts(git, graph, on_branch), set(own_keys)
    duplicates = {
        ticket: Duplicate(ticket=ticket, commit=commit.id)
        for commit in on_branch
        for ticket, key, text in _tickets_in(commit)
        if ticket in unfinished
        and key not in own
        and _has_title(text, unfinished[ticket])
        and reverts.judge([commit.id], [key]) is Presence.THERE
    }
    return list(duplicates.values())


def _last_change(git: Git, tip: str, plan: Sequence[str]) -> str | None:
    """The commit that made the plan what it is in the checkout, if the branch has one."""
    paths = [f":(top,literal){path}" for path in plan]
    if not paths or git.ask("diff", "--quiet", "--no-ext-diff", tip, "--", *paths).status:
        return None
    return git("rev-list", "--max-count=1", tip, "--", *paths) or None


def _tickets_in(commit: Commit) -> Iterator[tuple[str, str, str]]:
    """The id, key and message of each ticket. A squash may have many."""
    parts = _ENDS_A_TICKET.split(commit.message) if commit.keys else []
    for text, key in zip(parts[::2], parts[1::2], strict=False):
        for ticket in trailers.values(text, trailers.TICKET)[-1:]:
            yield ticket, key, text


def _has_title(message: str, title: str) -> bool:
    wanted = _plain(trailers.subject_for(title))
    return any(_plain(line) == wanted for line in message.split("\n"))


def _plain(line: str) -> str:
    return _KIND.sub("", line.strip("* \t\r")).rstrip(".").casefold()
