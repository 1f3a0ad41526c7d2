"""What the page shows of one ticket: `warp show` and `warp why` together."""

from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.explain.history import ClaimRecord, among, is_by
from dispatcher.explain.landed import REPAIR_CAUSES, evidence_of
from dispatcher.explain.terms import grounds
from dispatcher.explain.waiting import waiting
from dispatcher.explain.why import why
from dispatcher.explain.why_not import Chance, why_not
from dispatcher.run.process.failing_line import failing_line
from dispatcher.web.actions import version_of
from dispatcher.web.board import EventRow
from dispatcher.web.logs import readable
from dispatcher.web.query import Query
from dispatcher.web.replay import Replayer, moment_asked
from dispatcher.web.snapshot import Snapshot
from dispatcher.web.work import WorkShown, work_shown
from events import facts
from events.attempts import Repair, Report, reported
from events.errors import BadInput, Refused
from events.limits import check_name
from events.values import Millis, Term, TicketId
from projections.queries.epics import Line, child_lines
from projections.queries.tickets import TicketView, known_ticket, ticket_view
from projections.queries.work import Work, work_on

_MOST_CLAIMS = 100
_MOST_CHILDREN = 200


class ExplainedClaim(Struct, frozen=True, kw_only=True):
    """One claim, what came of it, and why it went to its agent.

    `failing` are the lines to mark in its output and its log.
    """

    work: Work
    evidence: list[str]
    repairs: list[str]
    failing: list[str]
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
    id, (event, at) = query.get("ticket", ""), moment_asked(snapshot, query)
    check_name("ticket id", id)
    present = known_ticket(snapshot.source.tickets, id)
    with replayer.source(snapshot, query, lambda _: [([present], 1)]) as source:
        if (ticket := source.tickets.get(id)) is None:
            raise Refused("unknown_ticket", f"{id} had not been added yet at this moment.")
        view = ticket_view(source, id, at)
        work = list(islice(work_on(source, ticket), _MOST_CLAIMS))
        children = child_lines(source, id, at, _MOST_CHILDREN + 1)

    records = among(snapshot.log.pick(each.claim for each in work), facts.Claimed)
    claims = [_explained(snapshot, *each, event) for each in zip(work, records, strict=True)]
    numbers = [each.claim for each in work]
    asked = query.number("claim") or max(numbers, default=None)
    chosen = asked if asked in numbers else None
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


def _explained(snapshot: Snapshot, work: Work, claim: ClaimRecord, event: int) -> ExplainedClaim:
    found, report = grounds(snapshot.history, claim), Report(**reported(work.report))  # no token
    repairs = _repairs(snapshot, work, event)
    lines = [failing_line(each.output) if each else "" for each in repairs]
    causes = (REPAIR_CAUSES[cause].capitalize() for cause in report.repairs)
    return ExplainedClaim(
        work=replace(work, report=replace(report, output=readable(report.output))),
        evidence=evidence_of(report),
        repairs=[": ".join(filter(None, each)) for each in zip(causes, lines, strict=True)],
        failing=list(filter(None, [*lines, failing_line(report.output), report.evidence_line])),
        reason=claim.event.term,
        verdict=f"{claim.event.caller} got it because {found.clause}.",
        causes=[EventRow.of(cause.records[0], cause.text) for cause in found.causes],
    )


def _repairs(snapshot: Snapshot, work: Work, event: int) -> list[Repair | None]:
    """An attempt keeps only the cause of each. What failed is in the events that it reported."""
    found: list[Repair | None] = [None] * len(work.report.repairs)
    records = snapshot.history.of_ticket(work.ticket) if found else []
    for each in (record.event for record in records if work.claim < record.seq <= event):
        if isinstance(each, facts.Claimed):
            break
        if isinstance(each, facts.Reported) and each.repair and 0 < len(each.repairs) <= len(found):
            found[len(each.repairs) - 1] = each.repair
    return found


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
