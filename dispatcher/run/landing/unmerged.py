"""What a branch has that its source lacks, told as tickets, for a pull request's description."""

from pathlib import Path

from dispatcher.explain.report import Unmerged
from dispatcher.git import trailers
from dispatcher.git.branches import branch_named
from dispatcher.git.graph import Commit
from dispatcher.git.repository import Repository
from dispatcher.git.source import Standing, compare, source_of
from dispatcher.run.landing.history import History
from events.errors import BadInput
from projections.model import NOT_THERE
from projections.queries.attempts import attempts_of
from projections.queries.source import Source


def standing_of(folder: Path, name: str) -> Standing | None:
    """None outside a checkout, and for a branch that is gone or has no source."""
    try:
        repository = Repository(folder)
        branch = branch_named(repository, name)
    except BadInput:
        return None
    tip, source = branch.tip(), source_of(repository, branch)
    return compare(repository, branch, tip, source) if tip and source else None


def unmerged_work(source: Source, queue: str, branch: str, standing: Standing) -> Unmerged:
    """A commit is known by its key, which a rebase keeps."""
    commits = [each for each in standing.unmerged if not each.is_merge]
    by_key = {key: commit for commit in commits for key in commit.keys}
    named = {id for each in commits for id in trailers.values(each.message, trailers.TICKET)}
    tickets = source.fetch_tickets(named)
    attempts = attempts_of(source, tickets.values())
    found: dict[int, Commit] = {}
    for ticket in tickets.values():
        for work in ticket.landings:
            *before, last = (each for each in attempts[ticket.id] if each.number <= work.attempt)
            commit = by_key.get(History(queue, ticket.id, last.token, before).key)
            if commit and work.state not in NOT_THERE:
                found[work.attempt] = commit
    known = {commit.id for commit in found.values()}
    return Unmerged(
        branch=branch,
        into=standing.source.name,
        commits={number: commit.id for number, commit in found.items()},
        others=[(each.id, each.subject) for each in commits if each.id not in known],
    )
