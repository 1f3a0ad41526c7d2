"""What the page shows of one ticket: `warp show` and `warp why` together."""

from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.explain.history import ClaimRecord, among, is_by
from dispatcher.explain.terms import grounds
from dispatcher.explain.waiting import waiting
from dispatcher.explain.why import why
from dispatcher.explain.why_not import Chance, why_not
from dispatcher.web.board import Happening
from dispatcher.web.look import Look, Query
from dispatcher.web.rewind import Rewinder, moment_asked
from events import facts
from events.attempts import Report, reported
from events.errors import BadInput, Refused
from events.limits import check_name
from events.values import Millis, Term, TicketId
from projections.queries.epics import Line, child_lines
from projections.queries.tickets import TicketView, known_ticket, ticket_view
from projections.queries.work import Work, work_on

_MOST_CLAIMS = 100
_MOST_CHILDREN = 200


class Told(Struct, frozen=True, kw_only=True):
    """One claim, what came of it, and why it went to its agent."""

    work: Work
    reason: Term
    verdict: str
    causes: list[Happening]


class Missed(Struct, frozen=True):
    reason: str
    text: str


class Panel(Struct, frozen=True, kw_only=True):
    """`claims` are newest first, and `miss` is about the `chosen` one."""

    ticket: TicketView
    replayed: bool
    at: Millis
    standing: str | None
    children: list[Line]
    more_children: bool
    claims: list[Told]
    chosen: int | None
    miss: Missed | None


def panel(look: Look, query: Query, rewinder: Rewinder) -> Panel:
    id, at = query.get("ticket", ""), moment_asked(look, query)[1]
    check_name("ticket id", id)
    present = known_ticket(look.source.tickets, id)
    with rewinder.source(look, query, lambda _: [([present], 1)]) as source:
        if (ticket := source.tickets.get(id)) is None:
            raise Refused("unknown_ticket", f"{id} had not been added yet at this moment.")
        view = ticket_view(source, id, at)
        work = list(islice(work_on(source, ticket), _MOST_CLAIMS))
        children = child_lines(source, id, at, _MOST_CHILDREN + 1)

    records = among(look.log.pick(each.claim for each in work), facts.Claimed)
    claims = [_told(look, *each) for each in zip(work, records, strict=True)]
    numbers = [each.claim for each in work]
    if (chosen := query.number("claim")) not in numbers:
        chosen = max(numbers, default=None)
    replayed, standing = "at" in query, view.reason
    if view.ready and not replayed:
        standing = waiting(look.history, present, None, look.now).text
    return Panel(
        ticket=replace(view, attempts=()),
        replayed=replayed,
        at=at,
        standing=standing,
        children=children[:_MOST_CHILDREN],
        more_children=len(children) > _MOST_CHILDREN,
        claims=claims,
        chosen=chosen,
        miss=_miss(look, id, chosen, query["not"]) if "not" in query else None,
    )


def _told(look: Look, work: Work, claim: ClaimRecord) -> Told:
    found = grounds(look.history, claim)
    return Told(
        work=replace(work, report=Report(**reported(work.report))),  # without the claim's token
        reason=claim.event.term,
        verdict=f"{claim.event.caller} got it because {found.clause}.",
        causes=[Happening.of(cause.records[0], cause.text) for cause in found.causes],
    )


def _miss(look: Look, ticket: TicketId, claim: int | None, rival: str) -> Missed:
    """`why` speaks of a ticket's latest claim, but the bar that was clicked may be an older one."""
    try:
        check_name("agent id", rival)
    except BadInput as error:
        return Missed("unknown_agent", error.message)
    for chosen in among(look.log.pick([claim] if claim else []), facts.Claimed):
        if is_by(chosen, rival):
            return Missed("got_it", f"This claim went to {rival}, for the reason above.")
        found = why_not(look.history, Chance.of(chosen), rival)
        return Missed(found.reason, found.text)
    if look.source.tickets[ticket].claimants:
        return Missed("unclaimed", "Nobody had claimed it yet.")
    missed = why(look.history.stored, ticket, None, rival, look.now).not_
    assert missed is not None
    return Missed(missed.reason, missed.text)
