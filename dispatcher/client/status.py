"""A queue at a glance: its counts, live claims and projector."""

from typing import Any

from msgspec import Struct

from dispatcher.projector.leases import stored_lease
from dispatcher.redis import Probe
from events.values import Holder, Millis, Policy, RunStatus, TicketId
from projections.queries.tickets import claimed
from projections.redis.stored import Stored


class ClaimLine(Struct, frozen=True):
    id: TicketId
    title: str
    parent_id: TicketId | None
    agent: str
    holder: Holder
    warm: bool
    claimed_at: Millis
    lease_expires_at: Millis


class ProjectorLine(Struct, frozen=True):
    """`lag` counts the entries of the requests stream that wait to be read."""

    running: bool
    host: str | None
    pid: int | None
    version: str | None
    lag: int
    lag_seconds: float


class QueueStatus(Struct, frozen=True):
    queue: str
    policy: Policy
    paused: bool
    events: int
    counts: dict[str, int]
    claims: list[ClaimLine]
    projector: ProjectorLine
    runs: list[RunStatus]


_MOST_LAG = 1000


def queue_status(stored: Stored, seen: Probe) -> QueueStatus:
    summary = stored.summary
    return QueueStatus(
        queue=stored.keys.queue,
        policy=summary.settings.policy,
        paused=summary.paused,
        events=summary.seq,
        counts=summary.counts,
        claims=live_claims(stored),
        projector=projector_line(stored, seen),
        runs=[run for run in summary.runs_at(seen.now) if run.ended_at is None],
    )


def live_claims(stored: Stored) -> list[ClaimLine]:
    tickets = claimed(stored)
    leases: Any = stored.redis.hgetall(stored.keys.leases)
    lines = []
    for ticket in tickets:
        if (claim := ticket.claim) is not None:
            seq, deadline = stored_lease(leases.get(ticket.id.encode(), b""))
            ends = deadline if seq == claim.seq else claim.at + claim.lease
            who = (claim.caller.agent, claim.caller.holder)
            lines.append(
                ClaimLine(ticket.id, ticket.title, ticket.parent, *who, claim.warm, claim.at, ends)
            )
    return sorted(lines, key=lambda line: line.claimed_at)


def projector_line(stored: Stored, seen: Probe) -> ProjectorLine:
    redis, keys, leader = stored.redis, stored.keys, seen.leader
    progress: Any = redis.hmget(keys.progress, ["cursor", "offset"])
    unread: Any = redis.xrange(keys.requests, b"(" + (progress[0] or b"0-0"), count=_MOST_LAG)
    lag, behind = len(unread), 0
    if unread:
        behind = max(0, seen.now - int(progress[1] or 0) - int(unread[0][0].partition(b"-")[0]))
    if lag == _MOST_LAG:  # served entries are trimmed within a second, so few are counted with them
        length: Any = redis.xlen(keys.requests)
        lag = int(length)
    if leader is None:
        return ProjectorLine(False, None, None, None, lag, behind / 1000)
    return ProjectorLine(True, leader.host, leader.pid, leader.version, lag, behind / 1000)
