"""What a stretch of time produced: work done, attempts that failed, and tickets that stopped."""

from msgspec import Struct

from dispatcher.explain.history import History
from dispatcher.explain.selection import events_before
from events import facts
from events.facts import Record
from events.values import Millis, Status, TicketId
from projections.redis.stored import Stored

DEFAULT_SPAN: Millis = 24 * 3_600_000


class Finished(Struct):
    id: TicketId
    title: str
    agent: str
    at: Millis
    note: str
    ref: str
    tokens_used: int | None
    log_file: str


class Failed(Struct):
    """One attempt that failed or lost its heartbeat. `status` is the ticket's now."""

    id: TicketId
    title: str
    agent: str
    at: Millis
    reason: str
    log_file: str
    status: Status = "open"


class Stopped(Struct):
    """A ticket that became parked or blocked, and still is. `imported` means at its source."""

    id: TicketId
    title: str
    at: Millis
    reason: str
    log_file: str
    imported: bool


class Report(Struct, frozen=True):
    """`counts` is of the whole queue now."""

    since: Millis
    done: list[Finished]
    failed: list[Failed]
    parked: list[Stopped]
    blocked: list[Stopped]
    counts: dict[str, int]
    last_event_at: Millis | None


def report(stored: Stored, since: Millis | None, now: Millis) -> Report:
    since = now - DEFAULT_SPAN if since is None else since
    summary = stored.summary
    notes = _Notes(History(stored))
    for record in stored.log.records(events_before(stored, since), summary.seq):
        notes.add(record)

    entries: list[Finished | Failed | Stopped] = [*notes.done, *notes.failed]
    entries += notes.stopped.values()
    tickets = stored.tickets.fetch({entry.id for entry in entries})
    for entry in entries:
        entry.title = tickets[entry.id].title
    for attempt in notes.failed:
        attempt.status = tickets[attempt.id].status
    # What stopped in warp needs someone's eye more than what a tracker says is waiting.
    stopped = sorted(notes.stopped.values(), key=lambda entry: entry.imported)
    return Report(
        since,
        notes.done,
        notes.failed,
        [entry for entry in stopped if tickets[entry.id].status == "parked"],
        [entry for entry in stopped if tickets[entry.id].status == "blocked"],
        summary.counts,
        summary.at or None,
    )


class _Notes:
    """Entries without their titles, which are then fetched together."""

    def __init__(self, history: History) -> None:
        self.done: list[Finished] = []
        self.failed: list[Failed] = []
        self.stopped: dict[TicketId, Stopped] = {}
        self._history = history
        self._claims: dict[TicketId, facts.Claimed] = {}
        self._log_files: dict[TicketId, str] = {}

    def add(self, record: Record) -> None:
        match event := record.event:
            case facts.Claimed():
                self._claims[event.ticket] = event
            case facts.Completed():
                result = (event.note, event.ref, event.tokens_used, event.log_file)
                agent = self._claimant(event.ticket, record)
                self.done.append(Finished(event.ticket, "", agent, record.at, *result))
            case facts.Released(failed=True):
                self._fail(event.ticket, record, event.reason or "failed", event.log_file)
            case facts.HeartbeatLost():
                self._fail(event.ticket, record, "heartbeat lost", "")
            case facts.Added(status="blocked"):
                self._stop(event.ticket, record, event.reason, event.imported)
            case facts.StatusChanged(status="blocked" | "parked"):
                self._stop(event.ticket, record, event.reason, event.source_status is not None)

    def _fail(self, ticket: TicketId, record: Record, reason: str, log_file: str) -> None:
        agent = self._claimant(ticket, record)
        self.failed.append(Failed(ticket, "", agent, record.at, reason, log_file))
        if log_file:
            self._log_files[ticket] = log_file

    def _stop(self, ticket: TicketId, record: Record, reason: str, imported: bool) -> None:
        log_file = self._log_files.get(ticket, "")
        self.stopped[ticket] = Stopped(ticket, "", record.at, reason, log_file, imported)

    def _claimant(self, ticket: TicketId, record: Record) -> str:
        claim = self._claims.pop(ticket, None)
        return str(claim.caller) if claim else self._history.claimant(ticket, record.seq)
