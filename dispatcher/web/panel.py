"""What the page shows of one ticket: `warp show` and `warp why` together."""

from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.explain.history import ClaimRecord, among, is_by
from dispatcher.explain.terms import grounds
from dispatcher.explain.waiting import waiting
from dispatcher.explain.why import why
from dispatcher.explain.why_not import Chance, why_not
from dispatcher.web.actions import version_of
from dispatcher.web.board import EventRow
from dispatcher.web.query import Query
from dispatcher.web.replay import Replayer, moment_asked
from dispatcher.web.snapshot import Snapshot
from dispatcher.web.work import WorkShown, work_shown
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


class ExplainedClaim(Struct, frozen=True, kw_only=True):
    """One claim, what came of it, and why it went to its agent."""

    work: Work
    reason: Term
    verdict: str
    causes: list[EventRow]


class WhyNot(Struct, frozen=True):
    reason: str
    text: str


class Panel(Struct, frozen=True, kw_only=True):
    """`claims` are newest first, and `miss` is about the `chosen` one. A replay has no `work`."""

    ticket: TicketView
    seen: str
    work: WorkShown | None
    replayed: bool
    at: Millis
    standing: str | None
    children: list[Line]
    more_children: bool
    claims: list[ExplainedClaim]
    chosen: int | None
    miss: WhyNot | None


def panel(snapshot: Snapshot, query: Query, replayer: Replayer) -> Panel:
    id, at = query.get("ticket", ""), moment_asked(snapshot, query)[1]
    check_name("ticket id", id)
    present = known_ticket(snapshot.source.tickets, id)
    with replayer.source(snapshot, query, lambda _: [([present], 1)]) as source:
        if (ticket := source.tickets.get(id)) is None:
            raise Refused("unknown_ticket", f"{id} had not been added yet at this moment.")
        view = ticket_view(source, id, at)
        work = list(islice(work_on(source, ticket), _MOST_CLAIMS))
        children = child_lines(source, id, at, _MOST_CHILDREN + 1)

    records = among(snapshot.log.pick(each.claim for each in work), facts.Claimed)
    claims = [_explained(snapshot, *each) for each in zip(work, records, strict=True)]
    numbers = [each.claim for each in work]
    if (chosen := query.number("claim")) not in numbers:
        chosen = max(numbers, default=None)
    replayed, standing = "at" in query, view.reason
    if view.ready and not replayed:
        standing = waiting(snapshot.history, present, None, snapshot.now).text
    return Panel(
        # An excerpt numbers attempts anew.
        ticket=replace(view, attempts=(), landed=None if replayed else view.landed),
        seen=version_of(present),
        work=None if replayed else work_shown(snapshot, view),
        replayed=replayed,
        at=at,
        standing=standing,
        children=children[:_MOST_CHILDREN],
        more_children=len(children) > _MOST_CHILDREN,
        claims=claims,
        chosen=chosen,
        miss=_miss(snapshot, id, chosen, query["not"]) if "not" in query else None,
    )


def _explained(snapshot: Snapshot, work: Work, claim: ClaimRecord) -> ExplainedClaim:
    found = grounds(snapshot.history, claim)
    return ExplainedClaim(
        work=replace(work, report=Report(**reported(work.report))),  # without the claim's token
        reason=claim.event.term,
        verdict=f"{claim.event.caller} got it because {found.clause}.",
        causes=[EventRow.of(cause.records[0], cause.text) for cause in found.causes],
    )


def _miss(snapshot: Snapshot, ticket: TicketId, claim: int | None, rival: str) -> WhyNot:
    """`why` speaks of a ticket's latest claim, but the bar that was clicked may be an older one."""
    try:
        check_name("agent id", rival)
    except BadInput as error:
        return WhyNot("unknown_agent", error.message)
    for chosen in among(snapshot.log.pick([claim] if claim else []), facts.Claimed):
        if is_by(chosen, rival):
            return WhyNot("got_it", f"This claim went to {rival}, for the reason above.")
        found = why_not(snapshot.history, Chance.of(chosen), rival)
        return WhyNot(found.reason, found.text)
    if snapshot.source.tickets[ticket].claimants:
        return WhyNot("unclaimed", "Nobody had claimed it yet.")
    missed = why(snapshot.history.stored, ticket, None, rival, snapshot.now).not_
    assert missed is not None
    return WhyNot(missed.reason, missed.text)
