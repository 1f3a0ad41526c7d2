"""Each method of the clients, written once. Durations are in seconds."""

import math
from collections.abc import Callable, Iterable
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import UNSET, UnsetType

from dispatcher.client import views
from dispatcher.client.session import Session
from dispatcher.client.transport.steps import Call
from dispatcher.redis import Probe
from events import requests
from events.checks import check_filters
from events.errors import BadInput, Unreachable
from events.limits import check_name
from events.replies import Claim, Completion, Renewal, Standing, Warmth
from events.values import (
    DEFAULT_PRIORITY,
    NO_FILTERS,
    Caller,
    Filters,
    GivenStatus,
    Millis,
    Status,
    TicketId,
)
from projections.redis.stored import Stored

if TYPE_CHECKING:
    from dispatcher.explain.why import Explanation

T = TypeVar("T")
Labels = str | Iterable[str]

_FIRST_WAIT = 1.0  # short, because an answer is remembered for as long as its request could wait
_LONGEST_WAIT = 20.0
_OFFER_TIMEOUT = 2.0


def send(session: Session, ask: requests.Ask) -> Call[Any]:
    """Send any request of the wire protocol, and return its answer."""
    return session.send(ask)


def read(session: Session, reader: Callable[[Stored, Probe], T]) -> Call[T]:
    """Run a function on the queue's projections and its time."""
    return session.read(reader)


def ready(
    session: Session,
    limit: int | None = 10,
    *,
    peek: bool = False,
    labels: Labels = (),
    without_labels: Labels = (),
    parent: TicketId | None = None,
) -> Call[views.ReadyList]:
    """The ready tickets, best first. Unless `peek`, a warm one on top is held for the caller."""
    filters = filters_of(labels, without_labels, parent)
    identity = session.identity
    caller = identity.caller if identity.agent else None
    if caller is None and identity.loop is not None:
        caller, peek = Caller(identity.loop, identity.loop), True
    _check_limit(limit)

    def look(stored: Stored, seen: Probe) -> views.ReadyList:
        lines = views.ready_list(stored, caller, filters, limit, seen.now)
        lines.unserved = seen.leader is None
        return lines

    lines = yield from session.read(look)
    if caller is None or peek or lines.unserved or not lines.hold_due:
        return lines
    try:
        yield from session.send(requests.Offer(caller, filters), timeout=_OFFER_TIMEOUT)
    except Unreachable:
        lines.unserved = True
        return lines
    return (yield from session.read(look))


def take_next(
    session: Session,
    wait: float | None = 0,
    *,
    lease: float | None = None,
    labels: Labels = (),
    without_labels: Labels = (),
    parent: TicketId | None = None,
) -> Call[Claim | None]:
    """Claim the best ticket, waiting up to `wait` for one (`math.inf`: for ever)."""
    caller, filters = session.identity.caller, filters_of(labels, without_labels, parent)
    lease_ms = None if lease is None else in_millis(lease)
    left = wait or 0
    if not left >= 0:
        raise BadInput("bad_input", "The wait must be 0 seconds or more.")
    until, longest = monotonic() + left, _FIRST_WAIT
    while True:
        window = min(left, longest)
        request = requests.Next(caller, filters, lease_ms, math.ceil(window * 1000))
        answer = yield from session.send(request, window)
        if type(answer) is Claim:
            return answer
        if not window:
            return None
        left, longest = max(0, until - monotonic()), _LONGEST_WAIT


def claim(session: Session, ticket: TicketId, *, lease: float | None = None) -> Call[Claim]:
    """Claim one ticket by its id."""
    lease_ms = None if lease is None else in_millis(lease)
    return session.send(requests.Take(session.identity.caller, ticket, lease_ms))


def heartbeat(
    session: Session,
    ticket: Claim | TicketId,
    *,
    claim: str | None = None,
    lease: float | None = None,
) -> Call[Renewal]:
    """Renew a claim, for its own lease or for `lease`."""
    lease_ms = None if lease is None else in_millis(lease)
    return session.send(
        requests.Heartbeat(session.identity.caller, *_named(ticket, claim), lease_ms)
    )


def complete(
    session: Session,
    ticket: Claim | TicketId,
    *,
    claim: str | None = None,
    note: str = "",
    ref: str = "",
    tokens_used: int | None = None,
    log_file: str = "",
    next: bool = False,
) -> Call[Completion]:
    """Finish a claimed ticket. With `next`, claim another in the same step."""
    ticket, token = _named(ticket, claim)
    caller = session.identity.caller
    return session.send(
        requests.Complete(caller, ticket, token, note, ref, tokens_used, log_file, next)
    )


def release(
    session: Session,
    ticket: Claim | TicketId,
    *,
    claim: str | None = None,
    failed: bool = False,
    force: bool = False,
    reason: str = "",
    log_file: str = "",
) -> Call[Standing]:
    """Give a ticket back. `failed` counts an attempt; `force` ends someone else's claim."""
    ticket, token = _named(ticket, claim)
    caller = session.identity.optional_caller
    return session.send(requests.Release(caller, ticket, token, failed, force, reason, log_file))


def hand_back(session: Session, claim: Claim) -> Call[Standing]:
    """Return a claim on which no work began. It costs no attempt and no affinity."""
    return session.send(requests.Return(session.identity.caller, claim.id, claim.claim))


def add(
    session: Session,
    title: str,
    *,
    id: TicketId | None = None,
    parent: TicketId | None = None,
    priority: int = DEFAULT_PRIORITY,
    labels: Labels = (),
    epic: bool = False,
    body: str = "",
) -> Call[TicketId]:
    """Add a ticket and return its id."""
    request = requests.Add(title, id, body, parent, priority, _labels(labels), epic)
    added: Standing = yield from session.send(request)
    return added.id


def edit(
    session: Session,
    ticket: TicketId,
    *,
    title: str | UnsetType = UNSET,
    body: str | UnsetType = UNSET,
    parent: TicketId | UnsetType | None = UNSET,
    priority: int | UnsetType = UNSET,
    labels: Labels | UnsetType = UNSET,
    status: GivenStatus | UnsetType = UNSET,
    reason: str = "",
) -> Call[views.TicketView]:
    """Change the fields that are given. `labels` replaces them all."""
    new_labels = UNSET if labels is UNSET else _labels(labels)
    yield from session.send(
        requests.Edit(ticket, title, body, parent, priority, new_labels, status, reason)
    )
    return (yield from show(session, ticket))


def show(session: Session, ticket: TicketId) -> Call[views.TicketView]:
    """One ticket, and why it is not ready."""
    check_name("ticket id", ticket)
    return session.read(lambda stored, seen: views.ticket_view(stored, ticket, seen.now))


def tickets(
    session: Session,
    *,
    status: Status | None = None,
    parent: TicketId | None = None,
    limit: int | None = None,
) -> Call[list[views.TicketView]]:
    """The tickets, in the order they were added."""
    _check_limit(limit)
    check_filters(Filters(parent=parent))
    return session.read(lambda at, seen: views.list_tickets(at, status, parent, limit, seen.now))


def affinities(session: Session, agent: str | None = None) -> Call[list[Warmth]]:
    """The live affinities: all, or those of one holder or of an agent's loop."""
    if agent is not None:
        check_name("agent id", agent)
    return session.read(lambda stored, seen: views.affinities(stored, agent, seen.now))


def why(
    session: Session, ticket: TicketId, agent: str | None = None, not_: str | None = None
) -> Call["Explanation"]:
    """Why a ticket went to `agent`, or to whoever got it, and not to `not_`; or why it waits."""
    from dispatcher.explain.why import why as explain

    return session.read(lambda stored, seen: explain(stored, ticket, agent, not_, seen.now))


def filters_of(labels: Labels, without_labels: Labels, parent: TicketId | None) -> Filters:
    if not (labels or without_labels) and parent is None:
        return NO_FILTERS
    filters = Filters(_labels(labels), _labels(without_labels), parent)
    check_filters(filters)
    return filters


def in_millis(seconds: float) -> Millis:
    if not math.isfinite(seconds * 1000):
        raise BadInput("bad_input", f"{seconds} is not a number of seconds.")
    return round(seconds * 1000)


def _labels(labels: Labels) -> tuple[str, ...]:
    each = (labels,) if isinstance(labels, str) else tuple(labels)
    for label in each:
        if not isinstance(label, str):
            raise BadInput("bad_input", f"A label must be str, not {type(label).__name__}.")
    return each


def _named(ticket: Claim | TicketId, token: str | None) -> tuple[TicketId, str | None]:
    return (ticket, token) if isinstance(ticket, str) else (ticket.id, token or ticket.claim)


def _check_limit(limit: int | None) -> None:
    if limit is not None and not 0 <= limit < 2**63:
        raise BadInput("bad_input", f"The limit is {limit}; it must be 0 or more.")
