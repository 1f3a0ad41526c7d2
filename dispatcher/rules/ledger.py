"""`decide`, and the ledger that numbers, folds and collects what it emits."""

from collections.abc import Callable, Iterable
from typing import Any

from dispatcher.rules import (
    Emit,
    affinity,
    approval,
    claiming,
    importing,
    landings,
    outcomes,
    queue,
    remarks,
    repair,
    tickets,
)
from events import requests
from events.checks import check
from events.facts import FORMAT, Event, Record
from events.replies import Answer, Done
from events.requests import Ask
from events.values import Millis, TicketId
from projections.fold import fold
from projections.state import State

SYSTEM = "warp"
"""Who made the events that time alone brings about."""

_RULES: dict[type, Callable[[State, Any, Millis, Emit], Answer]] = {
    requests.Next: claiming.take_next,
    requests.Take: claiming.take,
    requests.Offer: affinity.offer,
    requests.Heartbeat: outcomes.heartbeat,
    requests.Complete: outcomes.complete,
    requests.Release: outcomes.release,
    requests.Return: outcomes.hand_back,
    requests.Question: outcomes.question,
    requests.Settle: outcomes.settle,
    requests.AddToReport: outcomes.add_to_report,
    requests.Add: tickets.add,
    requests.Edit: tickets.edit,
    requests.Import: importing.import_slice,
    requests.ClearAffinity: affinity.clear,
    requests.ExpireAffinity: affinity.expire,
    requests.Configure: queue.configure,
    requests.Pause: queue.pause,
    requests.Resume: queue.resume,
    requests.Announce: queue.announce,
    requests.RemarkOnPlan: remarks.remark_on_plan,
    requests.Dismiss: remarks.dismiss,
    requests.ReportSightings: landings.report_sightings,
    requests.Reject: landings.reject,
    requests.SettleRejection: landings.settle_rejection,
    requests.Approve: approval.approve,
    requests.Ping: lambda *_: Done(),
    requests.Repair: repair.repair,
    # These two change nothing in the log; the projector carries them out.
    requests.Rebuild: lambda *_: Done(),
    requests.RewriteAffinities: lambda *_: Done(),
}


def decide(state: State, ask: Ask, now: Millis, emit: Emit) -> Answer:
    check(ask)
    return _RULES[type(ask)](state, ask, now, emit)


def folded(records: Iterable[Record], state: State | None = None) -> State:
    """The state after these records."""
    state = state or State(indexed=False)
    for record in records:
        fold(state, record)
    return state


class Ledger:
    """A whole queue with no I/O: asks go in, and `records` collects the events that come out."""

    def __init__(self, state: State | None = None) -> None:
        self.state = state or State()
        self.records: list[Record] = []
        self._now: Millis = 0
        self._request = self._by = ""

    def submit(self, ask: Ask, now: Millis, request: str = "", by: str = "") -> Answer:
        """Carry out an ask, or raise BadInput or Refused having changed nothing."""
        caller = getattr(ask, "caller", None)
        emit = self.emitter(now, request, by if caller is None else str(caller))
        return decide(self.state, ask, now, emit)

    def lose_heartbeat(self, ticket: TicketId, now: Millis) -> None:
        """End a claim whose lease has lapsed. Lease deadlines are the caller's to keep."""
        outcomes.lose_heartbeat(self.state, ticket, now, self.emitter(now))

    def catch_up(self, now: Millis) -> None:
        """Do one slice of what is due: rests that are over, and any cascade under way."""
        if self.state.rests or self.state.cascading:
            queue.catch_up(self.state, now, self.emitter(now))

    def next_due(self) -> Millis | None:
        """When `catch_up` next has work."""
        state = self.state
        if state.cascading:
            return state.at
        return state.rests[0][0] if state.rests else None

    def take_records(self) -> list[Record]:
        records, self.records = self.records, []
        return records

    def emitter(self, now: Millis, request: str = "", by: str = SYSTEM) -> Emit:
        self._now, self._request, self._by = now, request, by
        return self._emit

    def _emit(self, event: Event) -> None:
        state = self.state
        record = Record(FORMAT, state.seq + 1, self._now, self._request, self._by, event)
        self.records.append(record)
        fold(state, record)
