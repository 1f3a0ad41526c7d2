"""Filing the subtasks and follow-ups that come with an attempt's end."""

from graphlib import CycleError, TopologicalSorter
from itertools import islice

from dispatcher.rules import blockers
from dispatcher.rules.tickets import check_parent, filing_depth, own_ids
from events import facts
from events.attempts import NewTicket
from events.errors import Refused
from events.values import TicketId
from projections.model import Ticket
from projections.state import State


def subtasks(state: State, parent: Ticket, tickets: tuple[NewTicket, ...]) -> list[facts.Added]:
    """The events that add them, which are not yet emitted: a later one may be refused."""
    depth, events = filing_depth(parent), []
    for ticket_id, ticket, after in _linked(state, tickets):
        check_parent(state, ticket_id, parent.id)
        queued = tuple(blocker for blocker in after if blocker in state.tickets)
        blockers.check_no_cycle(state, ticket_id, parent.id, queued)
        events.append(_added(ticket_id, ticket, after, parent, depth, follow_up=False))
    return events


def follow_ups(state: State, done: Ticket, tickets: tuple[NewTicket, ...]) -> list[facts.Added]:
    """They stand outside the epic, which would otherwise hold up all that waits for it.

    Finished work is never refused over one, so a link that cannot be followed is left out.
    """
    filed = {state.tickets[each].title for each in state.filed.get(done.id, ())}
    new = tuple(ticket for ticket in tickets if ticket.title not in filed)
    try:
        linked = _linked(state, new)
    except Refused:
        linked = _linked(state, tuple(NewTicket(each.title, each.body) for each in new))
    return [_added(*each, done, depth=0, follow_up=True) for each in linked]


def _linked(
    state: State, tickets: tuple[NewTicket, ...]
) -> list[tuple[TicketId, NewTicket, tuple[TicketId, ...]]]:
    """Each with its id and its blockers' ids."""
    ids = list(islice(own_ids(state), len(tickets)))
    by_title = {_plain(ticket.title): id for id, ticket in zip(ids, tickets, strict=True)}

    def blocker(name: str) -> TicketId:
        if (sibling := by_title.get(_plain(name))) is not None:
            return sibling
        blockers.check_exists(state, name)
        return name

    links = [tuple(dict.fromkeys(map(blocker, ticket.after))) for ticket in tickets]
    try:
        TopologicalSorter(dict(zip(ids, links, strict=True))).prepare()
    except CycleError as error:
        path = " -> ".join(repr(tickets[ids.index(each)].title) for each in error.args[1][::-1])
        raise Refused("cycle", f"The subtasks wait for each other: {path}.") from None
    return list(zip(ids, tickets, links, strict=True))


def _plain(title: str) -> str:
    return " ".join(title.casefold().split())


def _added(
    ticket_id: TicketId,
    ticket: NewTicket,
    after: tuple[TicketId, ...],
    origin: Ticket,
    depth: int,
    follow_up: bool,
) -> facts.Added:
    return facts.Added(
        ticket_id,
        ticket.title,
        body=ticket.body,
        parent=None if follow_up else origin.id,
        priority=origin.priority,
        labels=origin.labels,
        status="blocked" if follow_up else "open",
        reason=f"a follow-up of {origin.id}, until a person opens it" if follow_up else "",
        after=after,
        filed_from=origin.id,
        depth=depth,
    )
