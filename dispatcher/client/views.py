"""What a caller is shown of itself: its ready list and its affinities."""

from itertools import islice

from dispatcher.rules.affinity import may_hold
from dispatcher.rules.identity import check_same_agent, name_clash
from events import facts
from events.replies import Warmth
from events.values import Caller, Filters, Holder, Millis
from projections.queries.ready import ReadyTicket, ready_tickets
from projections.queries.tickets import known_ticket
from projections.ranking.rank import rank
from projections.redis import catalog
from projections.redis.stored import Stored


class ReadyList(list[ReadyTicket]):
    """Best first. `unserved` means that no projector answered, so nothing could be held."""

    unserved = False
    paused = False
    hold_due = False


def ready_list(
    stored: Stored, caller: Caller | None, filters: Filters, limit: int | None, now: Millis
) -> ReadyList:
    stored.check_whole()
    holder = caller.holder if caller else None
    if filters.parent is not None:
        known_ticket(stored.tickets, filters.parent)
    if caller is not None:
        _check_identity(stored, caller, now)
    ranking = list(islice(rank(stored, holder, filters, now), limit))
    lines = ReadyList(ready_tickets(stored, ranking, now))
    lines.paused = stored.summary.paused
    if holder is not None and ranking and may_hold(stored.settings, ranking[0]):
        known = stored.holders.get(holder)  # a release may have just made it cold
        lines.hold_due = known is not None and known.hold_earned_by is not None
    return lines


def last_claim(stored: Stored, name: str, before: int | None = None) -> facts.Record | None:
    """The latest claim made by this agent or for this holder."""
    numbers = islice(stored.history(catalog.claim_history(name), before), 1)
    return next(iter(stored.log.pick(numbers)), None)


def holder_named(stored: Stored, name: str) -> Holder:
    """A holder's own name, or the holder that the agent of this name last claimed for."""
    record = None if stored.holders.get(name) else last_claim(stored, name)
    return record.event.caller.holder if record and type(record.event) is facts.Claimed else name


def affinities(stored: Stored, name: str | None, now: Millis) -> list[Warmth]:
    stored.check_whole()
    return stored.live_affinities(now, None if name is None else holder_named(stored, name))


def _check_identity(stored: Stored, caller: Caller, now: Millis) -> None:
    """`ready` refuses what `next` would, as far as each name's latest claim can show."""
    for name in dict.fromkeys((caller.agent, caller.holder)):
        record = last_claim(stored, name)
        if record is None or not isinstance(record.event, facts.Claimed):
            continue
        claim = stored.tickets[record.event.ticket].claim
        if claim is None or claim.seq != record.seq:
            continue
        if claim.caller.agent == caller.agent:
            check_same_agent(caller, claim.caller)
        elif claim.caller.holder == caller.holder and (
            claim.caller.holds_as_loop != caller.holds_as_loop
        ):
            raise name_clash(caller)
    known = stored.holders.get(caller.holder)
    clashes = known is not None and known.is_loop != caller.holds_as_loop
    if clashes and affinities(stored, caller.holder, now):
        raise name_clash(caller)
