"""From what the queue knows of a ticket to its work in git: what it landed, or has kept."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from dispatcher.git.diffs import Size
from dispatcher.git.finding import Found, Landed, own_commit
from dispatcher.git.kept import list_kept
from dispatcher.git.program import Git
from dispatcher.run.landing.history import History
from dispatcher.run.masked_diff import masked_diff
from events.attempts import Attempt
from events.errors import BadInput, Refused
from events.values import Sighting, TicketId, WorkState
from projections.model import NOT_THERE, Ticket
from projections.queries.attempts import attempts_of
from projections.queries.source import Source
from projections.queries.tickets import known_ticket

_REJECTED_BYTES = 32 * 1024


class TicketWork(Struct, frozen=True, kw_only=True):
    """`stem` begins the refs of what the ticket has kept since it was last done.

    `held_back` is the ref of work that awaits approval, or has it and has yet to land.
    """

    id: TicketId
    landed: Landed | None
    stem: str
    held_back: str = ""


class TicketDiff(Struct, frozen=True, kw_only=True):
    """`diff` is safe to print, and has its secrets masked.

    If it `is_cut` there is more, and `size` is that of the whole.
    """

    id: TicketId
    kind: Literal["landed", "kept"]
    commit: str
    size: Size
    diff: str
    is_cut: bool


def landed_by(source: Source, queue: str, tickets: Sequence[Ticket]) -> list[Landed]:
    """The latest commit of each. All of these tickets must have landed one."""
    attempts = attempts_of(source, tickets)
    return [_landed(queue, ticket, attempts[ticket.id]) for ticket in tickets]


def keys_of(source: Source, queue: str, tickets: Sequence[Ticket]) -> set[str]:
    """Every key that these tickets' commits can have had, with those of the claims under way."""
    attempts, keys = attempts_of(source, tickets), set()
    for ticket in tickets:
        own = attempts.get(ticket.id, [])
        tokens = [*(each.token for each in own), *([ticket.claim.token] if ticket.claim else [])]
        keys |= {History(queue, ticket.id, token, own[:n]).key for n, token in enumerate(tokens)}
    return keys


def work_of(source: Source, queue: str, id: TicketId) -> TicketWork:
    """What `ticket_diff` needs from the queue."""
    ticket = known_ticket(source.tickets, id)
    attempts = attempts_of(source, [ticket]).get(id, [])
    history = History(queue, id, ticket.claim.token if ticket.claim else "", attempts)
    landed = _landed(queue, ticket, attempts) if ticket.landed else None
    asked = history.asking_for(ticket.approval or ticket.approved)
    held_back = history.ref_for(asked.token) if asked else ""
    return TicketWork(id=id, landed=landed, stem=history.stem, held_back=held_back)


def ticket_diff(git: Git, work: TicketWork, limit: int | None = None) -> TicketDiff:
    """Its latest work, in at most `limit` bytes. It blocks, and raises Refused or BadInput."""
    # What an agent only set aside has a longer name, and is shown if there is nothing else.
    kept = sorted(
        list_kept(git, work.stem), key=lambda it: (it.ref == work.held_back, -len(it.ref))
    )
    if kept:
        commit = kept[-1].commit
    elif work.landed:
        commit = own_commit(git, work.landed)
    else:
        raise Refused("no_work", f"{work.id} has landed no commit, and keeps no work here.")
    diff = masked_diff(git, commit, limit)
    return TicketDiff(
        id=work.id,
        kind="kept" if kept else "landed",
        commit=diff.commit,
        size=diff.size,
        diff=diff.text,
        is_cut=diff.is_cut,
    )


def rejected_diff(git: Git, work: TicketWork) -> str:
    """As much as is worth an agent's reading. It is empty if this clone lacks the commit."""
    assert work.landed is not None
    try:
        diff = masked_diff(git, own_commit(git, work.landed), _REJECTED_BYTES)
    except BadInput:
        return ""
    return diff.text + f"There is more: git show {diff.commit}\n" * diff.is_cut


def _landed(queue: str, ticket: Ticket, attempts: Sequence[Attempt]) -> Landed:
    work = ticket.landings[-1]
    *before, attempt = (each for each in attempts if each.number <= work.attempt)
    key = History(queue, ticket.id, attempt.token, before).key
    return Landed(ticket=ticket.id, key=key, original=attempt.ref, commit=work.commit)


def sightings(
    tickets: list[Ticket], found: Mapping[TicketId, Found], branch: str
) -> list[Sighting]:
    """What the queue does not know. Lost work is always among it: new tickets may wait for it."""
    news = []
    for ticket in tickets:
        work, now = ticket.landings[-1], found[ticket.id]
        seen: tuple[WorkState, str, str] = (now.presence.value, now.commit or work.commit, branch)
        if seen != (work.state, work.commit, work.branch) or seen[0] in NOT_THERE:
            news.append(Sighting(ticket.id, work.attempt, *seen))
    return news
