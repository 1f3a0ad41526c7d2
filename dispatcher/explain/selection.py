"""The events that concern a ticket or an agent, from some time on."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from dispatcher.explain.history import History
from events import facts
from events.facts import Record
from events.values import Millis, TicketId
from projections.redis.stored import Stored

_PATIENCE: Millis = 2000  # well within the socket's timeout
_AFFINITY = (facts.AffinityGranted, facts.AffinityCleared, facts.AffinityShortened)
_CAUSES_OF_AFFINITY = (facts.Completed, facts.Released, facts.HeartbeatLost)


class Selection(Struct, frozen=True):
    """What is unset lets everything pass. `agent` is an agent, a loop or `loop/agent`."""

    ticket: TicketId | None = None
    agent: str | None = None
    since: Millis | None = None


class Follower:
    """Remembers its place, so that a read which is tried again gives nothing twice."""

    def __init__(self, selection: Selection, show: Callable[[list[Record]], None]) -> None:
        self.shown = 0
        self._selection, self._show = selection, show
        self._after = 0

    def catch_up(self, stored: Stored, _: object) -> None:
        selection, head = self._selection, stored.log.head()
        if selection.since is not None and not self._after:
            self._after = stored.log.count_before(selection.since)
        for page in _selected(stored, selection, self._after, head):
            if page:
                self._show(page)
                self.shown, self._after = self.shown + len(page), page[-1].seq
        self._after = head

    def wait(self, stored: Stored, seen: object) -> None:
        if stored.log.wait_beyond(self._after, _PATIENCE):
            self.catch_up(stored, seen)


def _selected(
    stored: Stored, selection: Selection, after: int, through: int
) -> Iterator[list[Record]]:
    """Pages of the matching events numbered above `after`, up to `through`."""
    ticket, name, since = selection.ticket, selection.agent, selection.since
    history = History(stored)
    for page in _candidates(history, ticket, after, through):
        yield [
            record
            for record in page
            if (since is None or record.at >= since)
            and (ticket is None or _is_about(record, ticket))
            and (name is None or _involves(history, record, name))
        ]


def _candidates(
    history: History, ticket: TicketId | None, after: int, through: int
) -> Iterator[list[Record]]:
    """A ticket's own history will do, except for a parent: its affinities are filed elsewhere."""
    stored = history.stored
    if ticket is None:
        return stored.log.pages(after, through)
    own = history.of_ticket(ticket)
    if stored.families.get(ticket) is not None:
        return stored.log.pages(max(after, own[0].seq - 1), through)
    found = {record.seq: record for record in own}
    for record in own:
        if isinstance(record.event, _CAUSES_OF_AFFINITY):
            found.update((each.seq, each) for each in _consequences(stored, record, through))
    return iter([[found[seq] for seq in sorted(found) if after < seq <= through]])


def _consequences(stored: Stored, cause: Record, through: int) -> Iterator[Record]:
    for record in stored.log.records(cause.seq, through):
        if not isinstance(record.event, (*_AFFINITY, facts.HoldDropped)):
            return
        yield record


def _is_about(record: Record, ticket: TicketId) -> bool:
    event = record.event
    if getattr(event, "ticket", None) == ticket:
        return True
    return isinstance(event, _AFFINITY) and event.parent == ticket


def _involves(history: History, record: Record, name: str) -> bool:
    event, by = record.event, record.by
    if by == name or by.endswith(f"/{name}") or by.startswith(f"{name}/"):
        return True
    if holder := getattr(event, "holder", None):
        # An agent may leave its loop out when it finishes a claim, and `by` then lacks it too.
        agent = getattr(event, "earned_by", by)
        if name in (holder, agent, f"{holder}/{agent}"):
            return True
    caller = getattr(event, "caller", None) or getattr(event, "ousted", None)
    if ticket := _ended_from_outside(event):
        claim = history.latest(ticket, facts.Claimed, record.seq)
        caller = claim.event.caller if claim else None
    return caller is not None and name in (caller.agent, caller.loop, str(caller))


def _ended_from_outside(event: facts.Event) -> TicketId | None:
    """These events name a holder only: the agent is the one that had this ticket."""
    match event:
        case facts.HeartbeatLost() | facts.Released(forced=True):
            return event.ticket
        case facts.AffinityCleared(cause="heartbeat_lost" | "released"):
            return event.ticket
    return None
