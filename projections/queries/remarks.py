"""What imports have noticed about plans."""

from bisect import bisect_left
from collections.abc import Iterable

from events.values import Millis, TicketId
from projections.model import PlanRemark, Ticket
from projections.queries.source import Source


def remarks_on(source: Source, tickets: Iterable[Ticket]) -> dict[TicketId, PlanRemark]:
    """Those on these tickets that need a person."""
    numbers = {each.id: each.remark for each in tickets if each.remark}
    return dict(zip(numbers, source.fetch_remarks(numbers.values()), strict=True))


def refusals(source: Source) -> list[PlanRemark]:
    """One for each plan whose latest edit was refused."""
    return source.fetch_remarks(source.summary.refusals)


def remarks_since(source: Source, since: Millis) -> list[PlanRemark]:
    every = range(1, source.summary.remarks + 1)
    first = bisect_left(every, since, key=lambda number: source.fetch_remarks([number])[0].at)
    return source.fetch_remarks(every[first:])
