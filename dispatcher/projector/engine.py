"""One leader's term, without I/O: requests and the server's time go in, commits come out."""

import structlog

from dispatcher.projector.answers import Address, Answers
from dispatcher.projector.batch import Arrivals, Commit, Handover
from dispatcher.projector.clock import QueueClock
from dispatcher.projector.intake import Malformed, requests_in
from dispatcher.projector.leases import Leases
from dispatcher.projector.maintenance import Maintenance
from dispatcher.projector.waiters import Waiters
from dispatcher.rules.ledger import Ledger
from events.errors import BadInput, Unreachable, WarpError
from events.keys import Keys
from events.replies import Answer, Failure, Nothing, Renewal, claim_in
from events.requests import Heartbeat, Next, Rebuild, Request, RewriteAffinities
from events.values import Millis
from projections.redis import layout
from projections.redis.layout import Word, Write
from projections.state import State

LEADER_LEASE: Millis = 3000
UPKEEP_EVERY: Millis = 700
DEFAULT_DEADLINE: Millis = 30_000
LONGEST_DEADLINE: Millis = 600_000
_EVENTS_PER_BATCH = 2000  # about 50 ms
_STALE_WAITER: Millis = 2000

log = structlog.get_logger()


class Poisoned(Exception):
    """A request failed half-way, so the state in memory can no longer be trusted."""

    def __init__(self, address: Address) -> None:
        self.address = address


class Engine:
    def __init__(
        self,
        keys: Keys,
        token: str,
        state: State,
        handover: Handover,
        clock: QueueClock,
        poisoned: set[Address],
    ) -> None:
        self.keys = keys
        self.state = state
        self.ledger = Ledger(state)
        self.cursor = handover.cursor
        self.clock = clock
        self.leases = Leases(state.claims, handover.leases, self.clock.now)
        self.answers = Answers(keys, handover.answers, handover.forgotten)
        self.waiters = Waiters(state)
        damaged = handover.projected not in (None, state.seq)
        self.maintenance = Maintenance(keys, state, damaged)
        if damaged:
            self.answers.repeat_latest()
        self.asked_at: Millis = 0
        self._token = token
        self._poisoned = poisoned
        self._upkeep_at: Millis | None = None
        layout.start_tracking(state)

    def serve(self, arrivals: Arrivals) -> Commit | None:
        """Decide one batch. Returns what to commit, if anything."""
        head, cursor = self.state.seq, self.cursor
        absence = self._tick(arrivals.server_time)
        now = self.clock.now
        self.ledger.catch_up(now)
        for entry_id, fields in arrivals.entries:
            appended = self.clock.appended(entry_id)
            if appended >= self.leases.earliest:
                self._lapse(appended)
            for request in requests_in(fields):
                self._receive(request, appended, now)
            self.cursor, self.asked_at = entry_id.decode(), now
            if len(self.ledger.records) >= _EVENTS_PER_BATCH:
                break
        else:
            if arrivals.drained and now >= self.leases.earliest:
                self._lapse(now)
        if self.waiters.waiting:
            for address, waiter in self.waiters.wake(now):
                self.answers.give(address, Nothing(), waiter.deadline)
        return self._commit(head, cursor, upkeep=absence or now >= (self._upkeep_at or 0))

    def patience(self) -> Millis:
        """How long the projector may wait for requests before something else falls due."""
        if self.maintenance.busy:
            return 0
        due = min(self._upkeep_at or 0, self.leases.earliest, self.waiters.due)
        if (rest := self.ledger.next_due()) is not None:
            due = min(due, rest)
        return max(0, int(due) - self.clock.now)

    def is_idle(self, quiet: Millis) -> bool:
        """Whether nothing has been claimed, warm, waiting or asked for this long."""
        now = self.clock.now
        if self.state.claims or self.waiters.waiting or any(self.state.affinities(now)):
            return False
        if self.maintenance.busy:
            return False
        return now - max(self.asked_at, self.state.at) >= quiet

    def _tick(self, server_time: Millis) -> bool:
        taking_over = self._upkeep_at is None
        absence = self.clock.tick(server_time, taking_over)
        if taking_over:
            self.asked_at = self.clock.now
        if absence:
            self.leases.extend_all(absence)
            self.answers.outlast_outage(self.clock.now)
        return absence > 0

    def _lapse(self, horizon: Millis) -> None:
        for ticket in self.leases.lapsed(horizon):
            log.info("heartbeat lost", ticket=ticket, agent=str(self.state.claims[ticket].caller))
            self.ledger.lose_heartbeat(ticket, self.clock.now)

    def _receive(self, request: Request | Malformed, appended: Millis, now: Millis) -> None:
        answers = self.answers
        if isinstance(request, Malformed):
            log.warning("malformed request", cause=request.error.message)
            if request.address is not None:
                answers.tell(request.address, Failure.of(request.error))
            return
        address = (request.inbox, request.id)
        if (given := answers.given.get(address)) is not None:
            answers.send(request.inbox, given)
            return
        if address in self.waiters.waiting:
            return

        ask, deadline = request.ask, request.deadline
        if deadline is None:
            # Each copy brings a new deadline, so the first answer must be kept for longer.
            expired, deadline = appended + DEFAULT_DEADLINE < now, now + LONGEST_DEADLINE
        else:
            expired = deadline < now
        if expired and type(ask) is not Heartbeat:
            answers.tell(address, Failure.of(_expired(deadline <= answers.forgotten)))
        elif deadline > now + LONGEST_DEADLINE:
            error = BadInput("bad_input", "The deadline is more than 10 minutes away.")
            answers.tell(address, Failure.of(error))
        elif type(ask) is Next and ask.wait and self._is_stale(appended, now):
            answers.give(address, Nothing(), deadline)  # it asks again if it is still alive
        else:
            answer = self._decide(request, address, appended, now)
            if type(ask) is Next and ask.wait and type(answer) is Nothing:
                self.waiters.park(address, ask, deadline, now)
                answers.withhold(address, deadline)
            else:
                answers.give(address, answer, deadline)

    def _is_stale(self, appended: Millis, now: Millis) -> bool:
        """Whether a waiter has had time to die since it asked."""
        return now - appended > _STALE_WAITER or self.clock.excused(appended) > appended

    def _decide(self, request: Request, address: Address, appended: Millis, now: Millis) -> Answer:
        if self._poisoned and address in self._poisoned:
            return _FAULT
        ask, seq = request.ask, self.state.seq
        try:
            answer = self.ledger.submit(ask, now, f"{request.inbox}:{request.id}", request.by)
        except Exception as error:
            if isinstance(error, WarpError) and self.state.seq == seq:
                return Failure.of(error)
            log.exception("request failed", request=request.id, op=type(ask).__name__)
            if self.state.seq == seq:
                return _FAULT
            raise Poisoned(address) from error

        if claim := claim_in(answer):
            self.leases.start(claim.id, claim.lease_expires_at)
        elif type(ask) is Heartbeat:
            beat_at = self.clock.excused(appended)
            return Renewal(ask.ticket, self.leases.renew(ask.ticket, beat_at, ask.lease))
        elif type(ask) is Rebuild or type(ask) is RewriteAffinities:
            return self.maintenance.accept(ask)
        return answer

    def _commit(self, head: int, cursor: str, upkeep: bool) -> Commit | None:
        keys, clock = self.keys, self.clock
        records = self.ledger.take_records()
        replies = self.answers.deliveries()
        if not (upkeep or records or replies or cursor != self.cursor or self.maintenance.busy):
            return None
        # Operational state comes first: a script does not roll back, and the rest can be rebuilt.
        progress: list[Word] = ["cursor", self.cursor, "clock", clock.now, "offset", clock.offset]
        writes: list[Write] = [("HSET", keys.progress, progress), *self.answers.remember()]
        writes += self.leases.writes(keys.leases, upkeep)
        if upkeep:
            self._upkeep_at = clock.now + UPKEEP_EVERY
            writes += self.answers.forget(clock.now)
            progress += ("forgotten", self.answers.forgotten, "leader", self._token)
            writes.append(("PEXPIRE", keys.leader, (LEADER_LEASE,)))
            writes.append(("XTRIM", keys.requests, ("MINID", _after(self.cursor))))
        if records:
            writes += layout.take_writes(self.state, records, keys, clock.now)
        return Commit(head, cursor, records, writes, replies)


_FAULT = Failure(
    "refused",
    "internal_error",
    "The projector met a fault in itself, and the request changed nothing.",
    "Its log has the details.",
)


def _expired(forgotten: bool) -> Unreachable:
    if forgotten:
        message = (
            "This copy of the request came too late; an earlier one may have been carried out."
        )
        return Unreachable("outcome_unknown", message, "Check with `warp show` or `warp log`.")
    return Unreachable("expired", "The request passed its deadline and was not carried out.")


def _after(entry_id: str) -> str:
    time, _, count = entry_id.partition("-")
    carry, following = divmod(int(count) + 1, 2**64)
    return f"{int(time) + carry}-{following}"
